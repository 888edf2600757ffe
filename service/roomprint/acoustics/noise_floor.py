"""Separates a decay from the noise that follows it.

Every function takes `energy`: a squared, band-filtered impulse response from its onset, summed over
blocks of about 1 ms. Times are block indices.
"""

from dataclasses import dataclass

import numpy as np

from roomprint.array_types import Floats

DIRECT_SOUND_BLOCKS = 15  # the decay's top level is read after the direct sound
MIN_POWER = 1e-30

# A plateau is a range of PLATEAU_RANGE_DB that the envelope takes PLATEAU_RATIO times as long to cross as
# the ranges above it; a cliff is one that it crosses CLIFF_RATIO times as fast.
PLATEAU_RANGE_DB = 8
PLATEAU_RATIO = 3.0
CLIFF_RATIO = 6.0
MIN_PLATEAU_BLOCKS = 100
FLUCTUATION_BANDWIDTH_TIME = 7  # beating modes can hold the level of a narrow band for this long
MAX_SECOND_SLOPE_START_BLOCKS = 250
MIN_RANGE_BLOCKS = 4  # no room decays by a range in less
NOISE_WINDOW_DB = 50  # the noise is measured for as long as the decay takes to fall by this much
MIN_NOISE_WINDOW_BLOCKS = 400
BACKGROUND_TOLERANCE_DB = 3
MAX_TAIL_OVER_BACKGROUND_DB = 12  # further below a plateau lies padding, on both sides of the response

LUNDEBY_ITERATIONS = 5
LUNDEBY_TOLERANCE = 0.02  # relative change of the noise power
# A higher or longer fit misses a slow tail near the noise, and shortens T20. A lower one follows the noise.
LUNDEBY_CLEARANCE_DB = 3  # the late slope is fitted from this far above the noise...
LUNDEBY_FIT_RANGE_DB = 15  # ...over this range
LUNDEBY_NOISE_DELAY_DB = 10  # the noise is measured after the decay has fallen this far below it
TAIL_RANGE_DB = 40
MAX_TAIL_BLOCKS = 30_000


@dataclass(frozen=True)
class NoiseCrossing:
    """Where a decay meets the noise, or the end of the data.

    Attributes:
        index: First block that is not used.
        noise_power: Noise energy per block.
        level_db: Level of the decay's regression line at `index`.
        slope_db: Slope of that line per block, negative.
    """

    index: int
    noise_power: float
    level_db: float
    slope_db: float


def fit_envelope_db(energy: Floats) -> Floats:
    """Fit the closest non-increasing envelope (isotonic regression), which needs no smoothing length.

    Args:
        energy: (blocks,) energy.

    Returns:
        (blocks,) levels in dB.
    """
    from scipy.optimize import isotonic_regression

    return 10 * np.log10(isotonic_regression(energy, increasing=False).x + MIN_POWER)


