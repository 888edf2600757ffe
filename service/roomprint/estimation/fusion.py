"""Fuses the observations of one room, robustly against those of another room.

Arrays have the axes (..., observations) or (..., observations, 14). Leading axes are rooms with equally
many observations. The order of the observations does not matter.
"""

from dataclasses import dataclass

import numpy as np

from roomprint.array_types import AnyArray, Floats
from roomprint.estimation.dependence import Booleans, Dependence, assume_independence
from roomprint.estimation.gaussian import GaussianLikelihood
from roomprint.estimation.parameterization import DECAY

# Root mean square, over the bands, of the distance from the reference observation in standard deviations.
OUTLIER_DISTANCE = 2.2
MAX_INFORMATIVE_VARIANCE = 1.0  # a band with more, such as an unexcited one, is not compared
MIN_DECAY_VARIANCE = 0.04**2  # precise measurements in one room still differ by more than their errors
# Factors on the shared variance in that distance. Within a method most of it cancels, unless the devices
# differ. Between methods none does, and its distribution has heavy tails.
SAME_METHOD_SHARED_FACTOR, OTHER_METHOD_SHARED_FACTOR = 0.25, 2.0
# Votes for the majority: one measurement outvotes one speech recording, and two outvote any number.
SINGLE_MEASUREMENT_VOTES, REPEATED_MEASUREMENT_VOTES = 1.5, 1e6
# Measurements count twice their precision, because speech has the heavier tails. Two is the largest
# factor for which the result is never less precise than either method alone.
MEASUREMENT_WEIGHT_FACTOR = 2


@dataclass(frozen=True)
class Fusion:
    """The result of `fuse_observations`.

    Attributes:
        likelihood: The fused likelihood, arrays of shape (..., 14).
        weights: Each observation's fraction of each fused parameter, shape (..., observations, 14).
        distances: Each observation's distance from the reference observation, in standard deviations.
        is_outlier: Observations that are excluded.
        has_disagreement: Whether no majority agrees, so that the likelihood spans all, shape (...).
        copy_counts: How many included observations are copies of each, itself included.
        position_counts: How many included observations share each one's position, itself included.
        measurement_variance: The measurements' part of the fused independent variance, shape (..., 14).
        repeat_variance: Variance of the fused ln RT60 over repetitions with the same device and
            positions, shape (..., 6).
        method_deviations: Shared error of the fused ln RT60 from speech and from measurements, as
            standard deviations, shape (2, ..., 6).
    """

    likelihood: GaussianLikelihood
    weights: Floats
    distances: Floats
    is_outlier: Booleans
    has_disagreement: Booleans
    copy_counts: Floats
    position_counts: Floats
    measurement_variance: Floats
    repeat_variance: Floats
    method_deviations: Floats


def _count_votes(dependence: Dependence) -> Floats:
    is_repeated = dependence.is_measurement.sum(axis=-1, keepdims=True) > 1
    measurement_votes = np.where(is_repeated, REPEATED_MEASUREMENT_VOTES, SINGLE_MEASUREMENT_VOTES)
    return np.where(dependence.is_measurement, measurement_votes, 1 / dependence.is_copy.sum(axis=-1))


def _compute_weighted_median(values: Floats, weights: Floats) -> Floats:
    order = values.argsort(axis=-2)
    cumulative = np.take_along_axis(weights, order, axis=-2).cumsum(axis=-2)
    ranks = (cumulative < cumulative[..., -1:, :] / 2).sum(axis=-2, keepdims=True)
    return np.take_along_axis(values, np.take_along_axis(order, ranks, axis=-2), axis=-2)


