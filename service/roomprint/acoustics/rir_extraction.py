"""Turns a recording of impulses or of the sweep into impulse responses that are aligned at their onsets."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from roomprint.acoustics import sweep
from roomprint.acoustics.impulse_detection import BUILD_UP_FRAMES, HOP_S, Impulse, detect_impulses
from roomprint.array_types import Floats

LEAD_S = 0.05  # zeros before the onset, for the ringing of the time-reversed filters
PRE_ONSET_S = 0.005  # signal that is kept before the onset
ISO_ONSET_FRACTION = 0.1  # of the largest magnitude: 20 dB below it (ISO 3382-1)
RUMBLE_CUTOFF_HZ, RUMBLE_SETTLING_S = 35, 0.2
MAX_RUMBLE_FRACTION = 0.02  # of the energy. Less is left in, because the high-pass smears the direct sound.
MAX_RESPONSE_S = 20.0
MIN_BACKGROUND_S, MAX_BACKGROUND_S = 0.2, 0.5

MAX_OTHER_DURATION_S = 1.0  # of speech or other sound, in a recording that consists of impulses
MAX_OTHER_ENERGY_FRACTION = 0.3
DOMINANCE_DB = 6  # by which an impulse must exceed any more sound than that
MIN_SERIES_COUNT = 3
SERIES_RANGE_DB = 15  # weaker impulses add more noise than signal
MIN_SERIES_LENGTH_FRACTION = 0.7  # of the median length: a shorter impulse would truncate the others
MAX_SERIES_COUNT = 12

MIN_CLIPPED_SAMPLE_COUNT = 4
CLIPPED_FRACTION = 0.999  # of the extreme value
KURTOSIS_WINDOW_S = 0.02
MIN_KURTOSIS = 1.9  # noise has 3. A lossy codec rounds off flat tops, but keeps their low kurtosis.


@dataclass(frozen=True)
class MeasuredResponse:
    """Impulse responses from one position, whose energies are to be summed.

    Attributes:
        samples: (impulses, channels, samples), loudest impulse first. The onset is at `LEAD_S`.
        sample_rate_hz: Sample rate.
        decay_start_s: Time after the onset before which a gap or clipping distorts the decay, or 0.
        is_clipped: Whether the recording is clipped.
        background: (channels, samples) recorded just before the first impulse, if there is enough of it.
        sweep_recording_s: For a sweep, how long the recording continues after the sweep's start.
    """

    samples: Floats
    sample_rate_hz: int
    decay_start_s: float
    is_clipped: bool
    background: Floats | None = None
    sweep_recording_s: float | None = None

    @property
    def onset(self) -> int:
        """Sample index of the onset."""
        return round(LEAD_S * self.sample_rate_hz)

    def get_recorded_duration_s(self, frequency_hz: float) -> float:
        """Get how much of the decay at a frequency was recorded. A sweep reaches high frequencies last.

        Args:
            frequency_hz: The highest frequency of interest.

        Returns:
            Seconds after the onset.
        """
        duration_s = (self.samples.shape[-1] - self.onset) / self.sample_rate_hz
        if self.sweep_recording_s is None:
            return duration_s
        sweep_time_s = sweep.compute_sweep_time_s(min(frequency_hz, self.sample_rate_hz / 2))
        return min(duration_s, self.sweep_recording_s - float(sweep_time_s))

    def select_channel(self, channel: int) -> Self:
        """Select one channel, and align each of its impulses at its own onset.

        Args:
            channel: Index of the channel.

        Returns:
            A response with one channel.
        """
        impulses = [
            _align_onset(rows, find_onset(rows, self.sample_rate_hz), self.sample_rate_hz)
            for rows in self.samples[:, channel : channel + 1]
        ]
        background = None if self.background is None else self.background[channel : channel + 1]
        return replace(self, samples=_stack_impulses(impulses), background=background)


def find_onset(samples: Floats, sample_rate_hz: int, fraction: float = ISO_ONSET_FRACTION) -> int:
    """Find the first sample at which any channel exceeds a fraction of the peak.

    Args:
        samples: (channels, samples) that start shortly before an impulse.
        sample_rate_hz: Sample rate.
        fraction: Threshold relative to the largest magnitude.

    Returns:
        The sample index.
    """
    search_length = round((LEAD_S + BUILD_UP_FRAMES * HOP_S) * sample_rate_hz)
    magnitude = np.abs(samples[:, :search_length]).max(axis=0)
    return int(np.argmax(magnitude > fraction * magnitude.max()))


def _align_onset(samples: Floats, onset: int, sample_rate_hz: int) -> Floats:
    first = max(onset - round(PRE_ONSET_S * sample_rate_hz), 0)
    return np.pad(samples[:, first:], ((0, 0), (round(LEAD_S * sample_rate_hz) - (onset - first), 0)))


def _stack_impulses(impulses: list[Floats]) -> Floats:
    length = min(impulse.shape[1] for impulse in impulses)
    return np.stack([impulse[:, :length] for impulse in impulses])


def _find_clipping_end(samples: Floats, sample_rate_hz: int) -> int:
    """Find the sample after the last clipped one in any channel, or 0 if none is clipped."""
    end, window = 0, round(KURTOSIS_WINDOW_S * sample_rate_hz)
    for channel in samples[np.ptp(samples, axis=1) > np.ptp(samples) / 2]:
        is_flat = (channel >= CLIPPED_FRACTION * channel.max()) | (
            channel <= CLIPPED_FRACTION * channel.min()
        )
        if np.count_nonzero(is_flat) >= MIN_CLIPPED_SAMPLE_COUNT + 2:  # each extreme is itself a match
            end = max(end, int(np.flatnonzero(is_flat)[-1]) + 1)
        frames = channel[: len(channel) // window * window].reshape(-1, window)
        loudest = frames[frames.var(axis=1).argmax()]
        if np.mean((loudest - loudest.mean()) ** 4) < MIN_KURTOSIS * loudest.var() ** 2:
            end = max(end, int(np.flatnonzero(np.abs(channel) > 1.2 * loudest.std())[-1:].sum()) + 1)
    return end


class _AlignedImpulse(NamedTuple):
    samples: Floats  # (channels, samples), with the onset at LEAD_S
    onset: int  # index in the recording
    decay_start_s: float
    is_clipped: bool


@lru_cache(maxsize=8)
def _design_high_pass(sample_rate_hz: int) -> Floats:
    from scipy import signal

    return signal.butter(4, RUMBLE_CUTOFF_HZ, "high", fs=sample_rate_hz, output="sos")


def _cut_impulse(samples: Floats, sample_rate_hz: int, impulse: Impulse) -> _AlignedImpulse:
    from scipy import signal

    stop = min(impulse.stop, impulse.start + round(MAX_RESPONSE_S * sample_rate_hz))
    original = samples[:, impulse.start : stop].astype(float)
    high_pass = _design_high_pass(sample_rate_hz)
    filter_start = max(impulse.start - round(RUMBLE_SETTLING_S * sample_rate_hz), 0)
    filtered = signal.sosfilt(high_pass, samples[:, filter_start:stop])[:, impulse.start - filter_start :]
    has_rumble = np.sum(filtered**2) < (1 - MAX_RUMBLE_FRACTION) * np.sum(original**2)
    excerpt = filtered if has_rumble else original
    onset, clipping_end = find_onset(excerpt, sample_rate_hz), _find_clipping_end(original, sample_rate_hz)
    decay_start_s = (max(clipping_end, impulse.gap_end - impulse.start, onset) - onset) / sample_rate_hz
    aligned = _align_onset(excerpt, onset, sample_rate_hz)
    return _AlignedImpulse(aligned, impulse.start + onset, decay_start_s, clipping_end > 0)


def _combine_impulses(impulses: list[_AlignedImpulse], sample_rate_hz: int) -> MeasuredResponse:
    """Stack the impulses that are not clipped, or all of them if every one is."""
    impulses = [impulse for impulse in impulses if not impulse.is_clipped] or impulses
    samples = _stack_impulses([impulse.samples for impulse in impulses])
    decay_start_s = max(impulse.decay_start_s for impulse in impulses)
    return MeasuredResponse(samples, sample_rate_hz, decay_start_s, impulses[0].is_clipped)


def _remove_offset(samples: Floats) -> Floats:
    """Remove trailing digital silence, which is not a noise floor, and the DC offset."""
    if not samples.size:
        return samples
    length = samples.shape[1] - int(np.argmax(samples[:, ::-1].any(axis=0)))
    ordered = np.sort(samples[:, :length:16], axis=1)  # `np.median` would import `numpy.ma`
    return np.subtract(samples[:, :length], ordered[:, [ordered.shape[1] // 2]], order="C")


def extract_impulse_response(
    samples: Floats, sample_rate_hz: int, *, allow_other_sound: bool = True
) -> MeasuredResponse | None:
    """Extract a measured response, a balloon burst or a series of claps.

    Args:
        samples: (channels, samples) recording.
        sample_rate_hz: Sample rate.
        allow_other_sound: Whether to accept impulses beside speech or other sound, if they are louder.

    Returns:
        The response, or None if the recording has no impulse or is mostly something else.
    """
    samples = _remove_offset(samples)
    detection = detect_impulses(samples, sample_rate_hz)
    if not detection.impulses:
        return None
    peak_db = detection.impulses[0].peak_db
    is_mostly_impulses = (
        detection.other_duration_s < MAX_OTHER_DURATION_S
        and detection.other_energy_fraction < MAX_OTHER_ENERGY_FRACTION
    )
    is_loudest = peak_db > detection.other_peak_db + DOMINANCE_DB
    is_series = len(detection.impulses) >= MIN_SERIES_COUNT and detection.other_energy_fraction < 0.5
    if not (is_mostly_impulses or (allow_other_sound and (is_loudest or is_series))):
        return None
    series = [impulse for impulse in detection.impulses if impulse.peak_db > peak_db - SERIES_RANGE_DB]
    lengths = sorted(impulse.stop - impulse.start for impulse in series)
    min_length = MIN_SERIES_LENGTH_FRACTION * lengths[len(lengths) // 2]
    series = [impulse for impulse in series if impulse.stop - impulse.start >= min_length]
    aligned = [_cut_impulse(samples, sample_rate_hz, impulse) for impulse in series[:MAX_SERIES_COUNT]]
    response = _combine_impulses(aligned, sample_rate_hz)
    first_start = min(impulse.start for impulse in detection.impulses)
    if first_start < MIN_BACKGROUND_S * sample_rate_hz:
        return response
    background_start = max(first_start - round(MAX_BACKGROUND_S * sample_rate_hz), 0)
    return replace(response, background=samples[:, background_start:first_start].astype(float))


def extract_sweep_response(samples: Floats, sample_rate_hz: int) -> MeasuredResponse | None:
    """Find the sweep in a recording and deconvolve it.

    Args:
        samples: (channels, samples) recording.
        sample_rate_hz: Sample rate.

    Returns:
        The response, or None if the recording does not contain the sweep.
    """
    if (start_s := sweep.find_sweep_start_s(samples, sample_rate_hz)) is None:
        return None
    samples = _remove_offset(samples)
    deconvolved = sweep.deconvolve_sweep(samples, sample_rate_hz, start_s)
    impulses = detect_impulses(deconvolved, sample_rate_hz).impulses
    latest_start = 2 * sweep.PRE_ROLL_S * sample_rate_hz  # a later one belongs to a repetition of the sweep
    impulses = [one for one in impulses if one.start < latest_start and one.peak_db > -DOMINANCE_DB]
    if not impulses:
        return None
    aligned = _cut_impulse(deconvolved, sample_rate_hz, impulses[0])
    recording_s = (samples.shape[1] - aligned.onset) / sample_rate_hz - (start_s - sweep.PRE_ROLL_S)
    return replace(_combine_impulses([aligned], sample_rate_hz), sweep_recording_s=recording_s)
