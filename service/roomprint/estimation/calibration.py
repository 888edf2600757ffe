"""Corrects the network's likelihoods for measured rooms and long recordings."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from roomprint.acoustics.bands import MID_BANDS
from roomprint.array_types import Floats
from roomprint.estimation.gaussian import DiagonalGaussian, GaussianLikelihood, combine_likelihoods
from roomprint.estimation.parameterization import PARAMETER_COUNT, SIZE
from roomprint.estimation.position import POSITION_PARAMETER_COUNT, STI, STI_WITH_NOISE

PerParameter = Annotated[list[float], Field(min_length=PARAMETER_COUNT, max_length=PARAMETER_COUNT)]
PerPositionParameter = Annotated[
    list[float], Field(min_length=POSITION_PARAMETER_COUNT, max_length=POSITION_PARAMETER_COUNT)
]

MAX_CORRECTED_DEVIATION = 0.4  # limits the uncertainty slopes to the range in which they are fitted
MAX_CORRECTED_VARIANCE = 3  # the same for `variance_slope`
LONG_DECAY_RAMP = np.log([1.4, 2.2])  # ln RT60, over which the corrections for long decays set in
POSITION_ERROR_CORRELATION = 0.5  # between windows, which share the room, the voice and the device


class CombinedWindows(NamedTuple):
    """The uncalibrated, precision-weighted mean of a recording's windows. Arrays are (..., 14)."""

    mean: Floats
    averaged_variance: Floats  # the independent variance if the windows' errors are uncorrelated
    window_variance: Floats  # the same if they are fully correlated
    shared_variance: Floats
    processed_fraction: Floats  # the weight of the windows that the network classified as processed


def combine_windows(windows: GaussianLikelihood, is_processed: Sequence[bool]) -> CombinedWindows:
    """Combine the windows of one recording.

    Args:
        windows: Uncalibrated likelihoods, (windows, 14).
        is_processed: Whether the network detected noise suppression or gain control in each window.

    Returns:
        Their weighted mean and its variances, (14,).
    """
    mean, averaged_variance, shared_variance = combine_likelihoods(windows)
    # Swapping the variances keeps the weights, and adds the independent errors in amplitude.
    flags = np.array(is_processed, float)[:, None]
    swapped = combine_likelihoods(
        GaussianLikelihood(flags, windows.shared_variance, windows.independent_variance)
    )
    return CombinedWindows(mean, averaged_variance, swapped.shared_variance, shared_variance, swapped.mean)


def combine_positions(windows: Sequence[DiagonalGaussian]) -> DiagonalGaussian:
    """Combine the position predictions of one recording's windows.

    Args:
        windows: Uncalibrated posteriors, each (10,).

    Returns:
        Their precision-weighted mean, (10,). If they differ by more than their errors, as when a talker
        moves, its variance includes the excess.
    """
    means, variances = np.array(windows).swapaxes(0, 1)
    window_variance = 1 / np.mean(1 / variances, axis=0)
    weights = window_variance / variances / len(windows)
    mean = np.sum(weights * means, axis=0)
    excess_variance = np.maximum(np.sum(weights * (means - mean) ** 2, axis=0) - window_variance, 0)
    remaining_fraction = POSITION_ERROR_CORRELATION + (1 - POSITION_ERROR_CORRELATION) / len(windows)
    return DiagonalGaussian(mean, remaining_fraction * window_variance + excess_variance)


class PositionCalibration(BaseModel, frozen=True, extra="forbid"):
    """Corrections to the 10 position parameters, in their natural units."""

    # The calibrated mean is `slope * mean - bias`, and its variance `scale**2 * variance + floor**2`.
    slope: PerPositionParameter = [1.0] * POSITION_PARAMETER_COUNT
    bias: PerPositionParameter = [0.0] * POSITION_PARAMETER_COUNT
    scale: PerPositionParameter = [1.0] * POSITION_PARAMETER_COUNT
    floor: PerPositionParameter = [0.0] * POSITION_PARAMETER_COUNT

    def calibrate_posterior(self, position: DiagonalGaussian) -> DiagonalGaussian:
        """Calibrate the position of recordings.

        Args:
            position: The result of `combine_positions`, (..., 10).

        Returns:
            The calibrated posterior, whose means satisfy 0 <= STI with noise <= STI <= 1.
        """
        mean = position.mean * self.slope - self.bias
        mean[..., STI] = np.clip(mean[..., STI], 0, 1)
        mean[..., STI_WITH_NOISE] = np.clip(mean[..., STI_WITH_NOISE], 0, mean[..., STI])
        return DiagonalGaussian(mean, position.variance * np.square(self.scale) + np.square(self.floor))


