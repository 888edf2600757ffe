"""Which observations share errors: those of one method, those from one position, and copies."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roomprint.acoustics.bands import MID_BANDS
from roomprint.array_types import Floats
from roomprint.estimation.fingerprint import compute_similarities
from roomprint.estimation.observation import ObservationKind
from roomprint.estimation.observation_table import ObservationTable

# Both are about four standard deviations of the correlation between unrelated fingerprints.
MIN_POSITION_SIMILARITY = 0.25
MIN_CONTENT_SIMILARITY = 0.28
# In ln RT60 at mid frequencies. The same speech, played again after a treatment, is not a copy.
MAX_COPY_DIFFERENCE = 0.2
# Fraction of a speech observation's independent variance that repeats at the same position. For a
# measurement it is all of it.
SPEECH_POSITION_FRACTION = 0.4

Booleans = NDArray[np.bool_]


@dataclass(frozen=True)
class Dependence:
    """Relations between observations. The matrices are symmetric, with a true diagonal.

    Attributes:
        is_measurement: True for impulses and sweeps, which share no error with speech, shape
            (..., observations).
        is_same_position: Pairs of one method with the same source and microphone position, shape
            (..., observations, observations).
        is_copy: Pairs that hold the same speech from the same position, in the same shape.
    """

    is_measurement: Booleans
    is_same_position: Booleans
    is_copy: Booleans

    def __getitem__(self, index: slice) -> "Dependence":
        return Dependence(
            self.is_measurement[..., index],
            self.is_same_position[..., index, index],
            self.is_copy[..., index, index],
        )

    @property
    def position_fraction(self) -> Floats:
        """Fraction of each observation's independent variance that belongs to its position."""
        return np.where(self.is_measurement, 1.0, SPEECH_POSITION_FRACTION)


def assume_independence(shape: tuple[int, ...]) -> Dependence:
    """Describe speech recordings from distinct positions.

    Args:
        shape: (..., observations).

    Returns:
        Relations in which every observation matches only itself.
    """
    identity: Any = np.broadcast_to(np.eye(shape[-1], dtype=bool), (*shape, shape[-1]))
    return Dependence(np.zeros(shape, bool), identity, identity)


def detect_dependence(table: ObservationTable) -> Dependence:
    """Compare the fingerprints of every pair of observations.

    Args:
        table: The observations, with any leading axes. One without a fingerprint matches only itself.

    Returns:
        Their relations.
    """
    is_measurement = table.kinds != ObservationKind.SPEECH.value
    position_similarity, content_similarity = compute_similarities(table.fingerprints)
    is_same_method = is_measurement[..., None] == is_measurement[..., None, :]
    is_same_position = (position_similarity > MIN_POSITION_SIMILARITY) & is_same_method
    decay = table.likelihood.mean[..., MID_BANDS].mean(axis=-1, dtype=np.float32)
    is_copy = (
        is_same_position
        & (content_similarity > MIN_CONTENT_SIMILARITY)
        & (np.abs(decay[..., None] - decay[..., None, :]) < MAX_COPY_DIFFERENCE)
        & ~is_measurement[..., None]  # every sweep has the same content
    )
    identity = np.eye(is_measurement.shape[-1], dtype=bool)
    return Dependence(is_measurement, is_same_position | identity, is_copy | identity)
