"""Routes for a room's observations."""

from dataclasses import replace
from typing import Annotated

from fastapi import Path, Query, Response

from roomprint.api.dependencies import AppContext, AppContextDep, AudioUpload, RoomKeyDep
from roomprint.api.pagination import Page, PageSize
from roomprint.api.routing import create_router
from roomprint.api.schemas.estimates import (
    KindField,
    LabelField,
    ObservationUpdate,
    RecordedAtField,
    StoredObservation,
)
from roomprint.api.uploads import observe_upload
from roomprint.services import observations as observation_service
from roomprint.store.repository import ObservationRecord

router = create_router("estimates")

OBSERVATION_PATH = "/rooms/{room_id}/observations/{observation_id}"

ObservationId = Annotated[str, Path(pattern="^[0-9a-f]{32}$")]


def _build_response(context: AppContext, record: ObservationRecord) -> StoredObservation:
    return StoredObservation.model_validate(observation_service.describe_record(record, context.model))


@router.post(
    "/rooms/{room_id}/observations",
    operation_id="add_observation",
    status_code=201,
    responses={200: {"model": StoredObservation, "description": "The room already holds this audio."}},
)
async def add_observation(
    context: AppContextDep,
    key: RoomKeyDep,
    file: AudioUpload,
    response: Response,
    kind: KindField = None,
    label: LabelField = None,
    recorded_at: RecordedAtField = None,
    create_room: Annotated[bool, Query(description="If false, a missing room gives 404.")] = True,
) -> StoredObservation:
    """Adds a recording of speech, claps or the sweep, and creates the room if it is new. Retries are safe."""
    repository, executor = context.repository, context.executors.database
    recorded_at = observation_service.validate_recorded_at(recorded_at)
    observation = await observe_upload(context, file, kind)
    insertion = await executor.wait_for(
        repository.submit_observation(
            key, observation, label=label, recorded_at=recorded_at, create_room=create_room
        )
    )
    response.status_code = 201 if insertion.is_new else 200
    result = observation_service.describe_record(insertion.record, context.model)
    if insertion.observation_count > 1:
        notices = await executor.run(
            lambda: observation_service.list_upload_notices(repository, key, insertion)
        )
        result = replace(result, notices=result.notices + notices)
    return StoredObservation.model_validate(result)


@router.get("/rooms/{room_id}/observations", operation_id="list_observations")
def list_observations(
    context: AppContextDep,
    key: RoomKeyDep,
    after: Annotated[str, Query(pattern=r"^[0-9]{1,18}$")] = "0",
    limit: PageSize = 100,
) -> Page[StoredObservation]:
    """In order of arrival."""
    items, cursor = observation_service.list_observations(
        context.repository, context.model, key, int(after), limit
    )
    return Page(items=list(map(StoredObservation.model_validate, items)), next=cursor)


@router.get(OBSERVATION_PATH, operation_id="get_observation")
def get_observation(
    context: AppContextDep, key: RoomKeyDep, observation_id: ObservationId
) -> StoredObservation:
    """One observation."""
    return _build_response(context, context.repository.get_observation(key, observation_id))


@router.patch(OBSERVATION_PATH, operation_id="update_observation")
def patch_observation(
    context: AppContextDep, key: RoomKeyDep, observation_id: ObservationId, update: ObservationUpdate
) -> StoredObservation:
    """Corrects the label or the time of the recording."""
    changes = update.model_dump(exclude_unset=True)
    return _build_response(
        context, observation_service.update_observation(context.repository, key, observation_id, changes)
    )


@router.delete(OBSERVATION_PATH, operation_id="delete_observation", status_code=204)
def delete_observation(
    context: AppContextDep,
    key: RoomKeyDep,
    observation_id: ObservationId,
    undoable: Annotated[bool, Query(description="Allows `restore` for an hour.")] = False,
) -> None:
    """Deletes one observation."""
    context.repository.delete_observation(key, observation_id, undoable=undoable)


@router.post(f"{OBSERVATION_PATH}/restore", operation_id="restore_observation")
def restore_observation(
    context: AppContextDep, key: RoomKeyDep, observation_id: ObservationId
) -> StoredObservation:
    """Undoes a deletion that was made with `undoable=true` in the last hour."""
    return _build_response(context, context.repository.restore_observation(key, observation_id))
