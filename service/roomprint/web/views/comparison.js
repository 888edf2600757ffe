// The room's history, and its comparison with another room.

import { compareRooms, getRoomTitle, listSurveyRows } from "../rooms.js";
import { formatBand, formatCount, formatNumber, formatTime } from "../units.js";
import { html, nothing } from "../vendor/lit-html/lit-html.js";
import { renderRt60Chart } from "./charts.js";
import { renderCard, renderCheckbox, renderOptions, renderQuantity, renderSeconds, renderTable, renderTaskError } from "./common.js";

const collator = new Intl.Collator(undefined, { numeric: true });

const convertToPercentChange = ({ value, low, high }) => ({ value: 100 * (value - 1), low: 100 * (low - 1), high: 100 * (high - 1) });

/** `subject` and `reference` name the second and the first side of `comparison`. */
function renderChange(comparison, subject, reference) {
  const { ratio, is_real: isReal } = comparison.rt60_mid;
  const difference = `${formatNumber(Math.abs(100 * (ratio.value - 1)))}% ${ratio.value < 1 ? "shorter" : "longer"}`;
  const rows = comparison.rt60.map((change, index) => [
    formatBand(comparison.bands_hz[index]),
    renderQuantity(convertToPercentChange(change.ratio), 0, { symbol: "%" }),
    change.is_real ? "Real" : "Within the error",
  ]);
  return html`<p class="change">
      ${subject}, RT60 is <strong>${difference}</strong> than ${reference}.
      ${isReal ? "The difference is real:" : "That is within the error:"}
      ${renderQuantity(convertToPercentChange(ratio), 0, { symbol: "%" })}.
    </p>
    <details><summary>Difference per octave</summary>${renderTable("", ["Octave", "Difference", "Significance"], rows)}</details>`;
}

function renderHistory(periods) {
  const [before, after] = periods.slice(-2);
  const series = [
    { className: "previous", name: "Before", quantities: before.estimate.rt60_s },
    { className: "measured", name: "After", quantities: after.estimate.rt60_s },
  ];
  const rows = periods.map(({ start, end, estimate }) => [
    [...new Set([start, end].map(formatTime))].join(" to "),
    renderSeconds(estimate.rt60_mid_s),
    formatCount(estimate.observations, "recording"),
  ]);
  return html`${renderChange(after.change, `Since ${formatTime(after.start)}`, "before")}
    ${renderRt60Chart(after.estimate.bands_hz, series, [])} ${renderTable("stacked", ["Period", "RT60", "From"], rows.reverse())}
    <p class="footnote">The difference assumes the same device and positions before and after.</p>`;
}

export function renderComparison({ id, results, comparison, comparisonOptions }) {
  const { otherRoomId, isPaired } = comparisonOptions;
  const { periods } = results.value;
  const otherRooms = listSurveyRows()
    .filter((row) => row.id !== id && row.observations)
    .map((row) => [row.id, getRoomTitle(row)])
    .sort(([, first], [, second]) => collator.compare(first, second));
  const otherTitle = otherRooms.find(([roomId]) => roomId === otherRoomId)?.[1];
  const content = html`<label>
      Other room
      <select @change=${({ target }) => compareRooms({ otherRoomId: target.value })}>
        ${renderOptions([["", "None"], ...otherRooms], otherRoomId)}
      </select>
    </label>
    ${renderCheckbox("Paired: the same device and positions, as before and after a treatment", isPaired, (isChecked) =>
      compareRooms({ isPaired: isChecked }),
    )}
    <div aria-live="polite">
      ${comparison.isRunning ? html`<p class="muted">Comparing…</p>` : nothing}
      ${comparison.value ? renderChange(comparison.value, `In ${otherTitle}`, "in this room") : nothing}
    </div>
    ${renderTaskError(comparison)}`;
  return html`${periods.length > 1 ? renderCard("history", "Before and after", renderHistory(periods)) : nothing}
  ${otherRooms.length ? renderCard("comparison", "Compare", content) : nothing}`;
}
