"""Detects channels that carry no signal of their own, and selects two from a multichannel recording."""

from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from roomprint.array_types import Floats
from roomprint.separation.intervals import Flags, dilate_flags

MIN_DIFFERENCE_RATIO = 1e-6  # the power of two channels' difference or sum, relative to their total power
# A channel with speech exceeds its median power by this factor in some time blocks. Hiss and hum do not.
ACTIVITY_RATIO, MIN_ACTIVE_BLOCK_COUNT = 3, 5
MIN_ENVELOPE_CORRELATION = 0.4
MIN_RELATIVE_POWER = 0.003  # a weaker channel, such as a low-frequency effects channel, is a last resort
OMITTED_MARGIN_BLOCKS, MIN_OMITTED_BLOCK_COUNT = 8, 30


@dataclass
class ChannelStatistics:
    """Running statistics of the samples' first differences, which ignore offsets and rumble."""

    block_length: int
    sample_count: int = 0
    covariance: Floats = field(default_factory=lambda: np.zeros((1, 1)))
    block_powers: list[Floats] = field(default_factory=list)

    def add_chunk(self, chunk: Floats) -> None:
        """Add (channels, samples) audio. Every chunk but the last must hold whole time blocks."""
        differences = np.diff(chunk, prepend=chunk[:, :1]).astype(float)
        self.sample_count += chunk.shape[1]
        self.covariance = self.covariance + differences @ differences.T
        starts = np.arange(0, chunk.shape[1], self.block_length)
        self.block_powers.append(np.add.reduceat(differences**2, starts, axis=1))

    def detect_activity(self) -> Flags:
        """Return where each channel is well above its median power, shape (channels, time blocks)."""
        powers = np.concatenate(self.block_powers, axis=1)
        # Digital silence does not count toward the median, or hiss after it would look like an onset.
        medians = [np.median(row[row > 0]) if row.any() else np.inf for row in powers]
        return powers > ACTIVITY_RATIO * np.array(medians)[:, None]

    def find_mono_cause(self, first: int, second: int) -> str | None:
        """Return why the channels with these indices are effectively mono, or None if they are not."""
        pair = [first, second]
        covariance = self.covariance[np.ix_(pair, pair)]
        if covariance.trace() - 2 * abs(covariance[0, 1]) < MIN_DIFFERENCE_RATIO * covariance.trace():
            return "The two channels are equal" + (" but for their polarity" if covariance[0, 1] < 0 else "")
        if not covariance.diagonal().all():
            return "One channel is silent"
        has_speech = self.detect_activity()[pair].sum(axis=1) >= MIN_ACTIVE_BLOCK_COUNT
        if has_speech.sum() == 1:
            # Several reverberant talkers can be as steady as noise, but then both channels vary together.
            magnitudes = np.sqrt(np.concatenate(self.block_powers, axis=1)[pair])
            (first_variance, cross), (_, second_variance) = np.cov(magnitudes)
            if cross <= MIN_ENVELOPE_CORRELATION * np.sqrt(first_variance * second_variance):
                return "One channel is silent but for steady noise"
        return None

    def select_pair(self) -> tuple[int, int]:
        """Return the indices of the least correlated two channels with speech: the farthest apart."""
        powers = self.covariance.diagonal() + 1e-300
        has_speech = self.detect_activity().sum(axis=1) >= MIN_ACTIVE_BLOCK_COUNT
        is_strong = powers > MIN_RELATIVE_POWER * powers[has_speech].max(initial=0)
        costs = 4 * ~has_speech + 2 * ~is_strong
        correlations = np.abs(self.covariance) / np.sqrt(powers) / np.sqrt(powers)[:, None]
        correlations += 3 * (correlations > 1 - MIN_DIFFERENCE_RATIO)
        pairs = combinations(range(len(powers)), 2)
        return min(pairs, key=lambda pair: costs[list(pair)].sum() + correlations[pair])

    def has_omitted_speech(self, pair: tuple[int, int]) -> bool:
        """Return whether other channels are active for about a second while both of `pair` are not."""
        activity = self.detect_activity()
        is_covered = dilate_flags(activity[pair[0]] | activity[pair[1]], OMITTED_MARGIN_BLOCKS)
        return bool((activity.any(axis=0) & ~is_covered).sum() >= MIN_OMITTED_BLOCK_COUNT)
