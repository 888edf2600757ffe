"""Operations on boolean activity sequences."""

import numpy as np
from numpy.typing import NDArray

from roomprint.array_types import Floats

Flags = NDArray[np.bool_]


def sum_neighbors(values: Floats | Flags, radius: int) -> Floats:
    """Return the sums of `values` over centered windows of 2 `radius` + 1 entries along the last axis."""
    padding = [(0, 0)] * (values.ndim - 1) + [(radius + 1, radius)]
    totals = np.pad(values, padding).cumsum(axis=-1, dtype=float)
    return totals[..., 2 * radius + 1 :] - totals[..., : -2 * radius - 1]


def dilate_flags(flags: Flags, radius: int) -> Flags:
    """Return `flags` with every true entry extended by `radius` entries both ways along the last axis."""
    return sum_neighbors(flags, radius) > 0.5


def find_runs(flags: Flags) -> list[tuple[int, int]]:
    """Return the start and the exclusive end of each run of true entries in one-dimensional `flags`."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return [(int(start), int(end)) for start, end in edges.reshape(-1, 2)]
