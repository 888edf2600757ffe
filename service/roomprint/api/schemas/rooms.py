"""Request and response bodies of the room routes."""

from datetime import datetime
from typing import Annotated

from pydantic import ConfigDict, Field

from roomprint.api.schemas.common import TEXT_PATTERN, RequestSchema, ResponseSchema
from roomprint.assessment.enums import Use
from roomprint.assessment.requirements import MAX_OCCUPANTS, NOISE_LIMITS_DBA, RT60_LIMITS_S
from roomprint.estimation.results import SIDE_LIMITS_M, VOLUME_LIMITS_M3
from roomprint.store.tables import MAX_TEXT_LENGTH

Side = Annotated[float, Field(ge=SIDE_LIMITS_M[0], le=SIDE_LIMITS_M[1], strict=True)]
Volume = Annotated[float, Field(ge=VOLUME_LIMITS_M3[0], le=VOLUME_LIMITS_M3[1], strict=True)]
Rt60Limit = Annotated[float, Field(ge=RT60_LIMITS_S[0], le=RT60_LIMITS_S[1], strict=True)]


class RoomDescription(RequestSchema):
    """The fields of a room that its owner sets."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"name": "Room B 204", "use": "classroom", "dimensions_m": [9, 7, 3]}]
        },
    )

    name: str | None = Field(None, max_length=MAX_TEXT_LENGTH, pattern=TEXT_PATTERN)
    use: Use | None = None
    dimensions_m: tuple[Side, Side, Side] | None = Field(
        None, description="Replaces the estimated volume and surface."
    )
    volume_m3: Volume | None = Field(
        None, description="Replaces the estimated volume. Give this or the dimensions."
    )
    occupants: int | None = Field(
        None,
        ge=0,
        le=MAX_OCCUPANTS,
        strict=True,
        description="People who use the room and were absent from the recordings.",
    )
    background_noise_dba: float | None = Field(
        None,
        ge=NOISE_LIMITS_DBA[0],
        le=NOISE_LIMITS_DBA[1],
        strict=True,
        description="The unoccupied room's level, from a sound level meter.",
    )
    rt60_limits_s: tuple[Rt60Limit, Rt60Limit] | None = Field(
        None, description="`[min_s, max_s]`, in place of the standard's limits. 0 is no lower limit."
    )


class StoredRoom(ResponseSchema):
    """A room's description and its number of observations."""

    id: str
    created_at: datetime
    observations: int
    name: str | None
    use: Use | None
    dimensions_m: list[float] | None
    volume_m3: float | None
    occupants: int | None
    background_noise_dba: float | None
    rt60_limits_s: list[float] | None
    etag: str = Field(
        description="Send it as `If-Match` to change the room only if its description is still this."
    )
