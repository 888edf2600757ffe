"""Schedules the analysis of an uploaded recording."""

from fastapi import UploadFile

from roomprint.api.dependencies import AppContext
from roomprint.audio.decoding import AudioFile
from roomprint.estimation.observation import Observation, ObservationKind
from roomprint.services.estimation import observe_recording
from roomprint.services.recording_source import RecordingSource

MAX_SHORT_DURATION_S = 30


async def observe_upload(context: AppContext, file: UploadFile, kind: ObservationKind | None) -> Observation:
    """Analyze an upload. It moves to the executor for long recordings once that much has been decoded.

    Args:
        context: The application's state.
        file: The uploaded audio.
        kind: What excited the room, or None to detect it.

    Returns:
        The observation.
    """

    def observe_if_short() -> Observation | RecordingSource:
        source = RecordingSource(AudioFile(file.file, context.settings.max_estimation_s))
        return (
            source
            if source.exceeds_duration(MAX_SHORT_DURATION_S)
            else observe_recording(source, context.model, kind)
        )

    result = await context.executors.short_estimation.run(observe_if_short)
    if isinstance(result, Observation):
        return result
    return await context.executors.long_estimation.run(lambda: observe_recording(result, context.model, kind))
