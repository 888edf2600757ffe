// Parsing and formatting of numbers, in the browser's locale and in meters or feet.

import { state } from "./state.js";

export const METERS_PER_UNIT = { m: 1, ft: 0.3048 };
const EXPONENT_SUFFIXES = ["", "", "²", "³"];
const DECIMAL_PATTERN = /^(\d+[.,]?\d*|[.,]\d+)$/;
const AMBIGUOUS_PATTERN = /^[1-9]\d{0,2}[.,]\d{3}$/; // 1,250 is 1250 or 1.25
const GROUPED_PATTERN = /^[1-9]\d{0,2}([., '’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?$/;
const FEET_AND_INCHES_PATTERN = /^(\d+) ?(?:['’′]|ft) ?(\d+(?:[.,]\d+)?) ?(?:["”]|′′|''|in)?$/;
const UNIT_SUFFIX_PATTERN = /^(.*?) ?(m|ft|['’′])3?$/;

const formatters = new Map();

export function formatNumber(number, decimalCount = 0) {
  if (!formatters.has(decimalCount)) {
    const options = { minimumFractionDigits: decimalCount, maximumFractionDigits: decimalCount };
    formatters.set(decimalCount, new Intl.NumberFormat(undefined, options));
  }
  return formatters.get(decimalCount).format(number);
}

/** The text of an input field: no digit grouping, and empty for null. */
export const formatInput = (number) =>
  number?.toLocaleString(undefined, { useGrouping: false, maximumFractionDigits: 2, numberingSystem: "latn" }) ?? "";

export const formatTime = (isoTime) =>
  new Date(isoTime).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export const formatDuration = (durationS) =>
  `${Math.floor(Math.round(durationS) / 60)}:${String(Math.round(durationS) % 60).padStart(2, "0")}`;

export const formatBand = (frequencyHz) => (frequencyHz < 1000 ? `${frequencyHz} Hz` : `${frequencyHz / 1000} kHz`);

export const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;

/** The preferred unit of length (`exponent` 1), area (2) or volume (3), with its size in SI units. */
export function getUnit(exponent) {
  const { unit } = state.preferences;
  return { symbol: unit + EXPONENT_SUFFIXES[exponent], scale: METERS_PER_UNIT[unit] ** exponent };
}

/** Convert the areas and volumes in a sentence from the service to the preferred unit. */
export function convertUnitsInText(text) {
  if (state.preferences.unit === "m") return text;
  return text?.replace(/(\d[\d,.]*)(?:(-|–| to )(\d[\d,.]*))? m([²³])/g, (_, first, separator, second, suffix) => {
    const { symbol, scale } = getUnit(EXPONENT_SUFFIXES.indexOf(suffix));
    const convertNumber = (digits) => formatNumber(digits.replaceAll(",", "") / scale);
    return `${convertNumber(first)}${second ? separator + convertNumber(second) : ""} ${symbol}`;
  });
}

/** Parse a number with a decimal point or comma, and multiply it by `scale`. */
function parseScaledNumber(text, scale, maximum) {
  const parseDecimal = (digits) => Number(digits.replace(",", ".")) * scale;
  if (AMBIGUOUS_PATTERN.test(text)) {
    const integerText = text.replace(/[.,]/, "");
    if (parseDecimal(integerText) > maximum) return parseDecimal(text);
    throw new RangeError(`"${text}" is ambiguous. Type ${integerText}, or at most two decimals.`);
  }
  if (DECIMAL_PATTERN.test(text)) return parseDecimal(text);
  const groupSeparator = GROUPED_PATTERN.exec(text)?.[1];
  if (groupSeparator) return parseDecimal(text.replaceAll(groupSeparator, ""));
  throw new RangeError(`"${text}" is not a number like ${formatInput(9.5)}.`);
}

/**
 * Parse a field's text to SI units, or to null if it is blank.
 *
 * `exponent` is 1 for a length and 3 for a volume, which are in the preferred unit unless the text names one.
 * Other fields have a fixed unit `symbol`. Throws RangeError unless the value is from `minimum` to `maximum`.
 */
export function parseField(input, { minimum, maximum, exponent = 0, symbol = "", isInteger = false }) {
  let text = input.normalize("NFKC").trim().toLowerCase();
  if (!text) return null;
  const unit = exponent ? getUnit(exponent) : { symbol, scale: 1 };
  let { scale } = unit;
  const feetAndInches = exponent === 1 && FEET_AND_INCHES_PATTERN.exec(text);
  const withUnit = exponent && UNIT_SUFFIX_PATTERN.exec(text);
  if (feetAndInches) {
    text = String(Number(feetAndInches[1]) * 12 + Number(feetAndInches[2].replace(",", ".")));
    scale = METERS_PER_UNIT.ft / 12;
  } else if (withUnit) {
    text = withUnit[1];
    scale = METERS_PER_UNIT[withUnit[2] === "m" ? "m" : "ft"] ** exponent;
  } else if (symbol && text.endsWith(symbol.toLowerCase())) {
    text = text.slice(0, -symbol.length).trim();
  }
  const value = Number(parseScaledNumber(text, scale, maximum).toPrecision(10));
  if (isInteger && !Number.isInteger(value)) throw new RangeError(`"${input.trim()}" is not a whole number.`);
  if (value < minimum || value > maximum) {
    const range = `${formatInput(minimum / unit.scale)} to ${formatInput(maximum / unit.scale)} ${unit.symbol}`;
    throw new RangeError(`"${input.trim()}" is outside ${range.trim()}.`);
  }
  return value;
}
