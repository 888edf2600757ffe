import numpy as np
import pytest

import roomprint
from roomprint.separation.channels import ChannelStatistics
from support.audio import SAMPLE_RATE_HZ
from support.talkers import VOICES, compute_min_gain_db, get_notice_codes, simulate_images

HISS = 1e-3 * np.random.default_rng(0).standard_normal(len(VOICES[0]))
IMAGES = simulate_images([125, 60])
LEFT, RIGHT = IMAGES.sum(axis=0).T
INVALID_RECORDINGS = {
    "has one channel": LEFT,
    "are equal\\.": np.c_[LEFT, LEFT],
    "equal but for their polarity": np.c_[LEFT, -LEFT],
    "channel is silent\\.": np.c_[LEFT, 0 * LEFT],
    "silent but for steady noise": np.c_[HISS, LEFT],
    "recording is silent": np.zeros((SAMPLE_RATE_HZ, 2)),
    "shorter": np.c_[LEFT, RIGHT][:100],
}


@pytest.mark.parametrize("cause", INVALID_RECORDINGS)
def test_separate_rejects_invalid_recording(cause):
    with pytest.raises(roomprint.InputError, match=cause):
        roomprint.separate((INVALID_RECORDINGS[cause], SAMPLE_RATE_HZ))


@pytest.mark.parametrize(
    "options",
    [
        {"sources": 7},
        {"mic_spacing_m": 15},
        {"output": "dry"},
        {"channels": [1, 1]},
        {"channels": [0, 1]},
        {"channels": [1, 3]},
    ],
    ids=str,
)
def test_separate_names_invalid_option(options):
    with pytest.raises(roomprint.InputError, match=next(iter(options))):
        roomprint.separate((np.c_[LEFT, RIGHT], SAMPLE_RATE_HZ), **options)


def test_separate_skips_dead_and_duplicate_channels():
    actual = roomprint.separate((np.c_[HISS, LEFT, LEFT, 0 * LEFT, RIGHT], SAMPLE_RATE_HZ))
    assert (actual.channels, actual.notices) == ([2, 5], [])
    assert compute_min_gain_db(actual.images, IMAGES) > 20


def test_separate_uses_requested_channels_in_order():
    actual = roomprint.separate((np.c_[RIGHT, VOICES[2], LEFT], SAMPLE_RATE_HZ), channels=[3, 1])
    assert compute_min_gain_db(actual.images, IMAGES) > 20


def test_separate_reports_speech_in_unused_channel():
    tracks = np.zeros((3, 3, len(HISS))) + HISS
    tracks[[0, 1, 2], [0, 1, 2]] += VOICES
    actual = roomprint.separate((tracks.reshape(3, -1).T, SAMPLE_RATE_HZ), method="duet")
    assert "omitted_channels" in get_notice_codes(actual)


def test_find_mono_cause_accepts_steady_channel_that_follows_the_other():
    envelope = np.tile([1, 1, 1, 1.6], 25).repeat(512)
    statistics = ChannelStatistics(512)
    statistics.add_chunk(
        np.array([envelope, envelope**2]) * np.random.default_rng(0).standard_normal((2, len(envelope)))
    )
    assert statistics.find_mono_cause(0, 1) is None
