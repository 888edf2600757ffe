"""Routes that estimate a room from one recording or from its stored observations."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Query

from roomprint.api.dependencies import (
    MAX_ROOM_ID_LENGTH,
    ROOM_ID_PATTERN,
    AppContextDep,
    AudioUpload,
    RoomKeyDep,
)
from roomprint.api.routing import StrictRoute
from roomprint.api.schemas.estimates import (
    TIME_FORMAT,
    Comparison,
    History,
    KindField,
    LabelField,
    RecordedAtField,
    RecordingEstimate,
    RoomEstimate,
    Time,
)
from roomprint.api.uploads import observe_upload
from roomprint.services import rooms as room_service
from roomprint.services.estimation import describe_observation
from roomprint.store.repository import TimeRange

router = APIRouter(route_class=StrictRoute)  # its routes have different tags

TimeBound = Annotated[Time | None, Query(description=f"Inclusive bound of `recorded_at`. {TIME_FORMAT}")]


@router.post("/estimate", operation_id="estimate_recording", tags=["estimates"])
async def estimate_recording(
    context: AppContextDep,
    file: AudioUpload,
    kind: KindField = None,
    label: LabelField = None,
    recorded_at: RecordedAtField = None,
) -> RecordingEstimate:
    """The estimate from one recording of speech, claps or the sweep. Nothing is stored."""
    result = describe_observation(await observe_upload(context, file, kind), context.model)
    return RecordingEstimate.model_validate(
        vars(result) | {"label": label, "recorded_at": recorded_at or datetime.now(UTC)}
    )


@router.get("/rooms/{room_id}/estimate", operation_id="get_estimate", tags=["estimates"])
def get_estimate(
    context: AppContextDep, key: RoomKeyDep, since: TimeBound = None, until: TimeBound = None
) -> RoomEstimate:
    """The room as it is now, or at `until`: its observations since the last change, and its size if given."""
    room, estimate = room_service.get_room_estimate(
        context.repository, context.model, key, TimeRange(since, until)
    )
    return RoomEstimate.model_validate(vars(estimate) | {"room_id": room.id})


@router.get("/rooms/{room_id}/history", operation_id="get_history", tags=["estimates"])
def get_history(context: AppContextDep, key: RoomKeyDep) -> History:
    """One estimate for each period between the room's changes."""
    room, periods = room_service.get_room_history(context.repository, context.model, key)
    return History.model_validate({"room_id": room.id, "periods": periods})


@router.get("/rooms/{room_id}/comparison", operation_id="get_comparison", tags=["assessments"])
def get_comparison(
    context: AppContextDep,
    key: RoomKeyDep,
    other: Annotated[str, Query(max_length=MAX_ROOM_ID_LENGTH, pattern=ROOM_ID_PATTERN)],
    paired: Annotated[
        bool, Query(description="Both rooms were recorded with one device from the same positions.")
    ] = False,
) -> Comparison:
    """The RT60 of the room `other` over this one's, and whether the difference is significant."""
    return Comparison.model_validate(
        room_service.compare_rooms(context.repository, context.model, key, other, paired=paired)
    )
