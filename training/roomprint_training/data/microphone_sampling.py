"""Distributions of microphone pairs and of the source's directivity."""

from dataclasses import dataclass, field

import numpy as np

from roomprint.acoustics.simulation.geometry import (
    TALKER_BEAM,
    Receiver,
    build_omnidirectional_pattern,
    compute_heading,
)
from roomprint.array_types import Floats
from roomprint_training.data.room_sampling import BAND_COUNT, sample_log_uniform

PAPER_SPACING_M = 0.225
# A head's shadow on the far ear deepens with frequency.
HEAD_PATTERN = np.array([0.01, 0.05, 0.15, 0.23, 0.29, 0.37, 0.43])


@dataclass(frozen=True)
class Equipment:
    """The transducers, which are the same in all recordings of one room.

    Attributes:
        spacing_m: Distance between the microphones.
        splay_rad: Angle by which each microphone is turned outward.
        pattern: (bands,) `Receiver.pattern`.
        beam: (bands,) `Source.beam`.
        channel_mismatch_db: `Furnishing.channel_mismatch_db`.
    """

    spacing_m: float = PAPER_SPACING_M
    splay_rad: float = 0.0
    pattern: Floats = field(default_factory=build_omnidirectional_pattern)
    beam: Floats = field(default_factory=build_omnidirectional_pattern)
    channel_mismatch_db: float = 0.0

    def build_receiver(self, center_m: Floats, azimuth_rad: float) -> Receiver:
        """Return the pair at (3,) `center_m`, facing `azimuth_rad`, with the left microphone first."""
        left = compute_heading(azimuth_rad + np.pi / 2)
        aims = [compute_heading(azimuth_rad + self.splay_rad), compute_heading(azimuth_rad - self.splay_rad)]
        return Receiver(center_m + np.outer([0.5, -0.5], left) * self.spacing_m, np.array(aims), self.pattern)


def sample_spacing_m(rng: np.random.Generator) -> float:
    """Return the spacing of an omnidirectional pair, from 1.5 cm to 1 m."""
    return rng.uniform(0.06, 0.3) if rng.random() < 0.6 else sample_log_uniform(rng, 0.015, 1.0)


def sample_equipment(rng: np.random.Generator) -> Equipment:
    """Return an omnidirectional pair, a phone or laptop, a head, or a directional pair."""
    beam = TALKER_BEAM * rng.uniform(0.3, 2.3) * rng.lognormal(0, 0.2, BAND_COUNT) * (rng.random() < 0.8)
    kind = rng.choice(["pair", "casing", "head", "directional"], p=[0.42, 0.14, 0.26, 0.18])
    if kind == "pair":
        return Equipment(sample_spacing_m(rng), beam=beam, channel_mismatch_db=2 * rng.random() ** 2)
    if kind == "casing":  # shadows only the highest octaves
        pattern = HEAD_PATTERN**2 * rng.uniform(0.5, 2.2)
        return Equipment(rng.uniform(0.02, 0.18), rng.uniform(0, np.pi / 2), pattern, beam, rng.uniform(1, 4))
    if kind == "head":  # the path around it makes the effective spacing larger than the head
        pattern = np.minimum(HEAD_PATTERN * rng.lognormal(0, 0.15, BAND_COUNT), 0.48)
        return Equipment(rng.uniform(0.21, 0.28), rng.uniform(1.1, 1.6), pattern, beam, rng.uniform(2, 7))
    pattern = np.full(BAND_COUNT, rng.uniform(0.3, 0.7) if rng.random() < 0.85 else 1.0)
    spacing_m = rng.uniform(0.001, 0.02) if rng.random() < 0.6 else rng.uniform(0.05, 0.3)
    return Equipment(spacing_m, rng.uniform(0.5, 1.2), pattern, beam, rng.uniform(0, 3))
