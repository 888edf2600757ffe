"""Splits a recording of any length into segments that the network accepts."""

from collections.abc import Iterable, Iterator

import numpy as np

from roomprint.array_types import Floats
from roomprint.estimation.features import SAMPLE_RATE_HZ

MAX_SEGMENT_SAMPLE_COUNT = 196_608  # 12.3 s, which one thread analyzes as three windows
MIN_SEGMENT_SAMPLE_COUNT = SAMPLE_RATE_HZ
SILENCE_THRESHOLD = 1e-3  # -60 dB relative to the largest difference between adjacent samples


def _find_nonsilent_range(audio: Floats) -> slice:
    """Threshold the first difference of (channels, samples) audio, so that DC counts as silence."""
    differences = np.abs(np.diff(audio)).max(axis=0)
    is_active = differences > SILENCE_THRESHOLD * differences.max(initial=0)
    if not is_active.any():
        return slice(audio.shape[1], None)
    return slice(is_active.argmax() + 1, len(is_active) - is_active[::-1].argmax())


def split_segments(blocks: Iterable[Floats]) -> Iterator[Floats]:
    """Split audio into segments without leading or trailing silence, in bounded memory.

    Args:
        blocks: Consecutive (channels, samples) blocks at `SAMPLE_RATE_HZ`.

    Yields:
        (channels, samples) segments of at most `MAX_SEGMENT_SAMPLE_COUNT` samples.
    """
    buffered: list[Floats] = []
    for block in blocks:
        buffered.append(np.ascontiguousarray(block))
        if sum(part.shape[1] for part in buffered) >= 2 * MAX_SEGMENT_SAMPLE_COUNT:
            audio = np.concatenate(buffered, axis=1)
            audio = audio[:, _find_nonsilent_range(audio).start :]
            if audio.shape[1] >= 1.5 * MAX_SEGMENT_SAMPLE_COUNT:
                head, audio = np.split(audio, [MAX_SEGMENT_SAMPLE_COUNT], axis=1)
                yield head[:, _find_nonsilent_range(head)]
            buffered = [audio]
    if buffered:
        audio = np.concatenate(buffered, axis=1) if len(buffered) > 1 else buffered[0]
        audio = audio[:, _find_nonsilent_range(audio)]
        if audio.size:
            yield from np.array_split(audio, -(-audio.shape[1] // MAX_SEGMENT_SAMPLE_COUNT), axis=1)
