"""Talkers in simulated rooms, made from the example voice."""

from functools import cache

import numpy as np
from scipy import signal

import roomprint
from roomprint.acoustics.simulation.geometry import compute_heading
from support.audio import SAMPLE_RATE_HZ, load_example

ROOM_SIZE_M, CENTER_M = (6, 5, 3), np.array([3.1, 1.9, 1.4])
# One voice at three speeds, and so with three pitches and three sets of formants.
VOICES = [
    np.resize(
        np.roll(signal.resample_poly(load_example("dry.opus")[:, 0], up, 8), 20_000 * up), 6 * SAMPLE_RATE_HZ
    )
    for up in (8, 11, 6)
]


@cache
def simulate_rir(direction_deg, spacing_m=0.15, absorption=None):
    """(samples, 2), from 1.5 m. Without `absorption` there is no room."""
    scene = roomprint.Scene(
        room=absorption and {"dimensions_m": ROOM_SIZE_M, "absorption": absorption},
        source_m=tuple(CENTER_M + 1.5 * compute_heading(np.radians(direction_deg))),
        microphones_m=[tuple(CENTER_M + side * spacing_m / 2 * compute_heading(0)) for side in (1, -1)],
    )
    return scene.response(SAMPLE_RATE_HZ).samples.T


def convolve_rir(dry, rir):
    return signal.oaconvolve(dry[:, None], rir, axes=0)[: len(dry)]


def simulate_images(directions_deg, spacing_m=0.15, absorption=None):
    """(talkers, samples, 2) of simultaneous speech."""
    rirs = [simulate_rir(direction_deg, spacing_m, absorption) for direction_deg in directions_deg]
    return np.array([convolve_rir(voice, rir) for voice, rir in zip(VOICES, rirs, strict=False)])


def simulate_conversation(turns, absorption=0.35):
    """(talkers, samples, 2), from turns of the form (talker, direction_deg, start_s, end_s)."""
    sample_count = round(max(turn[3] for turn in turns) * SAMPLE_RATE_HZ) + SAMPLE_RATE_HZ
    images = np.zeros((max(turn[0] for turn in turns) + 1, sample_count, 2))
    for talker, direction_deg, start_s, end_s in turns:
        indices = np.arange(round(start_s * SAMPLE_RATE_HZ), round(end_s * SAMPLE_RATE_HZ))
        dry = np.pad(VOICES[talker].take(indices, mode="wrap"), (0, SAMPLE_RATE_HZ))
        image = convolve_rir(dry, simulate_rir(direction_deg, 0.15, absorption))
        images[talker, indices[0] : indices[0] + len(image)] += image
    return images


def separate_images(images, *arguments, noise=0, **options):
    return roomprint.separate((images.sum(axis=0) + noise, SAMPLE_RATE_HZ), *arguments, **options)


def compute_min_gain_db(actual, expected):
    """The lowest reduction of any talker's error. The talkers are in the order of their delays."""
    before, after = (
        np.sum((estimate - expected) ** 2, axis=(1, 2)) for estimate in (expected.sum(axis=0), actual)
    )
    return (10 * np.log10(before / (after + 1e-20))).min()


def get_notice_codes(result):
    return [notice.code for notice in result.notices]
