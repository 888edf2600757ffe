"""Audio sources: encoded files and arrays. Samples are (channels, samples) float32."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Protocol

import numpy as np

from roomprint.array_types import Floats
from roomprint.audio.blocks import BLOCK_SAMPLES, split_blocks
from roomprint.audio.formats import FORMATS as FORMATS
from roomprint.audio.formats import NO_SAMPLES_MESSAGE, TOO_LONG_MESSAGE, validate_format, validate_samples
from roomprint.audio.resampling import resample_blocks
from roomprint.audio.wav_header import WavHeader, read_wav_header
from roomprint.cancellation import check_cancelled
from roomprint.errors import InputError, LimitError

if TYPE_CHECKING:
    from roomprint.audio.ffmpeg_decoder import FfmpegDecoder

DURATION_TOLERANCE_S = 0.1  # codec delay and padding lengthen a file that was cut to the limit


class AudioSource(Protocol):
    """Audio that can be read block by block, any number of times."""

    sample_rate_hz: int
    channel_count: int
    expected_duration_s: float | None  # from the header, which may be wrong in either direction

    def iter_blocks(self, sample_rate_hz: int | None = None) -> Iterator[Floats]:
        """Iterate over (channels, samples) blocks from the start, resampled to `sample_rate_hz` if given."""
        ...


class _Pcm16Decoder:
    """Reads a 16-bit WAV directly. For a short upload, FFmpeg's setup takes 30 times as long."""

    def __init__(self, file: BinaryIO, header: WavHeader) -> None:
        validate_format(header.sample_rate_hz, header.channel_count)
        self._file, self._data_offset = file, header.data_offset
        self.sample_rate_hz, self.channel_count = header.sample_rate_hz, header.channel_count
        self._frame_size = 2 * header.channel_count
        self._sample_count = header.data_size // self._frame_size
        self.expected_duration_s: float | None = self._sample_count / header.sample_rate_hz
        if not self._sample_count:
            raise InputError(NO_SAMPLES_MESSAGE)

    def exceeds_duration(self, duration_s: float) -> bool:
        return self._sample_count > duration_s * self.sample_rate_hz

    def iter_blocks(self, sample_rate_hz: int) -> Iterator[Floats]:
        blocks = map(self._read_block, range(0, self._sample_count, BLOCK_SAMPLES))
        return resample_blocks(blocks, self.sample_rate_hz, sample_rate_hz)

    def _read_block(self, start: int) -> Floats:
        self._file.seek(self._data_offset + start * self._frame_size)
        data = self._file.read(min(BLOCK_SAMPLES, self._sample_count - start) * self._frame_size)
        samples = np.frombuffer(data, "<i2").astype(np.float32)
        samples *= 2.0**-15
        return samples.reshape(-1, self.channel_count).T


def _create_decoder(file: BinaryIO) -> "_Pcm16Decoder | FfmpegDecoder":
    if (header := read_wav_header(file)) and header.is_pcm16:
        return _Pcm16Decoder(file, header)
    file.seek(0)
    signature = file.read(4)
    if not signature:
        raise InputError("The file is empty. Record or export it again.")
    if signature == b"RIFX":  # FFmpeg decodes it as noise and reports no error
        raise InputError("This is a big-endian (RIFX) WAV. Save it as an ordinary WAV or as FLAC.")
    from roomprint.audio.ffmpeg_decoder import FfmpegDecoder

    return FfmpegDecoder(file, is_wav=bool(header), ignore_length=bool(header and header.is_stale))


class AudioFile:
    """The default audio stream of a seekable file. The content determines the format, not the file name."""

    def __init__(self, file: BinaryIO, max_duration_s: float, max_samples_per_s: float = math.inf) -> None:
        """Open `file` and read its format.

        Args:
            file: Seekable binary file. It must stay open while blocks are read.
            max_duration_s: Maximum duration of the samples. The header's duration alone rejects no file.
            max_samples_per_s: If `sample_rate_hz * channel_count` exceeds it, `max_duration_s` is divided
                by their ratio.

        Raises:
            InputError: If the file is not supported audio.
            LimitError: If the duration exceeds the limit.
        """
        self._decoder = decoder = _create_decoder(file)
        self.sample_rate_hz, self.channel_count = decoder.sample_rate_hz, decoder.channel_count
        self.expected_duration_s = decoder.expected_duration_s
        sample_budget = max_samples_per_s / (self.sample_rate_hz * self.channel_count)
        self._max_duration_s = max_duration_s * min(sample_budget, 1)
        if (self.expected_duration_s or 0) > self._max_duration_s:
            if decoder.exceeds_duration(self._max_duration_s + DURATION_TOLERANCE_S):
                raise LimitError(TOO_LONG_MESSAGE.format(self._max_duration_s))
            self.expected_duration_s = None

    def iter_blocks(self, sample_rate_hz: int | None = None) -> Iterator[Floats]:
        """Decode the stream from its start.

        Args:
            sample_rate_hz: Output sample rate. Defaults to the file's.

        Yields:
            (channels, samples) float32 blocks.

        Raises:
            InputError: If the stream is damaged.
            LimitError: If the duration exceeds the limit.
        """
        output_rate_hz, sample_count = sample_rate_hz or self.sample_rate_hz, 0
        for block in self._decoder.iter_blocks(output_rate_hz):
            check_cancelled()
            sample_count += block.shape[1]
            if sample_count > (self._max_duration_s + DURATION_TOLERANCE_S) * output_rate_hz:
                raise LimitError(TOO_LONG_MESSAGE.format(self._max_duration_s))
            yield block


