"""Rooms from pyroomacoustics, which no bundled network was trained on, and the SI-SDR."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyroomacoustics as pra
from scipy import optimize, signal

from roomprint_training.data.corpus import Split, load_split

SAMPLE_RATE_HZ = 16_000
MAX_REFLECTION_ORDER = 30


@dataclass(frozen=True)
class MeetingRoom:
    """A shoebox with a pair of microphones along the x axis, at table height."""

    size_m: np.ndarray
    rt60_s: float
    spacing_m: float = 0.15

    def locate_seat(self, angle_deg: float, distance_m: float) -> np.ndarray:
        """Return the position of a mouth at this direction from the first microphone's end of the axis."""
        angle_rad = np.radians(angle_deg)
        return (
            self.get_center() + distance_m * np.array([np.cos(angle_rad), np.sin(angle_rad), 0]) + [0, 0, 0.3]
        )

    def get_center(self) -> np.ndarray:
        """Return the point between the microphones."""
        return np.array([0.47 * self.size_m[0], 0.38 * self.size_m[1], 0.9])

    def simulate_rir(self, source_m: np.ndarray) -> np.ndarray:
        """Return the impulse response from `source_m`, shape (samples, 2)."""
        absorption, order = pra.inverse_sabine(self.rt60_s, self.size_m)
        order = min(order, MAX_REFLECTION_ORDER)
        room = pra.ShoeBox(self.size_m, SAMPLE_RATE_HZ, materials=pra.Material(absorption), max_order=order)
        room.add_source(source_m)
        room.add_microphone_array(self.get_center()[:, None] + np.outer([self.spacing_m, 0, 0], [0.5, -0.5]))
        room.compute_rir()
        (first,), (second,) = room.rir
        return np.stack([first[: len(second)], second[: len(first)]], axis=1)


def sample_room(rng: np.random.Generator, rt60_s: float) -> MeetingRoom:
    """Return a room of random size."""
    return MeetingRoom(rng.uniform([5.5, 5, 2.7], [8, 6.5, 3.3]), rt60_s, rng.uniform(0.1, 0.2))


def convolve_rir(dry: np.ndarray, rir: np.ndarray) -> np.ndarray:
    """Return (samples,) `dry` through a (taps, channels) response, at the same length."""
    return signal.oaconvolve(dry[:, None], rir, axes=0)[: len(dry)]


def add_noise(audio: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    """Return `audio` with `noise` at a broadband `snr_db`."""
    return audio + noise * audio.std() / noise.std() * 10 ** (-snr_db / 20)


def compute_si_sdr_db(actual: np.ndarray, expected: np.ndarray) -> float:
    """Return the scale-invariant signal-to-distortion ratio."""
    squared_cosine = np.vdot(actual, expected) ** 2 / (
        np.vdot(actual, actual) * np.vdot(expected, expected) + 1e-30
    )
    return float(10 * np.log10(squared_cosine / (1 - squared_cosine) + 1e-9))


def compute_gain_db(estimates: list[np.ndarray], targets: np.ndarray, mixture: np.ndarray) -> float:
    """Return the mean SI-SDR gain under the best assignment. A talker without an estimate gains nothing."""
    candidates = [*estimates, *[mixture] * (len(targets) - len(estimates))]
    scores = np.array(
        [[compute_si_sdr_db(candidate, target) for candidate in candidates] for target in targets]
    )
    best = scores[optimize.linear_sum_assignment(scores, maximize=True)]
    return float(best.mean() - np.mean([compute_si_sdr_db(mixture, target) for target in targets]))


def load_test_signals(description: str) -> tuple[list[np.ndarray], list[np.ndarray], np.random.Generator]:
    """Parse the command line, and return the test voices, the test noises and the seeded generator."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("speech", type=Path, help="a directory of dry speech")
    parser.add_argument("noise", type=Path, help="a directory of background noise")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    voices, noises = (
        load_split([directory], Split.TEST) for directory in (arguments.speech, arguments.noise)
    )
    return voices, noises, np.random.default_rng(arguments.seed)
