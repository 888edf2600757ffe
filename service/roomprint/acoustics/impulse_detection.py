"""Finds the claps, balloon bursts or impulse responses in a recording, and tells them from other sound.

An impulse rises abruptly, then only decays, and has the spectrum of noise. A syllable or a note is
sustained or harmonic. This module uses no scipy, because every upload passes through it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from roomprint.array_types import Floats

HOP_S = 0.008
ENVELOPE_RANGE_HZ = (300, 6000)  # excludes rumble and hum
ENVELOPE_RANGE_DB = 100
SMOOTHING_FRAMES = 5

MIN_RISE_DB = 12  # over the maximum of the frames from 12 to 3 hops earlier
RISE_LAG_FRAMES, RISE_WINDOW_FRAMES = 3, 10
BUILD_UP_FRAMES = 31  # 0.25 s: a late peak, or a tail after a gap, belongs to the same impulse
ONSET_RANGE_DB = 20  # ISO 3382-1 starts a response this far below its maximum
MIN_FALL_DB = 20
MAX_REBOUND_DB = 6  # within the first MIN_FALL_DB of the decay
MAX_SUSTAIN_RATIO = 2.5  # time for the first 10 dB over that for the second
MAX_SUSTAIN_FRAMES = 8
MAX_RISE_FRAMES = 2  # to 6 dB below the peak, plus the time that the decay takes for 5 dB

FLATNESS_WINDOW_S = 0.096
FLATNESS_RANGE_HZ = (150, 3350)
FLATNESS_BAND_COUNT = (
    16  # 200 Hz each: wide enough for a pitch period, too narrow for the resonances of a clap
)
MIN_FLATNESS_DB = -4.4  # noise has -2.5 dB

MAX_LOUD_FRACTION = 0.2  # of the time, within 10 dB of the peak
ACTIVITY_RANGE_DB = 25  # below the loudest frame
ACTIVITY_CLEARANCE_DB = 10  # above the background


@dataclass(frozen=True)
class Impulse:
    """One impulse and its decay.

    Attributes:
        start: Sample index shortly before the onset.
        stop: Sample index before the next sound, or the end of the recording.
        peak_db: Level of the loudest frame, relative to the recording's loudest.
        gap_end: Sample index at which the reverberation starts after a gap, or `start` without a gap.
    """

    start: int
    stop: int
    peak_db: float
    gap_end: int


@dataclass(frozen=True)
class ImpulseDetection:
    """The impulses of a recording, and how much else it contains.

    Attributes:
        impulses: Loudest first.
        other_peak_db: Level of the loudest frame outside the impulses, relative to the recording's loudest.
        other_duration_s: Duration of the sound outside the impulses that stands out from the background.
        other_energy_fraction: Energy of that sound, as a fraction of the recording's.
    """

    impulses: list[Impulse]
    other_peak_db: float
    other_duration_s: float
    other_energy_fraction: float


def compute_flatness_db(samples: Floats, start: int, sample_rate_hz: int) -> float:
    """Compute the spectral flatness within narrow bands, which ignores the overall spectral shape.

    Args:
        samples: (channels, samples) recording. The strongest channel is used.
        start: First sample of the window.
        sample_rate_hz: Sample rate.

    Returns:
        Geometric over arithmetic mean of the power in dB, averaged over bands weighted by their amplitude.
    """
    length = round(FLATNESS_WINDOW_S * sample_rate_hz)
    window = np.diff(samples[:, start : start + length + 1])
    excerpt = window[np.einsum("ij,ij->i", window, window).argmax()]
    taper = np.minimum(np.arange(1, len(excerpt) + 1, dtype=np.float32) * (8 / length), 1)
    spectrum = np.fft.rfft(excerpt * taper * taper[::-1], length, norm="ortho")
    first, stop = (round(edge_hz * FLATNESS_WINDOW_S) for edge_hz in FLATNESS_RANGE_HZ)
    bins = spectrum[first : stop - (stop - first) % FLATNESS_BAND_COUNT].reshape(FLATNESS_BAND_COUNT, -1)
    power = np.abs(bins).astype(float) ** 2 + 1e-30
    mean_power = power.mean(axis=1)
    weights = np.sqrt(mean_power)
    return float(10 * (np.log10(power).mean(axis=1) - np.log10(mean_power)) @ weights / weights.sum())


def may_contain_impulse(samples: Floats, sample_rate_hz: int) -> bool:
    """Screen a recording by its loudest moment, at a small fraction of the cost of `detect_impulses`.

    Args:
        samples: (channels, samples) recording.
        sample_rate_hz: Sample rate.

    Returns:
        False if the loudest sound is not an impulse. True is not conclusive.
    """
    stride = sample_rate_hz // 4000  # aliasing does not change a block's energy
    block_length = round(2 * HOP_S * sample_rate_hz / stride)
    block_count = (samples.shape[1] - 1) // stride // block_length
    if block_count < 4:
        return False
    energy = np.zeros(block_count, np.float32)
    for channel in samples:
        decimated = channel[: block_count * block_length * stride + 1 : stride]
        steps = (decimated[1:] - decimated[:-1]).reshape(block_count, block_length)
        energy += np.einsum("ij,ij->i", steps, steps)
    peak, build_up = int(energy.argmax()), BUILD_UP_FRAMES // 2 + 1
    loud_blocks = np.flatnonzero(energy >= energy[peak] / 10)
    is_one_burst = loud_blocks[-1] - loud_blocks[0] < 1.5 * len(loud_blocks)
    if len(loud_blocks) > MAX_LOUD_FRACTION * block_count and not is_one_burst:
        return False

    def is_impulsive(block: int) -> bool:
        if block > build_up:
            is_abrupt = energy[block - build_up : block - 2].max() < energy[block] / 8
            is_late_peak = energy[max(block - 2 * build_up, 0) : block - build_up].max() < energy[block] / 100
            if not (is_abrupt or is_late_peak):
                return False
        start = max((block - 1) * block_length * stride, 0)
        return compute_flatness_db(samples, start, sample_rate_hz) > MIN_FLATNESS_DB

    if not is_impulsive(peak):
        return False
    # A consonant passes too, but most of the other loud bursts in speech do not.
    bursts = np.split(loud_blocks, np.flatnonzero(np.diff(loud_blocks) > build_up // 2) + 1)
    other_peaks = [
        int(burst[energy[burst].argmax()]) for burst in bursts if abs(burst - peak).min() > build_up
    ]
    return 2 * sum(map(is_impulsive, other_peaks[:4])) >= len(other_peaks[:4])


def _compute_frame_power(samples: Floats, hop: int, sample_rate_hz: int) -> Floats:
    """Compute the power in `ENVELOPE_RANGE_HZ` of frames centered on multiples of `hop`."""
    first, stop = (round(edge_hz * 2 * hop / sample_rate_hz) for edge_hz in ENVELOPE_RANGE_HZ)
    window = np.hanning(2 * hop + 1)[:-1].astype(np.float32)
    power = np.zeros(samples.shape[1] // hop)
    for channel in samples:
        frames = sliding_window_view(np.pad(channel, (hop, 0)), 2 * hop)[::hop] * window
        power += (np.abs(np.fft.rfft(frames, norm="ortho")[:, first:stop]) ** 2).sum(axis=1)
    return power


def _find_event_starts(level_db: Floats) -> list[int]:
    """Find the frames at which a new sound begins."""
    history_db = np.pad(level_db, (RISE_LAG_FRAMES + RISE_WINDOW_FRAMES - 1, 0), constant_values=-np.inf)
    earlier_db = sliding_window_view(history_db, RISE_WINDOW_FRAMES)[: len(level_db)].max(axis=1)
    starts: list[int] = []
    anchor = -BUILD_UP_FRAMES
    for frame in np.flatnonzero(level_db > earlier_db + MIN_RISE_DB).tolist():
        if frame - anchor >= BUILD_UP_FRAMES:
            starts.append(anchor := frame)
        elif level_db[frame] > level_db[starts[-1] : frame].max() + MIN_RISE_DB:
            anchor = frame  # what came before was a precursor
    return starts


def _smooth_level_db(power: Floats) -> Floats:
    return 10 * np.log10(sliding_window_view(power, SMOOTHING_FRAMES).mean(axis=1))


def _measure_gap(power: Floats) -> int | None:
    """Check the envelope of a sound that starts at frame 0.

    Returns:
        None if it is not that of an impulse. Else the frame that ends a gap after the direct sound, or 0.
    """
    if len(power) < 2 * SMOOTHING_FRAMES or power.argmax() > BUILD_UP_FRAMES:
        return None
    level_db = _smooth_level_db(power)
    if level_db.min() > 10 * np.log10(power.max()) - MIN_FALL_DB:
        return None
    rebound_db = (level_db - np.minimum.accumulate(level_db))[:BUILD_UP_FRAMES]
    is_rebound = (rebound_db > MAX_REBOUND_DB) & (
        level_db[:BUILD_UP_FRAMES] > level_db.max() - 2 * MIN_FALL_DB
    )
    top = int(np.argmax(np.where(is_rebound, level_db[:BUILD_UP_FRAMES], -np.inf))) if is_rebound.any() else 0
    decay_db = level_db[top:] - level_db[top:].max()
    lowest_db = np.minimum.accumulate(decay_db[decay_db.argmax() :])
    if (decay_db[decay_db.argmax() :] > np.maximum(lowest_db + MAX_REBOUND_DB, -MIN_FALL_DB)).any():
        return None
    first_fall, second_fall = decay_db.argmax() + np.searchsorted(-lowest_db, [10, 20])
    if first_fall > MAX_SUSTAIN_RATIO * (second_fall - first_fall) + MAX_SUSTAIN_FRAMES:
        return None
    rise = np.argmax(power > power.max() / 4)
    return top if top or rise <= MAX_RISE_FRAMES + (second_fall - first_fall) / 2 else None


def detect_impulses(samples: Floats, sample_rate_hz: int) -> ImpulseDetection:
    """Split a recording at each abrupt rise, and keep the parts that are impulses.

    Args:
        samples: (channels, samples) recording.
        sample_rate_hz: Sample rate.

    Returns:
        The impulses within `ACTIVITY_RANGE_DB` of the loudest frame.
    """
    hop = round(HOP_S * sample_rate_hz)
    if samples.shape[1] < 2 * SMOOTHING_FRAMES * hop:
        return ImpulseDetection([], 0, 0, 0)
    power = _compute_frame_power(samples, hop, sample_rate_hz)
    power = power / (power.max() or 1) + 10 ** (-ENVELOPE_RANGE_DB / 10)
    level_db = 10 * np.log10(power)
    starts = _find_event_starts(level_db)
    impulses, is_other = [], np.ones(len(power), bool)
    for start, stop in zip(starts, [*starts[1:], len(power)], strict=True):
        if (peak_db := float(level_db[start:stop].max())) < -ACTIVITY_RANGE_DB:
            continue
        onset = start + int(np.argmax(level_db[start:stop] > peak_db - ONSET_RANGE_DB))
        if (gap := _measure_gap(power[onset:stop])) is None:
            continue
        if compute_flatness_db(samples, onset * hop, sample_rate_hz) > MIN_FLATNESS_DB:
            first_sample = max(onset - 2, 0) * hop
            stop_sample = (stop - 2) * hop if stop < len(power) else samples.shape[1]
            gap_end = (onset + gap) * hop if gap else first_sample
            impulses.append(Impulse(first_sample, stop_sample, peak_db, gap_end))
            is_other[start:stop] = False
    threshold_db = max(-ACTIVITY_RANGE_DB, np.sort(level_db)[len(level_db) // 10] + ACTIVITY_CLEARANCE_DB)
    is_other_sound = is_other & (level_db > threshold_db)
    return ImpulseDetection(
        sorted(impulses, key=lambda impulse: -impulse.peak_db),
        float(level_db[is_other].max(initial=-ENVELOPE_RANGE_DB)),
        float(is_other_sound.sum() * HOP_S),
        float(power[is_other_sound].sum() / power.sum()),
    )
