// Loads the survey and the open room, and queues changes to them.

import { discardCapture } from "./capture.js";
import { buildRoomPath, fetchAllItems, fetchBody } from "./http.js";
import { discardOperation, enqueueAudio, enqueueOperation, generateRandomId, listOperations } from "./outbox.js";
import { releaseTracks } from "./playback.js";
import { buildRoomLink } from "./router.js";
import { cancelTask, createOpenRoom, createTask, runTask, state, updateState } from "./state.js";

export const getRoomTitle = ({ id, name }) => name || (id.startsWith("room-") ? "Unnamed room" : id);

const isRoomDeleted = (roomId) => listOperations({ type: "deleteRoom", roomId }).some(({ error }) => !error);

/** The room's stored description with its queued edits applied, or null if it is deleted or has not loaded. */
export function getRoom(roomId) {
  const operations = listOperations({ roomId }).filter(
    ({ type, error }) => type === "createRoom" || (type === "updateRoom" && !error),
  );
  const storedRoom = state.session.rooms.get(roomId);
  if (isRoomDeleted(roomId) || !(storedRoom || operations[0]?.type === "createRoom")) return null;
  return Object.assign({ id: roomId }, storedRoom, ...operations.map(({ fields }) => fields));
}

/** The survey's rows with the queued changes applied. Rooms that are not created yet come last. */
export function listSurveyRows() {
  const rows = new Map((state.session.survey.value ?? []).map((row) => [row.id, row]));
  for (const { type, roomId, fields, error } of listOperations()) {
    if (type === "createRoom" && !rows.has(roomId)) rows.set(roomId, { id: roomId, observations: 0, ...fields });
    if (error || !rows.has(roomId)) continue;
    if (type === "updateRoom") rows.set(roomId, { ...rows.get(roomId), ...fields });
    if (type === "deleteRoom") rows.delete(roomId);
  }
  return [...rows.values()];
}

/** What is known of a room, which is enough to record in it: its description, or else its row of the survey. */
export function findRoom(roomId) {
  const { openRoom } = state.session;
  if (openRoom?.id === roomId && openRoom.results.value?.isMissing) return null;
  return getRoom(roomId) ?? listSurveyRows().find(({ id }) => id === roomId) ?? null;
}

export function loadSurvey() {
  const { survey } = state.session;
  const onPage = survey.value ? null : (value) => updateState(survey, { value });
  return runTask(survey, async (signal) => {
    const rows = await fetchAllItems("survey", { signal, onPage });
    // A room whose rank changed between two pages is listed twice.
    return [...new Map(rows.map((row) => [row.id, row])).values()];
  });
}

async function fetchRoomResults(session, roomId, signal) {
  const fetchResource = (suffix) => fetchBody(buildRoomPath(roomId, suffix), { signal });
  if (listOperations({ type: "createRoom", roomId }).length) return { observations: [] };
  const room = await fetchResource("").catch((error) => {
    if (![404, 422].includes(error.status)) throw error;
  });
  if (!room) {
    session.rooms.delete(roomId);
    return { isMissing: true, observations: [] };
  }
  updateState(session, { rooms: session.rooms.set(roomId, room) });
  if (!room.observations) return { observations: [] };
  let assessmentError = null;
  const fetchAssessment = () =>
    fetchResource("/assessment").catch((error) => {
      if (error.status !== 422) throw error;
      assessmentError = error.message; // such as more occupants than fit, which leaves the estimate valid
    });
  const [estimate, assessment, observations] = await Promise.all([
    fetchResource("/estimate"),
    room.use || room.rt60_limits_s ? fetchAssessment() : null,
    fetchAllItems(buildRoomPath(roomId, "/observations"), { signal }),
  ]);
  const periods = estimate.changed_at ? (await fetchResource("/history")).periods : [];
  return { estimate, assessment, assessmentError, observations, periods };
}

/** Reload the open room. If its results changed, so does everything that was derived from them. */
export async function loadOpenRoom() {
  const { session } = state;
  const { openRoom } = session;
  if (!openRoom) return;
  const serializeResults = () => JSON.stringify([openRoom.results.value?.estimate, openRoom.results.value?.assessment]);
  const previousResults = serializeResults();
  await runTask(openRoom.results, (signal) => fetchRoomResults(session, openRoom.id, signal));
  if (openRoom !== session.openRoom || serializeResults() === previousResults) return;
  clearAuralization(openRoom);
  compareRooms({});
}

function clearAuralization(openRoom) {
  cancelTask(openRoom.auralization);
  releaseTracks(openRoom.tracks);
  updateState(openRoom, { tracks: [], auralization: createTask() });
}

function clearReport(openRoom) {
  cancelTask(openRoom.report);
  updateState(openRoom, { report: createTask() });
}

