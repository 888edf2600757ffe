"""The one-page figure of `roomprint estimate --plot`."""

import textwrap
from dataclasses import astuple
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from roomprint.assessment.compliance import Assessment
from roomprint.cli.assessment_output import format_heading
from roomprint.cli.figure_io import save_figure
from roomprint.cli.output import format_interval
from roomprint.estimation.results import Estimate
from roomprint.reporting.chart import TARGET_COLOR, build_series

LINE_LENGTH, LINE_HEIGHT_IN = 100, 0.22
WIDTH_IN, CHART_HEIGHT_IN = 8, 4.4
SERIES_OFFSET = 0.06  # in bands, so that the error bars do not overlap


def _build_text_lines(estimate: Estimate, assessment: Assessment | None) -> list[str]:
    paragraphs = [
        f"RT60 at 500 Hz-1 kHz, as recorded: {format_interval(estimate.rt60_mid_s, 2)} s",
        f"Volume: {format_interval(estimate.volume_m3, 0)} m³.  "
        f"Surface: {format_interval(estimate.surface_m2, 0)} m².  Intervals are 90%.",
    ]
    if assessment:
        paragraphs += ["", f"{assessment.summary} {assessment.next_step or ''}"]
        if assessment.treatment:
            paragraphs += ["", "Treatment options, best first:"]
            paragraphs += [f"- {option.summary}: {option.outcome}" for option in assessment.treatment.options]
        paragraphs += [
            "",
            *(f"Note: {notice.message}" for notice in assessment.notices),
            assessment.disclaimer,
        ]
    return [line for paragraph in paragraphs for line in textwrap.wrap(paragraph, LINE_LENGTH) or [""]]


def _draw_chart(axes: Axes, estimate: Estimate, assessment: Assessment | None) -> None:
    for index, series in enumerate(build_series(estimate, assessment)):
        value, low, high = np.array([astuple(quantity) for quantity in series.rt60_s]).T
        x, errors = np.arange(len(value)) + SERIES_OFFSET * index, [value - low, high - value]
        axes.errorbar(
            x, value, errors, marker=series.marker, color=series.color, capsize=4, label=series.label
        )
    if assessment:
        limits = [
            (index, band.min_s or 0, band.max_s) for index, band in enumerate(assessment.bands) if band.max_s
        ]
        indices, min_s, max_s = np.array(limits).T
        axes.use_sticky_edges = False
        axes.bar(indices, max_s - min_s, 1, min_s, color=TARGET_COLOR, alpha=0.16, label="Target")
    axes.set_title(format_heading(assessment) if assessment else "Reverberation time", wrap=True)
    axes.set_xticks(range(len(estimate.bands_hz)), map(str, estimate.bands_hz))
    axes.set(xlabel="Octave band, Hz", ylabel="RT60, s", ylim=(0, axes.get_ylim()[1] * 1.15))
    axes.legend(loc="upper center", ncols=4, frameon=False, fontsize="small")


def save_report(estimate: Estimate, assessment: Assessment | None, path: Path) -> None:
    """Write the RT60 chart with the findings under it.

    Args:
        estimate: The room.
        assessment: Its assessment, if there is one.
        path: The output file. Its suffix selects the image format.
    """
    lines = _build_text_lines(estimate, assessment)
    text_height_in = LINE_HEIGHT_IN * len(lines)
    figure = Figure(figsize=(WIDTH_IN, CHART_HEIGHT_IN + text_height_in), layout="constrained")
    chart_axes, text_axes = figure.subplots(2, height_ratios=[CHART_HEIGHT_IN, text_height_in])
    _draw_chart(chart_axes, estimate, assessment)
    text_axes.axis("off")
    text_axes.text(0, 1, "\n".join(lines), va="top", linespacing=1.5, fontsize=9.5, parse_math=False)
    save_figure(figure, path)
