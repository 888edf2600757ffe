"""Soft masks from a complex angular central Gaussian mixture model (Ito, Araki and Nakatani 2016)."""

import numpy as np

from roomprint.array_types import Floats, Integers
from roomprint.separation.hermitian import (
    ADJUGATE_SIGNS,
    IDENTITY,
    compute_determinant,
    mix_planes,
    sum_weighted_frames,
)

BAND_COUNT_TO_8_KHZ = 32  # spaced by the square root of frequency
BAND_COUPLING_SCALE = 1.5  # in bands: the decay constant of the prior's smoothing along frequency
PRIOR_ONLY_STEP_COUNT = 3  # initial EM steps that update the prior but not the covariances
FINAL_STEP_COUNT = 5  # earlier steps use every second frame, which overlap by half
PRIOR_FLOOR = np.float32(0.003)


def _build_band_coupling(frequencies_hz: Floats) -> tuple[Floats, Integers]:
    """Return the (bands, bins) matrix that averages masks around each band, and each band's bin count."""
    band_of_bin = (np.sqrt(frequencies_hz / 8001) * BAND_COUNT_TO_8_KHZ).astype(int)
    bands, band_indices, bin_counts = np.unique(band_of_bin, return_inverse=True, return_counts=True)
    coupling = np.exp(-np.abs(bands[:, None] - bands) / BAND_COUPLING_SCALE) + 0.001
    coupling = coupling / coupling.sum(axis=1, keepdims=True) / bin_counts
    return coupling.astype(np.float32)[:, band_indices], bin_counts


def fit_cacgmm(
    outer_products: Floats,
    frequencies_hz: Floats,
    covariances: Floats,
    guide: Floats,
    step_count: int,
    loading: float,
) -> tuple[Floats, Floats]:
    """Fit the mixture model by expectation maximization.

    Neighboring bands share a time-varying prior, which keeps the source order consistent across bins.

    Args:
        outer_products: Shape (4, bins, frames).
        frequencies_hz: Shape (bins,).
        covariances: Initial spatial covariances, shape (bins, sources, 4).
        guide: A factor on each source's prior, shape (sources, 1, frames).
        step_count: The number of steps that update the covariances.
        loading: Diagonal loading of the updated covariances, relative to half their trace.

    Returns:
        The masks, shape (sources, bins, frames), and the covariances, shape (bins, sources, 4).
    """
    coupling, bin_counts = _build_band_coupling(frequencies_hz)
    directions = outer_products / (outer_products[0] + 1e-20)
    directions[0] = 1
    covariances = covariances.astype(np.float32)

    def run_steps(frames: slice, prior: Floats, prior_only_count: int, count: int) -> tuple[Floats, Floats]:
        nonlocal covariances
        selected = np.ascontiguousarray(directions[..., frames])
        for step in range(prior_only_count + count):
            precisions = (
                covariances * ADJUGATE_SIGNS / np.sqrt(compute_determinant(covariances.T)).T[..., None]
            )
            inverse_distances = mix_planes(precisions, selected)
            np.reciprocal(inverse_distances, out=inverse_distances)
            masks = inverse_distances * inverse_distances
            masks *= np.repeat(prior, bin_counts, axis=1)
            masks /= masks.sum(axis=0)
            prior = (coupling @ masks + PRIOR_FLOOR) * guide[..., frames]
            if step >= prior_only_count:
                inverse_distances *= masks
                covariances = sum_weighted_frames(inverse_distances, selected) + 1e-20 * IDENTITY
                covariances /= covariances[..., :1]
                covariances[..., 0] = 1 + loading
        return masks, prior

    prior, prior_only_count = guide.repeat(len(bin_counts), axis=1), PRIOR_ONLY_STEP_COUNT
    if step_count > FINAL_STEP_COUNT:
        _, prior = run_steps(
            slice(None, None, 2), prior[..., ::2], prior_only_count, step_count - FINAL_STEP_COUNT
        )
        prior, prior_only_count = (prior + 1e-9).repeat(2, axis=2)[..., : guide.shape[2]], 0
    masks, _ = run_steps(slice(None), prior, prior_only_count, min(step_count, FINAL_STEP_COUNT))
    return masks, covariances