# The field names are persisted in the ONNX metadata. Unknown keys are rejected because an ignored key
# would silently select the uncalibrated default.
class Calibration(BaseModel, frozen=True, extra="forbid"):
    """Corrections to the 14 latent parameters. The defaults leave one window's likelihood unchanged."""

    # The calibrated mean is `slope * mean - bias`.
    slope: PerParameter = [1.0] * PARAMETER_COUNT
    bias: PerParameter = [0.0] * PARAMETER_COUNT
    # An additional slope for a positive mean, which is an RT60 above 1 s: speech masks long decays.
    upper_slope: PerParameter = [0.0] * PARAMETER_COUNT
    # A slope on the windows' mid-band standard deviation: noise also masks the end of a decay.
    uncertainty_slope: PerParameter = [0.0] * PARAMETER_COUNT
    # An additional one for long decays, where an uncertain estimate falls towards the usual RT60s.
    long_uncertainty_slope: PerParameter = [0.0] * PARAMETER_COUNT
    # A slope on the parameter's own variance: real rooms that leave the size in doubt tend to be large.
    variance_slope: PerParameter = [0.0] * PARAMETER_COUNT
    # Factors on the standard deviations of the independent and the shared error.
    own_scale: PerParameter = [1.0] * PARAMETER_COUNT
    shared_scale: PerParameter = [1.0] * PARAMETER_COUNT
    # Standard deviation of an additional shared error, which fusion does not reduce.
    floor: PerParameter = [0.0] * PARAMETER_COUNT
    # An additional bias and floor for processed audio. Real processors differ from training's imitations.
    processed_bias: PerParameter = [0.0] * PARAMETER_COUNT
    processed_floor: PerParameter = [0.0] * PARAMETER_COUNT
    # An additional floor for long decays. They often slow down, and speech masks their end.
    long_floor: PerParameter = [0.0] * PARAMETER_COUNT
    # Fraction of the independent variance that is due to the position, which duration does not reduce.
    position_share: PerParameter = [0.3] * PARAMETER_COUNT
    # Factor on each room parameter's interval width, for correlations between latent parameters.
    spread: PerParameter = [1.0] * PARAMETER_COUNT
    # Standard deviation of an additional error of the size's posterior. Unlike `floor`, it leaves the
    # estimate unchanged: it is for the few rooms that sound far smaller or larger than they are.
    size_floor: float = 0.0
    position: PositionCalibration = PositionCalibration()

    def widen_posterior(self, posterior: DiagonalGaussian) -> DiagonalGaussian:
        """Return a (..., 14) posterior of the latent parameters with `size_floor` added."""
        variance = np.array(posterior.variance)
        variance[..., SIZE] += self.size_floor**2
        return DiagonalGaussian(posterior.mean, variance)

    def calibrate_likelihood(self, combined: CombinedWindows) -> GaussianLikelihood:
        """Calibrate the likelihood of recordings.

        Args:
            combined: The result of `combine_windows`, (..., 14).

        Returns:
            The calibrated likelihood, (..., 14).
        """
        fraction = np.array(self.position_share)
        independent_variance = (
            1 - fraction
        ) * combined.averaged_variance + fraction * combined.window_variance
        floor_variance = np.square(self.floor) + combined.processed_fraction * np.square(self.processed_floor)
        long_fraction = np.interp(combined.mean, LONG_DECAY_RAMP, [0, 1])
        floor_variance += np.square(long_fraction * self.long_floor)
        mean = combined.mean * self.slope + np.maximum(combined.mean, 0) * self.upper_slope
        deviation = np.sqrt(combined.window_variance[..., MID_BANDS].mean(axis=-1, keepdims=True))
        uncertainty_slope = self.uncertainty_slope + long_fraction * self.long_uncertainty_slope
        mean += np.minimum(deviation, MAX_CORRECTED_DEVIATION) * uncertainty_slope
        variance = np.minimum(combined.window_variance + combined.shared_variance, MAX_CORRECTED_VARIANCE)
        mean += variance * self.variance_slope
        return GaussianLikelihood(
            mean - self.bias - combined.processed_fraction * self.processed_bias,
            independent_variance * np.square(self.own_scale),
            combined.shared_variance * np.square(self.shared_scale) + floor_variance,
        )
