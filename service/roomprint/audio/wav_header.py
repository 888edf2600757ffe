"""Locates the samples of a WAV file, also where the header's data size is stale."""

import io
import struct
from dataclasses import dataclass
from typing import BinaryIO

from roomprint.errors import InputError

PCM_FORMAT_TAG = 1
MAX_CHUNKS_BEFORE_DATA = 64
MAX_IGNORED_TRAILER_BYTES = 256  # padding or an ID3v1 tag; as audio it would last a few milliseconds
TRAILER_SIGNATURES = (b"LIST", b"ID3", b"id3 ", b"APETAGEX")

_CHUNK_HEADER = struct.Struct("<4sI")
_FORMAT_CHUNK = struct.Struct("<HHIIHH")


@dataclass(frozen=True)
class WavHeader:
    """The layout of a RIFF or RF64 file.

    Attributes:
        sample_rate_hz: Sample rate.
        channel_count: Number of interleaved channels.
        is_pcm16: Whether the samples are plain little-endian 16-bit integers.
        data_offset: Byte offset of the first sample.
        data_size: Size of the samples in bytes, corrected if it was stale.
        is_stale: Whether samples continue past the declared size, to the end of the file.
    """

    sample_rate_hz: int
    channel_count: int
    is_pcm16: bool
    data_offset: int
    data_size: int
    is_stale: bool


def _has_samples_at(file: BinaryIO, offset: int, file_size: int) -> bool:
    """Tell whether the bytes after the declared data are more samples, and not metadata."""
    if file_size - offset <= MAX_IGNORED_TRAILER_BYTES:
        return False
    file.seek(offset)
    trailer = file.read(_CHUNK_HEADER.size + 1)
    if trailer.startswith(b"RIFF"):
        raise InputError("The file consists of several concatenated WAV files. Join them in an audio editor.")
    for candidate in (trailer, trailer[1:]):  # an odd size may be followed by a pad byte
        chunk_id, size = _CHUNK_HEADER.unpack_from(candidate)
        is_chunk = all(32 <= byte < 127 for byte in chunk_id) and size <= file_size - offset
        if is_chunk or candidate.startswith(TRAILER_SIGNATURES):
            return False
    return True


def read_wav_header(file: BinaryIO) -> WavHeader | None:
    """Parse the chunks of a WAV file up to its samples.

    A recorder that is interrupted leaves the data size of its last header update, and decoders stop there.

    Args:
        file: Seekable binary file.

    Returns:
        The header, or None if `file` is not a well-formed little-endian WAV.

    Raises:
        InputError: If another WAV file follows the samples.
    """
    file_size = file.seek(0, io.SEEK_END)
    file.seek(0)
    signature = file.read(12)
    if signature[:4] not in (b"RIFF", b"RF64") or signature[8:] != b"WAVE":
        return None
    offset, format_fields, rf64_data_size = 12, None, None
    try:
        for _ in range(MAX_CHUNKS_BEFORE_DATA):
            file.seek(offset)
            chunk_id, size = _CHUNK_HEADER.unpack(file.read(_CHUNK_HEADER.size))
            offset += _CHUNK_HEADER.size
            if chunk_id == b"fmt ":
                format_fields = _FORMAT_CHUNK.unpack(file.read(_FORMAT_CHUNK.size))
            elif chunk_id == b"ds64":
                _, rf64_data_size = struct.unpack("<QQ", file.read(16))
            elif chunk_id == b"data" and format_fields:
                format_tag, channel_count, sample_rate_hz, _, frame_size, bit_depth = format_fields
                is_pcm16 = (format_tag, bit_depth, frame_size) == (PCM_FORMAT_TAG, 16, 2 * channel_count)
                size = size if rf64_data_size is None else rf64_data_size
                is_stale = _has_samples_at(file, offset + size, file_size)
                size = file_size - offset if is_stale else min(size, file_size - offset)
                return WavHeader(sample_rate_hz, channel_count, is_pcm16, offset, size, is_stale)
            offset += size + size % 2
    except struct.error:
        pass  # the file ends inside a header; FFmpeg reports that
    return None