/** Make `roomId` the open room, or none if it is undefined, and cancel the previous room's requests. */
export function selectRoom(roomId) {
  const { session } = state;
  const { openRoom } = session;
  if (openRoom?.id === roomId) {
    if (openRoom) clearReport(openRoom);
    return;
  }
  if (openRoom) {
    [openRoom.results, openRoom.comparison, openRoom.report, openRoom.sweepDownload].forEach(cancelTask);
    clearAuralization(openRoom);
  }
  updateState(session, { openRoom: roomId ? createOpenRoom(roomId) : null });
}

export function loadReport() {
  const { id, report } = state.session.openRoom;
  return runTask(report, async (signal) =>
    (await fetchBody(buildRoomPath(id, "/report"), { accept: "text/html", signal })).text(),
  );
}

export function compareRooms(optionChanges) {
  const { id, comparison, comparisonOptions } = state.session.openRoom;
  updateState(comparisonOptions, optionChanges);
  updateState(comparison, { value: null, error: null });
  const query = { other: comparisonOptions.otherRoomId, paired: comparisonOptions.isPaired };
  if (!query.other) return cancelTask(comparison);
  return runTask(comparison, (signal) => fetchBody(buildRoomPath(id, "/comparison"), { query, signal }));
}

export function createRoom(fields) {
  const room = { id: `room-${generateRandomId()}`, ...fields };
  enqueueOperation("createRoom", room, { fields });
  location.hash = buildRoomLink(room.id);
}

export function deleteRoom(room) {
  if (state.capture?.room.id === room.id) discardCapture();
  state.session.drafts.delete(room.id);
  listOperations({ roomId: room.id }).forEach(discardOperation);
  enqueueOperation("deleteRoom", room);
  location.hash = "#/";
}

export function addFiles(room, files) {
  const { openRoom } = state.session;
  const label = openRoom.label.trim();
  updateState(openRoom, { label: "", messages: [], captureError: null });
  const nowMs = Date.now();
  for (const [index, file] of files.entries()) {
    const recordedAt = new Date(nowMs + index).toISOString(); // distinct times keep the files' order
    enqueueAudio(room, file, file.name, { label: label || file.name.slice(0, 200), recorded_at: recordedAt });
  }
}

/** Queue `type` for an observation, in place of its queued operations of `replacedTypes`. */
function enqueueObservationChange(type, room, observationId, replacedTypes, fields) {
  listOperations({ roomId: room.id })
    .filter((operation) => operation.observationId === observationId && replacedTypes.includes(operation.type))
    .forEach(discardOperation);
  enqueueOperation(type, room, { observationId, fields });
}

export function setObservationRemoved(room, observation, isRemoved) {
  const { openRoom } = state.session;
  if (isRemoved) openRoom.removedObservations.set(observation.id, observation);
  updateState(openRoom, { messages: [] });
  const types = ["deleteObservation", "restoreObservation"];
  enqueueObservationChange(types[isRemoved ? 0 : 1], room, observation.id, types);
}

export function renameObservation(room, observation, label) {
  if (label === observation.label) return;
  enqueueObservationChange("updateObservation", room, observation.id, ["updateObservation"], { label });
}

/** The open room's observations, newest first, with the queued changes applied and the restorable ones marked. */
export function listObservations() {
  const { id: roomId, results, removedObservations } = state.session.openRoom;
  const observations = new Map();
  for (const removed of removedObservations.values()) observations.set(removed.id, { ...removed, isRemoved: true });
  for (const stored of results.value?.observations ?? []) observations.set(stored.id, { ...stored });
  for (const { type, observationId, fields, error } of listOperations({ roomId })) {
    if (error || !observations.has(observationId)) continue;
    Object.assign(observations.get(observationId), fields ?? { isRemoved: type === "deleteObservation" });
  }
  return [...observations.values()].sort(
    (first, second) =>
      Date.parse(second.recorded_at) - Date.parse(first.recorded_at) || first.id.localeCompare(second.id),
  );
}

/** Store a delivered operation's response, so that the view does not revert until the next load ends. */
export function applyDelivery(operation, { status, body }) {
  const { type, roomId, observationId } = operation;
  const { rooms, survey, openRoom } = state.session;
  const otherRows = (survey.value ?? []).filter(({ id }) => id !== roomId);
  if (type === "createRoom" || type === "updateRoom") {
    rooms.set(roomId, body);
    const row = survey.value?.find(({ id }) => id === roomId);
    if (row) Object.assign(row, { name: body.name, use: body.use });
    else survey.value = [...otherRows, body];
  } else if (type === "deleteRoom") {
    rooms.delete(roomId);
    survey.value = otherRows;
  } else if (openRoom?.id === roomId) {
    const results = openRoom.results.value;
    const otherObservations = results?.observations.filter(({ id }) => id !== (observationId ?? body.id));
    if (results) results.observations = body ? [...otherObservations, body] : otherObservations;
    if (body) openRoom.removedObservations.delete(body.id);
    if (type !== "addObservation") return;
    // After a lost response the retry finds its own first attempt, which is no duplicate.
    const isDuplicate = status === 200 && !operation.wasAttempted;
    openRoom.messages.push({ description: operation.description, isDuplicate });
  }
}
