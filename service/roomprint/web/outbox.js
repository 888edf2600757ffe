// A durable queue of every change to a room. An operation names its room and stays until the service confirms it.
//
// Operations are in localStorage, whose writes are synchronous and survive a closing tab. Audio is in IndexedDB.

import { RequestError, buildRoomPath, fetchBody, sendRequest } from "./http.js";
import { notifyListeners, state, updateState } from "./state.js";
import { listItemNames, readItem, writeItem } from "./storage.js";
import * as audioStore from "./vendor/idb-keyval/index.js";

const ITEM_PREFIX = "outbox.";
const RETRY_DELAYS_MS = [1000, 2000, 4000, 8000, 15_000];
const UPLOAD_PROCESSING_TIMEOUT_MS = 600_000;
const MAX_PERSISTED_BYTES = 200e6; // a larger file is on the device already, and is not copied

const volatileOperations = new Map(); // those that the browser did not store, by id
const activeQueues = new Set();
let onDelivery = () => {};
let lastSequenceNumber = 0;
let lastWrite = Promise.resolve(); // audio is copied one file at a time, which bounds the memory
let wakeTimer;

/** For a list such as dimensions_m, take the elements that the user did not edit from the stored room. */
async function mergeListField({ roomId, fields, editedIndices }) {
  const [[name, values]] = Object.entries(fields);
  if (!Array.isArray(values) || editedIndices.length === values.length) return fields;
  const storedValues = (await fetchBody(buildRoomPath(roomId)))[name] ?? values;
  return { [name]: values.map((value, index) => (editedIndices.includes(index) ? value : storedValues[index])) };
}

const REQUEST_BUILDERS = {
  createRoom: ({ fields }) => ({ method: "PUT", json: fields }),
  updateRoom: async (operation) => ({ method: "PATCH", json: await mergeListField(operation) }),
  deleteRoom: () => ({ method: "DELETE" }),
  updateObservation: ({ observationId, fields }) => ({
    method: "PATCH",
    suffix: `/observations/${observationId}`,
    json: fields,
  }),
  deleteObservation: ({ observationId }) => ({
    method: "DELETE",
    suffix: `/observations/${observationId}`,
    query: { undoable: true },
  }),
  restoreObservation: ({ observationId }) => ({ method: "POST", suffix: `/observations/${observationId}/restore` }),
  addObservation: async (operation) => ({
    suffix: "/observations",
    query: { create_room: false },
    form: { ...operation.fields, file: await readOperationAudio(operation) },
    processingTimeoutMs: UPLOAD_PROCESSING_TIMEOUT_MS,
  }),
};

export const generateRandomId = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);

/** A 32-bit FNV-1a hash, which ties stored data to the current API key without storing the key. */
export const computeKeyFingerprint = () =>
  [...state.apiKey].reduce((hash, character) => Math.imul(hash ^ character.charCodeAt(0), 0x01000193), 0x811c9dc5);

/** The current key's operations, oldest first, that have the given `type` and `roomId` where those are defined. */
export function listOperations({ type, roomId } = {}) {
  const fingerprint = computeKeyFingerprint();
  return state.outbox.filter(
    (operation) =>
      operation.keyFingerprint === fingerprint &&
      (!type || operation.type === type) &&
      (!roomId || operation.roomId === roomId),
  );
}

export const listOtherKeyOperations = () =>
  state.outbox.filter((operation) => operation.keyFingerprint !== computeKeyFingerprint());

export const isVolatile = (operation) => volatileOperations.has(operation.id);

export async function readOperationAudio(operation) {
  const audio = operation.audio ?? (await audioStore.get(operation.id));
  if (!audio) throw new Error("The browser has deleted this recording's audio.");
  return audio;
}

function reloadOperations() {
  const stored = listItemNames("localStorage", ITEM_PREFIX).map((name) => readItem("localStorage", name));
  const outbox = [...stored.filter(Boolean), ...volatileOperations.values()];
  updateState(state, { outbox: outbox.sort((first, second) => first.sequenceNumber - second.sequenceNumber) });
}

function storeOperation(operation) {
  volatileOperations.delete(operation.id);
  if (operation.audio || !writeItem("localStorage", ITEM_PREFIX + operation.id, operation)) {
    writeItem("localStorage", ITEM_PREFIX + operation.id, null);
    volatileOperations.set(operation.id, operation);
  }
  reloadOperations();
}

function createOperation(type, room, properties) {
  lastSequenceNumber = Math.max(lastSequenceNumber + 1, Date.now());
  return {
    id: generateRandomId(),
    sequenceNumber: lastSequenceNumber,
    keyFingerprint: computeKeyFingerprint(),
    type,
    roomId: room.id,
    roomName: room.name,
    ...properties,
  };
}

/** Queue a change to `room`. `properties` holds what REQUEST_BUILDERS[type] reads. */
export function enqueueOperation(type, room, properties = {}) {
  storeOperation(createOperation(type, room, properties));
  processOutbox();
}

/** Store a copy of the bytes, since a stored File may only refer to a path. Returns whether it was stored. */
async function persistAudio(operationId, audio) {
  if (audio.size > MAX_PERSISTED_BYTES) return false;
  try {
    await audioStore.set(operationId, new Blob([await audio.arrayBuffer()], { type: audio.type }));
    return true;
  } catch {
    return false;
  }
}

/** Queue the Blob `audio` as an observation of `room`, with the form `fields`. */
export async function enqueueAudio(room, audio, description, fields, keyFingerprint = computeKeyFingerprint()) {
  const properties = { description, fields, fileName: audio.name, keyFingerprint };
  const operation = createOperation("addObservation", room, properties);
  state.pendingWriteCount++;
  lastWrite = lastWrite.then(async () => {
    storeOperation((await persistAudio(operation.id, audio)) ? operation : { ...operation, audio });
    state.pendingWriteCount--;
    processOutbox();
  });
  await lastWrite;
}

