"""The exponential measurement sweep: synthesis, detection and deconvolution (Farina's method).

The sweep is the same function of time at every sample rate, so any recording of any of its files can be
deconvolved. Recordings made with it must stay usable: do not change `START_HZ` or `OCTAVE_DURATION_S`.
"""

from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from roomprint.array_types import Floats

START_HZ = 50.0
OCTAVE_DURATION_S = 1.0  # the k-th harmonic of a distorting loudspeaker precedes the response by log2(k) s
SWEEP_DURATION_S = 8.0  # ends at 12.8 kHz, above the highest octave of the STI
FADE_IN_S, FADE_OUT_S = 0.3, 0.04
MAX_FREQUENCY_FRACTION = 0.495  # of the sample rate
AMPLITUDE = 0.5
LEADING_SILENCE_S = 0.5  # wireless loudspeakers drop the start of a file
TRAILING_SILENCE_S = 3.0

MIN_RECORDING_S = 5.0
DETECTION_RANGE_HZ = (200, 3600)
DETECTION_FRAME_S, DETECTION_HOP_S = 0.032, 0.125
MIN_VOTE_FRACTION = 0.4  # of the frames in DETECTION_RANGE_HZ, about 1.7 octaves

PRE_ROLL_S = 0.8  # kept before the expected onset: less than the second harmonic's lead
MAX_RESPONSE_S = 12.0
REGULARIZATION = 1e-3  # relative to the sweep's power spectrum within its range


def compute_sweep_time_s(frequency_hz: Floats | float) -> Floats:
    """Compute when the sweep passes a frequency.

    Args:
        frequency_hz: Instantaneous frequencies.

    Returns:
        Seconds from the start of the sweep.
    """
    return np.asarray(OCTAVE_DURATION_S * np.log2(frequency_hz / START_HZ))


def _synthesize_chirp(sample_rate_hz: int) -> Floats:
    end_s = min(SWEEP_DURATION_S, float(compute_sweep_time_s(MAX_FREQUENCY_FRACTION * sample_rate_hz)))
    time_s = np.arange(round(SWEEP_DURATION_S * sample_rate_hz)) / sample_rate_hz
    cycles = START_HZ * OCTAVE_DURATION_S / np.log(2) * (2 ** (time_s / OCTAVE_DURATION_S) - 1)
    fade = np.clip(np.minimum(time_s / FADE_IN_S, (end_s - time_s) / FADE_OUT_S), 0, 1)
    return AMPLITUDE * np.sin(np.pi / 2 * fade) ** 2 * np.sin(2 * np.pi * cycles)


def synthesize_sweep(sample_rate_hz: int) -> Floats:
    """Synthesize the test signal, with silence before and after it.

    Args:
        sample_rate_hz: Sample rate. The sweep fades out before the Nyquist frequency.

    Returns:
        (samples,) signal.
    """
    padding = round(LEADING_SILENCE_S * sample_rate_hz), round(TRAILING_SILENCE_S * sample_rate_hz)
    return np.pad(_synthesize_chirp(sample_rate_hz), padding)


def find_sweep_start_s(samples: Floats, sample_rate_hz: int) -> float | None:
    """Locate the sweep by letting each frame's dominant frequency vote for a start time.

    Args:
        samples: (channels, samples) recording.
        sample_rate_hz: Sample rate.

    Returns:
        The start in seconds, to within about 0.3 s and negative if the recording began late, or None.
    """
    if samples.shape[1] < MIN_RECORDING_S * sample_rate_hz:
        return None
    length, hop = round(DETECTION_FRAME_S * sample_rate_hz), round(DETECTION_HOP_S * sample_rate_hz)
    frames = sliding_window_view(samples, length, axis=1)[:, ::hop] * np.hanning(length).astype(np.float32)
    first_bin, stop_bin = (round(edge_hz * DETECTION_FRAME_S) for edge_hz in DETECTION_RANGE_HZ)
    power = (np.abs(np.fft.rfft(frames, norm="ortho")[..., first_bin:stop_bin]) ** 2).sum(axis=0)
    background = (
        np.sort(power, axis=0)[len(power) // 2] + 1e-5 * power.max() + 1e-30
    )  # whitens hum and colored noise
    dominant_hz = (first_bin + (power / background).argmax(axis=1)) / DETECTION_FRAME_S
    starts = np.round(np.arange(len(power)) - compute_sweep_time_s(dominant_hz) / DETECTION_HOP_S).astype(int)
    votes = np.convolve(np.bincount(starts - starts.min()), np.ones(3), "same")
    frame_count = np.ptp(compute_sweep_time_s(np.array(DETECTION_RANGE_HZ))) / DETECTION_HOP_S
    if votes.max() < MIN_VOTE_FRACTION * frame_count:
        return None
    return float((votes.argmax() + starts.min()) * DETECTION_HOP_S)


@lru_cache(maxsize=2)
def _compute_inverse_spectrum(sample_rate_hz: int, fft_length: int) -> Floats:
    spectrum = np.fft.rfft(_synthesize_chirp(sample_rate_hz), fft_length)
    power = np.abs(spectrum) ** 2
    bins = np.maximum(np.arange(len(power)), START_HZ * fft_length / sample_rate_hz)
    pink_power = (power * bins).max() / bins
    return (spectrum.conj() / (power + REGULARIZATION * pink_power)).astype(np.complex64)


def deconvolve_sweep(samples: Floats, sample_rate_hz: int, start_s: float) -> Floats:
    """Divide a recording by the sweep, in the frequency domain with regularization.

    A clock offset of 100 ppm between player and recorder delays the highest octave by 0.8 ms against the
    lowest, which does not affect the metrics and is not corrected.

    Args:
        samples: (channels, samples) recording.
        sample_rate_hz: Sample rate.
        start_s: Result of `find_sweep_start_s`.

    Returns:
        (channels, samples) impulse response, whose first sample is at `start_s - PRE_ROLL_S`.
    """
    first = round((start_s - PRE_ROLL_S) * sample_rate_hz)
    response_length = round(MAX_RESPONSE_S * sample_rate_hz)
    # With this length, the circular division is linear for all of the response.
    fft_length = response_length + round(SWEEP_DURATION_S * sample_rate_hz)
    excerpt = np.pad(samples[:, max(first, 0) : first + fft_length], ((0, 0), (max(-first, 0), 0)))
    inverse = _compute_inverse_spectrum(sample_rate_hz, fft_length)
    length = min(response_length, excerpt.shape[1])
    return np.stack([np.fft.irfft(np.fft.rfft(row, fft_length) * inverse)[:length] for row in excerpt])
