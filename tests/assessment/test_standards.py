import numpy as np
import pytest

from roomprint import Use, assess
from support.factories import make_estimate


@pytest.mark.parametrize(
    ("use", "volume_m3", "min_s", "max_s"),
    [
        (Use.MUSIC, 100, 0.776, 1.164),
        (Use.MUSIC, 1000, 1.136, 1.704),
        (Use.LECTURE, 100, 0.48, 0.72),
        (Use.LECTURE, 1000, 0.776, 1.164),
        (Use.MEETING, 100, 0.376, 0.564),
        (Use.INCLUSIVE, 100, 0.304, 0.456),
        (Use.SPORT, 1000, 1.0, 1.5),
        (Use.SPORT, 20_000, 1.6, 2.4),
        (Use.CLASSROOM, 280, None, 0.6),
        (Use.CLASSROOM, 290, None, 0.7),
        (Use.CONFERENCING, 60, None, 0.5),
        (Use.LISTENING, 30, 0.15, 0.25),
        (Use.LISTENING, 100, 0.2, 0.3),
        (Use.LISTENING, 800, 0.35, 0.45),
    ],
)
def test_standard_limits_at_1_khz(use, volume_m3, min_s, max_s):
    band = assess(make_estimate(0.5, volume_m3), use).bands[3]
    assert (band.min_s, band.max_s) == (min_s, max_s)


@pytest.mark.parametrize(
    ("use", "judged_hz"),
    [
        (Use.CLASSROOM, [500, 1000, 2000]),
        (Use.SPORT, [250, 500, 1000, 2000]),
        (Use.LISTENING, [250, 500, 1000, 2000, 4000]),
        (None, [500, 1000, 2000]),
    ],
)
def test_custom_limits_replace_those_of_the_judged_bands(use, judged_hz):
    bands = assess(make_estimate(0.5, 250), use, rt60_limits_s=(0.3, 0.9)).bands
    assert [(band.hz, band.min_s, band.max_s) for band in bands if band.verdict] == [
        (hz, 0.3, 0.9) for hz in judged_hz
    ]


def test_din_tolerance_is_wider_in_the_outer_bands():
    lowest, *_, highest = assess(make_estimate(0.5, 1000), Use.MEETING).bands
    factors = np.array([lowest.min_s, lowest.max_s, highest.min_s, highest.max_s]) / 0.79
    assert factors == pytest.approx([0.65, 1.45, 0.65, 1.2], abs=0.002)


def test_conferencing_passes_a_dry_room_that_din_fails():
    room = make_estimate(0.34, 124)
    assert (assess(room, Use.MEETING).verdict, assess(room, Use.CONFERENCING).verdict) == ("fail", "pass")
