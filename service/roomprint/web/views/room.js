// The layout of one room, and its report.

import { buildRoomCsv } from "../csv.js";
import { buildFileName, saveBlob } from "../downloads.js";
import { auralizeRoom } from "../playback.js";
import { findRoom, getRoomTitle } from "../rooms.js";
import { buildRoomLink } from "../router.js";
import { cancelTask, state } from "../state.js";
import { repeat } from "../vendor/lit-html/directives/repeat.js";
import { html, nothing } from "../vendor/lit-html/lit-html.js";
import { renderButton, renderCard, renderProgress, renderTaskError, renderTrack } from "./common.js";
import { renderComparison } from "./comparison.js";
import { renderDetails } from "./details.js";
import { renderObservations } from "./observations.js";
import { renderOperations } from "./outbox.js";
import { renderRecorder } from "./recorder.js";
import { renderResults } from "./results.js";

const renderHeading = (backText, backLink, title, actions) =>
  html`<a class="back-link" href=${backLink}>${backText}</a>
    <div class="page-heading">
      <h1 tabindex="-1">${title}</h1>
      <div class="actions">${actions}</div>
    </div>`;

function renderListening(room, { results, auralization, tracks }) {
  const option = results.value.assessment?.treatment?.options[0];
  const renderRoomTrack = (track) => renderTrack(track, { autoplays: !state.capture && track === auralization.value });
  return html`<p class="muted">A voice as it would sound in this room. Use headphones.</p>
    <div class="actions">
      ${renderButton("Hear it as it is", () => auralizeRoom(getRoomTitle(room)))}
      ${option ? renderButton("Hear it treated", () => auralizeRoom(getRoomTitle(room), option)) : nothing}
    </div>
    ${auralization.isRunning
      ? html`<div class="progress-row">
          Rendering… ${renderProgress("Rendering")} ${renderButton("Cancel", () => cancelTask(auralization))}
        </div>`
      : nothing}
    ${renderTaskError(auralization)} ${repeat(tracks, ({ url }) => url, renderRoomTrack)}
    ${tracks.length ? html`<p class="footnote">HRTF: Bill Gardner and Keith Martin, MIT Media Lab.</p>` : nothing}`;
}

function renderUnavailableRoom({ id, results }) {
  if (results.value?.isMissing) {
    return html`<p>There is no room with the id “${id}”. It may have been deleted.</p>${renderOperations(id)}`;
  }
  return results.error ? renderTaskError(results) : html`<p class="empty">Loading…</p>`;
}

export function renderRoom() {
  const { openRoom } = state.session;
  const room = findRoom(openRoom.id);
  const results = room && openRoom.results.value;
  const title = room ? getRoomTitle(room) : openRoom.results.value?.isMissing ? "Room not found" : "Room";
  const saveCsv = () => saveBlob(buildRoomCsv(title, results), buildFileName([title], "csv"));
  const actions = results?.estimate
    ? html`<a class="button secondary" href=${buildRoomLink(room.id, "/report")}>Report</a>
        ${renderButton("Save CSV", saveCsv)}`
    : nothing;
  const content = room
    ? html`<div class="columns">
        <div class="column">
          ${renderRecorder(room, openRoom)} ${renderObservations(room, openRoom)} ${renderDetails(room)}
        </div>
        <div class="column">
          ${renderResults(openRoom)}
          ${results?.estimate
            ? [renderComparison(openRoom), renderCard("listening", "Listen", renderListening(room, openRoom))]
            : nothing}
        </div>
      </div>`
    : html`<div class="card">${renderUnavailableRoom(openRoom)}</div>`;
  return html`${renderHeading("All rooms", "#/", title, actions)} ${content}`;
}

export function renderReport() {
  const { id, report } = state.session.openRoom;
  const title = getRoomTitle(findRoom(id) ?? { id });
  const saveReport = () => saveBlob(new Blob([report.value], { type: "text/html" }), buildFileName([title, "report"], "html"));
  const printReport = () => document.querySelector("iframe").contentWindow.print();
  const actions = report.value ? [renderButton("Print", printReport), renderButton("Save report", saveReport)] : nothing;
  // Without allow-scripts, nothing in the document can run.
  return html`${renderHeading(title, buildRoomLink(id), "Report", actions)}
  ${report.value
    ? html`<iframe title="Report of ${title}" sandbox="allow-same-origin allow-modals" srcdoc=${report.value}></iframe>`
    : html`<div class="card">${report.error ? renderTaskError(report) : html`<p class="empty">Loading…</p>`}</div>`}`;
}