def _compute_distances(likelihood: GaussianLikelihood, is_measurement: Booleans, votes: Floats) -> Floats:
    """Compute the distance of each observation's decay from that of the most typical one."""
    mean, independent, shared = (field[..., DECAY] for field in likelihood)
    is_informative = independent + shared < MAX_INFORMATIVE_VARIANCE
    median = _compute_weighted_median(mean, votes[..., None] * is_informative)
    deviation = np.abs(mean - median) + np.sqrt(independent + SAME_METHOD_SHARED_FACTOR * shared)
    reference = np.minimum(deviation, 1).sum(axis=-1).argmin(axis=-1)[..., None, None]

    def select_reference(values: AnyArray) -> AnyArray:
        return np.take_along_axis(values, reference, axis=-2)

    is_same_method = is_measurement[..., None] == select_reference(is_measurement[..., None])
    shared_factor = np.where(is_same_method, SAME_METHOD_SHARED_FACTOR, OTHER_METHOD_SHARED_FACTOR)
    independent = np.maximum(independent, MIN_DECAY_VARIANCE)
    variance = (
        independent + select_reference(independent) + shared_factor * (shared + select_reference(shared))
    )
    band_counts = np.maximum((is_informative * select_reference(is_informative)).sum(axis=-1), 1)
    return np.sqrt(((mean - select_reference(mean)) ** 2 / variance).sum(axis=-1) / band_counts)


def _normalize_weights(weights: Floats) -> Floats:
    return weights / np.maximum(weights.sum(axis=-2, keepdims=True), 1e-300)


def fuse_observations(likelihood: GaussianLikelihood, dependence: Dependence | None = None) -> Fusion:
    """Fuse observations by their precision.

    Within a method this is the paper's equation 5, with shared errors added in amplitude and with each
    independent variance multiplied by the number of observations that repeat it. The two methods are then
    combined as independent estimates.

    Args:
        likelihood: Calibrated likelihoods, arrays of shape (..., observations, 14).
        dependence: Their relations. The default is speech from distinct positions.

    Returns:
        The fused likelihood and each observation's part in it.
    """
    mean, independent, shared = likelihood
    dependence = dependence or assume_independence(mean.shape[:-1])
    votes = _count_votes(dependence)
    distances = _compute_distances(likelihood, dependence.is_measurement, votes)
    is_near = distances <= OUTLIER_DISTANCE
    has_disagreement = 2 * (votes * is_near).sum(axis=-1) <= votes.sum(axis=-1) * (1 + 1e-12)
    is_included = is_near | has_disagreement[..., None]

    copy_counts, position_counts = (
        np.maximum((matrix & is_included[..., None, :]).sum(axis=-1), 1.0)
        for matrix in (dependence.is_copy, dependence.is_same_position)
    )
    repeat_counts = (copy_counts + dependence.position_fraction * (position_counts - copy_counts))[..., None]
    precision = is_included[..., None] / (repeat_counts * (independent + shared))

    # The first axis is the method: speech, then measurements.
    in_method = np.stack([~dependence.is_measurement, dependence.is_measurement])[..., None]
    method_weights = _normalize_weights(precision * in_method)
    method_independent = (method_weights**2 * repeat_counts * independent).sum(axis=-2)
    method_deviations = (method_weights * np.sqrt(shared)).sum(axis=-2)
    method_variance = method_independent + method_deviations**2
    method_fractions = 1 / np.where(method_variance > 0, method_variance, np.inf)
    method_fractions[1] *= MEASUREMENT_WEIGHT_FACTOR
    method_fractions /= method_fractions.sum(axis=0)
    method_independent *= method_fractions**2
    method_deviations *= method_fractions
    weights = (method_weights * method_fractions[..., None, :]).sum(axis=0)

    fused_mean = (weights * mean).sum(axis=-2)
    spread = np.zeros_like(fused_mean)
    if has_disagreement.any():
        spread_weights = _normalize_weights(1 / (copy_counts[..., None] * (1 + independent + shared) ** 2))
        spread = (spread_weights * (mean - fused_mean[..., None, :]) ** 2).sum(axis=-2)
        spread *= has_disagreement[..., None]
    return Fusion(
        likelihood=GaussianLikelihood(
            fused_mean,
            method_independent.sum(axis=0),
            (method_deviations**2).sum(axis=0) + spread,
        ),
        weights=weights,
        distances=distances,
        is_outlier=~is_included,
        has_disagreement=has_disagreement,
        copy_counts=copy_counts,
        position_counts=position_counts,
        measurement_variance=method_independent[1],
        repeat_variance=((weights**2 * copy_counts[..., None] * independent).sum(axis=-2) + spread)[
            ..., DECAY
        ],
        method_deviations=method_deviations[..., DECAY],
    )
