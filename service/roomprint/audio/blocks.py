"""Block sizes for streamed audio. A block is a (channels, samples) array."""

from collections.abc import Iterable, Iterator

import numpy as np

from roomprint.array_types import Floats

BLOCK_SAMPLES = 65_536


def split_blocks(samples: Floats) -> Iterator[Floats]:
    """Split audio into views of at most `BLOCK_SAMPLES` samples.

    Args:
        samples: (channels, samples) audio.

    Yields:
        Consecutive (channels, samples) blocks.
    """
    for start in range(0, samples.shape[1], BLOCK_SAMPLES):
        yield samples[:, start : start + BLOCK_SAMPLES]


def rechunk_blocks(blocks: Iterable[Floats], length: int) -> Iterator[Floats]:
    """Regroup a stream of blocks into blocks of one length.

    Args:
        blocks: (channels, samples) blocks of any lengths.
        length: Sample count of each output block.

    Yields:
        (channels, length) blocks. The last one may be shorter.
    """
    pending: list[Floats] = []
    for block in blocks:
        pending.append(block)
        if (sample_count := sum(part.shape[1] for part in pending)) >= length:
            boundaries = range(length, sample_count + 1, length)
            *complete, remainder = np.split(np.concatenate(pending, axis=1), boundaries, axis=1)
            yield from complete
            pending = [remainder]
    if any(part.size for part in pending):
        yield np.concatenate(pending, axis=1)
