// Templates that several views share.

import { state } from "../state.js";
import { convertUnitsInText, formatNumber } from "../units.js";
import { html, nothing } from "../vendor/lit-html/lit-html.js";

const VERDICT_NAMES = { pass: "Pass", fail: "Fail", uncertain: "Uncertain" };

/** Wrap a click handler so that the second click of a double-click cannot act on what the first one put there. */
export const ignoreRepeatedClick = (handler) => (event) => {
  if (event.detail <= 1) handler(event);
};

export const renderButton = (text, handler, { style = "secondary", label = nothing } = {}) =>
  html`<button type="button" class=${style} aria-label=${label} @click=${ignoreRepeatedClick(handler)}>${text}</button>`;

export const renderCard = (id, title, content, isBusy = false) =>
  html`<section id=${id} class="card" aria-labelledby="${id}-title" aria-busy=${isBusy}>
    <h2 id="${id}-title" tabindex="-1">${title}</h2>
    ${content}
  </section>`;

export const renderVerdictBadge = (verdict, fallback = "Not judged") =>
  html`<span class="badge ${verdict ?? "none"}">${VERDICT_NAMES[verdict] ?? fallback}</span>`;

export const renderError = (message) => (message ? html`<p class="message error" role="alert">${message}</p>` : nothing);

/** A task's error. One from the network is dropped as soon as any request gets through again. */
export const renderTaskError = ({ error, isRunning }) =>
  renderError(error && !isRunning && (error.status !== 0 || !state.isReachable) && error.message);

export const renderNotices = (notices) =>
  notices.length
    ? html`<ul class="notices">${notices.map(({ message }) => html`<li>${convertUnitsInText(message)}</li>`)}</ul>`
    : nothing;

/** A value with its 90% interval. `unit` is `{symbol, scale}`. */
export function renderQuantity(quantity, decimalCount, { symbol = "", scale = 1 } = {}) {
  if (!quantity) return html`<span class="muted">–</span>`;
  const [value, low, high] = ["value", "low", "high"].map((name) => formatNumber(quantity[name] / scale, decimalCount));
  const separator = quantity.low < 0 ? " to " : "–";
  const interval = low === high ? nothing : html` <span class="interval">(${low}${separator}${high})</span>`;
  return html`<span class="quantity"><span class="value">${symbol === "%" ? `${value}%` : `${value} ${symbol}`.trim()}</span>${interval}</span>`;
}

export const renderSeconds = (quantity) => renderQuantity(quantity, 2, { symbol: "s" });

/** A table whose rows start with their header. On a narrow screen `data-label` labels each cell. */
export const renderTable = (className, headers, rows) =>
  html`<table class=${className}>
    <thead><tr>${headers.map((header) => html`<th scope="col">${header}</th>`)}</tr></thead>
    <tbody>
      ${rows.map(
        ([header, ...cells]) =>
          html`<tr>
            <th scope="row">${header}</th>
            ${cells.map((cell, index) => html`<td data-label=${headers[index + 1]}>${cell}</td>`)}
          </tr>`,
      )}
    </tbody>
  </table>`;

/** `options` are `[value, text]` pairs. */
export const renderOptions = (options, selectedValue) =>
  options.map(([value, text]) => html`<option value=${value} .selected=${value === selectedValue}>${text}</option>`);

export const renderRadioGroup = (legend, options, selectedValue, onChange, isDisabled = false) =>
  html`<fieldset class="segmented" ?disabled=${isDisabled}>
    <legend class="visually-hidden">${legend}</legend>
    ${options.map(
      ([value, text]) =>
        html`<label>
          <input type="radio" name=${legend} .checked=${value === selectedValue} @change=${() => onChange(value)} />
          ${text}
        </label>`,
    )}
  </fieldset>`;

export const renderCheckbox = (text, isChecked, onChange) =>
  html`<label class="checkbox">
    <input type="checkbox" .checked=${isChecked} @change=${({ target }) => onChange(target.checked)} /> ${text}
  </label>`;

export function renderFilePicker(text, onFiles, { isMultiple = false, style = "secondary" } = {}) {
  const handleChange = ({ target }) => {
    const files = [...target.files];
    target.value = ""; // or choosing the same file again fires no event
    if (files.length) onFiles(files);
  };
  return html`<label class="button ${style}">
    ${text}<input type="file" ?multiple=${isMultiple} @change=${handleChange} />
  </label>`;
}

/** An indeterminate bar if `fraction` is null. */
export const renderProgress = (label, fraction) =>
  html`<progress aria-label=${label} value=${fraction ?? nothing}></progress>`;

export const renderTrack = ({ title, url, fileName }, { autoplays = false, onTimeUpdate = nothing } = {}) =>
  html`<div class="track">
    <span class="track-title">${title}</span>
    <audio controls src=${url} aria-label=${title} ?autoplay=${autoplays} @timeupdate=${onTimeUpdate}></audio>
    <a class="button secondary" href=${url} download=${fileName} aria-label="Save ${title}">Save</a>
  </div>`;
