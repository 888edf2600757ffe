"""Rooms and their requirements as arrays. One room and a survey of thousands take the same code path.

An array whose last axis has length 3 holds a median and the bounds of its 90% interval.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from roomprint.acoustics.formulas import compute_sabine_absorption_area_m2, compute_sabine_rt60_s
from roomprint.array_types import Floats
from roomprint.assessment.requirements import Requirements
from roomprint.assessment.standards import STANDARDS
from roomprint.estimation.results import KnownSize

# Audience on wooden chairs, per person, from the materials table of pyroomacoustics.
SEATED_PERSON_ABSORPTION_M2 = np.array([0.16, 0.24, 0.56, 0.69, 0.81, 0.78])

# The height assumed without dimensions: 2.5 m in offices, 3 m at 200 m³ and 8 m at 10,000 m³.
MIN_TYPICAL_HEIGHT_M = 2.5
REFERENCE_HEIGHT_M, REFERENCE_VOLUME_M3, HEIGHT_EXPONENT = 3.0, 200, 0.25
HEIGHT_INTERVAL_FACTOR = 1.25
TYPICAL_PERIMETER_RATIO = 4.06  # perimeter over the square root of the floor area, for sides of 1.4 to 1

_USE_INDICES = {use: index for index, use in enumerate(STANDARDS)}


class Scenarios(NamedTuple):
    """Each room at its medians (scenario 0), and with one input at a time at a bound of its interval."""

    rt60_s: Floats  # (rooms, scenarios, bands), with the applied occupants
    volume_m3: Floats  # (rooms, scenarios)
    floor_m2: Floats  # (rooms, scenarios)


@dataclass(frozen=True)
class RoomBatch:
    """The numeric inputs of the verdict and the treatment.

    Attributes:
        rt60_s: As recorded, shape (rooms, bands, 3).
        volume_m3: Shape (rooms, 3).
        dimensions_m: Length, width and height, shape (rooms, 3). NaN if unknown.
        use_indices: Positions in `STANDARDS`, shape (rooms,).
        occupants: The applied occupants, shape (rooms,).
        custom_limits_s: Shape (rooms, 2). NaN where the standard's limits apply.
    """

    rt60_s: Floats
    volume_m3: Floats
    dimensions_m: Floats
    use_indices: NDArray[np.intp]
    occupants: Floats
    custom_limits_s: Floats

    @property
    def is_size_known(self) -> NDArray[np.bool_]:
        """Whether each room's volume was given, shape (rooms,)."""
        return self.volume_m3[:, 1] == self.volume_m3[:, 2]

    def select_rooms(self, indices: NDArray[Any]) -> "RoomBatch":
        """Index the rooms.

        Args:
            indices: Integer indices, which may repeat, or a mask.

        Returns:
            The selected rooms.
        """
        return RoomBatch(*(getattr(self, field.name)[indices] for field in fields(self)))

    def compute_limits_s(self, volume_m3: Floats) -> Floats:
        """Compute each room's RT60 limits at several volumes.

        Args:
            volume_m3: Shape (rooms, volumes).

        Returns:
            Shape (rooms, volumes, 2, bands). A band that is not judged has 0 and infinity.
        """
        limits_s = np.empty((*volume_m3.shape, 2, self.rt60_s.shape[1]))
        standards = list(STANDARDS.values())
        for index in set(self.use_indices.tolist()):
            has_use = self.use_indices == index
            limits_s[has_use] = standards[index].compute_limits_s(volume_m3[has_use])
        is_custom = ~np.isnan(self.custom_limits_s[:, 0])
        replaced_s = limits_s[is_custom]
        is_judged = np.isfinite(replaced_s[:, :, 1:])
        limits_s[is_custom] = np.where(is_judged, self.custom_limits_s[is_custom, None, :, None], replaced_s)
        return limits_s

    def compute_occupant_absorption_m2(self) -> Floats:
        """Compute the absorption area of the applied occupants.

        Returns:
            Shape (rooms, 1, bands).
        """
        return self.occupants[:, None, None] * SEATED_PERSON_ABSORPTION_M2

    def build_scenarios(self) -> Scenarios:
        """Vary the RT60, the volume and the height, for `propagate_interval`.

        Returns:
            Seven scenarios per room. The bands of the RT60 vary together.
        """
        rt60_s = self.rt60_s[:, :, [0, 1, 2, 0, 0, 0, 0]].swapaxes(1, 2)
        volume_m3 = self.volume_m3[:, [0, 0, 0, 1, 2, 0, 0]]
        typical_m = REFERENCE_HEIGHT_M * (volume_m3 / REFERENCE_VOLUME_M3) ** HEIGHT_EXPONENT
        factors = HEIGHT_INTERVAL_FACTOR ** np.array([0, 0, 0, 0, 0, -1, 1])
        known_m = self.dimensions_m[:, 2:]
        height_m = np.where(np.isnan(known_m), np.maximum(typical_m, MIN_TYPICAL_HEIGHT_M) * factors, known_m)
        occupied_s = add_absorption(rt60_s, volume_m3, self.compute_occupant_absorption_m2())
        return Scenarios(occupied_s, volume_m3, volume_m3 / height_m)

    def compute_wall_area_m2(self, floor_m2: Floats) -> Floats:
        """Compute the wall area, for a typical floor plan where the dimensions are unknown.

        Args:
            floor_m2: Shape (rooms,).

        Returns:
            Shape (rooms,).
        """
        known_m = 2 * self.dimensions_m[:, :2].sum(axis=1)
        perimeter_m = np.where(np.isnan(known_m), TYPICAL_PERIMETER_RATIO * np.sqrt(floor_m2), known_m)
        return perimeter_m * self.volume_m3[:, 0] / floor_m2


