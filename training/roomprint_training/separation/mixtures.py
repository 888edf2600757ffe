"""Simulated mixtures of talkers who may move, with each talker's true image."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy import signal

from roomprint.acoustics.formulas import compute_sabine_rt60_s
from roomprint.acoustics.simulation.geometry import Source, compute_heading
from roomprint.acoustics.simulation.simulator import RoomSimulator
from roomprint.array_types import Floats
from roomprint.estimation.features import SAMPLE_RATE_HZ
from roomprint.rendering.scene import Scene
from roomprint_training.data.corpus import (
    Split,
    load_non_test,
    load_split,
    measure_dryness_db,
    sample_excerpt,
)
from roomprint_training.data.microphone_sampling import sample_equipment
from roomprint_training.data.room_sampling import sample_furnishing, sample_log_uniform, sample_room

MIN_DIRECTION_GAP = 0.28  # between two talkers, in the sine of the azimuth
ANECHOIC_PROBABILITY, PANNED_PROBABILITY, NOISE_PROBABILITY, MOVEMENT_PROBABILITY = 0.25, 0.15, 0.45, 0.4
MAX_HEAD_OFFSET_M = np.array([0.2, 0.2, 0.06])
EARLY_SAMPLE_COUNT = 500  # removed from an impulse response to make noise diffuse


@dataclass(frozen=True, kw_only=True)
class RoomRanges:
    """The ranges from which a room and the talkers' distances are sampled."""

    rt60_s: tuple[float, float] = (0.2, 0.9)
    distance_m: tuple[float, float] = (0.8, 2.2)


@dataclass(frozen=True)
class Mixture:
    """A training mixture. `audio` is the sum of the images, plus noise."""

    images: Floats  # (talkers, 2, samples)
    audio: Floats  # (2, samples)


@cache
def load_signals(
    speech_directories: tuple[Path, ...], noise_directories: tuple[Path, ...], split: Split
) -> tuple[list[Floats], list[Floats]]:
    """Return the drier two thirds of the split's voices, and all noises but the test files."""
    voices = sorted(load_split(list(speech_directories), split), key=measure_dryness_db, reverse=True)
    return voices[: len(voices) * 2 // 3 + 1], load_non_test(list(noise_directories))


def _sample_azimuths_rad(rng: np.random.Generator, count: int) -> Floats:
    while True:
        sines = np.sort(rng.uniform(-0.95, 0.95, count))
        if (np.diff(sines) > MIN_DIRECTION_GAP).all():
            return rng.permutation(np.arcsin(sines))


def _sample_anechoic_rirs(rng: np.random.Generator, count: int) -> list[list[Floats]]:
    azimuths_rad = _sample_azimuths_rad(rng, count)
    if rng.random() < PANNED_PROBABILITY:
        return [[np.array([[np.cos(pan)], [np.sin(pan)]])] for pan in np.pi / 4 + 0.7 * np.sin(azimuths_rad)]
    offset_m = sample_log_uniform(rng, 0.015, 0.3) / 2
    microphones_m = [(0.0, offset_m, 0.0), (0.0, -offset_m, 0.0)]
    positions_m = (tuple(rng.uniform(1, 2.5) * compute_heading(azimuth)) for azimuth in azimuths_rad)
    scenes = (
        Scene(room=None, source_m=position_m, microphones_m=microphones_m) for position_m in positions_m
    )
    return [[scene.response(SAMPLE_RATE_HZ).samples] for scene in scenes]


def sample_room_rirs(
    rng: np.random.Generator, talker_count: int, position_count: int, ranges: RoomRanges
) -> list[list[Floats]]:
    """Simulate a room with seated talkers.

    Args:
        rng: The random generator.
        talker_count: The number of seats.
        position_count: The number of head positions at each seat.
        ranges: The ranges of the room's RT60 and the seats' distances.

    Returns:
        An impulse response of shape (2, samples) for each talker and head position.
    """
    while True:
        room, equipment = sample_room(rng), sample_equipment(rng)
        rt60_s = compute_sabine_rt60_s(room.volume_m3, room.surface_m2 * room.mean_absorption[3])
        is_large_enough = room.size_m[:2].min() > 3.5 and equipment.spacing_m > 0.04
        if ranges.rt60_s[0] < rt60_s < ranges.rt60_s[1] and is_large_enough:
            break
    center_m = np.append(room.size_m[:2] * rng.uniform([0.25, 0.45], [0.45, 0.55]), rng.uniform(0.9, 1.5))
    receiver = equipment.build_receiver(center_m, 0)
    simulator = RoomSimulator(room, SAMPLE_RATE_HZ, rng, replace(sample_furnishing(rng), has_modes=False))
    rirs = []
    for azimuth in _sample_azimuths_rad(rng, talker_count):
        heading = compute_heading(azimuth)
        seat_m = center_m + rng.uniform(*ranges.distance_m) * heading + [0, 0, 0.15]
        offsets_m = MAX_HEAD_OFFSET_M * rng.random() * rng.uniform(-1, 1, (position_count, 3))
        positions_m = np.clip(seat_m + offsets_m, 0.2, room.size_m - 0.2)
        sources = (Source(position_m, -heading, equipment.beam) for position_m in positions_m)
        rirs.append([simulator.simulate_rir(source, receiver) for source in sources])
    return rirs


def _convolve_moving_source(rirs: list[Floats], dry: Floats) -> Floats:
    """Return (2, samples) of unit variance, cross-fading linearly from each position to the next."""
    position = np.linspace(0, len(rirs) - 1, len(dry))
    image = np.zeros((2, len(dry)), np.float32)
    for index, rir in enumerate(rirs):
        faded = dry * np.maximum(1 - np.abs(position - index), 0)
        image += signal.oaconvolve(rir, faded[None], axes=1)[:, : len(dry)]
    return image / (image.std() + 1e-9)


def sample_mixture(
    rng: np.random.Generator, voices: list[Floats], noises: list[Floats], sample_count: int
) -> Mixture:
    """Simulate two to four simultaneous talkers.

    Args:
        rng: The random generator.
        voices: Dry speech.
        noises: Background noise. It may be empty.
        sample_count: The mixture's length.

    Returns:
        The mixture.
    """
    count, is_anechoic = rng.choice([2, 3, 4], p=[0.5, 0.33, 0.17]), rng.random() < ANECHOIC_PROBABILITY
    if is_anechoic:
        rirs = _sample_anechoic_rirs(rng, count)
    else:
        rirs = sample_room_rirs(rng, count, 2 if rng.random() < MOVEMENT_PROBABILITY else 1, RoomRanges())
    images = np.array(
        [_convolve_moving_source(path, sample_excerpt(rng, voices, sample_count)) for path in rirs]
    )
    images *= 10 ** (rng.uniform(-4, 4, (count, 1, 1)) / 20)
    audio = images.sum(axis=0)
    if noises and not is_anechoic and rng.random() < NOISE_PROBABILITY:
        noise = [noises[rng.integers(len(noises))]]
        background = sum(
            _convolve_moving_source(
                [path[0][:, EARLY_SAMPLE_COUNT:]], sample_excerpt(rng, noise, sample_count)
            )
            for path in rirs
        )
        audio += background * (audio.std() / np.std(background) * 10 ** (-rng.uniform(10, 30) / 20))
    return Mixture(images, audio)
