// Loads what the current route shows.

import { processOutbox } from "./outbox.js";
import { saveAllFields } from "./room_form.js";
import { loadOpenRoom, loadReport, loadSurvey, selectRoom } from "./rooms.js";
import { parseRoute } from "./router.js";
import { changeApiKey, isKeyRemembered, storeRoomCache } from "./session.js";
import { state, updateState } from "./state.js";

/** The tasks whose results the current view shows. */
export function listViewTasks() {
  const { openRoom, survey } = state.session;
  if (!openRoom) return [survey];
  return state.route.view === "report" ? [openRoom.results, openRoom.report] : [openRoom.results];
}

export async function refreshView() {
  const { route, session } = state;
  // Other views need the survey only for the rooms to compare with, and to check the key and the connection.
  const needsSurvey = route.view === "survey" || session.access === "unknown" || session.survey.error || !state.isReachable;
  await Promise.all([needsSurvey && loadSurvey(), loadOpenRoom(), route.view === "report" && loadReport()]);
  storeRoomCache();
}

export function applyRoute() {
  saveAllFields();
  const { apiKey, ...route } = parseRoute(location.hash);
  if (apiKey) {
    // The key leaves the address bar and the tab's history.
    history.replaceState(null, "", apiKey === state.apiKey || changeApiKey(apiKey, isKeyRemembered()) ? "#/" : "#/key");
    return applyRoute();
  }
  updateState(state, { route, dropError: null, keyError: route.view === "key" ? state.keyError : null });
  selectRoom(route.roomId);
  processOutbox();
  return refreshView();
}

export function submitApiKey(text, isRemembered) {
  if (!changeApiKey(text, isRemembered)) return;
  if (state.route.view === "key") history.replaceState(null, "", "#/");
  applyRoute();
}
