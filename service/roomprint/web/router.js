// Routes in the URL fragment. Room ids contain no slash, so `#ID` is a room and `#/...` is any other view.

function decodeSegment(segment) {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment; // a typed "100%" is not percent-encoded
  }
}

export function parseRoute(fragment) {
  const [roomId, view, ...rest] = fragment.replace(/^#/, "").split("/").map(decodeSegment);
  if (roomId) return { view: view === "report" ? "report" : "room", roomId };
  if (view === "key") return { view, apiKey: rest.join("/") };
  return { view: view === "separate" ? "separate" : "survey" };
}

export const buildRoomLink = (roomId, suffix = "") => `#${encodeURIComponent(roomId)}${suffix}`;
