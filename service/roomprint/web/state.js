// The page's only mutable state, and cancelable tasks whose results are stored in it.
//
// State is nested by lifetime. `state.session` is replaced when the API key changes, and `session.openRoom` when
// another room opens. A task writes only to the object that owns it, so a late response cannot reach another room.

export const VISIBLE_ROW_STEP = 100; // rows that a long list adds at a time

export const createTask = () => ({ value: null, error: null, isRunning: false, progress: null, controller: null });

export const createOpenRoom = (id) => ({
  id,
  results: createTask(), // estimate, assessment, observations and history
  comparison: createTask(),
  comparisonOptions: { otherRoomId: "", isPaired: false },
  auralization: createTask(),
  report: createTask(),
  sweepDownload: createTask(),
  tracks: [],
  label: "",
  messages: [],
  removedObservations: new Map(), // those that can be restored, by id
  visibleRowCount: VISIBLE_ROW_STEP,
  processing: null,
  captureError: null,
});

export const createSession = () => ({
  access: "unknown", // "granted", or "denied" after a 401
  rooms: new Map(), // stored descriptions by room id
  drafts: new Map(), // field text that is not in the outbox yet, by room id
  survey: createTask(),
  searchText: "",
  visibleRowCount: VISIBLE_ROW_STEP,
  surveyDownload: createTask(),
  openRoom: null,
  separation: { task: createTask(), file: null, output: "speech", sourceCount: "", playheadS: null },
});

export const state = {
  route: { view: "survey" },
  apiKey: "",
  keyError: null,
  dropError: null,
  isDragging: false,
  isReachable: true,
  preferences: { unit: "m", kind: "speech", playsSweep: true, use: "classroom" },
  outbox: [],
  pendingWriteCount: 0, // recordings on their way into the outbox
  deliveries: new Map(), // progress and retry times by operation id
  capture: null,
  session: createSession(),
};

const listeners = new Set();
let isNotificationScheduled = false;

/** Call `listener` once after each batch of synchronous updates. */
export const subscribeToState = (listener) => listeners.add(listener);

export function notifyListeners() {
  if (isNotificationScheduled) return;
  isNotificationScheduled = true;
  queueMicrotask(() => {
    isNotificationScheduled = false;
    for (const listener of listeners) listener();
  });
}

/** Assign `changes` to `target`, which is `state` or an object in it. */
export function updateState(target, changes) {
  Object.assign(target, changes);
  notifyListeners();
}

export function cancelTask(task) {
  task.controller?.abort();
  updateState(task, { isRunning: false, progress: null });
}

/** Cancel the task's previous run, then store the result of `work(signal)` unless this run is canceled too. */
export async function runTask(task, work) {
  cancelTask(task);
  const controller = new AbortController();
  updateState(task, { controller, isRunning: true });
  const outcome = await work(controller.signal).then(
    (value) => ({ value, error: null }),
    (error) => ({ error }),
  );
  if (!controller.signal.aborted) updateState(task, { ...outcome, isRunning: false, progress: null });
}
