// One room's results as CSV, in SI units.

const COLUMNS = ["room", "figure", "band_hz", "value", "low", "high", "target_min", "target_max", "verdict"];
const ROOM_COLUMNS = ["room_verdict", "standard", "treatment"];

// A spreadsheet evaluates a cell that starts like a formula, quoted or not, unless an apostrophe leads.
const formatCell = (cell) =>
  typeof cell === "string" ? `"${cell.replace(/^(?=\s*[=+\-@＝＋－＠])/, "'").replaceAll('"', '""')}"` : (cell ?? "");

export function buildRoomCsv(roomTitle, { estimate, assessment }) {
  const option = assessment?.treatment?.options[0];
  const buildRow = (name, bandHz, { value, low, high }, band) => [
    ...[roomTitle, name, bandHz, value, low, high, band?.min_s, band?.max_s, band?.verdict],
    ...[assessment?.verdict, assessment?.standard, option?.summary],
  ];
  const buildBandRows = (name, quantities = []) =>
    quantities.map((quantity, index) => buildRow(name, estimate.bands_hz[index], quantity));
  const rows = [
    [...COLUMNS, ...ROOM_COLUMNS],
    ...buildBandRows("rt60_s", estimate.rt60_s),
    ...buildBandRows("absorption", estimate.absorption),
    ...["rt60_mid_s", "volume_m3", "surface_m2"].map((name) => buildRow(name, null, estimate[name])),
    ...(assessment?.bands ?? []).map((band) => buildRow("rt60_in_use_s", band.hz, band.rt60_s, band)),
    ...buildBandRows("absorption_to_add_m2", assessment?.treatment?.absorption_to_add_m2),
    ...buildBandRows("rt60_treated_s", option?.rt60_s),
    ...(option ? [buildRow("treatment_area_m2", null, option.area_m2)] : []),
  ];
  // The byte order mark tells Excel that the text is UTF-8.
  return new Blob(["\ufeff", ...rows.map((cells) => `${cells.map(formatCell).join(",")}\r\n`)], { type: "text/csv" });
}
