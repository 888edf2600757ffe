"""A separation's options, and the checks on them and on the recording."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from roomprint.errors import InputError, format_validation_errors
from roomprint.separation.channels import ChannelStatistics
from roomprint.separation.method import Method, Output
from roomprint.separation.source_counting import MAX_SOURCES

MIN_SPACING_M, MAX_SPACING_M = 0.005, 1.0
MIN_DURATION_S = 0.5


def _split_numbers(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


class SeparationOptions(BaseModel):
    """The request's parameters, under their public names. Build them with `parse_options`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    sources: Annotated[int, Field(ge=1, le=MAX_SOURCES)] | None = None
    mic_spacing_m: Annotated[float, Field(ge=MIN_SPACING_M, le=MAX_SPACING_M)] | None = None
    method: Method = Method.REFINED
    output: Output = Output.IMAGES
    channels: Annotated[tuple[int, ...] | None, BeforeValidator(_split_numbers)] = None
    diagnostics: bool = False

    @field_validator("channels")
    @classmethod
    def _validate_channels(cls, channels: tuple[int, ...] | None) -> tuple[int, ...] | None:
        if channels is not None and not (len(channels) == len(set(channels)) == 2 and min(channels) >= 1):
            raise ValueError("Input should be two different channel numbers counted from 1, such as 1,3")
        return channels


def parse_options(**values: Any) -> SeparationOptions:
    """Validate a separation's options.

    Args:
        **values: The fields of `SeparationOptions`. `channels` may be text such as "1,3".

    Returns:
        The options.

    Raises:
        InputError: If a value is invalid.
    """
    try:
        return SeparationOptions(**values)
    except ValidationError as error:
        raise InputError(format_validation_errors(error.errors())) from None


def validate_channels(channel_count: int, options: SeparationOptions) -> None:
    """Check the channel count before the recording is read.

    Args:
        channel_count: The recording's channel count.
        options: The request's parameters.

    Raises:
        InputError: If a requested channel does not exist, or the request needs two and there is one.
    """
    if options.channels and max(options.channels) > channel_count:
        raise InputError(
            f"channels must be between 1 and the recording's channel count of {channel_count}, "
            f"got {options.channels}."
        )
    if channel_count == 1:
        validate_mono_request("It has one channel", options)


def validate_mono_request(cause: str, options: SeparationOptions) -> None:
    """Check that a request can be served from one channel.

    Args:
        cause: Why the recording is mono.
        options: The request's parameters.

    Raises:
        InputError: Unless the request is for the speech of one talker.
    """
    if options.output is Output.IMAGES or (options.sources or 1) > 1:
        raise InputError(
            f"The recording is mono. {cause}. Separation needs two microphones: record in stereo, without "
            "echo cancellation. To clean a single talker, use output=speech."
        )


def validate_signal(statistics: ChannelStatistics, sample_rate_hz: int) -> None:
    """Check a recording after it has been read.

    Args:
        statistics: Its statistics.
        sample_rate_hz: Its sample rate.

    Raises:
        InputError: If it is too short or silent.
    """
    if (duration_s := statistics.sample_count / sample_rate_hz) < MIN_DURATION_S:
        raise InputError(
            f"The recording lasts {duration_s:.2f} s, shorter than the minimum of {MIN_DURATION_S} s. "
            "Use a longer one."
        )
    if not statistics.covariance.any():
        raise InputError("The recording is silent. Check that the microphones are on, and record again.")
