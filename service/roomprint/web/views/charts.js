// SVG charts. Horizontal coordinates are percentages, so a chart fills any width and its text keeps its size.

import { formatBand, formatNumber } from "../units.js";
import { html, nothing, svg } from "../vendor/lit-html/lit-html.js";

const PLOT_HEIGHT_PX = 220;
const HISTOGRAM_ROW_COUNT = 120;
const HISTOGRAM_MARGIN_DB = 10; // shown above and below the peaks
const HISTOGRAM_COLOR = [23, 85, 138];

export const formatPercentage = (fraction) => `${100 * fraction}%`;

/** Round values from `minimum` to `maximum`, at most `maxCount` steps apart. */
export function listTicks(minimum, maximum, maxCount) {
  const magnitude = 10 ** Math.floor(Math.log10((maximum - minimum) / maxCount));
  const step = [1, 2, 5, 10].map((factor) => factor * magnitude).find((size) => (maximum - minimum) / size <= maxCount);
  const firstIndex = Math.ceil(minimum / step);
  const length = Math.floor(maximum / step) - firstIndex + 1;
  return Array.from({ length }, (_, index) => Number(((firstIndex + index) * step).toPrecision(6)) || 0);
}

const renderGridLine = (y, text) =>
  svg`<line class="grid" x1="0" x2="100%" y1=${y} y2=${y} /><text x="-8" y=${y + 4} text-anchor="end">${text}</text>`;

const renderAxisLabel = (x, text) => svg`<text x=${x} y=${PLOT_HEIGHT_PX + 20} text-anchor="middle">${text}</text>`;

const renderBandName = (bandHz) =>
  svg`<tspan class="wide-only">${formatBand(bandHz)}</tspan><tspan class="narrow-only">${formatBand(bandHz).replace(/ |Hz/g, "")}</tspan>`;

/** RT60 per octave. `series` are `{className, name, quantities}`, and `bands` hold the target's limits. */
export function renderRt60Chart(bandsHz, series, bands) {
  const highsS = series.flatMap(({ quantities }) => quantities.map(({ high }) => high));
  const topS = 1.08 * Math.max(...highsS, ...bands.map((band) => band.max_s ?? 0));
  const getX = (index) => formatPercentage((index + 0.5) / bandsHz.length);
  const getY = (durationS) => PLOT_HEIGHT_PX * (1 - durationS / topS);
  const renderTarget = ({ min_s: minimumS, max_s: maximumS }, index) =>
    maximumS
      ? svg`<rect class="target" x=${getX(index - 0.5)} width=${formatPercentage(1 / bandsHz.length)}
          y=${getY(maximumS)} height=${getY(minimumS ?? 0) - getY(maximumS)} />`
      : nothing;
  const renderPoint = ({ value, low, high }, index, quantities) =>
    svg`<line class="error-bar" x1=${getX(index)} x2=${getX(index)} y1=${getY(low)} y2=${getY(high)} />
      ${index ? svg`<line class="trend" x1=${getX(index - 1)} x2=${getX(index)} y1=${getY(quantities[index - 1].value)} y2=${getY(value)} />` : nothing}
      <circle cx=${getX(index)} cy=${getY(value)} r="4" />`;
  const description = series.map(
    ({ name, quantities }) =>
      `${name}: ${quantities.map(({ value }, index) => `${formatNumber(value, 2)} s at ${formatBand(bandsHz[index])}`).join(", ")}`,
  );
  const legend = bands.some((band) => band.max_s) ? [...series, { className: "target", name: "Target" }] : series;
  return html`<figure class="chart">
    <svg height=${PLOT_HEIGHT_PX} role="img" aria-label=${description.join(". ")}>
      ${bands.map(renderTarget)}
      ${listTicks(0, topS, 6).map((tickS) => renderGridLine(getY(tickS), `${tickS.toLocaleString()} s`))}
      ${bandsHz.map((bandHz, index) => renderAxisLabel(getX(index), renderBandName(bandHz)))}
      ${series.map(({ className, quantities }) => svg`<g class=${className}>${quantities.map(renderPoint)}</g>`)}
    </svg>
    <figcaption>${legend.map(({ className, name }) => html`<span class="legend ${className}">${name}</span>`)}</figcaption>
  </figure>`;
}

