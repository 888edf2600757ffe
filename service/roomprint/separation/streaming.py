"""Access to overlapping windows of a stream of audio blocks, in bounded memory."""

from collections.abc import Iterable, Iterator

import numpy as np

from roomprint.array_types import Floats


class WindowReader:
    """Reads windows whose starts never decrease from blocks of shape (..., samples)."""

    def __init__(self, blocks: Iterable[Floats]) -> None:
        self._blocks = iter(blocks)
        self._buffered: list[Floats] = []
        self._start = self._end = 0

    def read_window(self, start: int, end: int) -> Floats:
        """Return the samples from `start` to `end`, or to the end of the stream if that comes first."""
        while self._end < end and (block := next(self._blocks, None)) is not None:
            self._buffered.append(block)
            self._end += block.shape[-1]
        if not self._buffered:
            return np.empty((0, 0), np.float32)
        samples = np.concatenate(self._buffered, axis=-1)[..., start - self._start :]
        self._buffered, self._start = [samples], start
        return samples[..., : end - start]


def iter_chunks(blocks: Iterable[Floats], length: int, margin: int = 0) -> Iterator[tuple[Floats, slice]]:
    """Cut a stream into chunks.

    Args:
        blocks: Consecutive blocks of shape (..., samples).
        length: The chunks' length. The last chunk has from half to one and a half times this length,
            unless it is the only one.
        margin: The samples of context on each side, less than half of `length`.

    Yields:
        A chunk with its context, and the chunk's range within that.
    """
    reader, start = WindowReader(blocks), 0
    while True:
        offset = min(margin, start)
        samples = reader.read_window(start - offset, start + length * 3 // 2)
        if samples.shape[-1] - offset < length * 3 // 2:
            if samples.size:
                yield samples, slice(offset, samples.shape[-1])
            return
        yield samples[..., : offset + length + margin], slice(offset, offset + length)
        start += length