def build_room_batch(
    rt60_s: Floats, volume_m3: Floats, sizes: Sequence[KnownSize], requirements: Sequence[Requirements]
) -> RoomBatch:
    """Convert rooms to arrays.

    Args:
        rt60_s: As recorded, shape (rooms, bands, 3).
        volume_m3: Shape (rooms, 3).
        sizes: Each room's known size.
        requirements: Each room's requirements.

    Returns:
        The batch.
    """
    return RoomBatch(
        rt60_s,
        volume_m3,
        np.array([size.dimensions_m or (np.nan,) * 3 for size in sizes], float).reshape(-1, 3),
        np.array([_USE_INDICES[room.use] for room in requirements], np.intp),
        np.array([room.applied_occupants for room in requirements], float),
        np.array([room.rt60_limits_s or (np.nan,) * 2 for room in requirements], float).reshape(-1, 2),
    )


def add_absorption(rt60_s: Floats, volume_m3: Floats, added_m2: Floats) -> Floats:
    """Predict the RT60 after a change of absorption, by Sabine's formula, with which absorbers are rated.

    Args:
        rt60_s: Shape (..., bands).
        volume_m3: Shape (...).
        added_m2: Equivalent absorption area, shape (..., bands). A negative area is removed, down to a
            tenth of the existing absorption.

    Returns:
        RT60 in seconds, shape (..., bands).
    """
    existing_m2 = compute_sabine_absorption_area_m2(volume_m3[..., None], rt60_s)
    return compute_sabine_rt60_s(volume_m3[..., None], np.maximum(existing_m2 + added_m2, existing_m2 / 10))


def propagate_interval(values: Floats) -> Floats:
    """Combine a non-negative result's deviations across the scenarios in quadrature, on a log scale.

    Args:
        values: The result in each scenario, shape (rooms, scenarios, ...).

    Returns:
        The median and its 90% interval, shape (rooms, ..., 3). Where the median is 0, the upper bound is
        the largest value.
    """
    median = values[:, 0]
    with np.errstate(divide="ignore", invalid="ignore"):
        deviations = np.where(median[:, None] > 0, np.log(values / median[:, None]), 0)
    low = median * np.exp(-np.linalg.norm(np.minimum(deviations, 0), axis=1))
    high = median * np.exp(np.linalg.norm(np.maximum(deviations, 0), axis=1))
    return np.stack([median, low, np.maximum(high, values.max(axis=1))], axis=-1)
