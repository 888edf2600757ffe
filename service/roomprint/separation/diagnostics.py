"""The histogram and the masks of a recording of any length, at a bounded resolution."""

import numpy as np

from roomprint.array_types import Floats
from roomprint.audio.stft import compute_power, compute_stft
from roomprint.separation.localization import (
    AttenuationDelayHistogram,
    KernelBandwidth,
    SpatialPoints,
    get_time_block_length,
)
from roomprint.separation.results import Diagnostics, Masks, Peak

DISPLAY_BANDWIDTH = KernelBandwidth(level_angle=0.1, phase=0.2)
MAX_DELAY_COUNT = 201
MIN_DISPLAYED_DELAY_S, DISPLAYED_DELAY_RATIO = 5e-4, 1.8  # the range extends this far beyond the peaks
MAX_TIME_CELL_COUNT = 1000
BINS_PER_BAND, MAX_BAND_COUNT = 4, 128  # 62.5 Hz each, up to 8 kHz


class HistogramAccumulator:
    """Sums the chunks' histograms."""

    def __init__(self, max_delay_s: float) -> None:
        self._max_delay_s = max_delay_s
        self._density: Floats = np.zeros((1, 1))

    def add_points(self, points: SpatialPoints, is_inverted: bool) -> None:
        """Add a chunk's points, with the polarity of its strongest position."""
        histogram = AttenuationDelayHistogram(points, DISPLAY_BANDWIDTH, self._max_delay_s)
        self._delays_s, self._level_angles = histogram.delays_s, histogram.level_angles
        self._density = self._density + histogram.compute_densities(points.weight, [is_inverted])[0]

    def build_diagnostics(self, peaks: list[Peak]) -> Diagnostics:
        """Return the part of the histogram around `peaks`."""
        limit_s = max(DISPLAYED_DELAY_RATIO * max(abs(peak.delay_s) for peak in peaks), MIN_DISPLAYED_DELAY_S)
        delays = np.flatnonzero(np.abs(self._delays_s) <= limit_s)
        delays = delays[:: -(-len(delays) // MAX_DELAY_COUNT)]
        # The outermost level angles are 0 and pi, whose attenuations are infinite in dB.
        level_angles = self._level_angles.clip(self._level_angles[1] / 2, np.pi - self._level_angles[1] / 2)
        return Diagnostics(
            delays_s=self._delays_s[delays].round(8).tolist(),
            attenuations_db=(20 * np.log10(np.tan(level_angles / 2))).round(2).tolist(),
            histogram=(self._density[delays] / self._density[delays].max()).round(3).tolist(),
            peaks=peaks,
        )


class MaskAccumulator:
    """Sums the images' spectrograms into time-frequency cells."""

    def __init__(self, source_count: int, block_count: int, sample_rate_hz: int) -> None:
        self._sample_rate_hz, self._block_length = sample_rate_hz, get_time_block_length(sample_rate_hz)
        self._blocks_per_cell = -(-block_count // MAX_TIME_CELL_COUNT)
        band_count = min(self._block_length // BINS_PER_BAND, MAX_BAND_COUNT)
        self._powers = np.zeros((-(-block_count // self._blocks_per_cell), source_count, band_count))

    def add_images(self, images: Floats, first_block: int) -> None:
        """Add (sources, 2, samples) images that start at the time block `first_block`."""
        length, (_, source_count, band_count) = self._block_length, self._powers.shape
        padded = np.pad(images, ((0, 0), (0, 0), (length // 2, length // 2 + -images.shape[2] % length)))
        powers = compute_power(compute_stft(padded, 2 * length)[..., : band_count * BINS_PER_BAND]).sum(
            axis=1
        )
        bands = powers.reshape(source_count, -1, band_count, BINS_PER_BAND).sum(axis=3).swapaxes(0, 1)
        np.add.at(self._powers, (first_block + np.arange(len(bands))) // self._blocks_per_cell, bands)

    def build_masks(self) -> Masks:
        """Return the masks of all the images that were added."""
        cell_count, _, band_count = self._powers.shape
        block_s = self._block_length / self._sample_rate_hz
        fractions = self._powers / (self._powers.sum(axis=1, keepdims=True) + 1e-300)
        return Masks(
            masks=fractions.transpose(1, 2, 0).astype(np.float32),
            frequencies_hz=(np.arange(band_count) + 0.5) * BINS_PER_BAND / (2 * block_s),
            times_s=(np.arange(cell_count) + 0.5) * self._blocks_per_cell * block_s,
        )
