"""The supported audio formats and their limits."""

from roomprint.array_types import Floats
from roomprint.errors import InputError

FORMATS = "WAV, FLAC, AIFF, MP3, M4A, Ogg, Opus, WebM or a video"
RATE_LIMITS_HZ = (8000, 384_000)
MAX_CHANNELS = 16
MAX_SAMPLE_MAGNITUDE = 2.0**32  # some editors save floats on the scale of 32-bit integers
TOO_LONG_MESSAGE = "The audio is longer than the limit of {:g} s. Use a shorter part."
NO_SAMPLES_MESSAGE = "The file has a header but no samples. Record or export it again."


def validate_format(sample_rate_hz: int, channel_count: int) -> None:
    """Check a stream's format against the limits.

    Args:
        sample_rate_hz: Sample rate.
        channel_count: Number of channels.

    Raises:
        InputError: If either is out of range.
    """
    min_rate_hz, max_rate_hz = RATE_LIMITS_HZ
    if not min_rate_hz <= sample_rate_hz <= max_rate_hz:
        raise InputError(
            f"The sample rate is {sample_rate_hz} Hz. Save the audio at {min_rate_hz} to {max_rate_hz} Hz."
        )
    if not 1 <= channel_count <= MAX_CHANNELS:
        raise InputError(f"The audio has {channel_count} channels. Save it with 1 to {MAX_CHANNELS}.")


def validate_samples(samples: Floats) -> Floats:
    """Check that all samples are finite and of a plausible magnitude.

    Args:
        samples: Audio of any shape.

    Returns:
        `samples`.

    Raises:
        InputError: If a sample is NaN or exceeds `MAX_SAMPLE_MAGNITUDE`.
    """
    if not -MAX_SAMPLE_MAGNITUDE <= samples.min(initial=0) <= samples.max(initial=0) <= MAX_SAMPLE_MAGNITUDE:
        raise InputError("The audio has samples that are NaN, infinite or larger than 2^32. Export it again.")
    return samples
