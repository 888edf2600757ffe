"""Result types of the estimator, and the room size that a user can supply."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from roomprint.array_types import Floats
from roomprint.errors import InputError
from roomprint.estimation import position
from roomprint.estimation.gaussian import DiagonalGaussian

Z_90 = 1.6448536269514715  # half-width of a 90% interval, in standard deviations
INTERVAL_Z_SCORES = np.array([0, -Z_90, Z_90])  # of the median, the lower bound and the upper bound
SIDE_LIMITS_M = (0.5, 200)
VOLUME_LIMITS_M3 = (1, 500_000)
VOLUME_TOLERANCE = 0.02  # between a given volume and the product of the given dimensions


@dataclass(frozen=True)
class Quantity:
    """The median and a 90% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    """A room's parameters.

    Attributes:
        bands_hz: Center frequencies of the octave bands.
        rt60_s: Reverberation time per band.
        rt60_mid_s: Mean reverberation time of the 500 Hz and 1 kHz bands.
        absorption: Area-weighted mean absorption coefficient per band.
        surface_m2: Total surface area.
        volume_m3: Volume.
    """

    bands_hz: list[int]
    rt60_s: list[Quantity]
    rt60_mid_s: Quantity
    absorption: list[Quantity]
    surface_m2: Quantity
    volume_m3: Quantity


@dataclass(frozen=True)
class Position:
    """Metrics at one microphone position. A metric is None if the recording does not determine it.

    Attributes:
        sti: Speech transmission index from the reverberation alone.
        sti_with_noise: The same with the recording's background noise.
        c50_db: Clarity per octave band.
        drr_db: Direct-to-reverberant ratio.
        snr_db: Broadband, unweighted signal-to-noise ratio.
    """

    sti: Quantity | None
    sti_with_noise: Quantity | None
    c50_db: list[Quantity | None]
    drr_db: Quantity | None
    snr_db: Quantity | None


def _parse_number(value: object, limits: tuple[float, float], parameter: str, unit: str) -> float:
    if (
        isinstance(value, bool)
        or not isinstance(value, float | int | Real)
        or not limits[0] <= float(value) <= limits[1]
    ):
        raise InputError(
            f"{parameter} must be between {limits[0]} and {limits[1]} {unit}, got {value!r:.60}."
        )
    return float(value)


def _parse_dimensions(dimensions_m: Any) -> tuple[float, ...]:
    try:
        length_m, width_m, height_m = dimensions_m
    except (TypeError, ValueError):
        raise InputError(
            f"dimensions_m must be the length, width and height in meters, got {dimensions_m!r:.60}."
        ) from None
    sides_m = (length_m, width_m, height_m)
    return tuple(_parse_number(side_m, SIDE_LIMITS_M, "Each of dimensions_m", "meters") for side_m in sides_m)


@dataclass(frozen=True)
class KnownSize:
    """A measured size, which replaces the estimated one. Invalid values raise `InputError`.

    Attributes:
        volume_m3: The volume.
        dimensions_m: Length, width and height. They determine the volume and the surface.
    """

    volume_m3: float | None = None
    dimensions_m: tuple[float, float, float] | None = None

    def __post_init__(self) -> None:
        if self.volume_m3 is not None:
            volume_m3 = _parse_number(self.volume_m3, VOLUME_LIMITS_M3, "volume_m3", "cubic meters")
            object.__setattr__(self, "volume_m3", volume_m3)
        if self.dimensions_m is not None:
            object.__setattr__(self, "dimensions_m", _parse_dimensions(self.dimensions_m))
        if self.volume_m3 and self.dimensions_m:
            product_m3 = math.prod(self.dimensions_m)
            if abs(product_m3 / self.volume_m3 - 1) > VOLUME_TOLERANCE:
                raise InputError(
                    f"volume_m3={self.volume_m3:g} disagrees by more than {VOLUME_TOLERANCE:.0%} with the "
                    f"product of dimensions_m={self.dimensions_m}, which is {product_m3:g}. "
                    "Pass only one of them."
                )


UNKNOWN_SIZE = KnownSize()


def build_quantity(row: Floats) -> Quantity:
    """Build a quantity, rounded to four significant digits, which is more than any interval supports.

    Args:
        row: The median, lower bound and upper bound, shape (3,).

    Returns:
        The quantity.
    """
    value, low, high = row.tolist()
    return Quantity(float(f"{value:.4g}"), float(f"{low:.4g}"), float(f"{high:.4g}"))


def build_position(posterior: DiagonalGaussian) -> Position:
    """Convert the posterior of the position metrics to quantities.

    Args:
        posterior: Means and variances in the layout of `estimation.position`, shape (10,).

    Returns:
        The metrics. Those with a NaN mean or variance are None.
    """
    table = compute_position_intervals(posterior)
    quantities = [None if math.isnan(row[1]) else build_quantity(row) for row in table]
    return Position(
        sti=quantities[position.STI],
        sti_with_noise=quantities[position.STI_WITH_NOISE],
        c50_db=quantities[position.C50],
        drr_db=quantities[position.DRR],
        snr_db=quantities[position.SNR],
    )


def compute_position_intervals(posterior: DiagonalGaussian) -> Floats:
    """Compute each position metric's median and 90% interval. STI is clipped to its range of 0 to 1.

    Args:
        posterior: Means and variances in the layout of `estimation.position`, shape (..., 10).

    Returns:
        Median, lower bound and upper bound, NaN where unknown, shape (..., 10, 3).
    """
    table = posterior.mean[..., None] + np.sqrt(posterior.variance)[..., None] * INTERVAL_Z_SCORES
    for index in (position.STI, position.STI_WITH_NOISE):
        table[..., index, :] = table[..., index, :].clip(0, 1)
    return table
