"""Observations in columns, so that many are fused without a Python object for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roomprint.array_types import Floats
from roomprint.estimation.gaussian import GaussianLikelihood
from roomprint.estimation.observation import Observation
from roomprint.estimation.position import POSITION_PARAMETER_COUNT

UNKNOWN_POSITION = np.full((2, POSITION_PARAMETER_COUNT), np.nan)

Objects = NDArray[np.object_]


def to_object_array(values: Sequence[Any]) -> Objects:
    """Convert a sequence to a one-dimensional array without unpacking its items.

    Args:
        values: Any objects.

    Returns:
        An array of shape (len(values),).
    """
    return np.fromiter(values, object, len(values))


@dataclass(frozen=True)
class ObservationTable:
    """Every column starts with the axes (..., observations). Leading axes are rooms.

    Attributes:
        ids: Observation ids, or file names.
        kinds: `ObservationKind` values.
        labels: Position labels, or None.
        recorded_at: UTC times in ascending order, or None for files.
        durations_s: Durations.
        models: Model versions.
        notices: Sequences of `Notice`.
        fingerprints: Fingerprints, or None.
        likelihoods: The fields of `GaussianLikelihood`, shape (..., observations, 3, 14).
        positions: Means and variances, NaN where unknown, shape (..., observations, 2, 10).
    """

    ids: Objects
    kinds: Objects
    labels: Objects
    recorded_at: Objects
    durations_s: Objects
    models: Objects
    notices: Objects
    fingerprints: Objects
    likelihoods: Floats
    positions: Floats

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: Any) -> "ObservationTable":
        return ObservationTable(*(column[index] for column in vars(self).values()))

    @property
    def likelihood(self) -> GaussianLikelihood:
        """`likelihoods` as arrays of shape (..., observations, 14)."""
        return GaussianLikelihood(*(self.likelihoods[..., field, :] for field in range(3)))


def build_observation_table(names: Sequence[str], observations: Sequence[Observation]) -> ObservationTable:
    """Arrange observations that have no time in columns.

    Args:
        names: The id and label of each row.
        observations: At least one observation.

    Returns:
        The table.
    """
    rows = [
        (name, each.kind, name, None, each.duration_s, each.model, each.notices, each.fingerprint)
        for name, each in zip(names, observations, strict=True)
    ]
    columns: list[Any] = [
        *map(to_object_array, zip(*rows, strict=True)),
        np.array([each.likelihood for each in observations]),
        np.array([each.position or UNKNOWN_POSITION for each in observations]),
    ]
    return ObservationTable(*columns)