const histogramImages = new WeakMap();

function computeAttenuationRangeDb({ peaks, attenuations_db: attenuationsDb }) {
  const peaksDb = peaks.map(({ attenuation }) => 20 * Math.log10(attenuation));
  return [
    Math.max(Math.min(0, ...peaksDb) - HISTOGRAM_MARGIN_DB, attenuationsDb[0]),
    Math.min(Math.max(0, ...peaksDb) + HISTOGRAM_MARGIN_DB, attenuationsDb.at(-1)),
  ];
}

/** The histogram as an image URL, resampled to even attenuation steps. */
function drawHistogram(diagnostics) {
  const [minimumDb, maximumDb] = computeAttenuationRangeDb(diagnostics);
  const { histogram, attenuations_db: attenuationsDb } = diagnostics;
  const image = new ImageData(histogram.length, HISTOGRAM_ROW_COUNT);
  for (let row = 0; row < image.height; row++) {
    const attenuationDb = maximumDb - ((row + 0.5) / image.height) * (maximumDb - minimumDb);
    const upper = attenuationsDb.findIndex((binDb) => binDb >= attenuationDb);
    const fraction = (attenuationDb - attenuationsDb[upper - 1]) / (attenuationsDb[upper] - attenuationsDb[upper - 1]);
    for (const [column, weights] of histogram.entries()) {
      const weight = (1 - fraction) * weights[upper - 1] + fraction * weights[upper];
      image.data.set([...HISTOGRAM_COLOR, 255 * weight], 4 * (row * image.width + column));
    }
  }
  const canvas = Object.assign(document.createElement("canvas"), { width: image.width, height: image.height });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas.toDataURL();
}

/** DUET's attenuation-delay histogram, with a numbered marker at each talker's peaks. */
export function renderHistogram(diagnostics) {
  if (!histogramImages.has(diagnostics)) histogramImages.set(diagnostics, drawHistogram(diagnostics));
  const [minimumMs, maximumMs] = [0, -1].map((index) => 1000 * diagnostics.delays_s.at(index));
  const [minimumDb, maximumDb] = computeAttenuationRangeDb(diagnostics);
  const normalize = (value, minimum, maximum) => Math.min(Math.max((value - minimum) / (maximum - minimum), 0), 1);
  const getX = (delayMs) => formatPercentage(normalize(delayMs, minimumMs, maximumMs));
  const getY = (attenuationDb) => PLOT_HEIGHT_PX * (1 - normalize(attenuationDb, minimumDb, maximumDb));
  const renderPeak = ({ source, attenuation, delay_s: delayS }) => {
    const [x, y] = [getX(1000 * delayS), getY(20 * Math.log10(attenuation))];
    return svg`<g class="peak talker-${source}"><circle cx=${x} cy=${y} r="9" />
      <text x=${x} y=${y - 14} text-anchor="middle">${source}</text></g>`;
  };
  return html`<figure class="chart">
    <svg height=${PLOT_HEIGHT_PX} role="img" aria-label="Histogram of attenuation against delay, with the talkers' peaks">
      <rect class="plot-area" width="100%" height="100%" />
      <image href=${histogramImages.get(diagnostics)} width="100%" height="100%" preserveAspectRatio="none" />
      ${listTicks(minimumDb, maximumDb, 6).map((tickDb) => renderGridLine(getY(tickDb), `${tickDb.toLocaleString()} dB`))}
      ${listTicks(minimumMs, maximumMs, 5).map((tickMs) => renderAxisLabel(getX(tickMs), `${tickMs.toLocaleString()} ms`))}
      ${diagnostics.peaks.map(renderPeak)}
    </svg>
    <figcaption>The second channel's level (up) and delay (across) against the first's. Each talker is a peak.</figcaption>
  </figure>`;
}