export function discardOperation(operation) {
  if (operation.type === "addObservation") {
    state.deliveries.get(operation.id)?.controller?.abort();
    audioStore.del(operation.id).catch(() => {}); // IndexedDB may be blocked, and then holds nothing
  }
  state.deliveries.delete(operation.id);
  volatileOperations.delete(operation.id);
  writeItem("localStorage", ITEM_PREFIX + operation.id, null);
  reloadOperations();
}

/** Send `operations` now, with the current key, whatever error or retry delay they had. */
export function retryOperations(operations) {
  for (const operation of operations) {
    if (state.deliveries.get(operation.id)?.controller) continue;
    state.deliveries.delete(operation.id);
    storeOperation({ ...operation, error: null, keyFingerprint: computeKeyFingerprint() });
  }
  processOutbox();
}

function updateOperation(operationId, changes) {
  reloadOperations();
  const operation = state.outbox.find(({ id }) => id === operationId);
  if (operation) storeOperation({ ...operation, ...changes });
}

async function deliverOperation(operation) {
  const { session } = state;
  const failureCount = state.deliveries.get(operation.id)?.failureCount ?? 0;
  const delivery = { failureCount, controller: new AbortController() };
  const { signal } = delivery.controller;
  state.deliveries.set(operation.id, delivery);
  notifyListeners();
  try {
    const { suffix, ...options } = await REQUEST_BUILDERS[operation.type](operation);
    if (session !== state.session) return;
    updateOperation(operation.id, { wasAttempted: true });
    const onProgress = (progress) => updateState(delivery, { progress });
    const path = buildRoomPath(operation.roomId, suffix);
    const response = await sendRequest(path, { ...options, signal, onProgress }).catch((error) => {
      if (error.status === 404 && options.method === "DELETE") return { status: 204 };
      throw error;
    });
    discardOperation(operation);
    if (session === state.session) onDelivery(operation, response);
  } catch (error) {
    if (signal.aborted) return;
    if (error instanceof RequestError && (error.isTransient || [401, 403].includes(error.status))) {
      const delayMs = RETRY_DELAYS_MS[Math.min(failureCount, RETRY_DELAYS_MS.length - 1)];
      Object.assign(delivery, { failureCount: failureCount + 1, retryAtMs: Date.now() + delayMs, error });
    } else {
      const isRoomDeleted = error.status === 404 && !operation.observationId;
      updateOperation(operation.id, { error: isRoomDeleted ? "The room has been deleted." : error.message });
    }
  } finally {
    updateState(delivery, { controller: null, progress: null });
  }
}

// Edits have their own queue, so that a slow upload does not delay them.
const getQueueName = (operation) => (operation.type === "addObservation" ? "uploads" : "edits");

const getDueTimeMs = (operation) => state.deliveries.get(operation.id)?.retryAtMs ?? 0;

function listSendableOperations() {
  if (state.session.access === "denied") return [];
  const uncreatedRoomIds = new Set(listOperations({ type: "createRoom" }).map(({ roomId }) => roomId));
  const ready = listOperations().filter(
    ({ error, type, roomId }) => !error && (type === "createRoom" || !uncreatedRoomIds.has(roomId)),
  );
  // Edits keep their order. Otherwise one that waits for its retry would overwrite a newer one.
  const oldestEdit = ready.find((operation) => getQueueName(operation) === "edits");
  return ready.filter((operation) => operation === oldestEdit || getQueueName(operation) === "uploads");
}

const findDueOperation = (queueName) =>
  listSendableOperations().find(
    (operation) => getQueueName(operation) === queueName && getDueTimeMs(operation) <= Date.now(),
  );

async function deliverNextOperation(queueName) {
  activeQueues.add(queueName);
  const deliverDueOperation = async () => {
    reloadOperations(); // another tab may have sent it while this one waited for the lock
    const operation = findDueOperation(queueName);
    if (operation) await deliverOperation(operation);
  };
  // Web Locks exist only in secure contexts. Without them two tabs may repeat a request, and each is idempotent.
  await (navigator.locks?.request(`roomprint.${queueName}`, deliverDueOperation) ?? deliverDueOperation());
  activeQueues.delete(queueName);
  processOutbox();
}

/** Start the operations that are due, and schedule the next check. */
export function processOutbox() {
  clearTimeout(wakeTimer);
  for (const queueName of ["edits", "uploads"]) {
    if (!activeQueues.has(queueName) && findDueOperation(queueName)) deliverNextOperation(queueName);
  }
  const dueTimesMs = listSendableOperations()
    .filter((operation) => !activeQueues.has(getQueueName(operation)))
    .map(getDueTimeMs);
  if (dueTimesMs.length) wakeTimer = setTimeout(processOutbox, Math.min(...dueTimesMs) - Date.now());
}

/** Load the stored operations. `listener(operation, response)` runs after a delivery; for another tab's, with no response. */
export function startOutbox(listener) {
  onDelivery = listener;
  reloadOperations();
  addEventListener("storage", ({ key, oldValue, newValue }) => {
    if (!key?.includes(ITEM_PREFIX)) return;
    reloadOperations();
    const removed = newValue === null && JSON.parse(oldValue);
    if (removed && removed.keyFingerprint === computeKeyFingerprint()) onDelivery(removed, null);
    processOutbox();
  });
  addEventListener("online", () => retryOperations(listOperations().filter(({ error }) => !error)));
}
