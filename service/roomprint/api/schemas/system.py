"""Schemas of the operational routes."""

from pydantic import BaseModel, Field

from roomprint.api.schemas.common import ResponseSchema
from roomprint.estimation.model import Metadata


class Health(ResponseSchema):
    """The result of a successful probe."""

    status: str = "ok"


class Caller(ResponseSchema):
    """The authenticated client."""

    owner: str = Field(description="List a new key as `OWNER:KEY` to give it this caller's rooms.")


class ModelCard(Metadata, frozen=True):
    """The metadata stored in the model file, and its documentation."""

    card: str | None = Field(description="Markdown: data, credits, measured errors and limits.")


class Problem(BaseModel):
    """An error in the format of RFC 9457."""

    type: str = "about:blank"
    title: str = Field(examples=["Unprocessable Entity"])
    status: int = Field(examples=[422])
    detail: str = Field(description="The cause and the remedy.", examples=["The recording is silent."])
