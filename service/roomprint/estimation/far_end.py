"""Finds the windows of a recording whose speech was played into the room from another one.

Playback convolves the remote room's reverberation with the local room's, so it can only lengthen the
decay. The windows with the shortest credible decay therefore describe the local room.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roomprint.estimation.gaussian import GaussianLikelihood

COMPARED_BANDS = slice(1, 6)  # loudspeakers and calls carry little at 125 Hz
# The local decay is bounded by this quantile of the windows' upper limits (mean plus one standard
# deviation). It ignores a few windows that are wrongly short, and needs only this fraction of local speech.
REFERENCE_QUANTILE = 0.1
# Distances above that bound, in a window's standard deviations. About 1% of ordinary windows exceed the
# first. The second also removes windows that hold both talkers, but would bias an ordinary recording, so
# it applies only once `MIN_FAR_END_FRACTION` of the windows exceed the first.
OUTLIER_DISTANCE, MIXED_WINDOW_DISTANCE = 2.0, 0.5
MIN_FAR_END_FRACTION = 0.1


class WindowSelection(NamedTuple):
    """The result of comparing a recording's windows."""

    is_local: NDArray[np.bool_]  # (windows,), true for at least one
    has_far_end: bool


def select_local_windows(windows: GaussianLikelihood) -> WindowSelection:
    """Select the windows whose decay is consistent with the shortest credible one.

    Args:
        windows: Uncalibrated likelihoods of one recording's windows, (windows, 14).

    Returns:
        The selected windows, and whether enough others were found to indicate far-end speech.
    """
    log_rt60 = windows.mean[:, COMPARED_BANDS].mean(axis=1)
    deviation = np.sqrt(windows.independent_variance[:, COMPARED_BANDS]).mean(axis=1) + 1e-6
    distance = (log_rt60 - np.quantile(log_rt60 + deviation, REFERENCE_QUANTILE)) / deviation
    has_far_end = bool(np.mean(distance > OUTLIER_DISTANCE) >= MIN_FAR_END_FRACTION)
    max_distance = MIXED_WINDOW_DISTANCE if has_far_end else OUTLIER_DISTANCE
    return WindowSelection(distance <= max_distance, has_far_end)
