"""Plots the evaluation results in one figure."""

from collections.abc import Sequence
from pathlib import Path
from statistics import NormalDist

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from roomprint.acoustics.bands import BANDS_HZ, MID_BANDS
from roomprint.estimation.parameterization import RT60, VOLUME
from roomprint.estimation.position import C50, STI
from roomprint.estimation.results import Z_90
from roomprint_training.evaluation.metrics import RECORDING_COUNTS, EvaluationResult, Scores


def _plot_against_truth(axes: Axes, scores: Scores, index: int, title: str, is_logarithmic: bool) -> None:
    truth, intervals = scores.truth[:, 0, index], scores.intervals[:, 0, index]
    if is_logarithmic:
        truth, intervals = np.exp(truth), np.exp(intervals)
    value, low, high = intervals.T
    axes.set(xlabel="true", ylabel="estimated, with 90% interval", title=title)
    if not np.isfinite(truth + value).any():
        return
    axes.errorbar(truth, value, [value - low, high - value], fmt="o", markersize=3, elinewidth=0.6)
    axes.plot(*[[np.nanmin(truth), np.nanmax(truth)]] * 2, color="gray", linewidth=1)
    if is_logarithmic:
        axes.set(xscale="log", yscale="log")
        for axis in (axes.xaxis, axes.yaxis):
            locator, formatter = LogLocator(subs=(1, 3)), StrMethodFormatter("{x:g}")
            axis.set(major_locator=locator, major_formatter=formatter, minor_formatter=NullFormatter())


def _plot_error_by_count(axes: Axes, results: Sequence[EvaluationResult]) -> None:
    for index, result in enumerate(results):
        errors = [scores.compute_error(MID_BANDS) for scores in result.room_scores.values()]
        style = "o-" if index < 10 else "s--"  # the colors repeat after ten lines
        axes.semilogx(
            list(result.room_scores), errors, style, markersize=4, label=result.predictions.condition
        )
    axes.set_xticks(RECORDING_COUNTS, map(str, RECORDING_COUNTS))
    axes.minorticks_off()
    axes.set(xlabel="recordings", ylabel="mean |ln(estimate / truth)|", title="RT60 error, 500 Hz-1 kHz")
    axes.set_ylim(0, None)
    axes.legend(fontsize="x-small", ncols=3, loc="lower left")


def _plot_coverage(axes: Axes, results: Sequence[EvaluationResult]) -> None:
    nominal = np.linspace(0.02, 0.98, 49)
    limits = np.array([NormalDist().inv_cdf(0.5 + fraction / 2) for fraction in nominal])
    for name, index in (("RT60", RT60), ("volume", VOLUME)):
        for count in (1, 5):
            selected = [result.room_scores[count] for result in results if count in result.room_scores]
            z_scores = [
                np.abs(s.errors) * 2 * Z_90 / (s.intervals[..., 2] - s.intervals[..., 1]) for s in selected
            ]
            pooled = np.concatenate([[], *(part[..., index].ravel() for part in z_scores)])
            if (known := pooled[np.isfinite(pooled)]).size:
                axes.plot(nominal, (known[:, None] <= limits).mean(axis=0), label=f"{name}, from {count}")
    axes.plot([0, 1], [0, 1], color="gray", linewidth=1, label="ideal")
    axes.set(xlabel="nominal coverage", ylabel="actual coverage", title="Calibration, all conditions")
    axes.legend(fontsize="small")


def save_plots(results: Sequence[EvaluationResult], path: Path) -> None:
    """Plot estimates against the truth, the error against the number of recordings, and the coverage.

    Args:
        results: The results of each condition. The scatter plots show the first.
        path: The output image.
    """
    positions = results[0].position_scores
    row_count = 3 if np.isfinite(positions.errors).any() else 2
    figure = Figure(figsize=(10, 4 * row_count), layout="constrained")
    rt60_axes, volume_axes, *position_axes, error_axes, coverage_axes = figure.subplots(row_count, 2).ravel()
    count = max(count for count in results[0].room_scores if count <= 5)
    scores, suffix = results[0].room_scores[count], f"{results[0].predictions.condition}, from {count}"
    _plot_against_truth(rt60_axes, scores, BANDS_HZ.index(1000), f"RT60 at 1 kHz, s: {suffix}", True)
    _plot_against_truth(volume_axes, scores, VOLUME, f"Volume, m³: {suffix}", True)
    columns = (STI, "STI"), (C50.start + BANDS_HZ.index(1000), "C50 at 1 kHz, dB")
    for axes, (index, title) in zip(position_axes, columns, strict=False):
        _plot_against_truth(
            axes, positions, index, f"{title}: {results[0].predictions.condition}, from 1", False
        )
    _plot_error_by_count(error_axes, results)
    _plot_coverage(coverage_axes, results)
    figure.savefig(path, dpi=90)
