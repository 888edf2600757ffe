"""Gaussian likelihoods of the latent parameters, and their fusion.

Written to the array API standard, so the loss in training and the service share this code.
"""

from collections.abc import Sequence
from typing import NamedTuple

from roomprint.array_types import AnyArray, get_namespace


class GaussianLikelihood(NamedTuple):
    """A likelihood of each latent parameter, without any prior. Arrays are (..., 14).

    Attributes:
        mean: The maximum-likelihood estimate.
        independent_variance: Variance of the error that averages out over recordings.
        shared_variance: Variance of the error that all recordings of one room with one device share.
    """

    mean: AnyArray
    independent_variance: AnyArray
    shared_variance: AnyArray

    @property
    def variance(self) -> AnyArray:
        """The total variance."""
        return self.independent_variance + self.shared_variance


class DiagonalGaussian(NamedTuple):
    """A Gaussian prior or posterior with independent components."""

    mean: AnyArray
    variance: AnyArray


def stack_likelihoods(items: Sequence[GaussianLikelihood]) -> GaussianLikelihood:
    """Return the (..., 14) likelihoods `items` stacked along axis -2."""
    xp = get_namespace(items[0].mean)
    return GaussianLikelihood(*(xp.stack(list(parts), axis=-2) for parts in zip(*items, strict=True)))


def combine_likelihoods(likelihood: GaussianLikelihood, weights: AnyArray = None) -> GaussianLikelihood:
    """Average recordings by precision (Srivastava et al. 2021, equation 5).

    Independent errors add in variance and shared errors in standard deviation. Without shared
    variance, this is exactly equation 5.

    Args:
        likelihood: (..., recordings, 14) arrays.
        weights: Unnormalized weights of the same shape. The default is the precision.

    Returns:
        The weighted mean and its variances, each (..., 14).
    """
    xp = get_namespace(likelihood.mean)
    weights = 1 / likelihood.variance if weights is None else weights
    weight = weights / xp.sum(weights, axis=-2, keepdims=True)
    return GaussianLikelihood(
        xp.sum(weight * likelihood.mean, axis=-2),
        xp.sum(weight**2 * likelihood.independent_variance, axis=-2),
        xp.sum(weight * xp.sqrt(likelihood.shared_variance), axis=-2) ** 2,
    )


def compute_posterior(prior: DiagonalGaussian, likelihood: GaussianLikelihood) -> DiagonalGaussian:
    """Return the normalized product of `prior` and `likelihood`, whose arrays broadcast."""
    gain = prior.variance / (prior.variance + likelihood.variance)
    return DiagonalGaussian(prior.mean + gain * (likelihood.mean - prior.mean), gain * likelihood.variance)
