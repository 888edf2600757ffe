import pytest

from roomprint import Use, assess
from support.assessment import make_recording, make_room
from support.factories import make_estimate


def test_next_step_asks_only_for_dimensions_if_the_volume_leaves_it_open():
    assessment = assess(make_estimate(0.5, 100, spread=1.01, size_spread=3), Use.MEETING)
    assert (assessment.verdict, assessment.next_action) == ("uncertain", "give_dimensions")
    assert "positions" not in assessment.next_step


def test_next_step_skips_dimensions_that_do_not_move_the_limit():
    assessment = assess(make_estimate(0.45, 100, spread=1.2, size_spread=3), Use.CONFERENCING)
    assert assessment.verdict == "uncertain"
    assert "dimensions" not in assessment.next_step


@pytest.mark.parametrize(("shared_fraction", "action"), [(0.1, "record_speech"), (0.95, "record_claps")])
def test_next_step_asks_for_speech_only_while_it_narrows_the_interval(shared_fraction, action):
    room = make_room([0.4, 0.4, 0.4, 0.48, 0.4, 0.4], (9, 7, 3), spread=1.27, shared_fraction=shared_fraction)
    assert assess(room, Use.CLASSROOM).next_action == action


def test_next_step_asks_for_sweeps_if_the_lowest_band_is_open():
    room = make_room([0.72, 0.55, 0.55, 0.55, 0.55, 0.5], (9, 7, 3), [1.6, *[1.05] * 5], shared_fraction=0.95)
    assert assess(room, Use.TEACHING).next_action == "record_sweeps"


@pytest.mark.parametrize(
    ("rt60_s", "use", "action"),
    [
        (0.599, "classroom", "add_absorption"),
        ([0.55, 0.55, 0.55, 0.448, 0.55, 0.5], "teaching", "remove_absorption"),
    ],
)
def test_next_step_stops_asking_for_recordings_at_the_limit(rt60_s, use, action):
    recordings = [make_recording(kind="sweep")] * 20 + [make_recording(kind="impulse")] * 20
    assessment = assess(make_room(rt60_s, (9, 7, 3), spread=1.03, recordings=recordings), use)
    assert (assessment.verdict, assessment.next_action) == ("uncertain", action)
    assert (assessment.treatment is not None) == (action == "add_absorption")


def test_next_step_still_asks_for_a_band_that_many_measurements_did_not_excite():
    recordings = [make_recording(kind="sweep")] * 50 + [make_recording(kind="impulse")] * 50
    room = make_room([0.45, *[0.4] * 5], spread=[1.8, *[1.03] * 5], recordings=recordings)
    assert assess(room, Use.CONFERENCING).next_action == "record_sweeps"
