// Saving Blobs as files.

const REVOKE_DELAY_MS = 60_000;

/** A file name from `parts` and the local date and time, such as "Room-B-204_report_2027-01-08_0930.html". */
export function buildFileName(parts, extension, date = new Date()) {
  const localTime = new Date(date - date.getTimezoneOffset() * 60_000).toISOString();
  const words = parts.map((part) => (part.match(/[\p{L}\p{M}\p{N}]+/gu) ?? []).join("-").slice(0, 60));
  const timestamp = [localTime.slice(0, 10), localTime.slice(11, 16).replace(":", "")];
  return `${[...words, ...timestamp].filter(Boolean).join("_")}.${extension}`;
}

export function saveBlob(blob, fileName) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: fileName });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), REVOKE_DELAY_MS);
}