class AudioBuffer:
    """Audio in memory, as (channels, samples) float32 in `samples`."""

    def __init__(self, samples: Floats, sample_rate_hz: int) -> None:
        self.samples = validate_samples(np.atleast_2d(np.asarray(samples, np.float32)))
        self.sample_rate_hz, self.channel_count = sample_rate_hz, len(self.samples)
        self.expected_duration_s: float | None = self.samples.shape[1] / max(sample_rate_hz, 1)
        validate_format(sample_rate_hz, self.channel_count)

    def iter_blocks(self, sample_rate_hz: int | None = None) -> Iterator[Floats]:
        """Iterate over the samples from the start.

        Args:
            sample_rate_hz: Output sample rate. Defaults to the buffer's.

        Returns:
            (channels, samples) float32 blocks.
        """
        output_rate_hz = sample_rate_hz or self.sample_rate_hz
        return resample_blocks(split_blocks(self.samples), self.sample_rate_hz, output_rate_hz)


def read_samples(source: AudioSource, sample_rate_hz: int | None = None) -> Floats:
    """Read a whole source into memory.

    Args:
        source: Audio to read.
        sample_rate_hz: Output sample rate. Defaults to the source's.

    Returns:
        (channels, samples) float32 audio.
    """
    empty = np.empty((source.channel_count, 0), np.float32)
    return np.concatenate([empty, *source.iter_blocks(sample_rate_hz)], axis=1)


def read_short_audio(source: AudioSource, max_duration_s: float, sample_rate_hz: int) -> Floats | None:
    """Read a source into memory unless it is long. At most `max_duration_s` is decoded.

    Args:
        source: Audio to read.
        max_duration_s: Maximum duration of the decoded samples.
        sample_rate_hz: Output sample rate.

    Returns:
        (channels, samples) float32 audio, or None if `source` is longer than `max_duration_s`.
    """
    blocks, sample_count = [], 0
    for block in source.iter_blocks(sample_rate_hz):
        sample_count += block.shape[1]
        if sample_count > (max_duration_s + DURATION_TOLERANCE_S) * sample_rate_hz:
            return None
        blocks.append(block)
    if len(blocks) == 1:
        return blocks[0]
    return np.concatenate(blocks, axis=1) if blocks else np.empty((source.channel_count, 0), np.float32)


@contextmanager
def attribute_errors_to(name: str) -> Iterator[None]:
    """Prefix the message of an `InputError` with `name`, unless it already names its input.

    Args:
        name: File path or parameter name.

    Yields:
        Nothing.

    Raises:
        InputError: The error of the enclosed code, with the same type.
    """
    try:
        yield
    except InputError as error:
        if not hasattr(error, "input_name"):
            vars(error)["input_name"] = name
            error.args = (f"{name}: {error}",)
        raise


@contextmanager
def open_audio_file(path: str | os.PathLike[str], max_duration_s: float = math.inf) -> Iterator[AudioFile]:
    """Open an audio file by its path.

    Args:
        path: File to decode.
        max_duration_s: Maximum duration.

    Yields:
        The open source.

    Raises:
        InputError: If decoding or processing fails. The message starts with `path`.
    """
    with attribute_errors_to(os.fspath(path)):
        try:
            file = Path(path).open("rb")  # noqa: SIM115
        except (OSError, ValueError) as error:
            raise InputError(f"{getattr(error, 'strerror', None) or error}.") from error
        with file:
            if not file.seekable():
                raise InputError("A pipe cannot be read twice. Save the audio as a file.")
            yield AudioFile(file, max_duration_s)


def read_audio_file(path: str | os.PathLike[str], sample_rate_hz: int | None = None) -> AudioBuffer:
    """Decode a whole file into memory.

    Args:
        path: File to decode.
        sample_rate_hz: Output sample rate. Defaults to the file's.

    Returns:
        The decoded audio.

    Raises:
        InputError: If decoding fails. The message starts with `path`.
    """
    with open_audio_file(path) as source:
        return AudioBuffer(read_samples(source, sample_rate_hz), sample_rate_hz or source.sample_rate_hz)
