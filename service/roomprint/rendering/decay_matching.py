"""Adjusts the reverberation in each octave of an impulse response until its T20 equals a target."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from roomprint.acoustics.bands import BANDS_HZ, compute_crossover_gains
from roomprint.acoustics.decay import (
    T20_RANGE_DB,
    compute_decay_curve_db,
    compute_octave_energy,
    fit_decay_time_s,
)
from roomprint.array_types import Floats

RT60_TOLERANCE = 0.01  # relative
MAX_ITERATION_COUNT = 14
STEP_SIZE = 0.8  # under 1, because adjacent bands overlap and their corrections add
MAX_RELATIVE_STEP = 0.3
MAX_RATE_REDUCTION = 0.35  # with a slower decay, the truncation of the tail is audible
# A slow decay leaks into a faster adjacent band. These exponents steepen the crossovers and
# shift them toward the slower band.
CROSSOVER_STEEPNESS = 5
CROSSOVER_SHIFT = 8
FILTER_RINGING_S = 0.1
BLOCK_S = 0.001  # resolution of the envelopes
# Per octave, the smoothing kernel's standard deviation is the time to decay by this much. Wide bands
# fluctuate less, and a longer kernel preserves their discrete reflections.
SMOOTHING_DB = np.array([0.8, 0.8, 1.2, 2.5, 2.5, 2.5])
MAX_FLATTENING_DB = 9
MIN_REVERBERANT_LEVEL_DB = -21  # below it, the direct sound spans T20's range and T20 measures no decay
NEPERS_PER_60_DB = 3 * np.log(10)


class DecayMatch(NamedTuple):
    """An adjusted impulse response, (channels, samples), and its largest relative T20 error."""

    rir: Floats
    error: float


def _split_bands(rir: Floats, rt60_s: Floats, sample_rate_hz: int) -> Floats:
    """Split (channels, samples) into (channels, bands, samples) that sum to it."""
    length = rir.shape[1]
    fft_length = fft.next_fast_len(length + round(FILTER_RINGING_S * sample_rate_hz), real=True)
    weights = ((rt60_s.min() / np.append(rt60_s, rt60_s[-1])) ** CROSSOVER_SHIFT).astype(np.float32)
    gains = compute_crossover_gains(fft_length, sample_rate_hz) ** CROSSOVER_STEEPNESS * weights[:, None]
    return fft.irfft(fft.rfft(rir[:, None], fft_length) * gains / gains.sum(axis=0), fft_length)[..., :length]


def _compute_flattening_gains(energy: Floats, elapsed_s: Floats, rt60_s: Floats) -> Floats:
    """Compute amplitude gains that make (channels, bands, blocks) energy decay exponentially.

    Narrow-band noise fluctuates, so its decay time depends on the range that an analyzer fits. The
    gains remove the slow fluctuations and preserve each band's total energy.

    Returns:
        The gains, in the shape of `energy`.
    """
    # The floor, 100 dB down, is where leakage from the adjacent bands dominates.
    target = 10 ** np.maximum(-6 * elapsed_s / rt60_s[:, None], -10) * (elapsed_s > 0)
    target = target * (energy.sum(axis=2) / target.sum(axis=1))[..., None]
    is_active, fft_length = elapsed_s > 0, 2 * len(elapsed_s)
    sigmas_s = (rt60_s * SMOOTHING_DB / 60)[:, None]
    kernels = np.exp(-2 * (np.pi * sigmas_s * np.fft.rfftfreq(fft_length, BLOCK_S)) ** 2)
    limit = 10 ** (MAX_FLATTENING_DB / 10)
    ratio = np.minimum(energy / (target + 1e-30), limit) * is_active
    smoothed, support = (
        fft.irfft(fft.rfft(values, fft_length) * kernels, fft_length)[..., : len(elapsed_s)]
        for values in (ratio, is_active.astype(float))
    )
    return np.clip(smoothed / np.maximum(support, 1e-6), 1 / limit, limit) ** -0.5


def _measure_t20_s(rir: Floats, sample_rate_hz: int) -> Floats:
    """Measure T20 with and without the octave filters' ringing before time zero.

    Analyzers differ in this, and with a strong direct sound it moves the fitted range.

    Returns:
        Both results, (2, channels, bands).
    """
    block_length, lead_count = round(BLOCK_S * sample_rate_hz), round(FILTER_RINGING_S / BLOCK_S)
    padded = np.pad(rir, [(0, 0), (lead_count * block_length, 0)])
    energy = np.stack(
        [
            compute_octave_energy(padded, center_hz, sample_rate_hz)
            .reshape(len(rir), -1, block_length)
            .sum(axis=2)
            for center_hz in BANDS_HZ
        ],
        axis=1,
    )
    curves_db = compute_decay_curve_db(energy), compute_decay_curve_db(energy[..., lead_count:])
    return np.stack(
        [fit_decay_time_s(curve_db, sample_rate_hz / block_length, T20_RANGE_DB) for curve_db in curves_db]
    )


def match_decay_times(
    direct: Floats,
    reverberation: Floats,
    rt60_s: Floats,
    sample_rate_hz: int,
    onset_s: float,
    measured_channel_count: int,
) -> DecayMatch:
    """Multiply each octave of the reverberation by an envelope so that the T20 equals `rt60_s`.

    The envelope first flattens the decay. The direct sound and the overlap of the bands still bias
    the T20, so its rate is then corrected by fixed-point iteration on the measured T20.

    Args:
        direct: The direct sound, (channels, samples). It is added unchanged.
        reverberation: Everything else, (channels, samples).
        rt60_s: The target for each octave, (bands,).
        sample_rate_hz: The sample rate of both signals.
        onset_s: The time at which the reverberation starts.
        measured_channel_count: The leading channels that are matched. Any others get the envelopes
            of the last of them.

    Returns:
        The iterate with the smallest error.
    """
    block_length = round(BLOCK_S * sample_rate_hz)
    block_count = -(-max(direct.shape[1], reverberation.shape[1]) // block_length)
    direct_bands, bands = (
        _split_bands(signal, rt60_s, sample_rate_hz)
        for signal in (
            direct,
            np.pad(reverberation, [(0, 0), (0, block_count * block_length - reverberation.shape[1])]),
        )
    )
    blocks = bands.reshape(*bands.shape[:2], block_count, block_length)
    elapsed_s = np.maximum((np.arange(block_count) + 1) * block_length / sample_rate_hz - onset_s, 0)
    measured = np.s_[:measured_channel_count, : len(rt60_s)]
    energy = np.einsum("cbkt,cbkt->cbk", blocks[measured], blocks[measured])
    flattening_gains = _compute_flattening_gains(energy, elapsed_s, rt60_s)
    direct_energy = (direct_bands[measured] ** 2).sum(axis=2)
    is_measurable = energy.sum(axis=2) > direct_energy * 10 ** (MIN_REVERBERANT_LEVEL_DB / 10)

    def apply_envelopes(rates_per_s: Floats, channel_count: int) -> Floats:
        gains = (flattening_gains * np.exp(-rates_per_s[..., None] * elapsed_s)).astype(np.float32)
        gains = np.pad(
            gains, [(0, channel_count - len(gains)), (0, blocks.shape[1] - len(rt60_s)), (0, 0)], "edge"
        )
        rir = np.einsum("cbkt,cbk->ckt", blocks[:channel_count], gains).reshape(channel_count, -1)
        rir[:, : direct.shape[1]] += direct[:channel_count]
        return rir

    target_rate_per_s, added_rate_per_s = NEPERS_PER_60_DB / rt60_s, np.zeros(is_measurable.shape)
    best_error, best_rate_per_s = np.inf, added_rate_per_s
    for _ in range(MAX_ITERATION_COUNT):
        rir = apply_envelopes(added_rate_per_s, measured_channel_count)
        measured_s = np.where(is_measurable, _measure_t20_s(rir, sample_rate_hz), rt60_s)
        if (error := float(np.abs(measured_s / rt60_s - 1).max())) < best_error:
            best_error, best_rate_per_s = error, added_rate_per_s
        step = np.clip(1 - rt60_s / (measured_s.mean(axis=0) + 1e-3), -MAX_RELATIVE_STEP, MAX_RELATIVE_STEP)
        if np.abs(step).max() < RT60_TOLERANCE:
            break
        added_rate_per_s = np.maximum(
            added_rate_per_s + STEP_SIZE * target_rate_per_s * step, -MAX_RATE_REDUCTION * target_rate_per_s
        )
    return DecayMatch(apply_envelopes(best_rate_per_s, len(direct)), best_error)
