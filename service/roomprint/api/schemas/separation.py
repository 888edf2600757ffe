"""Response schemas of `POST /separate`."""

from pydantic import Field

from roomprint.api.schemas.common import Notice, ResponseSchema


class Segment(ResponseSchema):
    """One turn of a talker, with the pauses inside it."""

    start_s: float
    end_s: float


class EncodedSource(ResponseSchema):
    """One talker. `attenuation` and `delay_s` are the second channel's, relative to the first."""

    attenuation: float
    delay_s: float
    doa_deg: float | None
    segments: list[Segment]
    wav_base64: str


class HistogramPeak(ResponseSchema):
    """A position of the source with this number, counted from 1. A talker who moves has several."""

    source: int
    attenuation: float
    delay_s: float


class SeparationDiagnostics(ResponseSchema):
    """The attenuation-delay histogram and its peaks."""

    delays_s: list[float]
    attenuations_db: list[float]
    histogram: list[list[float]] = Field(description="From 0 to 1, with one row per delay.")
    peaks: list[HistogramPeak]


class Separated(ResponseSchema):
    """The JSON response. Without its base64 fields, it is the ZIP's `report.json`."""

    sample_rate_hz: int
    duration_s: float
    channels: list[int] = Field(description="The upload's channels that were used, counted from 1.")
    notices: list[Notice]
    sources: list[EncodedSource]
    diagnostics: SeparationDiagnostics | None
    residual_wav_base64: str | None = Field(None, description="Only with `output=speech`.")
    masks_npz_base64: str | None = Field(None, description="Only with `diagnostics=true`.")
    diagnostics_png_base64: str | None = Field(None, description="Only with `diagnostics=true`.")
