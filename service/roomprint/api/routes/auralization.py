"""Routes that auralize audio and synthesize impulse responses."""

import math
from typing import Annotated, Any, BinaryIO

from fastapi import File, Form, Query, UploadFile
from fastapi.responses import StreamingResponse

from roomprint.api.dependencies import (
    ROOM_ID_PATTERN,
    AppContext,
    AppContextDep,
    AudioUpload,
    OwnerDep,
    RoomKeyDep,
)
from roomprint.api.responses import build_file_response, create_temporary_file, describe_binary_content
from roomprint.api.routing import create_router
from roomprint.assessment.enums import Material, Use
from roomprint.audio.decoding import AudioFile, attribute_errors_to
from roomprint.audio.wav import write_wav
from roomprint.errors import InputError
from roomprint.estimation.results import Estimate
from roomprint.rendering.convolution import MAX_RIR_DURATION_S
from roomprint.rendering.enums import SpatialFormat
from roomprint.rendering.options import AZIMUTH_LIMITS_DEG, ELEVATION_LIMITS_DEG
from roomprint.rendering.rir_synthesis import DISTANCE_LIMITS_M, SAMPLE_RATE_LIMITS_HZ
from roomprint.rendering.scene import parse_scene
from roomprint.services.auralization import (
    RenderOptions,
    apply_room_defaults,
    load_hrtf,
    synthesize_room_rir,
    write_auralization,
)
from roomprint.services.rooms import get_room_estimate
from roomprint.store.repository import RoomKey

router = create_router("auralization")

_WAV_RESPONSES: dict[int | str, dict[str, Any]] = {
    200: {"description": "32-bit float WAV.", "content": describe_binary_content("audio/wav")}
}
_DISTANCE_CONSTRAINTS: dict[str, Any] = {
    "ge": DISTANCE_LIMITS_M[0],
    "le": DISTANCE_LIMITS_M[1],
    "description": "From the talker to the listener. The default reproduces the observations' DRR.",
}
_AZIMUTH_CONSTRAINTS: dict[str, Any] = {
    "ge": AZIMUTH_LIMITS_DEG[0],
    "le": AZIMUTH_LIMITS_DEG[1],
    "description": "Of the source, counterclockwise from ahead: 90 is left.",
}
_ELEVATION_CONSTRAINTS: dict[str, Any] = {
    "ge": ELEVATION_LIMITS_DEG[0],
    "le": ELEVATION_LIMITS_DEG[1],
    "description": "Of the source, up from the horizontal plane.",
}
_OCCUPANTS_CONSTRAINTS: dict[str, Any] = {
    "ge": 0,
    "description": "As for the assessment. With `treatment`, the default is the room's own.",
}
_FORMAT_DESCRIPTION = "A microphone pair, signals for headphones, or first-order AmbiX (W, Y, Z, X)."
_TREATMENT_DESCRIPTION = "Render the room after its assessment's option for this material."
_USE_DESCRIPTION = "Replaces the room's own, for `treatment` and `occupants`."
_EXAMPLE_SCENE = (
    '{"room": {"dimensions_m": [8, 6, 3], "absorption": 0.2}, '
    '"source_m": [2, 2, 1.5], "microphones_m": [[5, 4, 1.3]]}'
)


def _build_wav_response(file: BinaryIO, gain: float, filename: str) -> StreamingResponse:
    return build_file_response(file, "audio/wav", filename, {"X-Gain-dB": f"{20 * math.log10(gain):.2f}"})


async def _load_room(
    context: AppContext, key: RoomKey, options: RenderOptions
) -> tuple[Estimate, RenderOptions]:
    room, estimate = await context.executors.database.run(
        lambda: get_room_estimate(context.repository, context.model, key)
    )
    return estimate, apply_room_defaults(options, room)


