"""The measurement sweep for HTTP, the CLI and the Python API."""

import io
from typing import BinaryIO

from roomprint.acoustics.sweep import synthesize_sweep
from roomprint.array_types import Floats
from roomprint.errors import InputError

DEFAULT_RATE_HZ = 48_000
MIN_RATE_HZ, MAX_RATE_HZ = 8000, 192_000


def generate_sweep(sample_rate_hz: int = DEFAULT_RATE_HZ) -> tuple[Floats, int]:
    """Generate the sweep to play in a room. `estimate` and `analyze` recognize recordings of it.

    Args:
        sample_rate_hz: The player's sample rate. The recorder's may differ.

    Returns:
        The (samples,) signal and `sample_rate_hz`.

    Raises:
        InputError: If `sample_rate_hz` is not an integer in the supported range.
    """
    if not MIN_RATE_HZ <= sample_rate_hz <= MAX_RATE_HZ:
        raise InputError(
            f"sample_rate_hz must be an integer from {MIN_RATE_HZ} to {MAX_RATE_HZ}, got {sample_rate_hz!r}."
        )
    return synthesize_sweep(sample_rate_hz), sample_rate_hz


def write_sweep(file: BinaryIO, sample_rate_hz: int) -> None:
    """Write the sweep as a mono 16-bit WAV, which every player supports.

    Args:
        file: Binary file.
        sample_rate_hz: The player's sample rate.

    Raises:
        InputError: If `sample_rate_hz` is not an integer in the supported range.
    """
    import soundfile as sf

    buffer = io.BytesIO()  # libsndfile would swallow a write error of `file`
    sf.write(buffer, *generate_sweep(sample_rate_hz), "PCM_16", format="WAV")
    file.write(buffer.getvalue())
