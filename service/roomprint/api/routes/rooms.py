"""Routes for rooms and their descriptions."""

from typing import Annotated, Any

from fastapi import Depends, Header, Query, Response

from roomprint.api.dependencies import MAX_ROOM_ID_LENGTH, AppContextDep, OwnerDep, RoomKeyDep
from roomprint.api.exception_handlers import ERROR_RESPONSES
from roomprint.api.pagination import Page, PageSize
from roomprint.api.routing import create_router
from roomprint.api.schemas.common import TEXT_PATTERN
from roomprint.api.schemas.rooms import RoomDescription, StoredRoom
from roomprint.services import rooms as room_service
from roomprint.store.repository import Room

router = create_router("rooms")

REPLACED_FIELDS = {"name", "use", "dimensions_m", "volume_m3"}  # a PUT clears these if it omits them
PRECONDITION_RESPONSES: dict[int | str, dict[str, Any]] = {
    412: ERROR_RESPONSES[404] | {"description": "`If-Match` or `If-None-Match` does not hold."}
}


async def _get_preconditions(
    if_match: Annotated[
        str | None, Header(description="The room's `etag`, to reject a stale change.")
    ] = None,
    if_none_match: Annotated[str | None, Header(description="`*`, to only create the room.")] = None,
) -> room_service.Preconditions:
    return room_service.Preconditions(if_match, if_none_match)


PreconditionsDep = Annotated[room_service.Preconditions, Depends(_get_preconditions)]


def _build_response(room: Room) -> StoredRoom:
    return StoredRoom.model_validate(vars(room) | vars(room.size) | {"etag": room.etag})


def _build_tagged_response(room: Room, response: Response) -> StoredRoom:
    response.headers["ETag"] = room.etag
    return _build_response(room)


@router.get("/rooms", operation_id="list_rooms")
def list_rooms(
    context: AppContextDep,
    owner: OwnerDep,
    after: Annotated[str, Query(max_length=MAX_ROOM_ID_LENGTH, pattern=TEXT_PATTERN)] = "",
    limit: PageSize = 100,
) -> Page[StoredRoom]:
    """In the order of their ids."""
    rooms = context.repository.list_rooms(owner, after, limit + 1)
    return Page(items=list(map(_build_response, rooms[:limit])), next=rooms[-2].id if rooms[limit:] else None)


@router.get("/rooms/{room_id}", operation_id="get_room")
def get_room(context: AppContextDep, key: RoomKeyDep, response: Response) -> StoredRoom:
    """One room."""
    return _build_tagged_response(context.repository.get_room(key), response)


@router.put("/rooms/{room_id}", operation_id="describe_room", responses=PRECONDITION_RESPONSES)
def put_room(
    context: AppContextDep,
    key: RoomKeyDep,
    description: RoomDescription,
    preconditions: PreconditionsDep,
    response: Response,
) -> StoredRoom:
    """Replaces `name`, `use` and the size, and creates the room if it is new. Other fields change if sent."""
    changes = description.model_dump(include=REPLACED_FIELDS | description.model_fields_set)
    room = room_service.update_room(context.repository, key, changes, preconditions, create=True)
    return _build_tagged_response(room, response)


@router.patch("/rooms/{room_id}", operation_id="update_room", responses=PRECONDITION_RESPONSES)
def patch_room(
    context: AppContextDep,
    key: RoomKeyDep,
    description: RoomDescription,
    preconditions: PreconditionsDep,
    response: Response,
) -> StoredRoom:
    """Changes only the fields sent. Null clears a field. New dimensions clear the volume, and the reverse."""
    changes = description.model_dump(exclude_unset=True)
    room = room_service.update_room(context.repository, key, changes, preconditions, create=False)
    return _build_tagged_response(room, response)


@router.delete(
    "/rooms/{room_id}", operation_id="delete_room", status_code=204, responses=PRECONDITION_RESPONSES
)
def delete_room(context: AppContextDep, key: RoomKeyDep, preconditions: PreconditionsDep) -> None:
    """Deletes the room with its observations."""
    context.repository.delete_room(key, preconditions.validate_room)
