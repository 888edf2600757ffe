"""Opens the audio arguments of the Python API and the CLI."""

import math
import numbers
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np

from roomprint.array_types import Floats
from roomprint.audio.decoding import AudioBuffer, AudioSource, attribute_errors_to, open_audio_file
from roomprint.audio.formats import MAX_CHANNELS
from roomprint.errors import InputError
from roomprint.services.progress import track_progress

# A path, or samples and their rate as `soundfile.read` returns them: (samples,) or (samples, channels).
AudioInput: TypeAlias = str | os.PathLike[str] | tuple[Floats, int]


def _convert_array(samples: object, sample_rate_hz: object) -> AudioBuffer:
    if not isinstance(sample_rate_hz, numbers.Real) or sample_rate_hz % 1 != 0:
        raise InputError(
            f"sample_rate_hz must be an integer, got {sample_rate_hz!r:.40}. Pass (samples, sample_rate_hz)."
        )
    try:
        array = np.asarray(samples)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"samples cannot be converted to an array: {error}") from error
    if array.dtype.kind not in "fiu":
        raise InputError(f"samples must be real numbers, got dtype {array.dtype}.")
    if array.ndim not in (1, 2) or not array.size or array.size > MAX_CHANNELS * len(array):
        raise InputError(
            f"samples must have the shape (samples,) or (samples, channels), with 1 to {MAX_CHANNELS} "
            f"channels and at least one sample, got {array.shape}."
        )
    if array.dtype in (np.uint8, np.int16, np.int32):  # PCM, as `scipy.io.wavfile.read` returns it
        limits = np.iinfo(array.dtype)
        half_range = (limits.max - limits.min + 1) / 2
        array = (array.astype(np.float32) - (limits.min + half_range)) / half_range
    with np.errstate(over="ignore"):  # `AudioBuffer` rejects what overflows float32
        return AudioBuffer(array.T, int(float(sample_rate_hz)))


@contextmanager
def open_audio(
    audio: AudioInput, max_duration_s: float = math.inf, *, name: str = "audio"
) -> Iterator[AudioSource]:
    """Open `audio` as an AudioSource.

    An `InputError` in the `with` block is attributed to this input, so validate other arguments first or
    enclose them in their own `attribute_errors_to`.

    Args:
        audio: A file path, or `(samples, sample_rate_hz)`.
        max_duration_s: Maximum duration of a file.
        name: What error messages call `audio` if it is not a path.

    Yields:
        The open source.

    Raises:
        InputError: If `audio` is invalid. The message starts with the file path or `name`.
    """
    if isinstance(audio, str | os.PathLike) and isinstance(os.fspath(audio), str):
        with open_audio_file(audio, max_duration_s) as source:
            yield track_progress(source, Path(audio).name)
        return
    with attribute_errors_to(name):
        if not isinstance(audio, tuple) or len(audio) != 2:
            raise InputError(f"Expected a path or (samples, sample_rate_hz), got {type(audio).__name__}.")
        yield _convert_array(*audio)
