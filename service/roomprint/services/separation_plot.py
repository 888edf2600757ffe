"""The figure of a separation's attenuation-delay histogram and masks."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from roomprint.separation.results import Diagnostics, Masks, SeparationReport, Source

WIDTH_IN, HISTOGRAM_HEIGHT_IN, MASK_HEIGHT_IN = 8, 3.6, 1.3
MIN_LEVEL_RANGE_DB, LEVEL_MARGIN_DB = 12, 6
MARKER_COLOR, TURN_COLOR = "cyan", "tab:orange"


def _draw_histogram(axes: Axes, diagnostics: Diagnostics, sources: list[Source]) -> None:
    max_level_db = diagnostics.attenuations_db[-1]

    def convert_to_db(attenuation: float) -> float:
        return float(np.clip(20 * np.log10(attenuation + 1e-9), -max_level_db, max_level_db))

    delays_ms, weights = 1e3 * np.array(diagnostics.delays_s), np.transpose(diagnostics.histogram)
    mesh = axes.pcolormesh(delays_ms, diagnostics.attenuations_db, weights, shading="gouraud", cmap="magma")
    levels_db = [convert_to_db(peak.attenuation) for peak in diagnostics.peaks]
    axes.plot([1e3 * peak.delay_s for peak in diagnostics.peaks], levels_db, ".", color=MARKER_COLOR)
    for number, source in enumerate(sources, 1):
        position = 1e3 * source.delay_s, convert_to_db(source.attenuation)
        axes.plot(*position, "o", markersize=14, markerfacecolor="none", markeredgecolor=MARKER_COLOR)
        offset = (0, -20 if position[1] > MIN_LEVEL_RANGE_DB else 12)
        axes.annotate(
            str(number), position, offset, textcoords="offset points", ha="center", color=MARKER_COLOR
        )
    limit_db = min(max(MIN_LEVEL_RANGE_DB, max(map(abs, levels_db)) + LEVEL_MARGIN_DB), max_level_db)
    axes.set(
        title="Attenuation-delay histogram, with each source's peaks",
        xlabel="Delay of the second channel, ms",
        ylabel="Level of the second channel, dB",
        xlim=delays_ms[[0, -1]],
        ylim=(-limit_db, limit_db),
    )
    axes.figure.colorbar(mesh, label="Relative weight")


def build_diagnostics_figure(report: SeparationReport, masks: Masks) -> Figure:
    """Draw the histogram, and below it each source's mask and turns.

    Args:
        report: A report with diagnostics.
        masks: The same separation's masks.

    Returns:
        The figure.
    """
    assert report.diagnostics is not None
    heights = [HISTOGRAM_HEIGHT_IN, *[MASK_HEIGHT_IN] * len(report.sources)]
    figure = Figure(figsize=(WIDTH_IN, sum(heights) + 1), layout="constrained")
    histogram_axes, *mask_axes = figure.subplots(len(heights), height_ratios=heights)
    _draw_histogram(histogram_axes, report.diagnostics, report.sources)
    end_s, top_khz = masks.times_s[[0, -1]].sum(), masks.frequencies_hz[[0, -1]].sum() / 1e3
    for number, (axes, mask, source) in enumerate(
        zip(mask_axes, masks.masks, report.sources, strict=True), 1
    ):
        image = axes.imshow(
            mask, "gray_r", vmin=0, vmax=1, aspect="auto", origin="lower", extent=(0, end_s, 0, top_khz)
        )
        turns = [(segment.start_s, segment.end_s - segment.start_s) for segment in source.segments]
        axes.broken_barh(turns, (1.02 * top_khz, 0.08 * top_khz), color=TURN_COLOR)
        axes.set(ylabel=f"Source {number}\nkHz", xlim=(0, report.duration_s), ylim=(0, 1.12 * top_khz))
    mask_axes[0].set_title("Masks, with each source's turns in orange")
    mask_axes[-1].set_xlabel("Time, s")
    figure.colorbar(image, ax=mask_axes, label="Fraction of the power")
    return figure
