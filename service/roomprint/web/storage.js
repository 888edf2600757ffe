// JSON in Web Storage. `area` is "localStorage" or "sessionStorage"; either may be full or blocked.

const PREFIX = "roomprint.";

export function readItem(area, name) {
  try {
    return JSON.parse(window[area].getItem(PREFIX + name));
  } catch {
    return null;
  }
}

/** Store `value`, or remove the item if `value` is null. Returns whether the browser accepted the write. */
export function writeItem(area, name, value) {
  try {
    if (value === null) window[area].removeItem(PREFIX + name);
    else window[area].setItem(PREFIX + name, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

export function listItemNames(area, prefix) {
  try {
    return Object.keys(window[area])
      .filter((key) => key.startsWith(PREFIX + prefix))
      .map((key) => key.slice(PREFIX.length));
  } catch {
    return [];
  }
}
