import numpy as np
import pytest

from roomprint import InputError, Use, assess
from roomprint.notices import Notice
from support.assessment import make_recording, make_room
from support.factories import make_estimate

NOISY = Notice("noisy", "Too much noise.")


def list_codes(assessment):
    return [notice.code for notice in assessment.notices]


@pytest.mark.parametrize(
    ("rt60_s", "verdict"),
    [(0.3, "fail"), (0.53, "pass"), (0.543, "uncertain"), (0.586, "uncertain"), (0.6, "fail")],
)
def test_verdict_follows_the_interval(rt60_s, verdict):
    assert assess(make_estimate(rt60_s, 100), Use.MEETING).verdict == verdict


@pytest.mark.parametrize(("rt60_s", "has_treatment"), [(0.3, False), (0.53, False), (0.586, True)])
def test_treatment_is_planned_above_the_upper_limit(rt60_s, has_treatment):
    assert bool(assess(make_estimate(rt60_s, 100), Use.MEETING).treatment) == has_treatment


def test_summary_names_both_violated_limits():
    summary = assess(make_estimate([1, 0.8, 0.5, 0.5, 0.5, 0.2], 100), Use.MEETING).summary
    assert "above the upper limit at 125 and 250 Hz, and below the lower limit at 4000 Hz" in summary


@pytest.mark.parametrize(
    ("use", "applied_count", "expected_s"),
    [(Use.TEACHING, 25, 1 / (1 / 0.8 + 25 * 0.69 / 32.2)), (Use.CLASSROOM, 0, 0.8)],
)
def test_occupants_apply_only_to_targets_for_the_occupied_room(use, applied_count, expected_s):
    assessment = assess(make_estimate(0.8, 200), use, 25)
    assert assessment.occupants == applied_count
    assert assessment.bands[3].rt60_s.value == pytest.approx(expected_s, rel=0.01)


@pytest.mark.parametrize(("occupants", "verdict"), [(0, "fail"), (25, "pass"), (90, "fail")])
def test_verdict_includes_the_occupants(occupants, verdict):
    room = make_estimate([0.75, 0.7, 0.8, 0.8, 0.8, 0.8], 200)
    assert assess(room, Use.TEACHING, occupants).verdict == verdict


def test_volume_outside_the_standard_gives_a_notice():
    assert list_codes(assess(make_estimate(1, 900), Use.CLASSROOM)) == ["outside_standard"]


@pytest.mark.parametrize(
    ("use", "level_dba", "noise_verdict", "verdict", "action"),
    [
        ("classroom", None, None, "pass", None),
        ("classroom", 35, "pass", "pass", None),
        ("classroom", 36, "fail", "fail", "reduce_noise"),
        ("conferencing", 33, "fail", "fail", "reduce_noise"),
        ("meeting", 60, None, "pass", None),
    ],
)
def test_noise_is_judged_given_a_level_and_a_limit(use, level_dba, noise_verdict, verdict, action):
    assessment = assess(make_estimate(0.45, 100), use, background_noise_dba=level_dba)
    assert [criterion.verdict for criterion in assessment.criteria] == ["pass", noise_verdict, None]
    assert (assessment.verdict, assessment.next_action) == (verdict, action)
    assert ("not judged" in assessment.summary) == (noise_verdict is None)


def test_recording_notices_are_carried_once_with_their_count():
    recordings = [make_recording(notices=[NOISY]), make_recording(notices=[NOISY]), make_recording()]
    assessment = assess(make_room(0.4, recordings=recordings), Use.CLASSROOM)
    assert assessment.notices == [Notice("noisy", "2 of 3 recordings: Too much noise.")]
    assert assessment.next_action == "measure_noise"


def test_recording_notice_names_the_labeled_recordings_that_have_it():
    recordings = [make_recording(label="a.wav"), make_recording(label="b.wav", notices=[NOISY])]
    [notice] = assess(make_room(0.4, recordings=recordings), Use.CLASSROOM).notices
    assert notice.message == "1 of 2 recordings (b.wav): Too much noise."


def test_outlier_notices_are_not_carried():
    recordings = [make_recording(), make_recording(notices=[NOISY], is_outlier=True)]
    assert not assess(make_room(0.4, recordings=recordings), Use.CLASSROOM).notices


@pytest.mark.parametrize(
    ("dimensions_m", "is_mismatch"),
    [
        ((9, 7, 3), False),
        ((15, 12, 4), False),
        ((29.5, 23, 9.8), True),
        ((13, 10, 8), True),
        ((2, 1, 2), True),
    ],
)
def test_size_mismatch_detects_feet_and_contradictions(dimensions_m, is_mismatch):
    assessment = assess(make_room(0.9, dimensions_m, acoustic_volume_m3=135), Use.CLASSROOM)
    assert ("size_mismatch" in list_codes(assessment)) == is_mismatch
    assert (assessment.next_action == "check_size") == is_mismatch


def test_positions_are_grouped_by_label_and_sorted_worst_first():
    labeled_sti = [("front", 0.8), ("back", 0.5), ("back", 0.54), (None, 0.61), ("old", None)]
    room = make_room(0.5, recordings=[make_recording(label=label, sti=sti) for label, sti in labeled_sti])
    assessment = assess(room, Use.CLASSROOM)
    assert [(p.label, p.observations, p.sti.value, p.rating, p.verdict) for p in assessment.positions] == [
        ("back", 2, 0.52, "fair", "fail"),
        (None, 1, 0.61, "good", "uncertain"),
        ("front", 1, 0.8, "excellent", "pass"),
    ]
    assert (assessment.verdict, list_codes(assessment)) == ("pass", ["low_intelligibility"])


def test_position_rating_uses_the_sti_with_noise():
    room = make_room(0.5, recordings=[make_recording(sti=0.8, sti_with_noise=0.4)])
    assert assess(room, Use.CLASSROOM).positions[0].rating == "poor"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"use": "kitchen"}, "use.*'classroom'.*got 'kitchen'"),
        ({"use": ["classroom"]}, "use"),
        ({"use": None}, "no use"),
        ({"occupants": -1}, "occupants must be .* got -1"),
        ({"occupants": 2.5}, "occupants"),
        ({"occupants": np.nan}, "occupants"),
        ({"occupants": 127}, "at most 126"),
        ({"background_noise_dba": -60}, "not a recording's dBFS"),
        ({"rt60_limits_s": 0.6}, "rt60_limits_s"),
        ({"rt60_limits_s": (0.6, 0.4)}, "rt60_limits_s must be"),
        ({"rt60_limits_s": (400, 600)}, "seconds"),
        ({"estimate": "room.wav"}, "estimate.*room.wav"),
    ],
)
def test_assess_rejects_invalid_argument(arguments, message):
    with pytest.raises(InputError, match=message):
        assess(**{"estimate": make_room(0.8, (9, 7, 3)), "use": "teaching"} | arguments)


def test_assess_rejects_occupants_that_exceed_the_estimated_size():
    with pytest.raises(InputError, match="occupants must be at most"):
        assess(make_estimate(0.8, 135, size_spread=4.3), Use.TEACHING, 2000)
