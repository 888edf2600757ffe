// The form with the room's description.

import { listOperations } from "../outbox.js";
import { FIELD_GROUPS, editField, getDraft, getFieldText, saveField } from "../room_form.js";
import { deleteRoom, getRoom, getRoomTitle } from "../rooms.js";
import { setPreferences } from "../session.js";
import { state } from "../state.js";
import { getUnit } from "../units.js";
import { live } from "../vendor/lit-html/directives/live.js";
import { html, nothing } from "../vendor/lit-html/lit-html.js";
import { renderButton, renderCard, renderOptions, renderRadioGroup } from "./common.js";
import { USE_OPTIONS } from "./survey.js";

const UNIT_OPTIONS = [["m", "Meters"], ["ft", "Feet"]];

function renderFieldGroup(room, name, hint) {
  const { labels, format } = FIELD_GROUPS[name];
  const symbol = format?.exponent ? getUnit(format.exponent).symbol : format?.symbol;
  const rejection = listOperations({ type: "updateRoom", roomId: room.id }).find(({ fields }) => name in fields)?.error;
  const error = getDraft(room.id, name)?.error ?? rejection;
  const inputMode = format ? (format.isInteger ? "numeric" : "decimal") : nothing;
  // A list is saved when the focus leaves the whole group, or its first side alone would be an error.
  const handleFocusOut = ({ currentTarget, relatedTarget }) => {
    if (!currentTarget.contains(relatedTarget)) queueMicrotask(() => saveField(room.id, name));
  };
  const renderInput = (label, index) =>
    html`<label>
      ${symbol ? `${label}, ${symbol}` : label}
      <input maxlength="200" autocomplete="off" inputmode=${inputMode} aria-invalid=${Boolean(error)}
        aria-describedby="${name}-description" .value=${live(getFieldText(room, name, index))}
        @input=${({ target }) => editField(room.id, name, index, target.value)}
        @keydown=${({ key }) => key === "Enter" && saveField(room.id, name)} />
    </label>`;
  return html`<div class="field-group" @focusout=${handleFocusOut}>
    <div class="fields">${labels.map(renderInput)}</div>
    <p id="${name}-description" class=${error ? "field-error" : "footnote"} aria-live="polite">${error ? `Not saved. ${error}` : hint}</p>
  </div>`;
}

function describeSaveStatus(roomId) {
  const operations = listOperations({ roomId }).filter(({ type }) => ["createRoom", "updateRoom"].includes(type));
  const drafts = [...(state.session.drafts.get(roomId)?.values() ?? [])];
  if ([...operations, ...drafts].some(({ error }) => error)) return "Not all saved";
  if (drafts.length) return "Editing…";
  if (!operations.length) return "Saved";
  return operations.some(({ id }) => state.deliveries.get(id)?.failureCount) ? "Kept on this device" : "Saving…";
}

function renderForm(room) {
  const selectUse = ({ target }) => {
    editField(room.id, "use", 0, target.value);
    saveField(room.id, "use");
  };
  const selectUnit = (unit) => {
    setPreferences({ unit });
    // An incomplete or invalid size stays as it was typed, and now stands under the new unit.
    for (const name of ["dimensions_m", "volume_m3"]) saveField(room.id, name);
  };
  const confirmDeletion = () => confirm(`Delete "${getRoomTitle(room)}" and its recordings?`) && deleteRoom(room);
  return html`${renderFieldGroup(room, "name")}
    <label>Use <select @change=${selectUse}>${renderOptions(USE_OPTIONS, room.use ?? "")}</select></label>
    ${renderRadioGroup("Unit", UNIT_OPTIONS, state.preferences.unit, selectUnit)}
    ${renderFieldGroup(room, "dimensions_m", "Optional. The size settles the target and the area of treatment.")}
    ${room.dimensions_m ? nothing : renderFieldGroup(room, "volume_m3", "For a room that is not a box.")}
    ${renderFieldGroup(room, "occupants", "People who use the room and were not in it while you recorded.")}
    ${renderFieldGroup(room, "background_noise_dba", "Measured with a sound level meter in the empty room.")}
    ${renderFieldGroup(room, "rt60_limits_s", "Your own target, in place of the standard's.")}
    <div class="actions spread">
      <span class="muted" id="save-status" role="status">${describeSaveStatus(room.id)}</span>
      ${renderButton("Delete room", confirmDeletion, { style: "danger" })}
    </div>`;
}

export function renderDetails({ id }) {
  const room = getRoom(id);
  const content = room ? renderForm(room) : html`<p class="muted">The description can be edited once it has loaded.</p>`;
  return renderCard("details", "Description", content);
}
