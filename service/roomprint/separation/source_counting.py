"""Finds the positions from which sound comes in one chunk of a recording."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from roomprint.array_types import Floats
from roomprint.separation.localization import (
    AttenuationDelayHistogram,
    KernelBandwidth,
    SpatialPeak,
    SpatialPoints,
    has_steady_floor,
)
from roomprint.separation.separators import ANECHOIC_CONFIG, REVERBERANT_CONFIG, compute_misfit

MAX_SOURCES = 6
CANDIDATE_COUNT = MAX_SOURCES + 1
SUPPORT_KERNEL_SCALE = 1.5
DOMINANCE_RATIO = 1.15  # a peak dominates a time block if its support exceeds the others' by this factor
MIN_RELATIVE_GAIN = 6e-4  # the support that a peak must add, relative to the first peak
MAX_NOISE_SNR_DB = 5  # a peak is noise if it dominates only this close to a steady floor
# The same for a peak that adds little, unless there is no other chunk in which its talker could be found.
MAX_WEAK_NOISE_SNR_DB, WEAK_RELATIVE_GAIN = 8, 0.01
NOISE_GAIN_FACTOR = 1e-9  # ranks noise last among the unreliable positions
# The three tests for anechoic audio, cheapest first: the fraction of the weight with a coherence above
# ANECHOIC_COHERENCE, the fraction that four peaks explain, and the misfit.
ANECHOIC_COHERENCE, MIN_COHERENT_FRACTION = 0.98, 0.3
TESTED_PEAK_COUNT, MIN_EXPLAINED_FRACTION, MAX_ANECHOIC_MISFIT = 4, 0.14, 0.1


@dataclass(frozen=True)
class Position:
    """A spatial peak in one chunk.

    Attributes:
        peak: Its mixing parameters.
        gain: The squared support that it adds to the stronger peaks.
        dominance: Its support in excess of every other peak's, shape (time blocks of the chunk,).
        is_reliable: False for noise, and for a peak that was selected only to reach a requested count.
    """

    peak: SpatialPeak
    gain: float
    dominance: Floats
    is_reliable: bool


def _select_positions(
    points: SpatialPoints,
    snr: Floats,
    peaks: list[SpatialPeak],
    bandwidth: KernelBandwidth,
    min_count: int,
    is_only_chunk: bool,
) -> list[Position]:
    """Select peaks greedily, by the support that each adds to the peaks already selected."""
    # A reflection or a side lobe has support only while its source has more, so it adds little.
    kernels = (points.evaluate_kernel(peak, bandwidth, SUPPORT_KERNEL_SCALE) for peak in peaks)
    support = np.array(
        [np.bincount(points.time_block, points.weight * kernel, len(snr)) for kernel in kernels]
    )
    support[:, 1:] += support[:, :-1].copy()
    explained, snr_db, has_floor = np.zeros(len(snr)), 10 * np.log10(snr + 1e-9), has_steady_floor(snr)
    gains: dict[int, float] = {}
    distinct: list[int] = []
    noise: list[int] = []
    while len(gains) < len(peaks):
        excess = np.maximum(support - DOMINANCE_RATIO * explained, 0) ** 2
        totals = excess.sum(axis=1)
        totals[list(gains)] = -1
        index = int(totals.argmax())
        max_gain = max((gains[other] for other in distinct if other not in noise), default=0)
        if totals[index] > MIN_RELATIVE_GAIN * max_gain:
            distinct.append(index)
            is_weak = totals[index] < WEAK_RELATIVE_GAIN * max_gain and not is_only_chunk
            max_noise_snr_db = MAX_WEAK_NOISE_SNR_DB if is_weak else MAX_NOISE_SNR_DB
            if has_floor and excess[index] @ snr_db < max_noise_snr_db * totals[index]:
                noise.append(index)
        elif len(gains) - len(noise) >= min_count:
            break
        gains[index] = float(totals[index])
        explained = np.maximum(explained, support[index])
    positions = []
    for index, gain in gains.items():
        others = support[[other for other in distinct if other != index]].max(axis=0, initial=0)
        dominance = np.maximum(support[index] - DOMINANCE_RATIO * others, 0).astype(np.float32)
        is_noise = index in noise
        is_reliable = index in distinct and not is_noise
        positions.append(
            Position(peaks[index], gain * (NOISE_GAIN_FACTOR if is_noise else 1), dominance, is_reliable)
        )
    return positions


def find_positions(
    audio: Floats,
    sample_rate_hz: int,
    points: SpatialPoints,
    snr: Floats,
    max_delay_s: float,
    min_count: int,
    is_only_chunk: bool,
) -> tuple[list[Position], bool]:
    """Find a chunk's positions, with a narrow kernel if it is anechoic and a wide one otherwise.

    Args:
        audio: The chunk, shape (2, samples).
        sample_rate_hz: Its sample rate.
        points: Its points, at least one.
        snr: Its time blocks' power relative to the noise floor.
        max_delay_s: The largest absolute delay.
        min_count: Unreliable positions are added to reach this number.
        is_only_chunk: Whether the chunk is the whole recording.

    Returns:
        The positions, strongest first, and whether the chunk is anechoic.
    """
    if np.average(points.coherence > ANECHOIC_COHERENCE, weights=points.weight) > MIN_COHERENT_FRACTION:
        bandwidth = ANECHOIC_CONFIG.bandwidth
        peak_iterator = AttenuationDelayHistogram(points, bandwidth, max_delay_s).iter_peaks(True)
        peaks = list(islice(peak_iterator, TESTED_PEAK_COUNT))
        if points.compute_explained_fraction(peaks, bandwidth, 0.5) > MIN_EXPLAINED_FRACTION:
            peaks += islice(peak_iterator, CANDIDATE_COUNT - len(peaks))
            positions = _select_positions(points, snr, peaks, bandwidth, min_count, is_only_chunk)
            tested = peaks[:TESTED_PEAK_COUNT] + [position.peak for position in positions]
            if compute_misfit(audio, sample_rate_hz, tested) < MAX_ANECHOIC_MISFIT:
                return positions, True
    bandwidth = REVERBERANT_CONFIG.bandwidth
    peak_iterator = AttenuationDelayHistogram(points, bandwidth, max_delay_s).iter_peaks(False)
    return _select_positions(
        points, snr, list(islice(peak_iterator, CANDIDATE_COUNT)), bandwidth, min_count, is_only_chunk
    ), False
