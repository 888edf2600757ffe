"""Sample rate conversion by FFmpeg's libswresample, for serving and training alike."""

import itertools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from roomprint.array_types import Floats
from roomprint.audio.blocks import BLOCK_SAMPLES, split_blocks

if TYPE_CHECKING:
    import av  # imported on first use: a 16-bit WAV at the required rate needs no FFmpeg


def resample_frames(frames: Iterable["av.AudioFrame"], sample_rate_hz: int) -> Iterator[Floats]:
    """Convert decoded frames to float blocks at one sample rate.

    Args:
        frames: Frames without timestamps. Their format and rate may change; later channel layouts are
            remixed to the first.
        sample_rate_hz: Output sample rate.

    Yields:
        (channels, samples) float32 blocks of at most `BLOCK_SAMPLES` samples.
    """
    import av

    layout = None
    for _, run in itertools.groupby(frames, lambda f: (f.format.name, f.layout.nb_channels, f.sample_rate)):
        resampler = av.AudioResampler("flt", layout, sample_rate_hz, frame_size=BLOCK_SAMPLES, threads=1)
        for frame in itertools.chain(run, [None]):
            if layout is None and frame:
                layout = frame.layout
            for block in resampler.resample(frame):
                yield np.asarray(block.to_ndarray(), np.float32).reshape(block.samples, -1).T


def _build_frame(block: Floats, sample_rate_hz: int) -> "av.AudioFrame":
    import av

    interleaved = np.ascontiguousarray(block.T, np.float32).reshape(1, -1)
    frame = av.AudioFrame.from_ndarray(interleaved, "flt", f"{len(block)} channels")
    frame.sample_rate = sample_rate_hz
    return frame


def resample_blocks(blocks: Iterable[Floats], from_rate_hz: int, to_rate_hz: int) -> Iterator[Floats]:
    """Resample a stream of blocks.

    Args:
        blocks: (channels, samples) blocks.
        from_rate_hz: Sample rate of `blocks`.
        to_rate_hz: Output sample rate.

    Returns:
        (channels, samples) blocks: `blocks` itself if the rates are equal, else float32.
    """
    if from_rate_hz == to_rate_hz:
        return iter(blocks)
    return resample_frames((_build_frame(block, from_rate_hz) for block in blocks), to_rate_hz)


def resample_audio(samples: Floats, from_rate_hz: int, to_rate_hz: int) -> Floats:
    """Resample audio that is in memory.

    Args:
        samples: (channels, samples) audio.
        from_rate_hz: Sample rate of `samples`.
        to_rate_hz: Output sample rate.

    Returns:
        (channels, samples) float32 audio.
    """
    blocks = resample_blocks(split_blocks(samples), from_rate_hz, to_rate_hz)
    return np.concatenate([samples[:, :0], *blocks], axis=1, dtype=np.float32)
