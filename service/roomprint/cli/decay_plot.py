"""Plots the energy decay curves of an analysis."""

import math

import numpy as np
from matplotlib.figure import Figure

from roomprint.services.analysis import Analysis

MAX_COLUMN_COUNT = 4
MIN_LEVEL_DB = -65
BAND_COLORS = ("#0072b2", "#56b4e9", "#009e73", "#e69f00", "#d55e00", "#cc79a7")  # color-blind safe


def plot_decay_curves(analysis: Analysis, title: str) -> Figure:
    """Draw one panel per channel, with one curve per octave.

    Args:
        analysis: A result that includes the decay curves.
        title: The figure's title, as plain text.

    Returns:
        The figure.
    """
    column_count = min(len(analysis.channels), MAX_COLUMN_COUNT)
    row_count = math.ceil(len(analysis.channels) / column_count)
    figure = Figure((1.5 + 5 * column_count, 4.5 * row_count), layout="constrained")
    figure.suptitle(title, parse_math=False)
    panels = figure.subplots(row_count, column_count, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, channel in zip(panels, analysis.channels, strict=False):
        assert channel.decay_curves
        curves = zip(
            analysis.bands_hz, channel.decay_curves.levels_db, channel.t20_s, BAND_COLORS, strict=True
        )
        for band_hz, levels_db, t20_s, color in curves:
            visible_db = [level_db for level_db in levels_db if level_db > MIN_LEVEL_DB]
            label = f"{band_hz} Hz: " + (f"{t20_s:.2f} s" if t20_s else "not measurable")
            axes.plot(
                np.arange(len(visible_db)) * channel.decay_curves.step_s, visible_db, color, label=label
            )
        axes.set(title=f"Channel {channel.channel}", xlabel="Time after the onset (s)")
        axes.grid(alpha=0.3)
        axes.legend(title="T20", loc="upper right")
    for axes in panels[len(analysis.channels) :]:
        axes.set_visible(False)
    panels[0].set(xlim=(0, None), ylim=(MIN_LEVEL_DB, 0))
    figure.supylabel("Remaining energy, down to the noise floor (dB)", fontsize="medium")
    return figure
