"""Impulse response analysis for HTTP, the CLI and the Python API."""

from dataclasses import dataclass

from roomprint.acoustics.bands import BANDS_HZ
from roomprint.acoustics.rir_analysis import (
    MAX_RECORDING_S,
    NO_DECAY_MESSAGE,
    ChannelAnalysis,
    analyze_channels,
)
from roomprint.acoustics.rir_extraction import extract_impulse_response, extract_sweep_response
from roomprint.assessment.compliance import Assessment
from roomprint.assessment.enums import Use
from roomprint.assessment.requirements import Requirements, parse_enum, validate_occupancy
from roomprint.audio.decoding import AudioSource
from roomprint.errors import InputError
from roomprint.estimation.impulse import NO_IMPULSE_MESSAGE, observe_response, read_measurement
from roomprint.estimation.model import Model
from roomprint.estimation.observation import ObservationKind
from roomprint.estimation.observation_table import build_observation_table
from roomprint.estimation.results import KnownSize
from roomprint.estimation.room_estimate import build_fused_estimate, fuse_period
from roomprint.notices import Notice
from roomprint.services.assessment import assess
from roomprint.services.audio_input import AudioInput, open_audio
from roomprint.services.estimation import load_model


@dataclass(frozen=True)
class Analysis(ChannelAnalysis):
    """The metrics of the first usable channel, and what applies to the whole recording.

    Attributes:
        kind: `impulse` or `sweep`.
        bands_hz: Center frequencies of the octaves.
        channels: Every usable channel, the first included.
        assessment: The verdict from all channels, if a use was given.
        notices: Problems of the recording.
    """

    kind: ObservationKind
    bands_hz: list[int]
    channels: list[ChannelAnalysis]
    assessment: Assessment | None
    notices: list[Notice]


@dataclass(frozen=True)
class AssessmentRequest:
    """What a verdict needs besides the recording. `model` supplies the prior."""

    use: Use
    occupants: int
    size: KnownSize
    model: Model


def analyze_source(
    source: AudioSource, request: AssessmentRequest | None = None, include_curves: bool = False
) -> Analysis:
    """Analyze an open source.

    Args:
        source: A measured impulse response, claps, a balloon or a recording of the sweep.
        request: If given, the room is assessed too.
        include_curves: Whether to return the decay curves.

    Returns:
        The analysis.

    Raises:
        InputError: If the audio has no impulse or sweep with a measurable decay.
        LimitError: If it is longer than `MAX_RECORDING_S`.
    """
    samples, sample_rate_hz = read_measurement(source)
    if (samples == samples[:, :1]).all():
        raise InputError("The recording is silent. Check that the microphone is on, and record again.")
    sweep_response = extract_sweep_response(samples, sample_rate_hz)
    if not (response := sweep_response or extract_impulse_response(samples, sample_rate_hz)):
        raise InputError(NO_IMPULSE_MESSAGE)
    channels, notices = analyze_channels(response, include_curves)
    assessment = None
    if request:
        if not (observation := observe_response(response, samples.shape[1] / sample_rate_hz)):
            raise InputError(NO_DECAY_MESSAGE)
        period = fuse_period(build_observation_table(["response"], [observation]))
        estimate = build_fused_estimate(period, request.model, request.size)
        assessment = assess(estimate, request.use, request.occupants)
    return Analysis(
        **vars(channels[0]),
        kind=ObservationKind.SWEEP if sweep_response else ObservationKind.IMPULSE,
        bands_hz=list(BANDS_HZ),
        channels=channels,
        assessment=assessment,
        notices=notices,
    )


def analyze(
    response: AudioInput,
    use: Use | str | None = None,
    *,
    dimensions_m: tuple[float, float, float] | None = None,
    volume_m3: float | None = None,
    occupants: int = 0,
    decay_curves: bool = False,
) -> Analysis:
    """Compute the ISO 3382 metrics and the STI of an impulse response, claps, a balloon or the sweep.

    Args:
        response: A file path, or `(samples, sample_rate_hz)`.
        use: If given, the room is assessed against the standard for this use.
        dimensions_m: Length, width and height, for the assessment.
        volume_m3: The volume, for the assessment.
        occupants: People who use the room and were absent from the recording, for the assessment.
        decay_curves: Whether to return the decay curves.

    Returns:
        The analysis.

    Raises:
        InputError: If an argument is invalid, or the audio has no impulse or sweep with a measurable decay.
    """
    request = build_assessment_request(use, KnownSize(volume_m3, dimensions_m), occupants)
    with open_audio(response, MAX_RECORDING_S, name="response") as source:
        return analyze_source(source, request, decay_curves)


def build_assessment_request(
    use: Use | str | None, size: KnownSize, occupants: int, model: Model | None = None
) -> AssessmentRequest | None:
    """Validate the arguments of an assessment before any audio is read.

    Args:
        use: Selects the standard.
        size: The known size.
        occupants: People who use the room and were absent from the recording.
        model: Defaults to the bundled one.

    Returns:
        The request, or None without a use.

    Raises:
        InputError: If an argument is invalid, or is given without `use`.
    """
    if use is None:
        if occupants or size != KnownSize():
            raise InputError("The size and the occupants affect only the verdict, which requires `use`.")
        return None
    use = parse_enum(Use, use, "use")
    validate_occupancy(Requirements(use, occupants).occupants, size)
    return AssessmentRequest(use, occupants, size, model or load_model())
