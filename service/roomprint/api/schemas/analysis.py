"""Response schemas of the impulse response analysis."""

from typing import Literal

from pydantic import Field

from roomprint.api.schemas.assessments import Assessment
from roomprint.api.schemas.common import Notice, ResponseSchema


class DecayCurves(ResponseSchema):
    """Energy decay curves from the onset to the noise floor, one per octave."""

    step_s: float
    levels_db: list[list[float]]


class ChannelAnalysis(ResponseSchema):
    """One channel's ISO 3382 metrics, per octave where they are lists. Null marks what cannot be measured."""

    channel: int = Field(description="Number of the channel, from 1.")
    t20_s: list[float | None]
    t30_s: list[float | None]
    edt_s: list[float | None]
    c50_db: list[float | None]
    c80_db: list[float | None]
    d50: list[float | None] = Field(description="Fraction of the energy that arrives within 50 ms.")
    drr_db: float | None
    sti: float | None = Field(description="Speech transmission index of the reverberation, without noise.")
    decay_curves: DecayCurves | None = Field(description="Null unless requested.")


class Analysis(ChannelAnalysis):
    """The metrics of the first usable channel, and of every usable channel in `channels`."""

    kind: Literal["impulse", "sweep"]
    bands_hz: list[int]
    channels: list[ChannelAnalysis]
    assessment: Assessment | None = Field(description="Null unless `use` is given.")
    notices: list[Notice]