@router.post("/auralize", operation_id="auralize", response_class=StreamingResponse, responses=_WAV_RESPONSES)
async def auralize(
    context: AppContextDep,
    owner: OwnerDep,
    file: AudioUpload,
    impulse_response: Annotated[UploadFile | None, File()] = None,
    room_id: Annotated[str | None, Form(max_length=128, pattern=ROOM_ID_PATTERN)] = None,
    scene: Annotated[
        str | None, Form(description="JSON. Omit `room` for a free field.", examples=[_EXAMPLE_SCENE])
    ] = None,
    distance_m: Annotated[float | None, Form(**_DISTANCE_CONSTRAINTS)] = None,
    treatment: Annotated[Material | None, Form(description=_TREATMENT_DESCRIPTION)] = None,
    use: Annotated[Use | None, Form(description=_USE_DESCRIPTION)] = None,
    occupants: Annotated[int | None, Form(**_OCCUPANTS_CONSTRAINTS)] = None,
    azimuth_deg: Annotated[float | None, Form(**_AZIMUTH_CONSTRAINTS)] = None,
    elevation_deg: Annotated[float | None, Form(**_ELEVATION_CONSTRAINTS)] = None,
    format: Annotated[SpatialFormat, Form(description=_FORMAT_DESCRIPTION)] = SpatialFormat.STEREO,
    hrtf: Annotated[UploadFile | None, File(description="For `binaural`: a SOFA file.")] = None,
) -> StreamingResponse:
    """Convolves dry audio with one of `impulse_response`, `room_id` and `scene`.

    If the result would clip, all of it is attenuated, by the gain in the `X-Gain-dB` header.
    """
    if (count := 3 - [impulse_response, room_id, scene].count(None)) != 1:
        raise InputError(f"Pass exactly one of impulse_response, room_id and scene, got {count}.")
    options = RenderOptions(
        distance_m=distance_m,
        treatment=treatment,
        use=use,
        occupants=occupants,
        azimuth_deg=azimuth_deg,
        elevation_deg=elevation_deg,
        format=format,
    )
    estimate = None
    if room_id:
        estimate, options = await _load_room(context, RoomKey(owner, room_id), options)

    def render_wav() -> StreamingResponse:
        with attribute_errors_to("file"):
            dry = context.open_rendering_input(file)
        with attribute_errors_to("impulse_response"):
            rir = AudioFile(impulse_response.file, MAX_RIR_DURATION_S) if impulse_response else None
        room = rir or estimate or parse_scene(scene or "")
        all_options = options.replace(hrtf=load_hrtf(hrtf.file if hrtf else None))
        output = create_temporary_file()
        return _build_wav_response(
            output, write_auralization(output, dry, room, all_options), "auralized.wav"
        )

    return await context.executors.rendering.run(render_wav)


@router.get(
    "/rooms/{room_id}/impulse-response",
    operation_id="get_impulse_response",
    response_class=StreamingResponse,
    responses=_WAV_RESPONSES,
)
async def get_impulse_response(
    context: AppContextDep,
    key: RoomKeyDep,
    distance_m: Annotated[float | None, Query(**_DISTANCE_CONSTRAINTS)] = None,
    sample_rate_hz: Annotated[int, Query(ge=SAMPLE_RATE_LIMITS_HZ[0], le=SAMPLE_RATE_LIMITS_HZ[1])] = 48_000,
    treatment: Annotated[Material | None, Query(description=_TREATMENT_DESCRIPTION)] = None,
    use: Annotated[Use | None, Query(description=_USE_DESCRIPTION)] = None,
    occupants: Annotated[int | None, Query(**_OCCUPANTS_CONSTRAINTS)] = None,
    azimuth_deg: Annotated[float | None, Query(**_AZIMUTH_CONSTRAINTS)] = None,
    elevation_deg: Annotated[float | None, Query(**_ELEVATION_CONSTRAINTS)] = None,
    format: Annotated[SpatialFormat, Query(description=_FORMAT_DESCRIPTION)] = SpatialFormat.STEREO,
) -> StreamingResponse:
    """Synthesizes an impulse response with the room's estimated size and RT60."""
    requested = RenderOptions(
        distance_m=distance_m,
        treatment=treatment,
        use=use,
        occupants=occupants,
        azimuth_deg=azimuth_deg,
        elevation_deg=elevation_deg,
        format=format,
    )
    estimate, options = await _load_room(context, key, requested)

    def render_wav() -> StreamingResponse:
        rir, output = synthesize_room_rir(estimate, options, sample_rate_hz), create_temporary_file()
        return _build_wav_response(
            output, write_wav(output, rir.iter_blocks(), sample_rate_hz), "impulse-response.wav"
        )

    return await context.executors.rendering.run(render_wav)
