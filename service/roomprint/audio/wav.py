"""Streaming output of 32-bit float WAV files."""

import itertools
import struct
from collections.abc import Iterable
from typing import BinaryIO, Self

import numpy as np

from roomprint.array_types import Floats
from roomprint.audio.blocks import BLOCK_SAMPLES
from roomprint.errors import LimitError

MAX_WAV_BYTES = 2**32 - 4096  # chunk sizes are 32-bit; the remainder is for the header
BYTES_PER_SAMPLE = 4
NORMALIZED_PEAK = 0.98  # peak of output that would otherwise exceed full scale
FLOAT_FORMAT_TAG = 3

_HEADER = struct.Struct("<4sI4s 4sIHHIIHHH 4sII 4sI")  # the RIFF, fmt, fact and data chunk headers


class WavWriter:
    """Writes a float WAV from the start of a file. Leaving its `with` block completes the header.

    libsndfile is not used, because its callbacks swallow the errors of a Python file, such as a full disk.
    """

    def __init__(self, file: BinaryIO, sample_rate_hz: int, channel_count: int) -> None:
        self.file, self.sample_rate_hz, self.channel_count = file, sample_rate_hz, channel_count
        self.data_size = 0
        self._write_header()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self._write_header()
            self.file.flush()

    def _write_header(self) -> None:
        frame_size = BYTES_PER_SAMPLE * self.channel_count
        riff = b"RIFF", _HEADER.size - 8 + self.data_size, b"WAVE"
        rates = self.sample_rate_hz, self.sample_rate_hz * frame_size
        fmt = b"fmt ", 18, FLOAT_FORMAT_TAG, self.channel_count, *rates, frame_size, 8 * BYTES_PER_SAMPLE, 0
        self.file.seek(0)
        self.file.write(
            _HEADER.pack(*riff, *fmt, b"fact", 4, self.data_size // frame_size, b"data", self.data_size)
        )
        self.file.seek(_HEADER.size + self.data_size)


def open_wav_writer(file: BinaryIO, sample_rate_hz: int, channel_count: int) -> WavWriter:
    """Start a float WAV, in which samples above full scale do not clip.

    Args:
        file: Seekable binary file.
        sample_rate_hz: Sample rate.
        channel_count: Number of channels.

    Returns:
        The writer. Leaving its `with` block completes the header.
    """
    return WavWriter(file, sample_rate_hz, channel_count)


def append_block(writer: WavWriter, block: Floats) -> None:
    """Append samples to a WAV.

    Args:
        writer: Result of `open_wav_writer`.
        block: (channels, samples) audio.

    Raises:
        LimitError: If the file would exceed `MAX_WAV_BYTES`.
    """
    if writer.data_size + BYTES_PER_SAMPLE * block.size > MAX_WAV_BYTES:
        raise LimitError("The output would exceed the 4 GB limit of a WAV file. Use a shorter part.")
    writer.file.write(np.ascontiguousarray(block.T, "<f4").tobytes())
    writer.data_size += BYTES_PER_SAMPLE * block.size


def compute_unclipping_gain(peak: float) -> float:
    """Compute the gain that keeps a signal within full scale.

    Args:
        peak: Largest sample magnitude.

    Returns:
        1 if `peak` is at most 1, else the gain that brings it to `NORMALIZED_PEAK`.
    """
    return NORMALIZED_PEAK / peak if peak > 1 else 1.0


def write_wav(file: BinaryIO, blocks: Iterable[Floats], sample_rate_hz: int) -> float:
    """Write a float WAV in bounded memory, attenuating all of it if it would exceed full scale.

    Args:
        file: Readable, writable and seekable binary file.
        blocks: At least one (channels, samples) block.
        sample_rate_hz: Sample rate.

    Returns:
        The linear gain that was applied.

    Raises:
        LimitError: If the file would exceed `MAX_WAV_BYTES`.
    """
    blocks, peak = iter(blocks), 0.0
    first_block = next(blocks)
    with open_wav_writer(file, sample_rate_hz, len(first_block)) as writer:
        for block in itertools.chain([first_block], blocks):
            peak = max(peak, float(np.abs(block).max(initial=0)))
            append_block(writer, block)
    if (gain := compute_unclipping_gain(peak)) == 1:
        return gain
    chunk_size = BYTES_PER_SAMPLE * BLOCK_SAMPLES
    for offset in range(_HEADER.size, _HEADER.size + writer.data_size, chunk_size):
        file.seek(offset)
        samples = np.frombuffer(file.read(chunk_size), "<f4")
        file.seek(offset)
        file.write((samples * gain).astype("<f4").tobytes())
    file.flush()
    return gain
