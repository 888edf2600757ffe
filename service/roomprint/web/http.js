// Requests to the service. XMLHttpRequest is used because fetch does not report upload progress.

import { state, updateState } from "./state.js";

const INACTIVITY_TIMEOUT_MS = 20_000;
const PAGE_SIZE = 1000;

export class RequestError extends Error {
  /** `status` is 0 if no response arrived. */
  constructor(message, status) {
    super(message);
    this.status = status;
    this.isTransient = [0, 408, 429].includes(status) || status >= 500;
  }
}

export const buildRoomPath = (roomId, suffix = "") => `rooms/${encodeURIComponent(roomId)}${suffix}`;

const listDefinedEntries = (fields) => Object.entries(fields).filter(([, value]) => value != null && value !== "");

function buildFormData(fields) {
  const body = new FormData();
  for (const [name, value] of listDefinedEntries(fields)) body.append(name, value);
  return body;
}

/** Resolve when `request` has ended: with a response, a network error, a timeout or an abort. */
function transmitRequest(request, body, { signal, onProgress, processingTimeoutMs = INACTIVITY_TIMEOUT_MS }) {
  return new Promise((resolve) => {
    let timer;
    const abortRequest = () => request.abort();
    const restartTimer = (timeoutMs) => {
      clearTimeout(timer);
      if (Number.isFinite(timeoutMs)) timer = setTimeout(abortRequest, timeoutMs);
    };
    const reportProgress = (phase, { loaded, total }) => {
      restartTimer(phase === "processing" ? processingTimeoutMs : INACTIVITY_TIMEOUT_MS);
      onProgress?.({ phase, fraction: total ? loaded / total : null });
    };
    request.upload.onprogress = (event) => reportProgress("upload", event);
    request.upload.onload = () => reportProgress("processing", {});
    request.onprogress = (event) => reportProgress("download", event);
    request.onloadend = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abortRequest);
      resolve();
    };
    signal?.addEventListener("abort", abortRequest);
    reportProgress(body ? "upload" : "processing", {});
    request.send(body);
  });
}

async function parseJson(blob) {
  try {
    return JSON.parse(await blob.text());
  } catch {
    return null;
  }
}

/**
 * Send a request with the current API key.
 *
 * Options: `method`, `query`, `form` or `json`, `accept`, `signal`, `onProgress({phase, fraction})`, and
 * `processingTimeoutMs` between the end of the upload and the first byte of the response.
 * Returns `{status, body}`, where `body` is parsed JSON, or a Blob if `accept` names another type.
 * Throws RequestError, or the signal's reason.
 */
export async function sendRequest(path, options = {}) {
  const { form, json, query = {}, method = form ? "POST" : "GET", accept = "application/json", signal } = options;
  const { apiKey, session } = state;
  signal?.throwIfAborted();
  const request = new XMLHttpRequest();
  const queryString = String(new URLSearchParams(listDefinedEntries(query)));
  request.open(method, queryString ? `${path}?${queryString}` : path);
  request.responseType = "blob";
  request.setRequestHeader("Accept", accept);
  if (apiKey) request.setRequestHeader("Authorization", `Bearer ${apiKey}`);
  if (json) request.setRequestHeader("Content-Type", "application/json");
  await transmitRequest(request, form ? buildFormData(form) : json && JSON.stringify(json), options);

  const { status, response } = request;
  const isSuccess = status >= 200 && status < 300;
  const body = isSuccess && accept !== "application/json" ? response : await parseJson(response);
  signal?.throwIfAborted();
  // The sign-in page of a captive portal is a 200 that is not JSON.
  const isReachable = status !== 0 && !(isSuccess && status !== 204 && body === null);
  updateState(state, { isReachable });
  if (!isReachable) throw new RequestError("The service cannot be reached.", 0);
  if (isSuccess || status === 401) updateState(session, { access: isSuccess ? "granted" : "denied" });
  if (!isSuccess) throw new RequestError(body?.detail ?? `The service responded with status ${status}.`, status);
  return { status, body };
}

export const fetchBody = async (path, options) => (await sendRequest(path, options)).body;

/** Fetch every page of a collection. `onPage(items)` receives the items so far. */
export async function fetchAllItems(path, { signal, onPage }) {
  let items = [];
  let after = null;
  do {
    const page = await fetchBody(path, { signal, query: { limit: PAGE_SIZE, after } });
    items = items.concat(page.items);
    after = page.next;
    onPage?.(items);
  } while (after !== null);
  return items;
}
