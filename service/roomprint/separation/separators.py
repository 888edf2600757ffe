"""Separates a few seconds of audio, given the sources' spatial peaks."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from roomprint.array_types import Complexes, Floats
from roomprint.audio.stft import compute_istft, compute_padded_stft, compute_stft
from roomprint.separation import power_model, wiener
from roomprint.separation.cacgmm import fit_cacgmm
from roomprint.separation.frames import HOPS_PER_FRAME, select_frame_length
from roomprint.separation.hermitian import (
    ADJUGATE_SIGNS,
    IDENTITY,
    compute_outer_products,
    mix_planes,
)
from roomprint.separation.localization import KernelBandwidth, SpatialPeak

MISFIT_RANGE_HZ = (1000, 7000)  # below it, all directions are alike to closely spaced microphones
AMBIGUITY_BIN_STRIDE = 3  # adjacent bins are correlated
COVARIANCE_STEP_COUNT = 3  # the last EM steps also update the covariances; with more, anechoic ones drift


@dataclass(frozen=True, kw_only=True)
class SeparatorConfig:
    """The parameters for one kind of sound field."""

    bandwidth: KernelBandwidth
    frame_s: float  # must contain most of the impulse response
    initial_loading: float  # diagonal loading of the direct sound's covariance, which initializes the cACGMM
    cacgmm_step_count: int
    warm_step_count: int  # cACGMM steps from the previous span's covariances
    em_step_count: int
    loading: float  # the minimum diagonal loading of a covariance
    dtype: type[np.floating]  # nearly singular covariances need double precision


ANECHOIC_CONFIG = SeparatorConfig(
    bandwidth=KernelBandwidth(level_angle=0.1, phase=0.1),
    frame_s=0.064,
    initial_loading=0.01,
    cacgmm_step_count=0,
    warm_step_count=0,
    em_step_count=6,
    loading=3e-5,
    dtype=np.float64,
)
REVERBERANT_CONFIG = SeparatorConfig(
    bandwidth=KernelBandwidth(level_angle=0.9, phase=0.45),
    frame_s=0.256,
    initial_loading=2.0,
    cacgmm_step_count=18,
    warm_step_count=4,
    em_step_count=3,
    loading=1e-3,
    dtype=np.float32,
)


class GaussianModelFit(NamedTuple):
    """The local Gaussian model of one block, before the network's correction."""

    covariances: Floats  # (bins, sources, 4)
    powers: Floats  # (sources, bins, frames)
    features: Floats  # (sources, features, corrected bins, frames)


def get_frequencies_hz(sample_rate_hz: int, config: SeparatorConfig) -> Floats:
    """Return the frequencies of the STFT bins."""
    return np.fft.rfftfreq(select_frame_length(sample_rate_hz, config.frame_s), 1 / sample_rate_hz)


def _compute_scale(audio: Floats) -> np.float32:
    return np.float32(audio.std(dtype=float) + 1e-30)


def compute_spectra(audio: Floats, sample_rate_hz: int, config: SeparatorConfig) -> Complexes:
    """Return the (channels, bins, frames) STFT of (channels, samples) audio scaled to unit variance."""
    frame_length = select_frame_length(sample_rate_hz, config.frame_s)
    spectra = compute_padded_stft(audio / _compute_scale(audio), frame_length, HOPS_PER_FRAME)
    return np.ascontiguousarray(spectra.swapaxes(1, 2))


def synthesize_images(image_spectra: Iterable[Iterable[Complexes]], count: int, audio: Floats) -> Floats:
    """Invert `compute_spectra`. The last image is the remainder, so the images sum to the audio.

    Args:
        image_spectra: For each source, two channels of shape (bins, frames).
        count: The number of sources.
        audio: The mixture, shape (2, samples).

    Returns:
        Shape (sources, 2, samples).
    """
    images, scale = np.empty((count, *audio.shape), np.float32), _compute_scale(audio)
    for index, channels in enumerate(islice(image_spectra, count - 1)):
        spectra = np.array([channel.T for channel in channels], np.complex64)
        images[index] = compute_istft(spectra, HOPS_PER_FRAME, audio.shape[1]) * scale
    images[-1] = audio - images[:-1].sum(axis=0)
    return images


def build_direct_covariances(peaks: list[SpatialPeak], frequencies_hz: Floats, loading: float) -> Floats:
    """Return the (bins, sources, 4) spatial covariances of the direct sound, plus diagonal `loading`."""
    level_angles, delays_s, is_inverted = np.array(peaks).T
    phases = -2 * np.pi * np.outer(frequencies_hz, delays_s) + np.pi * is_inverted
    parts = np.cos(level_angles), np.sin(level_angles) * np.cos(phases), np.sin(level_angles) * np.sin(phases)
    return np.stack(np.broadcast_arrays(1 + loading, *parts), axis=-1)


