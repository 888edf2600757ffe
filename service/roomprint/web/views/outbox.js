// Recordings and changes that the service has not confirmed.

import { buildFileName, saveBlob } from "../downloads.js";
import {
  discardOperation,
  isVolatile,
  listOperations,
  listOtherKeyOperations,
  readOperationAudio,
  retryOperations,
} from "../outbox.js";
import { FIELD_GROUPS } from "../room_form.js";
import { findRoom, getRoomTitle } from "../rooms.js";
import { buildRoomLink } from "../router.js";
import { state } from "../state.js";
import { formatCount } from "../units.js";
import { repeat } from "../vendor/lit-html/directives/repeat.js";
import { html, nothing } from "../vendor/lit-html/lit-html.js";
import { renderButton, renderCard, renderError, renderProgress } from "./common.js";

const OPERATION_NAMES = {
  createRoom: "New room",
  deleteRoom: "Deletion of the room",
  updateObservation: "New label",
  deleteObservation: "Removal of a recording",
  restoreObservation: "Restored recording",
};

const isUpload = ({ type }) => type === "addObservation";

function describeOperations(operations) {
  const uploadCount = operations.filter(isUpload).length;
  const counts = [[uploadCount, "recording"], [operations.length - uploadCount, "change"]];
  return counts.flatMap(([count, noun]) => (count ? [formatCount(count, noun)] : [])).join(" and ");
}

/** A sentence for the banner while the service is unreachable or operations have failed, and else null. */
export function describeConnection() {
  const operations = listOperations();
  if (!state.isReachable) {
    const pending = describeOperations(operations.filter(({ error }) => !error));
    const advice = pending ? `${pending} will be sent when it can.` : "You can go on recording.";
    return `The service cannot be reached. ${advice}`;
  }
  const failed = operations.filter(({ error, roomId }) => error && roomId !== state.route.roomId);
  if (!failed.length || state.route.view === "survey") return null;
  return html`Not accepted in other rooms: ${describeOperations(failed)}. <a href="#/">See why</a>`;
}

function renderDeliveryStatus(operation) {
  const delivery = state.deliveries.get(operation.id);
  if (operation.error) return renderError(`Not saved. ${operation.error}`);
  if (delivery?.progress) {
    const isSending = delivery.progress.phase === "upload";
    const text = isSending || !isUpload(operation) ? "Sending…" : "Analyzing…";
    return html`<p class="muted">${text}</p>${renderProgress(text, isSending ? delivery.progress.fraction : null)}`;
  }
  const storage = isVolatile(operation) ? "Waiting. Keep this page open until it is sent." : "Kept on this device until it is sent.";
  return html`<p class="muted">${delivery?.error?.status ? delivery.error.message : ""} ${storage}</p>`;
}

function renderOperation(operation, showsRoom) {
  const room = findRoom(operation.roomId) ?? { id: operation.roomId, name: operation.roomName };
  const title =
    operation.description ??
    OPERATION_NAMES[operation.type] ??
    FIELD_GROUPS[Object.keys(operation.fields)[0]].labels.join(", ");
  const isStalled = operation.error || state.deliveries.get(operation.id)?.failureCount;
  const saveAudio = async () => {
    const fileName = buildFileName([getRoomTitle(room), title], "wav", new Date(operation.fields.recorded_at));
    saveBlob(await readOperationAudio(operation), operation.fileName ?? fileName);
  };
  const discard = () => {
    const isOnlyCopy = isUpload(operation) && !operation.fileName;
    if (!isOnlyCopy || confirm(`Discard the recording "${title}"? There is no other copy.`)) discardOperation(operation);
  };
  const renderAction = (text, handler) => renderButton(text, handler, { style: "text", label: `${text}: ${title}` });
  return html`<li>
    <div class="item-body">
      <strong>${title}</strong>
      ${showsRoom ? html` in <a href=${buildRoomLink(room.id)}>${getRoomTitle(room)}</a>` : nothing}
      ${renderDeliveryStatus(operation)}
    </div>
    <div class="item-actions">
      ${isStalled ? renderAction("Try again", () => retryOperations([operation])) : nothing}
      ${isStalled && isUpload(operation) ? renderAction("Save audio", saveAudio) : nothing}
      ${operation.error || isUpload(operation) ? renderAction("Discard", discard) : nothing}
    </div>
  </li>`;
}

/** The uploads and failed changes of `roomId`, or of all rooms if it is undefined. */
export function renderOperations(roomId) {
  const operations = listOperations({ roomId }).filter((operation) => isUpload(operation) || operation.error);
  if (!operations.length) return nothing;
  return html`<ul class="items unsent">
    ${repeat(operations, ({ id }) => id, (operation) => renderOperation(operation, !roomId))}
  </ul>`;
}

function renderOtherKeyOperations() {
  const operations = listOtherKeyOperations();
  if (!operations.length) return nothing;
  const description = describeOperations(operations);
  const discard = () => confirm(`Discard ${description}?`) && operations.forEach(discardOperation);
  return html`<p>${description} made with another API key will be sent when that key is in use again.</p>
    <div class="actions">
      ${renderButton("Send with this key", () => retryOperations(operations))} ${renderButton("Discard", discard)}
    </div>`;
}

export function renderOutboxCard() {
  const parts = [renderOperations(), renderOtherKeyOperations()];
  return parts.every((part) => part === nothing) ? nothing : renderCard("outbox", "Not sent yet", parts);
}
