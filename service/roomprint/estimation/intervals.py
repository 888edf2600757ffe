"""Converts a posterior of the latent parameters to room parameters with 90% intervals."""

import math
from collections.abc import Sequence

import numpy as np

from roomprint.acoustics.bands import BANDS_HZ, MID_BANDS
from roomprint.array_types import Floats
from roomprint.estimation import parameterization
from roomprint.estimation.calibration import Calibration
from roomprint.estimation.gaussian import DiagonalGaussian, GaussianLikelihood, compute_posterior
from roomprint.estimation.model import Model
from roomprint.estimation.parameterization import (
    ABSORPTION,
    RT60,
    SHAPE,
    SIZE,
    SURFACE,
    VOLUME,
    build_linear_map,
    from_log_parameters,
)
from roomprint.estimation.results import (
    INTERVAL_Z_SCORES,
    UNKNOWN_SIZE,
    Z_90,
    Estimate,
    KnownSize,
    build_quantity,
)

MAX_ABSORPTION = 0.999
MEASUREMENT_BAND_CORRELATION = 0.5  # of a measured RT60's variation between positions, at 500 Hz and 1 kHz


def _compute_known_latents(size: KnownSize) -> tuple[float, float]:
    """Compute the shape parameter and ln volume of a known size. Each is NaN if it is unknown."""
    if not size.dimensions_m:
        return math.nan, math.log(size.volume_m3) if size.volume_m3 else math.nan
    x_m, y_m, z_m = size.dimensions_m
    volume_m3, surface_m2 = x_m * y_m * z_m, 2 * (x_m * y_m + y_m * z_m + z_m * x_m)
    return math.log(surface_m2 / parameterization.SPHERE_SURFACE / volume_m3 ** (2 / 3)), math.log(volume_m3)


def _apply_linear_map(mean: Floats, variance: Floats, volume_per_rt60: float) -> DiagonalGaussian:
    matrix, offset = build_linear_map(volume_per_rt60)
    return DiagonalGaussian(mean @ matrix.T + offset, variance @ (matrix**2).T)


def compute_log_parameters(
    posterior: DiagonalGaussian, size: KnownSize | Sequence[KnownSize] = UNKNOWN_SIZE
) -> DiagonalGaussian:
    """Map a distribution of the latent parameters to that of the log room parameters.

    Args:
        posterior: Distribution of the latent parameters, arrays of shape (..., 14).
        size: Known size, which replaces the estimated volume and, with dimensions, the surface. A
            sequence has one per room, for arrays of shape (rooms, 14).

    Returns:
        Marginal distributions of the log room parameters, arrays of shape (..., 14).
    """
    mean, variance = np.array(posterior.mean), np.array(posterior.variance)
    mean[..., SHAPE] = np.maximum(mean[..., SHAPE], 0)  # no room has less surface than a sphere
    estimated = _apply_linear_map(mean, variance, parameterization.VOLUME_PER_RT60)
    if size == UNKNOWN_SIZE:
        return estimated
    known = (
        np.array(_compute_known_latents(size))
        if isinstance(size, KnownSize)
        else np.reshape(list(map(_compute_known_latents, size)), (-1, 2))
    )
    is_known = ~np.isnan(known)
    mean[..., [SHAPE, SIZE]] = np.where(is_known, known, mean[..., [SHAPE, SIZE]])
    variance[..., [SHAPE, SIZE]] *= ~is_known
    measured = _apply_linear_map(mean, variance, 0)  # a known volume does not follow the RT60
    return DiagonalGaussian(*np.where(is_known[..., 1:], measured, estimated))


def compute_intervals(
    posterior: DiagonalGaussian,
    calibration: Calibration,
    size: KnownSize | Sequence[KnownSize] = UNKNOWN_SIZE,
) -> Floats:
    """Compute each room parameter's median and 90% interval.

    Args:
        posterior: Distribution of the latent parameters, arrays of shape (..., 14).
        calibration: Supplies the corrections to the intervals' widths.
        size: Known size, which replaces the estimated one, or one per room.

    Returns:
        Median, lower bound and upper bound in natural units, shape (..., 14, 3).
    """
    mean, variance = compute_log_parameters(calibration.widen_posterior(posterior), size)
    deviation = np.sqrt(variance) * calibration.spread
    log_table = mean[..., None, :] + deviation[..., None, :] * INTERVAL_Z_SCORES[:, None]
    table = from_log_parameters(log_table).mT
    table[..., ABSORPTION, :] = np.minimum(table[..., ABSORPTION, :], MAX_ABSORPTION)
    return table


def compute_mid_interval(table: Floats, measurement_variance: Floats | None = None) -> Floats:
    """Average the RT60 of the mid bands. Only the uncorrelated part of their errors averages out.

    Args:
        table: The result of `compute_intervals`, shape (..., 14, 3).
        measurement_variance: The part of the independent variance that comes from impulses and sweeps,
            shape (..., 14). Unlike the error of speech, it is only partly correlated between bands.

    Returns:
        Median, lower bound and upper bound in seconds, shape (..., 3).
    """
    interval = table[..., MID_BANDS, :].sum(axis=-2) / 2
    if measurement_variance is None:
        return interval
    value, low, high = np.split(interval, 3, axis=-1)
    variance = np.maximum((np.log(high / low) / (2 * Z_90)) ** 2, 1e-12)
    fraction = np.minimum(measurement_variance[..., MID_BANDS].min(axis=-1, keepdims=True) / variance, 1)
    return value * (interval / value) ** np.sqrt(1 - fraction * (1 - MEASUREMENT_BAND_CORRELATION) / 2)


def build_estimate(
    likelihood: GaussianLikelihood,
    model: Model,
    size: KnownSize = UNKNOWN_SIZE,
    measurement_variance: Floats | None = None,
) -> Estimate:
    """Combine a likelihood with a model's prior.

    Args:
        likelihood: Calibrated likelihood of the latent parameters, arrays of shape (14,).
        model: Supplies the prior and the calibration.
        size: Known size, which replaces the estimated one.
        measurement_variance: As for `compute_mid_interval`.

    Returns:
        The room parameters with their intervals.
    """
    table = compute_intervals(compute_posterior(model.prior, likelihood), model.metadata.calibration, size)
    quantities = [build_quantity(row) for row in table]
    return Estimate(
        bands_hz=list(BANDS_HZ),
        rt60_s=quantities[RT60],
        rt60_mid_s=build_quantity(compute_mid_interval(table, measurement_variance)),
        absorption=quantities[ABSORPTION],
        surface_m2=quantities[SURFACE],
        volume_m3=quantities[VOLUME],
    )