def find_stationary_end(energy: Floats, bandwidth_time_per_block: float) -> int:
    """Find where the data stops being one decay followed by stationary noise.

    A fade-out, padding or an uncut deconvolution puts a lower level after the true noise floor, so the end
    of a file does not show that floor. The first plateau of the envelope does.

    Args:
        energy: (blocks,) energy.
        bandwidth_time_per_block: Bandwidth in Hz times the block duration in seconds.

    Returns:
        The number of leading blocks to analyze.
    """
    envelope_db = fit_envelope_db(energy)
    top_db = envelope_db[min(DIRECT_SOUND_BLOCKS, len(energy) - 1)]
    step = PLATEAU_RANGE_DB
    times = np.searchsorted(
        -envelope_db, np.arange(160) - top_db, side="right"
    ).tolist()  # to fall by each whole dB
    fluctuation = FLUCTUATION_BANDWIDTH_TIME / bandwidth_time_per_block
    fall_db = 2 * step
    while fall_db < len(times) - 3 * step:
        start = times[fall_db]
        expected = (start - times[fall_db - 2 * step]) / 2
        durations = [times[level + step] - times[level] for level in range(fall_db, fall_db + 3 * step, step)]
        if start == len(energy) or (durations[0] + durations[1]) * CLIFF_RATIO < 2 * expected:
            return start
        if durations[0] > max(PLATEAU_RATIO * expected + fluctuation, MIN_PLATEAU_BLOCKS):
            # A second slope is slower too, but it starts early and then falls at a steady rate.
            # What follows the step after a discrete echo is the decay itself.
            is_early = start < MAX_SECOND_SLOPE_START_BLOCKS and fall_db < 4 * step
            if is_early and (expected < MIN_RANGE_BLOCKS or max(durations) < 2.5 * min(durations)):
                fall_db += 2 * step
                continue
            window = max(NOISE_WINDOW_DB * expected / step, MIN_NOISE_WINDOW_BLOCKS)
            # The search stops at the plateau's top edge, so the noise may lie up to a range lower.
            plateau_db = envelope_db[start + durations[0] // 2]
            plateau_end = np.searchsorted(-envelope_db, step / 2 - plateau_db)
            return int(min(start + window, plateau_end))
        fall_db += 1
    return len(energy)


def ends_in_background(energy: Floats, stationary_end: int, background_power: float) -> bool:
    """Tell whether a plateau is a slow part of the decay, because the known background lies just below it.

    Args:
        energy: (blocks,) energy.
        stationary_end: Result of `find_stationary_end`.
        background_power: Energy per block before the impulse.

    Returns:
        Whether all of `energy` is to be analyzed.
    """
    end_db, plateau_db = (
        10 * np.log10((part[len(part) * 3 // 4 :].mean() + MIN_POWER) / (background_power + MIN_POWER))
        for part in (energy, energy[:stationary_end])
    )
    return bool(
        abs(end_db) < BACKGROUND_TOLERANCE_DB
        and -BACKGROUND_TOLERANCE_DB < plateau_db < MAX_TAIL_OVER_BACKGROUND_DB
    )


def find_crossing_lundeby(energy: Floats) -> NoiseCrossing | None:
    """Estimate the noise and the late slope in turn, until they agree (Lundeby's method).

    Args:
        energy: (blocks,) energy of a decay followed by stationary noise, or truncated before any noise.

    Returns:
        The crossing, or None if no decay rises above the noise.
    """
    envelope_db, last_tenth = fit_envelope_db(energy), len(energy) * 9 // 10
    noise_start, decay_power, crossing = last_tenth, 0.0, None
    for _ in range(LUNDEBY_ITERATIONS):
        end_power = float(energy[noise_start:].mean()) + MIN_POWER
        noise_power = max(end_power - decay_power, end_power / 100)
        bottom_db = 10 * np.log10(end_power) + LUNDEBY_CLEARANCE_DB
        first, stop = np.searchsorted(-envelope_db, [-bottom_db - LUNDEBY_FIT_RANGE_DB, -bottom_db])
        first = max(first, min(DIRECT_SOUND_BLOCKS, stop // 3))
        if stop - first < 3 or envelope_db[first] - envelope_db[stop - 1] < 1:
            if not crossing and stop:  # discrete echoes: the envelope drops into the noise in one step
                return NoiseCrossing(int(stop), noise_power, bottom_db, (bottom_db - envelope_db[0]) / stop)
            break
        level_db = 10 * np.log10(10 ** (envelope_db[first:stop] / 10) - noise_power)
        offsets = np.arange(stop - first) - (stop - first - 1) / 2
        slope_db = offsets @ level_db / (offsets @ offsets)
        intercept_db = level_db.mean() - slope_db * (first + stop - 1) / 2
        index = int(min(max((10 * np.log10(noise_power) - intercept_db) / slope_db, stop), len(energy)))
        crossing_db = min(intercept_db + slope_db * index, bottom_db)
        previous, crossing = crossing, NoiseCrossing(index, noise_power, crossing_db, slope_db)
        if previous and abs(previous.noise_power / noise_power - 1) < LUNDEBY_TOLERANCE:
            break
        noise_start = int(min(index - LUNDEBY_NOISE_DELAY_DB / slope_db, last_tenth))
        decay_power = np.mean(10 ** ((intercept_db + slope_db * np.arange(noise_start, len(energy))) / 10))
    return crossing


def subtract_noise_chu(energy: Floats, crossing: NoiseCrossing) -> Floats:
    """Truncate a decay at its crossing and subtract the mean noise energy (Chu's method).

    Args:
        energy: (blocks,) energy.
        crossing: Result of `find_crossing_lundeby`.

    Returns:
        (crossing.index,) energy. Single blocks may be negative.
    """
    return energy[: crossing.index] - crossing.noise_power


def extrapolate_tail(crossing: NoiseCrossing) -> Floats:
    """Continue the late slope past the crossing, to replace the energy that truncation removes.

    Args:
        crossing: Result of `find_crossing_lundeby`.

    Returns:
        (blocks,) energy that follows block `crossing.index - 1`.
    """
    block_count = int(min(TAIL_RANGE_DB / -crossing.slope_db, MAX_TAIL_BLOCKS)) + 1
    return 10 ** ((crossing.level_db + crossing.slope_db * np.arange(block_count)) / 10)
