"""FastAPI dependencies and the state that the routes share."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, File, Path, Request, UploadFile

from roomprint.api.executor import Executors
from roomprint.api.metrics import Metrics
from roomprint.api.request_resources import DiskQuota
from roomprint.audio.decoding import FORMATS, AudioFile
from roomprint.estimation.model import Model
from roomprint.settings import Settings
from roomprint.store.repository import RoomKey, RoomRepository

ROOM_ID_PATTERN = r"^[^\x00-\x1f\x7f/]+$"
MAX_ROOM_ID_LENGTH = 128
RAW_BODY_DESCRIPTION = (
    "It may also be the whole body, as `application/octet-stream`, with the other fields in the query."
)
RENDERING_SAMPLES_PER_S = 2 * 48_000  # `max_rendering_s` is stated for 48 kHz stereo


@dataclass(frozen=True)
class AppContext:
    """The objects that live as long as the worker process."""

    settings: Settings
    model: Model
    repository: RoomRepository
    metrics: Metrics
    executors: Executors
    disk_quota: DiskQuota

    def open_rendering_input(self, upload: UploadFile) -> AudioFile:
        """Open an upload for separation or auralization, whose cost grows with the sample count.

        Args:
            upload: The uploaded audio.

        Returns:
            The audio, limited to the sample count of `max_rendering_s` of 48 kHz stereo.
        """
        return AudioFile(
            upload.file, self.settings.max_rendering_s, max_samples_per_s=RENDERING_SAMPLES_PER_S
        )


async def _get_context(request: Request) -> AppContext:
    context: AppContext = request.app.state.context
    return context


async def _get_owner(request: Request) -> str:
    return str(request.state.owner)


async def _get_room_key(
    request: Request,
    room_id: Annotated[
        str,
        Path(
            max_length=MAX_ROOM_ID_LENGTH,
            pattern=ROOM_ID_PATTERN,
            description="Any name you choose.",
            examples=["b-204"],
        ),
    ],
) -> RoomKey:
    return RoomKey(request.state.owner, room_id)


AppContextDep = Annotated[AppContext, Depends(_get_context)]
OwnerDep = Annotated[str, Depends(_get_owner)]
RoomKeyDep = Annotated[RoomKey, Depends(_get_room_key)]
AudioUpload = Annotated[UploadFile, File(description=f"{FORMATS}. {RAW_BODY_DESCRIPTION}")]
