"""Request and response bodies of the estimate, observation, history and comparison routes."""

from datetime import UTC, datetime
from typing import Annotated

from fastapi import Form
from pydantic import AfterValidator, AwareDatetime, ConfigDict, Field

from roomprint.api.schemas.common import TEXT_PATTERN, Notice, Quantity, RequestSchema, ResponseSchema
from roomprint.estimation.observation import ObservationKind
from roomprint.store.tables import MAX_TEXT_LENGTH

MIN_TIME, MAX_TIME = datetime(1971, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC)
TIME_FORMAT = "ISO 8601 with an offset, such as 2026-03-01T09:30:00Z."


def _validate_time(time: datetime) -> datetime:
    # A year or a date without hyphens is parsed as seconds since 1970.
    if not MIN_TIME <= time <= MAX_TIME:
        raise ValueError(f"Input should be a time from {MIN_TIME.year} to {MAX_TIME.year}, in {TIME_FORMAT}")
    return time


Time = Annotated[AwareDatetime, AfterValidator(_validate_time)]
Label = Annotated[str, Field(max_length=MAX_TEXT_LENGTH, pattern=TEXT_PATTERN)]
KindField = Annotated[ObservationKind | None, Form(description="What excited the room. Detected if omitted.")]
LabelField = Annotated[Label | None, Form(description='Free text, such as "back row".')]
RecordedAtField = Annotated[Time | None, Form(description=f"{TIME_FORMAT} The default is now.")]


class Estimate(ResponseSchema):
    """A room's parameters. `rt60_s` and `absorption` have one entry for each of `bands_hz`."""

    bands_hz: list[int]
    rt60_s: list[Quantity]
    rt60_mid_s: Quantity
    absorption: list[Quantity]
    surface_m2: Quantity
    volume_m3: Quantity


class Position(ResponseSchema):
    """Metrics at the microphone. A metric is null if the recording does not determine it."""

    sti: Quantity | None = Field(description="Speech transmission index from the reverberation alone.")
    sti_with_noise: Quantity | None
    c50_db: list[Quantity | None] = Field(description="Clarity per octave band.")
    drr_db: Quantity | None = Field(description="Direct-to-reverberant ratio.")
    snr_db: Quantity | None = Field(description="Broadband and unweighted.")


class RecordingEstimate(ResponseSchema):
    """The estimate from one recording."""

    kind: ObservationKind
    label: str | None
    recorded_at: datetime
    duration_s: float
    model: str
    notices: list[Notice]
    estimate: Estimate
    precision: list[float] = Field(
        description="The inverse variance by which fusion weights each of the 14 log parameters: "
        "RT60 and absorption per band, surface and volume."
    )
    position: Position | None = Field(description="Null if the model or method did not measure it.")


class StoredObservation(RecordingEstimate):
    """A room's observation, with the estimate from it alone."""

    id: str
    created_at: datetime


class ObservationUpdate(RequestSchema):
    """Corrections to an observation. Omitted fields stay."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"label": "back row"}]})

    label: Label | None = None
    recorded_at: Time = Field(default_factory=lambda: datetime.now(UTC), description=TIME_FORMAT)


class PeriodEstimate(Estimate):
    """The observations of a period without a change, fused."""

    observations: int = Field(description="Their number, outliers included.")
    outliers: list[str] = Field(description="The ids of those that match another room and are excluded.")
    notices: list[Notice]
    weights: dict[str, float] = Field(description="Each observation's fraction of the mid-band RT60, by id.")
    changed_at: datetime | None = Field(description="The time of the first observation after a change.")
    sti: Quantity | None = Field(description="Speech transmission index, averaged over the positions.")


class RoomEstimate(PeriodEstimate):
    """A room's observations since its last change, fused."""

    room_id: str


class Change(ResponseSchema):
    """The second RT60 over the first. `is_real` is true if the 90% interval excludes 1."""

    ratio: Quantity
    is_real: bool


class Comparison(ResponseSchema):
    """The change of RT60 in each of `bands_hz`, and at 500 Hz-1 kHz."""

    bands_hz: list[int]
    rt60: list[Change]
    rt60_mid: Change


class HistoryPeriod(ResponseSchema):
    """A period between two changes."""

    start: datetime = Field(description="The time of its first observation.")
    end: datetime = Field(description="The time of its last observation.")
    estimate: PeriodEstimate
    change: Comparison | None = Field(description="The paired comparison with the previous period.")


class History(ResponseSchema):
    """A room's periods, oldest first."""

    room_id: str
    periods: list[HistoryPeriod]
