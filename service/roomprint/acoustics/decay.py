"""Octave filtering, Schroeder's backward integration and decay time regression (ISO 3382-1)."""

from functools import lru_cache

import numpy as np

from roomprint.acoustics.bands import BANDS_HZ
from roomprint.array_types import Floats

T20_RANGE_DB = (-5.0, -25.0)
DECAY_CURVE_RATE_HZ = 2000  # a decay curve is smooth, so blocks of 0.5 ms resolve it
FILTER_ORDER = 4
MAX_EDGE_FRACTION = 0.49375  # of the sample rate: 7.9 kHz at 16 kHz


def compute_octave_edges_hz(center_hz: float) -> tuple[float, float]:
    """Compute the edges of an octave band.

    Args:
        center_hz: Center frequency.

    Returns:
        The lower and the upper edge.
    """
    return center_hz / 2**0.5, center_hz * 2**0.5


@lru_cache(maxsize=64)
def _design_band_filter(edges_hz: tuple[float, float], sample_rate_hz: int) -> Floats:
    from scipy import signal  # here, because speech needs no scipy and importing it takes about a second

    edges_hz = edges_hz[0], min(edges_hz[1], MAX_EDGE_FRACTION * sample_rate_hz)
    return np.asarray(signal.butter(FILTER_ORDER, edges_hz, "band", fs=sample_rate_hz, output="sos"))


def filter_band(response: Floats, edges_hz: tuple[float, float], sample_rate_hz: int) -> Floats:
    """Apply a Butterworth band-pass backward in time, so that its ringing does not lengthen a short decay.

    Args:
        response: (..., samples) impulse responses.
        edges_hz: Lower and upper edge. The upper one is limited to just below the Nyquist frequency.
        sample_rate_hz: Sample rate.

    Returns:
        (..., samples) filtered responses.
    """
    from scipy import signal

    return signal.sosfilt(_design_band_filter(edges_hz, sample_rate_hz), response[..., ::-1])[..., ::-1]


def compute_octave_energy(response: Floats, center_hz: int, sample_rate_hz: int) -> Floats:
    """Square an impulse response after `filter_band` with the edges of an octave.

    Args:
        response: (..., samples) impulse responses.
        center_hz: Center frequency of the octave.
        sample_rate_hz: Sample rate.

    Returns:
        (..., samples) energy.
    """
    return filter_band(response, compute_octave_edges_hz(center_hz), sample_rate_hz) ** 2


def integrate_schroeder(energy: Floats) -> Floats:
    """Integrate energy backward in time (Schroeder's method).

    Args:
        energy: (..., samples) squared impulse responses.

    Returns:
        (..., samples) energy from each sample to the end.
    """
    return np.cumsum(energy[..., ::-1], axis=-1)[..., ::-1]


def compute_decay_curve_db(energy: Floats) -> Floats:
    """Compute the energy decay curve of a noise-free response.

    Args:
        energy: (..., samples) squared impulse responses.

    Returns:
        (..., samples) remaining energy in dB relative to the total.
    """
    remaining = integrate_schroeder(energy)
    return 10 * np.log10(remaining / remaining[..., :1] + 1e-20)


def fit_decay_time_s(curve_db: Floats, sample_rate_hz: float, range_db: tuple[float, float]) -> Floats:
    """Fit a line to part of each decay curve by least squares and extrapolate it to 60 dB.

    Args:
        curve_db: (..., samples) energy decay curves.
        sample_rate_hz: Rate of the last axis of `curve_db`.
        range_db: Upper and lower level of the fitted part.

    Returns:
        (...) decay times in seconds, 0 where fewer than two points are in `range_db`.
    """
    is_fitted = (curve_db <= range_db[0]) & (curve_db >= range_db[1])
    time_s = np.arange(curve_db.shape[-1]) / sample_rate_hz
    point_count = np.maximum(is_fitted.sum(axis=-1, keepdims=True), 1)
    centered_s = is_fitted * (time_s - (is_fitted * time_s).sum(axis=-1, keepdims=True) / point_count)
    covariance = (centered_s * curve_db).sum(axis=-1)
    return np.asarray(60 * (centered_s**2).sum(axis=-1) / np.maximum(-covariance, 1e-20))


def measure_rt60_s(response: Floats, sample_rate_hz: int) -> Floats:
    """Measure T20 per octave of noise-free impulse responses.

    Args:
        response: (..., samples) impulse responses.
        sample_rate_hz: Sample rate.

    Returns:
        (..., 6) T20 in seconds for `BANDS_HZ`.
    """
    block_length = max(sample_rate_hz // DECAY_CURVE_RATE_HZ, 1)
    starts = np.arange(0, response.shape[-1], block_length)
    energy = [
        np.add.reduceat(compute_octave_energy(response, center_hz, sample_rate_hz), starts, -1)
        for center_hz in BANDS_HZ
    ]
    curve_db = compute_decay_curve_db(np.stack(energy, axis=-2))
    return fit_decay_time_s(curve_db, sample_rate_hz / block_length, T20_RANGE_DB)