def compute_misfit(audio: Floats, sample_rate_hz: int, peaks: list[SpatialPeak]) -> float:
    """Compute the median distance of an STFT point from its nearest peak.

    Args:
        audio: Shape (2, samples).
        sample_rate_hz: Its sample rate.
        peaks: The candidate sources.

    Returns:
        A value near 0 for anechoic audio, and at most 2.
    """
    frequencies_hz = get_frequencies_hz(sample_rate_hz, ANECHOIC_CONFIG)
    is_tested = (frequencies_hz > MISFIT_RANGE_HZ[0]) & (frequencies_hz < MISFIT_RANGE_HZ[1])
    spectra = compute_stft(audio / _compute_scale(audio), 2 * (len(frequencies_hz) - 1), 1)
    products = compute_outer_products(spectra.swapaxes(1, 2)[:, is_tested])
    adjugates = build_direct_covariances(peaks, frequencies_hz[is_tested], 0) * ADJUGATE_SIGNS
    distances = mix_planes(adjugates, products / (products[0] + 1e-20)).min(axis=0)
    return float(np.median(distances[products[0] >= 1e-5 * products[0].mean()]))


def apply_binary_masks(audio: Floats, sample_rate_hz: int, peaks: list[SpatialPeak]) -> Floats:
    """Assign each STFT point to the nearest peak: DUET (Rickard 2007).

    Args:
        audio: Shape (2, samples).
        sample_rate_hz: Its sample rate.
        peaks: The sources.

    Returns:
        The images, shape (sources, 2, samples).
    """
    spectra = compute_spectra(audio, sample_rate_hz, ANECHOIC_CONFIG)
    covariances = build_direct_covariances(peaks, get_frequencies_hz(sample_rate_hz, ANECHOIC_CONFIG), 0)
    nearest = mix_planes(covariances, compute_outer_products(spectra)).argmax(axis=0)
    return synthesize_images((spectra * (nearest == index) for index in range(len(peaks))), len(peaks), audio)


def fit_gaussian_model(
    spectra: Complexes,
    frequencies_hz: Floats,
    peaks: list[SpatialPeak],
    guide: Floats,
    config: SeparatorConfig,
    previous_covariances: Floats | None = None,
) -> GaussianModelFit:
    """Fit the sources' spatial covariances and powers.

    Args:
        spectra: Shape (2, bins, frames), from `compute_spectra`.
        frequencies_hz: Shape (bins,).
        peaks: The sources.
        guide: 1 where a source may be active and near 0 elsewhere, shape (sources, 1, frames).
        config: The sound field's parameters.
        previous_covariances: A fit of the same sources just before, which shortens the fit.

    Returns:
        The fitted model.
    """
    products = compute_outer_products(spectra)
    covariances = build_direct_covariances(peaks, frequencies_hz, config.loading)
    initial, step_count = covariances + config.initial_loading * IDENTITY, config.cacgmm_step_count
    if previous_covariances is not None and config.warm_step_count:
        initial, step_count = previous_covariances, config.warm_step_count
    masks, fitted = fit_cacgmm(products, frequencies_hz, initial, guide, step_count, config.loading)
    covariances = (fitted if step_count else covariances).astype(config.dtype)
    if config.dtype is not np.float32:
        products = compute_outer_products(spectra.astype(np.complex128))
    powers = masks * products[0] + wiener.POWER_FLOOR
    has_closed_form = config is ANECHOIC_CONFIG and len(powers) == 2
    for remaining_steps in reversed(range(config.em_step_count)):
        loading = config.loading if remaining_steps < COVARIANCE_STEP_COUNT else None
        if has_closed_form and loading:
            covariances, loading = wiener.solve_anechoic_pair(products, powers), None
        covariances, posterior = wiener.run_em_step(products, covariances, powers, loading)
        powers = wiener.smooth_powers(posterior)
    low = slice(power_model.count_corrected_bins(frequencies_hz))
    features = power_model.compute_features(
        products[:, low], covariances[low], masks[:, low], posterior[:, low], powers[:, low]
    )
    return GaussianModelFit(covariances, powers, features)


def correct_powers(fit: GaussianModelFit, guide: Floats) -> Floats:
    """Return the (sources, bins, frames) powers times the network's gains and the `guide` of the fit."""
    powers = fit.powers * guide
    powers[:, : fit.features.shape[2]] *= power_model.predict_power_gains(fit.features)
    return powers


def compute_ambiguity(powers: Floats) -> float:
    """Measure how evenly the sources share each STFT point, which predicts the separation's error.

    Args:
        powers: Shape (sources, bins, frames).

    Returns:
        0 if every point belongs to one source, and 1 if all points are shared alike.
    """
    powers = powers[:, ::AMBIGUITY_BIN_STRIDE]
    totals = powers.sum(axis=(1, 2), dtype=float)
    point_variances = (powers * (1 - powers / powers.sum(axis=0))).sum(axis=(1, 2))
    ratios = point_variances / (totals * (1 - totals / totals.sum()) + 1e-30)
    return float(np.exp(np.log(ratios + 1e-9).mean()))
