"""The route that serves the measurement sweep."""

from typing import Annotated

from fastapi import Query
from fastapi.responses import StreamingResponse

from roomprint.api.dependencies import AppContextDep
from roomprint.api.responses import build_file_response, create_temporary_file, describe_binary_content
from roomprint.api.routing import create_router
from roomprint.services.sweep import DEFAULT_RATE_HZ, MAX_RATE_HZ, MIN_RATE_HZ, write_sweep

router = create_router("analysis")


@router.get(
    "/sweep",
    operation_id="get_sweep",
    summary="Download the measurement sweep",
    response_class=StreamingResponse,
    responses={200: {"content": describe_binary_content("audio/wav")}},
)
async def get_sweep(
    context: AppContextDep,
    sample_rate_hz: Annotated[
        int,
        Query(ge=MIN_RATE_HZ, le=MAX_RATE_HZ, description="The player's rate; the recorder's may differ."),
    ] = DEFAULT_RATE_HZ,
) -> StreamingResponse:
    """Play this file through a loudspeaker, record it at least 2 m away, and upload the recording."""
    file = create_temporary_file()
    await context.executors.rendering.run(lambda: write_sweep(file, sample_rate_hz))
    return build_file_response(file, "audio/wav", "sweep.wav")
