"""The route that analyzes an impulse response."""

from typing import Annotated

from fastapi import Form

from roomprint.acoustics.rir_analysis import MAX_RECORDING_S
from roomprint.api.dependencies import AppContextDep, AudioUpload
from roomprint.api.routing import create_router
from roomprint.api.schemas.analysis import Analysis
from roomprint.assessment.enums import Use
from roomprint.audio.decoding import AudioFile
from roomprint.estimation.results import KnownSize
from roomprint.services.analysis import analyze_source, build_assessment_request

router = create_router("auralization")  # generated clients derive a class name from the tag


@router.post(
    "/impulse-responses/analysis",
    operation_id="analyse_impulse_response",
    summary="Analyze an impulse response",
)
async def analyze_impulse_response(
    context: AppContextDep,
    file: AudioUpload,
    use: Annotated[Use | None, Form(description="Adds a verdict against the standard for this use.")] = None,
    volume_m3: Annotated[float | None, Form(description="For the verdict.")] = None,
    occupants: Annotated[int, Form(description="For the verdict: users absent from the recording.")] = 0,
    decay_curves: Annotated[bool, Form(description="Adds the decay curves.")] = False,
) -> Analysis:
    """Compute the ISO 3382 metrics and the STI of an impulse response, claps, a balloon or the sweep."""
    request = build_assessment_request(use, KnownSize(volume_m3), occupants, context.model)
    result = await context.executors.long_estimation.run(
        lambda: analyze_source(AudioFile(file.file, MAX_RECORDING_S), request, decay_curves)
    )
    return Analysis.model_validate(result)
