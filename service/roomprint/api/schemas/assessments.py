"""Query parameters and response bodies of the assessment and the survey."""

from typing import Annotated

from fastapi import Query
from pydantic import Field

from roomprint.api.pagination import Page
from roomprint.api.schemas.common import Notice, Quantity, ResponseSchema
from roomprint.assessment.compliance import DISCLAIMER
from roomprint.assessment.enums import Action, CriterionName, Material, Rating, Use, Verdict
from roomprint.assessment.requirements import MAX_OCCUPANTS

UseQuery = Annotated[Use | None, Query(description="In place of the room's own.")]
OccupantsQuery = Annotated[
    int | None,
    Query(
        ge=0,
        le=MAX_OCCUPANTS,
        description="People who were absent from the recordings, in place of the room's own count.",
    ),
]


class Band(ResponseSchema):
    """The limits are for the median volume. They and the verdict are null where the standard sets none."""

    hz: int
    rt60_s: Quantity = Field(description="With the assessment's `occupants`.")
    min_s: float | None
    max_s: float | None
    verdict: Verdict | None


class Criterion(ResponseSchema):
    """One aspect of the verdict."""

    name: CriterionName
    verdict: Verdict | None = Field(description="Null if it was not judged.")
    detail: str


class PositionIntelligibility(ResponseSchema):
    """The speech transmission index at one position, in the room as it was recorded."""

    label: str | None = Field(description="Null stands for all recordings without a label.")
    observations: int
    sti: Quantity
    sti_with_noise: Quantity | None
    rating: Rating = Field(description="Of `sti_with_noise` if it is known, else of `sti`.")
    verdict: Verdict = Field(description="That index against 0.6. Not part of the room's verdict.")


class Component(ResponseSchema):
    """One absorber of a treatment option."""

    absorber: str = Field(description="A stable identifier. One that ends in `_removal` is taken out.")
    description: str
    area_m2: Quantity
    floor_fraction: Quantity


class Option(ResponseSchema):
    """One complete treatment."""

    material: Material = Field(description="Send it as `treatment` to hear the result.")
    description: str
    summary: str = Field(description="The absorbers with their amounts.")
    area_m2: Quantity = Field(description="Total area of the components.")
    floor_fraction: Quantity = Field(description="That area over the floor's.")
    fits: bool = Field(description="Whether the ceiling, the walls and the floor have the usable area.")
    meets_target: bool = Field(description="Whether every band's predicted median is within both limits.")
    rt60_s: list[Quantity]
    components: list[Component]


class Treatment(ResponseSchema):
    """The absorption deficit per octave band, and the options that supply it."""

    absorption_to_add_m2: list[Quantity]
    is_size_known: bool = Field(description="If false, use `floor_fraction`: `area_m2` is rough.")
    options: list[Option] = Field(description="Alternatives, best first.")


class Assessment(ResponseSchema):
    """A room's compliance with the target for its use."""

    use: Use | None = Field(description="Null if the room has only `rt60_limits_s`.")
    standard: str
    verdict: Verdict = Field(description="The most severe of the judged criteria's.")
    summary: str
    next_step: str | None
    next_action: Action | None
    occupants: int = Field(description="People whose absorption is included in `bands` and `treatment`.")
    criteria: list[Criterion]
    bands: list[Band]
    positions: list[PositionIntelligibility] = Field(description="The least intelligible first.")
    treatment: Treatment | None
    notices: list[Notice] = Field(description="Includes the estimate's and those of the counted recordings.")
    disclaimer: str = DISCLAIMER


class SurveyRow(ResponseSchema):
    """One room. A value is null where the room has no recordings, no target or no treatment."""

    id: str
    name: str | None
    use: Use | None
    standard: str | None
    verdict: Verdict | None
    observations: int
    rt60_mid_s: Quantity | None = Field(description="As recorded.")
    sti: Quantity | None = Field(description="From reverberation alone, averaged over the recordings.")
    limit_ratio: float | None = Field(description="The worst band against its limit. Above 1 is outside.")
    is_size_known: bool = Field(description="If false, use the floor fraction: the area is rough.")
    treatment: str | None = Field(description="The first option's summary, less absorption, or less noise.")
    treatment_area_m2: Quantity | None
    treatment_floor_fraction: Quantity | None
    notice_codes: list[str]


class Survey(Page[SurveyRow]):
    """One page of all rooms, worst first."""

    total: int = Field(description="The number of rooms on all pages.")
