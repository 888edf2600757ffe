// The API key, the preferences, and the copy of the room list that lets the page open offline.

import { stopCapture } from "./capture.js";
import { computeKeyFingerprint } from "./outbox.js";
import { clearSeparation } from "./playback.js";
import { saveAllFields } from "./room_form.js";
import { selectRoom } from "./rooms.js";
import { cancelTask, createSession, state, updateState } from "./state.js";
import { readItem, writeItem } from "./storage.js";

const STORAGE_AREAS = ["sessionStorage", "localStorage"];
const MAX_CACHED_ROOMS = 2000; // Web Storage holds about 5 MB

export const isKeyRemembered = () => Boolean(state.apiKey) && readItem("localStorage", "key") === state.apiKey;

// The room list lasts no longer than the key that can read it.
const getCacheArea = () => (state.apiKey && !isKeyRemembered() ? "sessionStorage" : "localStorage");

export function storeRoomCache() {
  const { survey, rooms, access } = state.session;
  const cache = {
    keyFingerprint: computeKeyFingerprint(),
    rows: survey.value?.slice(0, MAX_CACHED_ROOMS) ?? null,
    rooms: [...rooms].slice(-MAX_CACHED_ROOMS),
  };
  writeItem(getCacheArea(), "cache", access === "denied" ? null : cache);
}

export function restoreSession() {
  state.apiKey = STORAGE_AREAS.map((area) => readItem(area, "key")).find(Boolean) ?? "";
  Object.assign(state.preferences, readItem("localStorage", "preferences"));
  const cache = readItem(getCacheArea(), "cache");
  if (cache?.keyFingerprint !== computeKeyFingerprint()) return;
  state.session.survey.value = cache.rows;
  state.session.rooms = new Map(cache.rooms);
}

export function setPreferences(changes) {
  updateState(state.preferences, changes);
  writeItem("localStorage", "preferences", state.preferences);
}

/** Use the key in `text`, or none if it is blank, and drop all that the previous key loaded. Returns whether it is valid. */
export function changeApiKey(text, isRemembered) {
  const apiKey = text.trim();
  const invalidCharacter = /[^!-~]/u.exec(apiKey)?.[0];
  if (invalidCharacter) {
    const description = /\s/.test(invalidCharacter) ? "a space" : `the character ${invalidCharacter}`;
    updateState(state, { keyError: `The key contains ${description}, which no key has. Paste it as plain text.` });
    return false;
  }
  saveAllFields();
  stopCapture();
  selectRoom(undefined);
  clearSeparation();
  [state.session.survey, state.session.surveyDownload].forEach(cancelTask);
  for (const area of STORAGE_AREAS) for (const name of ["key", "cache"]) writeItem(area, name, null);
  writeItem(isRemembered ? "localStorage" : "sessionStorage", "key", apiKey || null);
  updateState(state, { apiKey, keyError: null, session: createSession() });
  return true;
}
