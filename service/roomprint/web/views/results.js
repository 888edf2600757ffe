// The verdict, the figures, the treatment and the intelligibility of the open room.

import { listOperations } from "../outbox.js";
import { convertUnitsInText, formatBand, formatCount, formatNumber, formatTime, getUnit } from "../units.js";
import { html, nothing } from "../vendor/lit-html/lit-html.js";
import { renderRt60Chart } from "./charts.js";
import {
  renderCard,
  renderError,
  renderNotices,
  renderQuantity,
  renderSeconds,
  renderTable,
  renderTaskError,
  renderVerdictBadge,
} from "./common.js";

const CRITERION_NAMES = {
  reverberation: "Reverberation",
  background_noise: "Background noise",
  sound_insulation: "Sound insulation",
};

function renderVerdict({ assessment, assessmentError }) {
  if (assessmentError) return renderError(`No verdict. ${assessmentError}`);
  if (!assessment) return html`<p class="verdict none">Choose the room's use in its description to get a verdict.</p>`;
  return html`<div class="verdict ${assessment.verdict}">
    <p>${renderVerdictBadge(assessment.verdict)} <span class="muted">${assessment.standard}</span></p>
    <p>${assessment.summary} <strong>${convertUnitsInText(assessment.next_step)}</strong></p>
  </div>`;
}

function renderHeadline({ estimate, assessment }) {
  const worstPosition = assessment?.positions[0];
  const figures = [
    [assessment?.occupants ? "RT60, as recorded" : "RT60", renderSeconds(estimate.rt60_mid_s)],
    worstPosition && ["Lowest STI", renderQuantity(worstPosition.sti, 2)],
    ["Volume", renderQuantity(estimate.volume_m3, 0, getUnit(3))],
    ["Surface", renderQuantity(estimate.surface_m2, 0, getUnit(2))],
  ];
  return html`<dl class="headline">
    ${figures.filter(Boolean).map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}
  </dl>`;
}

const describeOccupancy = (assessment) => `with ${formatCount(assessment.occupants, "occupant")}`;

function renderChart({ estimate, assessment }) {
  const option = assessment?.treatment?.options[0];
  const series = [
    {
      className: "measured",
      name: `RT60${assessment?.occupants ? ` ${describeOccupancy(assessment)}` : ""}, 90% interval`,
      quantities: assessment?.bands.map((band) => band.rt60_s) ?? estimate.rt60_s,
    },
    option && { className: "treated", name: "After treatment", quantities: option.rt60_s },
  ];
  return renderRt60Chart(estimate.bands_hz, series.filter(Boolean), assessment?.bands ?? []);
}

function renderTarget({ min_s: minimumS, max_s: maximumS, verdict }) {
  if (!verdict) return html`<span class="muted">none</span>`;
  const range = `${minimumS ? `${formatNumber(minimumS, 2)}–` : "≤ "}${formatNumber(maximumS, 2)} s`;
  return html`<span class="value">${range}</span> ${renderVerdictBadge(verdict)}`;
}

/** The target stands beside the RT60 that it was compared with, which includes the occupants. */
function renderBandTable({ estimate, assessment }) {
  const isOccupied = assessment?.occupants > 0;
  const columns = [
    ["Octave", estimate.bands_hz.map(formatBand)],
    [isOccupied ? "RT60 as recorded" : "RT60", estimate.rt60_s.map(renderSeconds)],
    isOccupied && [`RT60 ${describeOccupancy(assessment)}`, assessment.bands.map((band) => renderSeconds(band.rt60_s))],
    assessment && ["Target", assessment.bands.map(renderTarget)],
    ["Absorption", estimate.absorption.map((quantity) => renderQuantity(quantity, 2))],
    assessment?.treatment && [
      "Absorption to add",
      assessment.treatment.absorption_to_add_m2.map((quantity) => renderQuantity(quantity, 0, getUnit(2))),
    ],
  ].filter(Boolean);
  const rows = estimate.bands_hz.map((_, index) => columns.map(([, cells]) => cells[index]));
  const isTargetApproximate = assessment && estimate.volume_m3.low !== estimate.volume_m3.high;
  return html`${renderTable("stacked", columns.map(([header]) => header), rows)}
  ${isTargetApproximate
    ? html`<p class="footnote">The targets shown are for the median volume. The verdicts allow for its whole interval.</p>`
    : nothing}`;
}

