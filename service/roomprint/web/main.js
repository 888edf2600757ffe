// Connects the browser's events to the state, and renders the state.

import { fetchSweep } from "./capture.js";
import { applyRoute, listViewTasks, refreshView } from "./navigation.js";
import { isVolatile, listOperations, startOutbox } from "./outbox.js";
import { pauseOtherPlayers, separateFile } from "./playback.js";
import { saveAllFields } from "./room_form.js";
import { addFiles, applyDelivery, findRoom } from "./rooms.js";
import { restoreSession, storeRoomCache } from "./session.js";
import { state, subscribeToState, updateState } from "./state.js";
import { render } from "./vendor/lit-html/lit-html.js";
import { renderApp } from "./views/app.js";

const RELOAD_INTERVAL_MS = 4000;

let renderedViewKey = null;

/** Render, then move the focus to the new view's heading, or to the nearest heading if its element is gone. */
function renderPage() {
  const focusedElement = document.activeElement;
  const focusedSection = focusedElement?.closest("section");
  render(renderApp(), document.body);
  const heading = document.querySelector("h1");
  document.title = `${heading.textContent} · roomprint`;
  const viewKey = JSON.stringify([state.route, state.session.access === "denied"]);
  if (renderedViewKey && viewKey !== renderedViewKey) {
    scrollTo(0, 0);
    heading.focus();
  } else if (focusedElement && !focusedElement.isConnected) {
    const sectionHeading = focusedSection?.isConnected && focusedSection.querySelector("h2");
    (sectionHeading || heading).focus({ preventScroll: true });
  }
  renderedViewKey = viewKey;
}

function handleDelivery(operation, response) {
  if (response) applyDelivery(operation, response);
  storeRoomCache();
  const { view, roomId } = state.route;
  if (view === "survey" || roomId === operation.roomId) refreshView();
}

function reloadFailedTasks() {
  if (document.hidden || state.session.access === "denied") return;
  const tasks = listViewTasks();
  if (tasks.some(({ isRunning }) => isRunning)) return;
  if (!state.isReachable || tasks.some(({ error }) => error?.isTransient)) refreshView();
}

/** Dropped files go to the view that is shown: the open room, or the separation. */
function handleDrop(event) {
  updateState(state, { isDragging: false });
  const files = [...event.dataTransfer.files];
  if (!files.length) return;
  event.preventDefault();
  if (state.session.access === "denied") return;
  const { view, roomId } = state.route;
  const room = view === "room" && findRoom(roomId);
  let dropError = null;
  if (room) addFiles(room, files);
  else if (view !== "separate") dropError = "Open a room first, then drop its recordings there.";
  else if (files.length > 1) dropError = `Drop one recording to separate, not ${files.length}.`;
  else separateFile(files[0]);
  updateState(state, { dropError });
}

function handleDragOver(event) {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  if (!state.isDragging) updateState(state, { isDragging: true });
}

async function enableOfflineStart() {
  await navigator.serviceWorker.register("static/service_worker.js", { scope: "./" });
  if (navigator.serviceWorker.controller) return;
  const urls = performance.getEntriesByType("resource").map(({ name }) => name);
  const otherUrls = ["./", "static/capture_processor.js"].map((path) => new URL(path, location).href);
  (await navigator.serviceWorker.ready).active.postMessage([...urls, ...otherUrls]);
}

restoreSession();
subscribeToState(renderPage);
startOutbox(handleDelivery);
setInterval(reloadFailedTasks, RELOAD_INTERVAL_MS);
addEventListener("hashchange", applyRoute);
addEventListener("online", refreshView);
addEventListener("pagehide", saveAllFields);
addEventListener("beforeunload", (event) => {
  if (state.capture || state.pendingWriteCount || listOperations().some(isVolatile)) event.preventDefault();
});
addEventListener("dragover", handleDragOver);
addEventListener("dragleave", ({ relatedTarget }) => relatedTarget || updateState(state, { isDragging: false }));
addEventListener("drop", handleDrop);
document.addEventListener("play", ({ target }) => pauseOtherPlayers(target), { capture: true });
document.addEventListener("visibilitychange", () => (document.hidden ? saveAllFields() : refreshView()));

await applyRoute();
// Both are optional: a service worker needs a trusted certificate, and the sweep is fetched again when it is used.
await Promise.allSettled([enableOfflineStart(), state.preferences.kind === "sweep" && fetchSweep()]);
