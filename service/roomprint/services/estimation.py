"""Use cases that estimate a room from audio, without a database."""

import os
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from roomprint.assessment.requirements import parse_enum
from roomprint.audio.decoding import AudioSource
from roomprint.errors import InputError
from roomprint.estimation.impulse import observe_impulse
from roomprint.estimation.intervals import build_estimate
from roomprint.estimation.model import Model
from roomprint.estimation.observation import Observation, ObservationKind
from roomprint.estimation.observation_table import build_observation_table
from roomprint.estimation.results import Estimate, KnownSize, Position, build_position
from roomprint.estimation.room_estimate import (
    FusedEstimate,
    build_fused_estimate,
    compute_precision,
    fuse_period,
)
from roomprint.estimation.speech import observe_speech
from roomprint.notices import Notice
from roomprint.services.audio_input import AudioInput, open_audio
from roomprint.services.recording_source import RecordingSource


@dataclass(frozen=True)
class RecordingEstimate:
    """What one observation determines by itself. The HTTP schema of the same name documents the fields."""

    kind: ObservationKind
    duration_s: float
    model: str
    notices: list[Notice]
    estimate: Estimate
    precision: list[float]
    position: Position | None


@lru_cache(maxsize=2)
def _load_cached_model(path: Path | None, modified_ns: int) -> Model:
    return Model(path)


def load_model(path: str | os.PathLike[str] | None = None) -> Model:
    """Load an estimator, or reuse it if its file has not changed.

    Args:
        path: An ONNX file. The default is the bundled model.

    Returns:
        The model.

    Raises:
        InputError: If `path` is not the path of a file.
    """
    if path is None:
        return _load_cached_model(None, 0)
    if not isinstance(path, str | os.PathLike) or not Path(path).is_file():
        raise InputError(f"model must be the path of an ONNX file, got {str(path)!r:.200}.")
    return _load_cached_model(Path(path), Path(path).stat().st_mtime_ns)


def observe_recording(source: AudioSource, model: Model, kind: ObservationKind | None = None) -> Observation:
    """Analyze a recording of any kind.

    Args:
        source: The audio. It is decoded once.
        model: The estimator for speech.
        kind: What excited the room. The default is to detect it.

    Returns:
        The observation, with its id and fingerprint.
    """
    recording = source if isinstance(source, RecordingSource) else RecordingSource(source)
    observation = observe_impulse(recording, kind) or observe_speech(recording, model)
    observation_id, fingerprint = recording.compute_identity()
    return replace(observation, id=observation_id, fingerprint=fingerprint)


def describe_observation(observation: Observation, model: Model) -> RecordingEstimate:
    """Estimate a room from one observation.

    Args:
        observation: The observation.
        model: Supplies the prior and the calibration.

    Returns:
        The estimate, with the observation's own fields.
    """
    likelihood, is_speech = observation.likelihood, observation.kind is ObservationKind.SPEECH
    return RecordingEstimate(
        kind=observation.kind,
        duration_s=observation.duration_s,
        model=observation.model,
        notices=observation.notices,
        estimate=build_estimate(
            likelihood, model, measurement_variance=None if is_speech else likelihood.independent_variance
        ),
        precision=compute_precision(likelihood),
        position=build_position(observation.position) if observation.position else None,
    )


def estimate(
    *recordings: AudioInput,
    dimensions_m: tuple[float, float, float] | None = None,
    volume_m3: float | None = None,
    kind: ObservationKind | str | None = None,
    model: str | os.PathLike[str] | None = None,
) -> FusedEstimate:
    """Estimate a room from recordings of speech, claps or sweeps in it. Their order does not matter.

    Args:
        *recordings: File paths, or `(samples, sample_rate_hz)`. The same audio counts once.
        dimensions_m: Length, width and height, which replace the estimated volume and surface.
        volume_m3: Replaces the estimated volume.
        kind: `speech`, `impulse` or `sweep`, for all recordings. The default is to detect each one's.
        model: An ONNX file in place of the bundled estimator.

    Returns:
        The fused estimate. Its notices include each recording's, prefixed with the recording's name.

    Raises:
        InputError: If an argument is invalid. The message names the recording or the parameter.
    """
    if not recordings:
        raise InputError("recordings is empty. Pass at least one recording.")
    size, estimator = KnownSize(volume_m3, dimensions_m), load_model(model)
    selected_kind = None if kind is None else parse_enum(ObservationKind, kind, "kind")
    by_id: dict[str, tuple[str, Observation]] = {}
    for number, recording in enumerate(recordings, 1):
        name = os.fspath(recording) if isinstance(recording, str | os.PathLike) else f"recording {number}"
        with open_audio(recording, name=name) as source:
            observation = observe_recording(source, estimator, selected_kind)
        by_id.setdefault(observation.id, (name, observation))
    names, observations = zip(*by_id.values(), strict=True)
    fused = build_fused_estimate(fuse_period(build_observation_table(names, observations)), estimator, size)
    recording_notices = [
        Notice(notice.code, f"{recording.id}: {notice.message}")
        for recording in fused.recordings
        for notice in recording.notices
    ]
    return replace(fused, notices=recording_notices + fused.notices)
