"""DUET's attenuation-delay histogram, from the STFT points that the direct sound dominates."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from roomprint.array_types import Floats, Integers
from roomprint.audio.stft import compute_stft
from roomprint.separation.frames import HOPS_PER_FRAME, select_frame_length
from roomprint.separation.hermitian import compute_outer_products

FRAME_S = 0.016  # short, so that an onset is observed before its reflections
HOPS_PER_TIME_BLOCK = 8  # 32 ms, in which one talker often dominates
MAX_FREQUENCY_HZ = 7900
MIN_WEIGHT = 0.1
PHASE_CELL_COUNT = 64
DELAY_STEP_S = 1 / 64_000
MIN_PHASE_RELEVANCE = 0.016  # below it, one channel is 30 dB weaker and the delay is reported as 0
SECOND_REFERENCE_ATTENUATION = 2.0
QUIET_FRACTION = 0.1  # of the time blocks, which define the noise floor
FLOOR_QUANTILES, MAX_FLOOR_SPREAD = (0.03, 0.15), 2.5
MIN_REFINED_KERNEL = 0.05  # points further from a grid cell do not take part in its refinement
NOISE_MARGIN = 3  # points within this power ratio of a steady floor get no weight
INVERSION_RATIO = 1.25  # how much higher an inverted peak must be, because side lobes have that sign too


class SpatialPeak(NamedTuple):
    """A source's mixing parameters.

    Attributes:
        level_angle: 2 atan(attenuation), from 0 (first channel only) to pi (second channel only).
        delay_s: The second channel's delay.
        is_inverted: Whether the second channel has the opposite polarity.
    """

    level_angle: float
    delay_s: float
    is_inverted: bool = False

    @property
    def phase_relevance(self) -> float:
        """From 0, if the source is in one channel only and its phase is arbitrary, to 1."""
        return min(4 * math.sin(self.level_angle) ** 2, 1)

    def select_reference_channel(self) -> int:
        """Return the index of the channel to take the source's speech from: 1 only if it is much louder."""
        return int(math.tan(self.level_angle / 2) > SECOND_REFERENCE_ATTENUATION)


class KernelBandwidth(NamedTuple):
    """The standard deviations of the histogram's kernel, in radians."""

    level_angle: float
    phase: float


@dataclass(frozen=True)
class SpatialPoints:
    """Weighted inter-channel features in time order. Each attribute has one entry per STFT point."""

    frequency_bin: Integers
    angular_frequency: Floats  # rad/s
    time_block: Integers
    weight: Floats
    level_angle: Floats
    phase: Floats
    coherence: Floats  # squared, over three frames

    def select_points(self, indices: Integers | slice) -> "SpatialPoints":
        """Select a subset.

        Args:
            indices: The points to keep.

        Returns:
            Those points.
        """
        return SpatialPoints(*(getattr(self, column.name)[indices] for column in fields(self)))

    def evaluate_kernel(self, peak: SpatialPeak, bandwidth: KernelBandwidth, scale: float = 1) -> Floats:
        """Evaluate the kernel at each point. Phases are not divided by frequency, so they may wrap.

        Args:
            peak: The kernel's center.
            bandwidth: The kernel's width.
            scale: A factor on `bandwidth`.

        Returns:
            Values in (0, 1], shape (points,).
        """
        exponent = np.cos(self.compute_phase_errors(peak))
        exponent -= 1
        exponent *= peak.phase_relevance / (scale * bandwidth.phase) ** 2
        exponent -= (self.level_angle - peak.level_angle) ** 2 / (2 * (scale * bandwidth.level_angle) ** 2)
        return np.exp(np.maximum(exponent, -30, out=exponent), out=exponent)

    def compute_phase_errors(self, peak: SpatialPeak) -> Floats:
        """Return each point's phase minus the phase that `peak` predicts, unwrapped, shape (points,)."""
        return self.phase + self.angular_frequency * peak.delay_s + math.pi * peak.is_inverted

    def compute_explained_fraction(
        self, peaks: list[SpatialPeak], bandwidth: KernelBandwidth, scale: float = 1
    ) -> float:
        """Compute the weighted mean of the kernel of each point's nearest peak.

        Args:
            peaks: The kernels' centers.
            bandwidth: The kernels' width.
            scale: A factor on `bandwidth`.

        Returns:
            A value in (0, 1].
        """
        kernels = (self.evaluate_kernel(peak, bandwidth, scale) for peak in peaks)
        return float(np.average(functools.reduce(np.maximum, kernels), weights=self.weight))


