"""Detects the quality issues of a speech recording, and gives a notice with advice for each."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from roomprint.array_types import Floats
from roomprint.audio.stft import compute_power, compute_stft
from roomprint.estimation.features import SAMPLE_RATE_HZ, SHORT_FRAME_LENGTH
from roomprint.estimation.model import SegmentPrediction
from roomprint.estimation.position import SNR
from roomprint.notices import Notice

MAX_PEAK_SAMPLE_FRACTION = 0.003  # samples within 10% of the peak; unclipped speech has a tenth of this
# Broadband. A-weighting lowers speech by about 4 dB and hiss by none, so this catches 10 dB(A) of any noise.
MIN_SNR_DB = 17
MIN_DYNAMIC_RANGE_DB = 17  # replaces `MIN_SNR_DB` for a model that does not predict the SNR
MAX_STATIONARY_RANGE_DB = 3.5  # the level of white noise varies about this much
FRAME_STRIDE = 2  # only every second frame is analyzed
SYLLABLE_FRAME_COUNT = 4  # mains buzz beats against single frames, but is stationary over these 250 ms
BAND_EDGES_HZ = (140, 280, 2000, 4800, 6000)  # the low, middle and high bands are the first, second, fourth
MIN_LOW_BAND_LEVEL_DB, MIN_HIGH_BAND_LEVEL_DB = -32, -52  # relative to the middle band
MIN_SPEECH_DURATION_S = 2.5

MONO = Notice(
    "mono",
    "The recording has one usable channel. RT60 is nearly as good; two microphones tell more about size.",
)
EXTRA_CHANNELS = Notice(
    "extra_channels", "The recording has more than two channels. The two strongest that differ were used."
)
CLIPPED = Notice("clipped", "The recording is clipped. Lower the gain, or stand further from the microphone.")
NOISY = Notice(
    "noisy",
    "Background noise is close to the level of the speech. "
    "Switch off what makes noise, speak up, and pause between sentences.",
)
NARROW_BAND = Notice(
    "narrow_band",
    "The lowest or highest octaves are missing, so their figures are inferred from the others. "
    "Record locally at 16 kHz or more, not through a call.",
)
PROCESSED = Notice(
    "processed",
    "Noise suppression or gain control seems to have changed how the speech dies away. "
    "Switch them off, or record with an app that has a lossless or unprocessed mode.",
)
FAR_END = Notice(
    "far_end",
    "Part of the speech is more reverberant than the rest, as a remote talker on a loudspeaker is. "
    "That part was left out. Record only people who are in the room.",
)
SHORT = Notice("short", "There is little speech. Ten seconds give a narrower interval.")


class BandLevels(NamedTuple):
    """Level statistics of one window."""

    is_stationary: bool  # the level is so constant that the window contains no decay
    is_narrow_band: bool
    dynamic_range_db: float  # between the loud and the quiet frames of the middle band


def measure_band_levels(channel: Floats) -> BandLevels:
    """Measure how the level varies over time and frequency.

    Args:
        channel: At least one second at `SAMPLE_RATE_HZ` with a peak of about 1, (samples,).

    Returns:
        The statistics.
    """
    hop = FRAME_STRIDE * SHORT_FRAME_LENGTH
    frames = channel[: len(channel) // hop * hop].reshape(-1, hop)[:, :SHORT_FRAME_LENGTH]
    power = compute_power(compute_stft(frames.ravel(), SHORT_FRAME_LENGTH, 1))
    edge_bins = np.array(BAND_EDGES_HZ) * SHORT_FRAME_LENGTH // SAMPLE_RATE_HZ
    band_powers = np.add.reduceat(power, edge_bins, axis=1) + 1e-12
    syllables_db = 10 * np.log10(np.convolve(band_powers[:, 1], np.ones(SYLLABLE_FRAME_COUNT), "valid"))
    sorted_levels_db = np.sort(10 * np.log10(band_powers), axis=0)
    low_db, mid_db, _, high_db, _ = sorted_levels_db[int(0.95 * len(power))].tolist()
    range_db = mid_db - float(sorted_levels_db[int(0.03 * len(power)), 1])
    return BandLevels(
        is_stationary=min(range_db, float(np.ptp(syllables_db))) < MAX_STATIONARY_RANGE_DB,
        is_narrow_band=low_db - mid_db < MIN_LOW_BAND_LEVEL_DB or high_db - mid_db < MIN_HIGH_BAND_LEVEL_DB,
        dynamic_range_db=range_db,
    )


def _is_clipped(channel: Floats) -> bool:
    low, high = channel.min(), channel.max()
    margin = 0.05 * (high - low)
    peak_sample_count = np.count_nonzero(channel > high - margin) + np.count_nonzero(channel < low + margin)
    return bool(peak_sample_count > MAX_PEAK_SAMPLE_FRACTION * len(channel))


def detect_quality_issues(window: Floats, levels: BandLevels, prediction: SegmentPrediction) -> list[Notice]:
    """Detect the quality issues of one window with speech.

    Args:
        window: The distinct channels, strongest first, (1 or 2, samples).
        levels: The statistics of the first channel.
        prediction: The network's output.

    Returns:
        A notice for each issue.
    """
    if prediction.position:
        is_noisy = prediction.position.mean[SNR] < MIN_SNR_DB
    else:
        is_noisy = levels.dynamic_range_db < MIN_DYNAMIC_RANGE_DB
    issues = {
        MONO: len(window) == 1,
        CLIPPED: _is_clipped(window[0]),
        NOISY: is_noisy,
        NARROW_BAND: levels.is_narrow_band,
        PROCESSED: prediction.is_processed,
    }
    return [notice for notice, is_present in issues.items() if is_present]


def summarize_quality_issues(
    window_notices: list[list[Notice]], speech_duration_s: float, channel_count: int
) -> list[Notice]:
    """Select the notices of a whole recording.

    Args:
        window_notices: The notices of each window with speech.
        speech_duration_s: Total duration of those windows.
        channel_count: Channels in the recording.

    Returns:
        The notices of at least a third of the windows, then those about the duration and the channels.
    """
    counts = Counter(notice for notices in window_notices for notice in notices)
    frequent = [notice for notice, count in counts.items() if 3 * count >= len(window_notices)]
    is_short = speech_duration_s < MIN_SPEECH_DURATION_S
    return frequent + [EXTRA_CHANNELS] * (channel_count > 2) + [SHORT] * is_short
