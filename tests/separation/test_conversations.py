import numpy as np
import pytest

import roomprint
from support.audio import SAMPLE_RATE_HZ
from support.talkers import (
    compute_min_gain_db,
    convolve_rir,
    get_notice_codes,
    separate_images,
    simulate_conversation,
    simulate_images,
    simulate_rir,
)

# (talker, direction_deg, start_s, end_s). Heads move by up to 20 cm between turns, and two turns overlap.
TURNS = [
    (0, 135, 0, 4),
    (1, 92, 4.2, 8),
    (2, 50, 7.2, 11),
    (0, 127, 11, 15),
    (1, 85, 15.3, 19),
    (2, 42, 19, 23),
]


@pytest.fixture(scope="module")
def conversation():
    images = simulate_conversation(TURNS)
    return images, separate_images(images)


def test_separate_keeps_moving_talkers_in_one_track_each(conversation):
    expected, actual = conversation
    assert len(actual.sources) == 3
    assert compute_min_gain_db(actual.images, expected) > 14


def test_segments_match_turns_including_overlap(conversation):
    for talker, source in enumerate(conversation[1].sources):
        expected = np.array([turn[2:] for turn in TURNS if turn[0] == talker])
        actual = np.array([(segment.start_s, segment.end_s) for segment in source.segments])
        assert actual == pytest.approx(expected, abs=0.4)


def test_separate_does_not_count_fan():
    images = simulate_conversation([(0, 130, 1, 4), (1, 50, 6, 9), (0, 130, 11, 14)])
    fan = convolve_rir(
        np.random.default_rng(0).standard_normal(images.shape[1]), simulate_rir(270, 0.15, 0.35)
    )
    actual = separate_images(
        images, None, 0.15, "duet", noise=0.3 * fan * images.sum(axis=0).std() / fan.std()
    )
    assert [source.doa_deg for source in actual.sources] == pytest.approx([130, 50], abs=5)


def test_separate_follows_talker_to_another_seat():
    expected = simulate_conversation([(0, 135, 0, 6), (1, 50, 6, 11), (0, 95, 12, 18), (1, 50, 18, 22)])
    actual = separate_images(expected)
    assert len(actual.sources) == 2
    assert compute_min_gain_db(actual.images, expected) > 14


def test_separate_keeps_talker_between_two_seats_of_another():
    expected = simulate_conversation([(0, 135, 0, 6), (1, 90, 6, 11), (0, 45, 12, 18), (1, 90, 18, 22)])
    actual = separate_images(expected)
    assert len(actual.sources) == 2
    assert max(compute_min_gain_db(images, expected) for images in (actual.images, actual.images[::-1])) > 14


def test_separate_keeps_alternating_talkers_with_equal_voices_apart():
    turns = [(0, (135, 50)[index % 2], 4 * index, 4 * index + 3.7) for index in range(8)]
    actual = separate_images(simulate_conversation(turns), None, 0.15, "duet")
    assert [source.doa_deg for source in actual.sources] == pytest.approx([135, 50], abs=5)


def test_separate_reports_two_tracks_of_one_person():
    images = simulate_conversation([(0, 100, 0, 5), (0, 92, 6, 11), (0, 98, 12, 17)])
    assert "indistinct" in get_notice_codes(separate_images(images, 2))


def test_separate_finds_talker_who_speaks_once_in_two_minutes():
    turns = simulate_images([130, 90, 35], absorption=0.2)
    meeting = np.concatenate([turns[talker] for talker in [0, 1] * 10] + [turns[2, : 4 * SAMPLE_RATE_HZ]])
    actual = roomprint.separate((meeting, SAMPLE_RATE_HZ), None, 0.15, "duet")
    assert [source.doa_deg for source in actual.sources] == pytest.approx([130, 90, 35], abs=5)