def _estimate_noise_floor(power: Floats, block_count: int) -> tuple[Floats, Floats]:
    """Return the spectrum of the quietest time blocks, and each block's mean ratio to it."""
    frames_per_block = HOPS_PER_TIME_BLOCK // 2
    padded = np.pad(power, ((0, block_count * frames_per_block - len(power)), (0, 0)), "edge")
    blocks = padded.reshape(block_count, frames_per_block, -1).mean(axis=1)
    quietest = np.argsort(np.log(blocks[:, 2:]).sum(axis=1))[: math.ceil(QUIET_FRACTION * block_count)]
    floor = blocks[quietest].mean(axis=0)
    return floor, (blocks / (floor + 1e-4 * blocks.mean()))[:, 2:].mean(axis=1)


def has_steady_floor(snr: Floats) -> bool:
    """Return whether the quietest time blocks are equally loud, so that they hold noise and not speech."""
    lowest, low = np.quantile(snr, FLOOR_QUANTILES)
    return bool(low < MAX_FLOOR_SPREAD * lowest)


def extract_points(audio: Floats, sample_rate_hz: int) -> tuple[SpatialPoints, Floats]:
    """Weight each STFT point by its onset strength, its SNR and its coherence.

    Args:
        audio: A few seconds, shape (2, samples).
        sample_rate_hz: Its sample rate.

    Returns:
        The points whose weight exceeds `MIN_WEIGHT`, and each time block's power relative to the noise
        floor, shape (time blocks,).
    """
    frame_length = select_frame_length(sample_rate_hz, FRAME_S)
    audio = audio - audio.mean(axis=1, keepdims=True)
    spectra = compute_stft(audio / (np.abs(audio).max() + 1e-30), frame_length, HOPS_PER_FRAME)
    products = compute_outer_products(
        spectra[..., : int(MAX_FREQUENCY_HZ * frame_length / sample_rate_hz) + 1]
    )
    covariances = products[:, :-2:2] + products[:, 1:-1:2] + products[:, 2::2]
    power = covariances[0] + 1e-6 * covariances[0].mean() + 1e-30
    padded = np.concatenate([power[:1].repeat(4, axis=0), power])
    onset = np.maximum(1 - 0.5 * np.maximum(padded[2:-2], padded[:-4]) / power, 0)
    noise_power = np.partition(power[::2], len(power) // 40, axis=0)[len(power) // 40]
    audibility = power / (power + 10 * noise_power + 1e-3 * power.mean(axis=0) + 1e-5 * power.mean())
    coherence = ((covariances[1:] / power) ** 2).sum(axis=0)
    weight = onset * audibility * coherence**2
    floor, snr = _estimate_noise_floor(power, -(-audio.shape[1] // get_time_block_length(sample_rate_hz)))
    if has_steady_floor(snr):  # a fan is coherent, and would outweigh a quiet talker
        weight *= 1 - NOISE_MARGIN * floor / power
    frames, bins = np.nonzero(weight > MIN_WEIGHT)
    _, difference, real, imaginary = covariances[:, frames, bins]
    points = SpatialPoints(
        frequency_bin=bins,
        angular_frequency=bins.astype(np.float32) * np.float32(2 * np.pi * sample_rate_hz / frame_length),
        time_block=frames * 2 // HOPS_PER_TIME_BLOCK,
        weight=weight[frames, bins] * np.sqrt(bins, dtype=np.float32),  # high bins resolve the delay better
        level_angle=np.arctan2(np.hypot(real, imaginary), difference),
        phase=np.arctan2(imaginary, real),
        coherence=coherence[frames, bins],
    )
    return points, snr


def get_time_block_length(sample_rate_hz: int) -> int:
    """Get the length of a time block.

    Args:
        sample_rate_hz: The audio's sample rate.

    Returns:
        The length in samples.
    """
    return select_frame_length(sample_rate_hz, FRAME_S) // HOPS_PER_FRAME * HOPS_PER_TIME_BLOCK


def _quantize_phase(frequency_bin: Integers, phase: Floats) -> Integers:
    """Return the index into a flattened (bins, PHASE_CELL_COUNT) table."""
    phase_cell = np.rint(phase / np.float64(2 * np.pi / PHASE_CELL_COUNT)).astype(int) % PHASE_CELL_COUNT
    return frequency_bin * PHASE_CELL_COUNT + phase_cell


class AttenuationDelayHistogram:
    """A Hough transform: each point contributes to every delay that would produce its phase.

    Attributes:
        level_angles: The grid of level angles.
        delays_s: The grid of delays.
    """

    def __init__(self, points: SpatialPoints, bandwidth: KernelBandwidth, max_delay_s: float) -> None:
        self._points, self._bandwidth = points, bandwidth
        self.level_angles = np.linspace(0, np.pi, max(int(1.4 * np.pi / bandwidth.level_angle) | 1, 13))
        delay_count = 2 * max(round(max_delay_s / DELAY_STEP_S), 30) + 1
        self.delays_s = np.linspace(-max_delay_s, max_delay_s, delay_count)
        self._bin_count = int(points.frequency_bin.max()) + 1
        bins = np.arange(self._bin_count)
        angular_frequencies = bins * points.angular_frequency.max() / max(self._bin_count - 1, 1)
        self._cells = _quantize_phase(points.frequency_bin, points.phase) * len(self.level_angles)
        self._cells += np.rint(points.level_angle / self.level_angles[1]).astype(int)
        self._cells_of_delay = _quantize_phase(bins[:, None], -np.outer(angular_frequencies, self.delays_s))
        phases = np.arange(PHASE_CELL_COUNT) * 2 * np.pi / PHASE_CELL_COUNT
        phase_kernel = np.exp((np.cos(phases[:, None] - phases) - 1) / bandwidth.phase**2)
        self._phase_kernel = phase_kernel.round(6).astype(np.float32)  # subnormal numbers would be slow
        level_differences = self.level_angles[:, None] - self.level_angles
        self._level_kernel = np.exp(-(level_differences**2) / (2 * bandwidth.level_angle**2))

    def compute_densities(self, weight: Floats, polarities: list[bool]) -> Floats:
        """Compute the smoothed histogram.

        Args:
            weight: Shape (points,).
            polarities: For each histogram, whether its sources are inverted in the second channel.

        Returns:
            Shape (polarities, delays, level angles).
        """
        level_count = len(self.level_angles)
        counts = np.bincount(self._cells, weight, self._bin_count * PHASE_CELL_COUNT * level_count)
        smoothed = self._phase_kernel @ counts.astype(np.float32).reshape(-1, PHASE_CELL_COUNT, level_count)
        rows = smoothed.reshape(-1, level_count)
        # PHASE_CELL_COUNT is a power of two, so flipping one bit of a cell's index adds pi to its phase.
        cells = (self._cells_of_delay ^ (PHASE_CELL_COUNT // 2 * is_inverted) for is_inverted in polarities)
        return np.array([rows.take(indices, axis=0).sum(axis=0) for indices in cells]) @ self._level_kernel

    def iter_peaks(self, has_mixed_polarity: bool) -> Iterator[SpatialPeak]:
        """Find peaks greedily, removing the weight that each explains before the next is sought.

        Args:
            has_mixed_polarity: Whether each peak has its own polarity. Otherwise the first decides.

        Yields:
            The highest remaining peak, without end.
        """
        weight, polarities = self._points.weight.copy(), [False, True]
        while True:
            densities = self.compute_densities(weight, polarities)
            densities[1:] /= INVERSION_RATIO
            polarity, delay, level = np.unravel_index(densities.argmax(), densities.shape)
            cell = SpatialPeak(
                float(self.level_angles[level]), float(self.delays_s[delay]), polarities[polarity]
            )
            peak = self._refine_peak(cell, weight)
            yield peak
            weight *= 1 - self._points.evaluate_kernel(peak, self._bandwidth)
            polarities = polarities if has_mixed_polarity else [peak.is_inverted]

    def _refine_peak(self, peak: SpatialPeak, weight: Floats) -> SpatialPeak:
        """Run mean shift from a grid cell, with a shrinking kernel."""
        indices = np.flatnonzero(self._points.evaluate_kernel(peak, self._bandwidth) > MIN_REFINED_KERNEL)
        points, weight = self._points.select_points(indices), weight[indices]
        for scale in (1, 1, 0.7, 0.5) if indices.size else ():
            local_weight = weight * points.evaluate_kernel(peak, self._bandwidth, scale) + 1e-12
            leverage = local_weight * points.angular_frequency
            residual = np.sin(points.compute_phase_errors(peak))
            step_s = float(leverage @ residual / (leverage @ points.angular_frequency + 1e-12))
            level_angle = min(float(local_weight @ points.level_angle / local_weight.sum()), math.pi)
            peak = SpatialPeak(level_angle, peak.delay_s - step_s, peak.is_inverted)
        return peak if peak.phase_relevance > MIN_PHASE_RELEVANCE else SpatialPeak(peak.level_angle, 0.0)
