"""Turns a speech recording into an observation of its room."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, compress, islice
from typing import NamedTuple

import numpy as np

from roomprint.array_types import Floats
from roomprint.audio.decoding import AudioSource
from roomprint.errors import InputError
from roomprint.estimation import quality_checks
from roomprint.estimation.calibration import CombinedWindows, combine_positions, combine_windows
from roomprint.estimation.channel_selection import select_distinct_channels
from roomprint.estimation.far_end import select_local_windows
from roomprint.estimation.features import SAMPLE_RATE_HZ
from roomprint.estimation.gaussian import DiagonalGaussian, stack_likelihoods
from roomprint.estimation.model import Model, SegmentPrediction
from roomprint.estimation.observation import Observation
from roomprint.estimation.segmentation import MIN_SEGMENT_SAMPLE_COUNT, split_segments
from roomprint.estimation.voice_activity import confirm_speech
from roomprint.notices import Notice

# Shorter than most turns in a conversation, so that most windows hold one talker or one kind of noise.
MAX_WINDOW_SAMPLE_COUNT = 5 * SAMPLE_RATE_HZ
# Trimming silence changes the length by a few samples. Without this margin, that would change the number
# of frames or windows for round durations, which lie exactly on their boundaries.
END_MARGIN_SAMPLE_COUNT = 16
MAX_THREAD_COUNT = 8  # decoding is serial, and cannot supply more


class _SpeechWindow(NamedTuple):
    prediction: SegmentPrediction
    notices: list[Notice]
    duration_s: float


class RecordingPrediction(NamedTuple):
    """The network's uncalibrated prediction for the local speech in one recording."""

    combined: CombinedWindows
    position: DiagonalGaussian | None  # None if the model does not predict it
    notices: list[Notice]


def _analyze_window(window: Floats, model: Model) -> _SpeechWindow | None:
    channels = select_distinct_channels(window)
    stereo = window[[channels[0], channels[-1]]]
    if not (peak := max(stereo.max(), -stereo.min())):
        return None
    stereo /= peak
    levels = quality_checks.measure_band_levels(stereo[0])
    if levels.is_stationary or (prediction := model.predict_segment(stereo)) is None:
        return None
    if not confirm_speech(stereo[0], prediction):
        return None
    notices = quality_checks.detect_quality_issues(stereo[: len(channels)], levels, prediction)
    return _SpeechWindow(prediction, notices, window.shape[1] / SAMPLE_RATE_HZ)


def _analyze_segment(segment: Floats, model: Model) -> list[_SpeechWindow]:
    segment = segment[:, :-END_MARGIN_SAMPLE_COUNT]
    windows = np.array_split(segment, -(-segment.shape[1] // MAX_WINDOW_SAMPLE_COUNT), axis=1)
    return [result for window in windows if (result := _analyze_window(window, model))]


def _analyze_segments(segments: Iterator[Floats], model: Model) -> Iterator[_SpeechWindow]:
    """Yield the windows in order. This thread decodes while a pool analyzes a bounded number of segments."""
    first_segments = list(islice(segments, 2))
    if len(first_segments) == 1:
        yield from _analyze_segment(first_segments[0], model)
        return
    from joblib import cpu_count  # respects container limits, but is slow to import

    thread_count = min(cpu_count(), MAX_THREAD_COUNT)
    pending: deque[Future[list[_SpeechWindow]]] = deque()
    with ThreadPoolExecutor(thread_count) as executor:
        for segment in chain(first_segments, segments):
            pending.append(executor.submit(_analyze_segment, segment, model))
            if len(pending) > thread_count:
                yield from pending.popleft().result()
        for future in pending:
            yield from future.result()


def _iter_usable_segments(blocks: Iterable[Floats]) -> Iterator[Floats]:
    max_sample_count = 0
    for segment in split_segments(blocks):
        max_sample_count = max(max_sample_count, segment.shape[1])
        if segment.shape[1] >= MIN_SEGMENT_SAMPLE_COUNT:
            yield segment
    if not max_sample_count:
        raise InputError("The recording is silent. Check that the microphone is on, and record again.")
    if max_sample_count < MIN_SEGMENT_SAMPLE_COUNT:
        raise InputError(
            f"The sound lasts only {max_sample_count / SAMPLE_RATE_HZ:.2f} s, and the minimum is "
            f"{MIN_SEGMENT_SAMPLE_COUNT / SAMPLE_RATE_HZ:g} s. Record at least 3 s of speech."
        )


def predict_recording(blocks: Iterable[Floats], channel_count: int, model: Model) -> RecordingPrediction:
    """Run the network on each window of a recording, and combine the windows with local speech.

    Args:
        blocks: The recording at `SAMPLE_RATE_HZ`, in blocks of (channels, samples).
        channel_count: Channels in the recording.
        model: The network.

    Returns:
        The uncalibrated prediction and the recording's notices.

    Raises:
        InputError: If the recording is silent, is too short or contains no speech.
    """
    windows = list(_analyze_segments(_iter_usable_segments(blocks), model))
    if not windows:
        raise InputError(
            "No speech was detected, only noise, music or tones. Record someone talking for at least 3 s."
        )
    has_far_end = False
    if len(windows) > 1:
        is_local, has_far_end = select_local_windows(
            stack_likelihoods([w.prediction.likelihood for w in windows])
        )
        windows = list(compress(windows, is_local))
    predictions, window_notices, durations_s = zip(*windows, strict=True)
    likelihoods = stack_likelihoods([prediction.likelihood for prediction in predictions])
    positions = [prediction.position for prediction in predictions if prediction.position]
    notices = quality_checks.summarize_quality_issues(list(window_notices), sum(durations_s), channel_count)
    return RecordingPrediction(
        combine_windows(likelihoods, [prediction.is_processed for prediction in predictions]),
        combine_positions(positions) if positions else None,
        notices + [quality_checks.FAR_END] * has_far_end,
    )


def observe_speech(source: AudioSource, model: Model) -> Observation:
    """Turn a speech recording of any length into a calibrated observation.

    Args:
        source: The recording.
        model: The network and its calibration.

    Returns:
        The observation, without an id and a fingerprint.
    """
    sample_count = 0

    def iter_counted_blocks() -> Iterator[Floats]:
        nonlocal sample_count
        for block in source.iter_blocks(SAMPLE_RATE_HZ):
            sample_count += block.shape[1]
            yield block

    prediction = predict_recording(iter_counted_blocks(), source.channel_count, model)
    calibration = model.metadata.calibration
    return Observation(
        id="",
        likelihood=calibration.calibrate_likelihood(prediction.combined),
        duration_s=sample_count / SAMPLE_RATE_HZ,
        model=model.metadata.version,
        notices=prediction.notices,
        position=prediction.position and calibration.position.calibrate_posterior(prediction.position),
    )
