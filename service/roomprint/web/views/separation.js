// Separation of talkers: the upload, who spoke when, the tracks and the histogram.

import { saveBlob } from "../downloads.js";
import { clearSeparation, separateFile } from "../playback.js";
import { state, updateState } from "../state.js";
import { formatDuration, formatNumber } from "../units.js";
import { keyed } from "../vendor/lit-html/directives/keyed.js";
import { html, nothing, svg } from "../vendor/lit-html/lit-html.js";
import { formatPercentage, renderHistogram } from "./charts.js";
import {
  renderButton,
  renderCard,
  renderError,
  renderFilePicker,
  renderNotices,
  renderOptions,
  renderProgress,
  renderTaskError,
  renderTrack,
} from "./common.js";

const OUTPUT_OPTIONS = [
  ["speech", "Clean speech"],
  ["images", "Stereo, as recorded"],
];
const SOURCE_COUNT_OPTIONS = [["", "Count them"], ...["1", "2", "3", "4", "5", "6"].map((count) => [count, count])];
const PHASE_NAMES = { upload: "Sending", processing: "Separating", download: "Receiving" };

function renderStatus({ task, file }) {
  if (task.error?.status === 0) return renderError(`${file.name} was not separated: the connection was lost.`);
  if (!task.isRunning) return renderTaskError(task);
  const { phase = "download", fraction = null } = task.progress ?? {};
  const text = `${PHASE_NAMES[phase]} ${file.name}…`;
  return html`<p role="status">${text}</p>
    <div class="progress-row">${renderProgress(text, fraction)} ${renderButton("Cancel", clearSeparation)}</div>`;
}

function renderControls(separation) {
  const renderSelect = (label, name, options) =>
    html`<label>
      ${label}
      <select @change=${({ target }) => updateState(separation, { [name]: target.value })}>
        ${renderOptions(options, separation[name])}
      </select>
    </label>`;
  const { file, task } = separation;
  return html`<p class="muted">Choose or drop a recording with two or more channels. It is not kept.</p>
    <div class="options">
      ${renderSelect("Tracks", "output", OUTPUT_OPTIONS)} ${renderSelect("Talkers", "sourceCount", SOURCE_COUNT_OPTIONS)}
    </div>
    <div class="actions">
      ${renderFilePicker("Choose a recording", ([chosenFile]) => separateFile(chosenFile), { style: "primary" })}
      ${file && !task.isRunning ? renderButton("Separate again", () => separateFile(file)) : nothing}
    </div>
    ${renderStatus(separation)}`;
}

function renderTimeline({ sources, duration_s: durationS }, playheadS) {
  const getX = (timeS) => formatPercentage(timeS / durationS);
  const renderLane = ({ segments }, index) => {
    const speechS = segments.reduce((total, segment) => total + segment.end_s - segment.start_s, 0);
    const playFromClick = ({ currentTarget, clientX }) => {
      const { left, width } = currentTarget.getBoundingClientRect();
      const player = document.querySelectorAll("#tracks audio")[index];
      player.currentTime = ((clientX - left) / width) * durationS;
      player.play().catch(() => {}); // another player may pause this one before it has started
    };
    const turns = segments.map((segment) => `${formatDuration(segment.start_s)} to ${formatDuration(segment.end_s)}`);
    return html`<div class="lane talker-${index + 1}">
      <span>Talker ${index + 1} <span class="muted">${formatNumber((100 * speechS) / durationS)}%</span></span>
      <svg role="img" aria-label="Talker ${index + 1} speaks from ${turns.join(", ")}" @click=${playFromClick}>
        ${segments.map(
          (segment) => svg`<rect x=${getX(segment.start_s)} width=${getX(segment.end_s - segment.start_s)} height="100%" rx="3" />`,
        )}
        ${playheadS === null ? nothing : svg`<line x1=${getX(playheadS)} x2=${getX(playheadS)} y2="100%" />`}
      </svg>
    </div>`;
  };
  return html`<div class="timeline">
    ${sources.map(renderLane)}
    <div class="lane"><span></span><div class="time-axis">${[0, 0.5, 1].map((fraction) => html`<span>${formatDuration(fraction * durationS)}</span>`)}</div></div>
  </div>`;
}

function renderResult(separation) {
  const { report, tracks, archive, archiveName } = separation.task.value;
  const onTimeUpdate = ({ target }) => updateState(separation, { playheadS: target.currentTime });
  const timeline = html`<p class="muted">${separation.file.name}. Click a bar to hear that talker from there.</p>
    ${renderNotices(report.notices)} ${renderTimeline(report, separation.playheadS)}`;
  const trackList = html`${tracks.map((track) => renderTrack(track, { onTimeUpdate }))}
    <div class="actions">${renderButton("Save all as ZIP", () => saveBlob(archive, archiveName))}</div>`;
  return html`${renderCard("timeline", "Who spoke when", timeline)}
    <div class="halves">
      ${renderCard("tracks", "Tracks", trackList)}
      ${report.diagnostics ? renderCard("histogram", "DUET histogram", renderHistogram(report.diagnostics)) : nothing}
    </div>`;
}

export function renderSeparation() {
  const { separation } = state.session;
  return html`<div class="page-heading"><h1 tabindex="-1">Separate talkers</h1></div>
    ${renderCard("separation", "Recording", renderControls(separation))}
    ${separation.task.value ? keyed(separation.task, renderResult(separation)) : nothing}`;
}
