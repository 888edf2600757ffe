// The room's editable fields. Each group is validated and saved alone, so one invalid field blocks no other.

import { discardOperation, enqueueOperation, listOperations } from "./outbox.js";
import { getRoom } from "./rooms.js";
import { notifyListeners, state } from "./state.js";
import { formatInput, getUnit, parseField } from "./units.js";

export const USE_NAMES = {
  classroom: "Classroom (ANSI)",
  teaching: "Classroom (DIN)",
  inclusive: "Inclusive classroom (DIN)",
  meeting: "Meeting room (DIN)",
  conferencing: "Video conferencing room",
  lecture: "Lecture hall (DIN)",
  music: "Music room (DIN)",
  sport: "Sports hall (DIN)",
  listening: "Listening room (EBU)",
};

function combineDimensions(sides) {
  if (sides.every((side) => side === null)) return null;
  if (sides.includes(null)) throw new RangeError("Enter all three sides, or clear all three.");
  return sides;
}

function combineLimits([minimumS, maximumS]) {
  if (minimumS === null && maximumS === null) return null;
  if (!maximumS || minimumS >= maximumS) throw new RangeError("Enter a maximum above the minimum, or clear both.");
  return [minimumS ?? 0, maximumS];
}

/** By the API's field name: the inputs' labels, the `format` of numbers, and how a list is combined. */
export const FIELD_GROUPS = {
  name: { labels: ["Name"] },
  use: { labels: ["Use"] },
  dimensions_m: {
    labels: ["Length", "Width", "Height"],
    format: { minimum: 0.5, maximum: 200, exponent: 1 },
    combine: combineDimensions,
  },
  volume_m3: { labels: ["Volume"], format: { minimum: 1, maximum: 500_000, exponent: 3 } },
  occupants: { labels: ["People absent"], format: { minimum: 0, maximum: 10_000, isInteger: true } },
  background_noise_dba: { labels: ["Background noise"], format: { minimum: 0, maximum: 120, symbol: "dB(A)" } },
  rt60_limits_s: {
    labels: ["Minimum RT60", "Maximum RT60"],
    format: { minimum: 0, maximum: 20, symbol: "s" },
    combine: combineLimits,
  },
};

/** The draft of a group: `texts` of the edited inputs by index, and the `error` of the last attempt to save it. */
export const getDraft = (roomId, name) => state.session.drafts.get(roomId)?.get(name);

const listValues = (room, name) => {
  const { labels, combine } = FIELD_GROUPS[name];
  return labels.map((_, index) => (combine ? room[name]?.[index] : room[name]) ?? null);
};

export function getFieldText(room, name, index) {
  const { format } = FIELD_GROUPS[name];
  const value = listValues(room, name)[index];
  const scale = format?.exponent ? getUnit(format.exponent).scale : 1;
  return getDraft(room.id, name)?.texts[index] ?? (format && value !== null ? formatInput(value / scale) : value ?? "");
}

export function editField(roomId, name, index, text) {
  const { drafts } = state.session;
  if (!drafts.has(roomId)) drafts.set(roomId, new Map());
  drafts.get(roomId).set(name, { texts: { ...getDraft(roomId, name)?.texts, [index]: text }, error: null });
  notifyListeners();
}

/** Validate a group's draft, and move it to the outbox. An invalid draft stays, with its error. */
export function saveField(roomId, name) {
  const room = getRoom(roomId);
  const draft = getDraft(roomId, name);
  if (!room || !draft) return;
  const { format, combine = ([value]) => value } = FIELD_GROUPS[name];
  const parseText = (text) => (format ? parseField(text, format) : text.trim() || null);
  let value;
  try {
    value = combine(
      listValues(room, name).map((stored, index) => (index in draft.texts ? parseText(draft.texts[index]) : stored)),
    );
  } catch (error) {
    draft.error = error.message;
    return notifyListeners();
  }
  const superseded = listOperations({ type: "updateRoom", roomId }).filter(({ fields }) => name in fields);
  const pendingIndices = superseded.flatMap(({ editedIndices, error }) => (error ? [] : editedIndices));
  const editedIndices = [...new Set([...pendingIndices, ...Object.keys(draft.texts).map(Number)])];
  state.session.drafts.get(roomId).delete(name);
  superseded.forEach(discardOperation);
  enqueueOperation("updateRoom", room, { fields: { [name]: value }, editedIndices });
}

/** Save what is typed in a field that has not been left, before the view or the page goes away. */
export function saveAllFields() {
  for (const [roomId, drafts] of state.session.drafts) {
    for (const [name, { error }] of drafts) if (!error) saveField(roomId, name);
  }
}