const renderCriteria = (criteria) =>
  html`<ul class="criteria">
    ${criteria.map(
      ({ name, verdict, detail }) =>
        html`<li>${renderVerdictBadge(verdict)} <span><strong>${CRITERION_NAMES[name]}.</strong> ${detail}</span></li>`,
    )}
  </ul>`;

function renderSummary(results) {
  const { estimate, assessment } = results;
  const recordingCount = formatCount(estimate.observations - estimate.outliers.length, "recording");
  return html`<div aria-live="polite">${renderVerdict(results)}</div>
    ${renderHeadline(results)} ${renderChart(results)} ${renderNotices((assessment ?? estimate).notices)}
    <details><summary>Figures per octave</summary>${renderBandTable(results)}</details>
    ${assessment ? html`<details><summary>What was judged</summary>${renderCriteria(assessment.criteria)}</details>` : nothing}
    <p class="footnote">
      From ${recordingCount}${estimate.changed_at ? ` since ${formatTime(estimate.changed_at)}` : ""}. Parentheses hold the
      90% interval. ${assessment?.disclaimer}
    </p>`;
}

/** An area if the room's size is known, and else a percentage of the floor. */
const renderAmount = ({ area_m2: areaM2, floor_fraction: floorFraction }, isSizeKnown) =>
  isSizeKnown
    ? renderQuantity(areaM2, areaM2.value < 3 ? 1 : 0, getUnit(2))
    : html`${renderQuantity(floorFraction, 0, { symbol: "%", scale: 0.01 })} of the floor area`;

function renderTreatment({ options, is_size_known: isSizeKnown }) {
  const renderOption = (option, index) => {
    const flags = [!option.meets_target && "Misses the target", !option.fits && "Does not fit"].filter(Boolean);
    const renderComponent = (component) =>
      html`<p>${renderAmount(component, isSizeKnown)} · ${component.description}</p>`;
    return html`<li>
      <div class="item-body">${option.components.map(renderComponent)}</div>
      <div class="badges">
        ${index === 0 && !flags.length ? html`<span class="badge pass">Recommended</span>` : nothing}
        ${flags.map((flag) => html`<span class="badge uncertain">${flag}</span>`)}
      </div>
    </li>`;
  };
  return html`<p class="muted">Alternatives, best first. ${isSizeKnown ? "" : "Enter the room's size to get areas."}</p>
    <ol class="items">${options.map(renderOption)}</ol>`;
}

function renderPositions(positions) {
  const rows = positions.map((position) => [
    position.label ?? "Not labeled",
    renderQuantity(position.sti, 2),
    renderQuantity(position.sti_with_noise, 2),
    html`<span class="badge ${position.verdict}">${position.rating}</span>`,
  ]);
  return html`${renderTable("stacked", ["Position", "STI", "With noise", "Rating"], rows)}
    <p class="footnote">The speech transmission index runs from 0 to 1, and 0.6 is good. It is no part of the verdict.</p>`;
}

export function renderResults({ id, results }) {
  const { value, error, isRunning } = results;
  const isEditPending = listOperations({ roomId: id }).some(({ type, error }) => type !== "addObservation" && !error);
  const emptyText = value ? "Record in the room, or add a file, to see how it sounds." : error ? "The result could not be loaded." : "Loading…";
  const status = isEditPending ? "Without your last changes" : error ? "May be out of date" : isRunning ? "Updating…" : "";
  const content = html`<span class="card-status">${value?.estimate ? status : ""}</span>
    ${error?.status ? renderTaskError(results) : nothing}
    ${value?.estimate ? renderSummary(value) : html`<p class="empty">${emptyText}</p>`}`;
  const { treatment, positions } = value?.assessment ?? {};
  return html`${renderCard("results", "Result", content, isRunning || isEditPending)}
  ${treatment ? renderCard("treatment", "Treatment", renderTreatment(treatment)) : nothing}
  ${positions?.length ? renderCard("positions-table", "Intelligibility", renderPositions(positions)) : nothing}`;
}
