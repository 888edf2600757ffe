from types import SimpleNamespace

import numpy as np
import pytest

from roomprint.separation.clustering import assign_talkers
from roomprint.separation.localization import SpatialPeak
from roomprint.separation.scanning import Appearance
from roomprint.separation.source_counting import Position


def make_simultaneous_recording(peaks):
    """One chunk in which all `peaks` are equally strong and always active."""
    coactivity = 0.6 * (1 - np.eye(len(peaks)))
    chunk = [
        Appearance(Position(peak, 1.0, np.ones(256), True), 0, np.ones(256, bool), row, np.zeros(256), 0.0)
        for peak, row in zip(peaks, coactivity, strict=True)
    ]
    return SimpleNamespace(appearances=[chunk], is_anechoic=False)


@pytest.mark.parametrize(
    ("level_angles", "expected_count"), [((2.8, 2.82), 1), ((2.8, 0.3), 2), ((1.57, 1.59), 2)]
)
def test_assign_talkers_merges_simultaneous_peaks_only_at_one_close_microphone(level_angles, expected_count):
    peaks = list(map(SpatialPeak, level_angles, (3e-4, -3e-4)))
    assert len(assign_talkers(make_simultaneous_recording(peaks), None, None).talkers) == expected_count
