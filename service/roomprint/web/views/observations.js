// The list of a room's recordings.

import { RECORDING_NAMES } from "../capture.js";
import { listObservations, renameObservation, setObservationRemoved } from "../rooms.js";
import { VISIBLE_ROW_STEP, updateState } from "../state.js";
import { formatNumber, formatTime } from "../units.js";
import { repeat } from "../vendor/lit-html/directives/repeat.js";
import { html, nothing } from "../vendor/lit-html/lit-html.js";
import { renderButton, renderCard, renderNotices, renderQuantity, renderSeconds } from "./common.js";

function describeWeight({ id, recorded_at: recordedAt }, estimate) {
  if (estimate?.outliers.includes(id)) return "left out: it sounds like another room";
  if (estimate?.weights[id] !== undefined) return `${formatNumber(100 * estimate.weights[id])}% of the result`;
  return Date.parse(recordedAt) < Date.parse(estimate?.changed_at) ? "before the change" : null;
}

function renderObservation(room, openRoom, observation) {
  const { kind, label, isRemoved, position, notices } = observation;
  const title = label || RECORDING_NAMES[kind];
  const weight = isRemoved ? "removed" : describeWeight(observation, openRoom.results.value?.estimate);
  const editLabel = () => {
    const text = prompt("Position of this recording", label ?? "");
    if (text !== null) renameObservation(room, observation, text.trim().slice(0, 200) || null);
  };
  const renderAction = (text, handler) => renderButton(text, handler, { style: "text", label: `${text} ${title}` });
  return html`<li class=${isRemoved ? "is-removed" : ""}>
    <strong class="item-body">${title}</strong>
    <div class="item-actions">
      ${isRemoved ? nothing : renderAction("Rename", editLabel)}
      ${renderAction(isRemoved ? "Restore" : "Remove", () => setObservationRemoved(room, observation, !isRemoved))}
    </div>
    <div class="item-details">
      <p class="figures">
        <span>RT60 ${renderSeconds(observation.estimate.rt60_mid_s)}</span>
        ${position?.sti ? html`<span>STI ${renderQuantity(position.sti, 2)}</span>` : nothing}
      </p>
      <p class="muted">
        ${RECORDING_NAMES[kind]} · <time datetime=${observation.recorded_at}>${formatTime(observation.recorded_at)}</time>
        ${weight ? ` · ${weight}` : ""}
      </p>
      ${renderNotices(notices)}
    </div>
  </li>`;
}

export function renderObservations(room, openRoom) {
  const observations = listObservations();
  if (!observations.length) return nothing;
  const { visibleRowCount } = openRoom;
  const showMoreRows = () => updateState(openRoom, { visibleRowCount: visibleRowCount + VISIBLE_ROW_STEP });
  const content = html`<ul class="items">
      ${repeat(
        observations.slice(0, visibleRowCount),
        ({ id }) => id,
        (observation) => renderObservation(room, openRoom, observation),
      )}
    </ul>
    ${observations.length > visibleRowCount ? renderButton("Show older recordings", showMoreRows) : nothing}`;
  const count = observations.filter(({ isRemoved }) => !isRemoved).length;
  return renderCard("observations", `Recordings (${formatNumber(count)})`, content);
}
