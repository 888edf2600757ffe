"""The local Gaussian model of Duong, Vincent and Gribonval (2010), and its multichannel Wiener filter.

Each STFT point is x ~ N(0, S), where S is the sum over the sources of power times spatial covariance.
"""

from collections.abc import Iterator

import numpy as np

from roomprint.array_types import AnyArray, Floats
from roomprint.separation.hermitian import (
    ADJUGATE_SIGNS,
    compute_determinant,
    compute_rank_one_components,
    mix_planes,
    multiply_vectors,
    solve_systems,
    sum_weighted_frames,
)

POWER_FLOOR = 1e-8  # for audio of unit variance
RANK_ONE_LOADING = 1e-6  # keeps two rank-one covariances invertible


def smooth_powers(powers: Floats) -> Floats:
    """Average each power with its four neighbors, because one point cannot determine several variances.

    Args:
        powers: Shape (sources, bins, frames).

    Returns:
        The same shape.
    """
    smoothed, bin_term, frame_term = 0.3 * powers, 0.23 * powers, 0.12 * powers
    smoothed[:, 1:] += bin_term[:, :-1]
    smoothed[:, :-1] += bin_term[:, 1:]
    smoothed[..., 1:] += frame_term[..., :-1]
    smoothed[..., :-1] += frame_term[..., 1:]
    return smoothed


def _update_covariances(covariances: Floats, powers: Floats, gradient: Floats, loading: float) -> Floats:
    """Apply R += R mean(power gradient) R, then normalize the trace and keep `loading` on the diagonal."""
    summed, previous = sum_weighted_frames(powers, gradient).astype(float), covariances.astype(float)
    scale = powers.shape[2] + 2 * (previous * summed * ADJUGATE_SIGNS).sum(axis=-1, keepdims=True)
    updated = scale * previous - compute_determinant(previous.T).T[..., None] * summed
    min_half_trace = np.linalg.norm(updated[..., 1:], axis=-1, keepdims=True) * (1 + loading)
    updated /= np.maximum(updated[..., :1], min_half_trace) + 1e-30
    updated[..., 0] = 1
    return updated.astype(powers.dtype)


def run_em_step(
    outer_products: Floats, covariances: Floats, powers: Floats, loading: float | None
) -> tuple[Floats, Floats]:
    """Run one step of expectation maximization.

    Args:
        outer_products: Shape (4, bins, frames).
        covariances: Shape (bins, sources, 4).
        powers: Shape (sources, bins, frames).
        loading: The minimum diagonal loading of the updated covariances. None leaves them unchanged.

    Returns:
        The covariances and the posterior powers, in the shapes of the arguments.
    """
    mixture = mix_planes(covariances.swapaxes(1, 2), powers)
    inverse_determinant = 1 / compute_determinant(mixture)
    (a, b, c, d), (e, f, g, h) = mixture, outer_products
    mahalanobis = 2 * inverse_determinant * (a * e - b * f - c * g - d * h)
    gradient = mixture * (mahalanobis - 1)  # becomes the adjugate of S⁻¹ x xᴴ S⁻¹ - S⁻¹
    gradient -= outer_products
    gradient *= inverse_determinant
    posterior = mix_planes(covariances * ADJUGATE_SIGNS, gradient)
    if loading is not None:
        covariances = _update_covariances(covariances, powers, gradient, loading)
    posterior *= powers
    posterior += 1
    posterior *= powers
    return covariances, np.maximum(posterior, POWER_FLOOR, out=posterior)


def solve_anechoic_pair(outer_products: Floats, powers: Floats) -> Floats:
    """Solve for two rank-one covariances in closed form (Ono 2012), which EM approaches only slowly.

    Args:
        outer_products: Shape (4, bins, frames).
        powers: Shape (2, bins, frames).

    Returns:
        The covariances, shape (bins, 2, 4).
    """
    weights = 1 / (powers + 1e-4 * powers.sum(axis=0).mean(axis=-1, keepdims=True))
    without_first, without_second = sum_weighted_frames(weights, outer_products).swapaxes(0, 1)
    covariances = compute_rank_one_components(without_second, without_first)
    covariances[..., 0] = 1 + RANK_ONE_LOADING
    return covariances


def apply_wiener_filter(
    spectra: AnyArray, covariances: AnyArray, powers: AnyArray
) -> Iterator[tuple[AnyArray, AnyArray]]:
    """Estimate each source's image. Serving passes numpy arrays, and training passes torch tensors.

    Args:
        spectra: The mixture, shape (2, bins, frames).
        covariances: Shape (bins, sources, 4).
        powers: Shape (sources, bins, frames).

    Yields:
        One source's spectra at the two microphones, each of shape (bins, frames).
    """
    whitened = solve_systems(mix_planes(covariances.swapaxes(1, 2), powers), spectra)
    for index, power in enumerate(powers):
        first, second = multiply_vectors(covariances[:, index].T[..., None], whitened)
        yield first * power, second * power
