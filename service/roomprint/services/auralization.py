"""Auralization: convolves dry audio with a measured, simulated or synthesized impulse response."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, BinaryIO, TypeAlias

import numpy as np
from pydantic import Field

from roomprint.array_types import Floats
from roomprint.assessment.enums import Material, Use
from roomprint.audio.decoding import AudioBuffer, AudioFile, AudioSource, attribute_errors_to
from roomprint.audio.wav import compute_unclipping_gain, write_wav
from roomprint.errors import InputError
from roomprint.estimation.position import DRR
from roomprint.estimation.results import Estimate, KnownSize
from roomprint.estimation.room_estimate import FusedEstimate
from roomprint.rendering.convolution import MAX_RIR_DURATION_S, convolve_blocks, read_rir
from roomprint.rendering.enums import SpatialFormat
from roomprint.rendering.hrtf import Hrtf
from roomprint.rendering.options import InputModel, SpatialOptions
from roomprint.rendering.rir_synthesis import (
    SAMPLE_RATE_LIMITS_HZ,
    choose_placement,
    compute_default_dimensions_m,
    synthesize_rir,
)
from roomprint.rendering.scene import Scene, render_scene
from roomprint.services.assessment import assess, predict_treated_rt60_s
from roomprint.services.audio_input import AudioInput, open_audio

if TYPE_CHECKING:
    from roomprint.store.repository import Room


@dataclass(frozen=True)
class ImpulseResponse:
    """The result of `estimated_response`.

    Attributes:
        samples: (channels, samples), starting at the emission time.
        rate_hz: The sample rate.
    """

    samples: Floats
    rate_hz: int


RoomInput: TypeAlias = AudioInput | ImpulseResponse | Scene | Estimate


class RenderOptions(SpatialOptions):
    """Every option of an auralization. `estimated_response` documents the fields."""

    distance_m: float | None = None
    dimensions_m: tuple[float, float, float] | None = None
    treatment: Material | None = None
    use: Use | None = None
    occupants: int | None = None
    rt60_limits_s: tuple[float, float] | None = None


def load_hrtf(sofa: str | os.PathLike[str] | BinaryIO | None) -> Hrtf | None:
    """Read the user's HRTF.

    Args:
        sofa: The path of a SOFA file, the open file, or None.

    Returns:
        The HRTF, or None.

    Raises:
        InputError: If the file cannot be read. The message starts with its path, or with `hrtf`.
    """
    if sofa is None:
        return None
    from roomprint.rendering.sofa import read_sofa  # imports h5py

    if not isinstance(sofa, str | os.PathLike):
        with attribute_errors_to("hrtf"):
            if not hasattr(sofa, "seek"):
                raise InputError(f"Expected the path of a SOFA file, got {type(sofa).__name__}.")
            return read_sofa(sofa)
    with attribute_errors_to(os.fspath(sofa)):
        try:
            with Path(sofa).open("rb") as file:
                return read_sofa(file)
        except OSError as error:
            raise InputError(f"{error.strerror}.") from error


def apply_room_defaults(options: RenderOptions, room: "Room") -> RenderOptions:
    """Complete the options from a stored room's description.

    Args:
        options: The request's options, which take precedence.
        room: The stored room.

    Returns:
        The completed options. The stored occupants apply only to a treatment, so that an untreated
        room has the RT60 of its estimate.
    """
    defaults = {
        "use": room.use,
        "rt60_limits_s": room.rt60_limits_s,
        "occupants": room.occupants if options.treatment else None,
    }
    return options.replace(
        **{name: value for name, value in defaults.items() if getattr(options, name) is None}
    )


def _select_rt60_s(estimate: Estimate, options: RenderOptions) -> Floats:
    use, occupants, limits_s = options.use, options.occupants or 0, options.rt60_limits_s
    rt60_s = estimate.rt60_s
    if options.treatment:
        rt60_s = predict_treated_rt60_s(estimate, use, options.treatment, occupants, limits_s)
    elif occupants:
        rt60_s = [band.rt60_s for band in assess(estimate, use, occupants, rt60_limits_s=limits_s).bands]
    return np.array([band.value for band in rt60_s])


def _compute_median_drr_db(estimate: FusedEstimate) -> float | None:
    drr_db = np.array(
        [one.position.mean[DRR] for one in estimate.recordings if one.position and not one.is_outlier]
    )
    return float(np.nanmedian(drr_db)) if np.isfinite(drr_db).any() else None


def synthesize_room_rir(estimate: Estimate, options: RenderOptions, sample_rate_hz: int) -> AudioBuffer:
    """Synthesize the impulse response of an estimated room.

    Args:
        estimate: The room as it was recorded.
        options: Its treatment, and the listener.
        sample_rate_hz: Clipped to `SAMPLE_RATE_LIMITS_HZ`.

    Returns:
        The impulse response.

    Raises:
        InputError: If an option does not apply to the room.
    """
    dimensions_m, drr_db = KnownSize(dimensions_m=options.dimensions_m).dimensions_m, None
    if isinstance(estimate, FusedEstimate):
        dimensions_m, drr_db = dimensions_m or estimate.size.dimensions_m, _compute_median_drr_db(estimate)
    size_m = np.array(dimensions_m or compute_default_dimensions_m(estimate.volume_m3.value))
    # The placement comes from the room as recorded, so that a treatment does not move the listener.
    recorded_rt60_s = np.array([band.value for band in estimate.rt60_s])
    placement = choose_placement(
        size_m,
        recorded_rt60_s,
        options.distance_m,
        options.elevation_deg or 0,
        drr_db,
    )
    sample_rate_hz = int(np.clip(sample_rate_hz, *SAMPLE_RATE_LIMITS_HZ))
    rir = synthesize_rir(size_m, _select_rt60_s(estimate, options), placement, options, sample_rate_hz)
    return AudioBuffer(rir, sample_rate_hz)


@contextmanager
def _open_input(
    audio: AudioInput | AudioFile, name: str, max_duration_s: float = math.inf
) -> Iterator[AudioSource]:
    if isinstance(audio, AudioFile):
        with attribute_errors_to(name):
            yield audio
    else:
        with open_audio(audio, max_duration_s, name=name) as source:
            yield source


def _reject_unused_options(options: RenderOptions, used: type[InputModel], room_kind: str) -> None:
    if unused := sorted(options.model_dump(exclude_defaults=True).keys() - used.model_fields.keys()):
        raise InputError(
            f"{', '.join(unused)} cannot apply to {room_kind}. Use an estimated room, or omit it."
        )


def _load_rir(room: RoomInput | AudioFile, options: RenderOptions, sample_rate_hz: int) -> Floats:
    if isinstance(room, Estimate):
        return read_rir(synthesize_room_rir(room, options, sample_rate_hz), sample_rate_hz)
    if isinstance(room, Scene):
        _reject_unused_options(options, SpatialOptions, "a scene")
        return read_rir(render_scene(room, options, sample_rate_hz), sample_rate_hz)
    _reject_unused_options(options, InputModel, "an impulse response")
    if isinstance(room, ImpulseResponse):
        room = room.samples.T, room.rate_hz
    name = "impulse_response" if isinstance(room, AudioFile) else "room"
    with _open_input(room, name, MAX_RIR_DURATION_S) as source:
        return read_rir(source, sample_rate_hz)


@contextmanager
def _open_auralization(
    dry: AudioInput | AudioFile, room: RoomInput | AudioFile, options: RenderOptions
) -> Iterator[tuple[Iterator[Floats], int]]:
    """Yield the output blocks and their sample rate. `dry` is closed while errors of `room` can arise."""
    name = "file" if isinstance(dry, AudioFile) else "dry"
    with _open_input(dry, name) as source:
        sample_rate_hz = source.sample_rate_hz
    rir = _load_rir(room, options, sample_rate_hz)
    with _open_input(dry, name) as source:
        yield convolve_blocks(source, rir), sample_rate_hz


def write_auralization(
    file: BinaryIO, dry: AudioInput | AudioFile, room: RoomInput | AudioFile, options: RenderOptions
) -> float:
    """Auralize audio of any length into a float WAV file.

    Args:
        file: A readable, writable and seekable file.
        dry: The input signal.
        room: An impulse response, a scene or an estimated room.
        options: The listener, and for an estimated room its treatment.

    Returns:
        The linear gain applied to prevent clipping, or 1.

    Raises:
        InputError: If the audio or the room is invalid, or an option does not apply to the room.
    """
    with _open_auralization(dry, room, options) as (blocks, sample_rate_hz):
        return write_wav(file, blocks, sample_rate_hz)


def auralize(dry: AudioInput, room: RoomInput, **options: Any) -> tuple[Floats, int]:
    """Convolve dry audio with a room's impulse response.

    Args:
        dry: A file path, or `(samples, sample_rate_hz)`.
        room: An impulse response in the same form, a `Scene`, or the result of `estimate` or
            `estimated_response`.
        **options: For an estimate, any optional parameter of `estimated_response`. For a scene,
            `azimuth_deg`, `elevation_deg`, `format` and `hrtf`.

    Returns:
        The (samples, channels) result, attenuated if it would clip, and the sample rate of `dry`.

    Raises:
        InputError: If the audio or the room is invalid, or an option does not apply to the room.
    """
    render_options = RenderOptions().replace(**options | {"hrtf": load_hrtf(options.get("hrtf"))})
    with _open_auralization(dry, room, render_options) as (blocks, sample_rate_hz):
        wet = np.concatenate(list(blocks), axis=1)
    wet *= compute_unclipping_gain(float(max(wet.max(), -wet.min())))
    return wet.T, sample_rate_hz


def estimated_response(
    estimate: Estimate,
    rate_hz: Annotated[int, Field(ge=8000, le=384_000)],
    distance_m: float | None = None,
    dimensions_m: tuple[float, float, float] | None = None,
    treatment: Material | None = None,
    use: Use | None = None,
    *,
    occupants: int | None = None,
    rt60_limits_s: tuple[float, float] | None = None,
    azimuth_deg: float | None = None,
    elevation_deg: float | None = None,
    format: SpatialFormat = SpatialFormat.STEREO,
    hrtf: str | os.PathLike[str] | None = None,
) -> ImpulseResponse:
    """Synthesize an impulse response with an estimated room's size and RT60.

    Args:
        estimate: The result of `estimate`.
        rate_hz: The sample rate of the result.
        distance_m: From the talker to the listener. The default reproduces the recordings' DRR.
        dimensions_m: Length, width and height. The default is the estimate's, or typical proportions.
        treatment: Render the room after the option that `assess` gives for this material.
        use: As for `assess`. `treatment` and `occupants` require it or `rt60_limits_s`.
        occupants: As for `assess`.
        rt60_limits_s: As for `assess`.
        azimuth_deg: Of the talker, counterclockwise from ahead: 90 is left. The default is 0.
        elevation_deg: Of the talker, up from the horizontal plane. The default is 0.
        format: `stereo`, `binaural` or `ambisonics`.
        hrtf: For `binaural`, a SOFA file that replaces the bundled HRTF.

    Returns:
        Two channels, or four for `ambisonics`.

    Raises:
        InputError: If an argument is invalid or does not apply to the room.
    """
    options = RenderOptions(
        distance_m=distance_m,
        dimensions_m=dimensions_m,
        treatment=treatment,
        use=use,
        occupants=occupants,
        rt60_limits_s=rt60_limits_s,
        azimuth_deg=azimuth_deg,
        elevation_deg=elevation_deg,
        format=format,
        hrtf=load_hrtf(hrtf),
    )
    return ImpulseResponse(_load_rir(estimate, options, rate_hz), rate_hz)
