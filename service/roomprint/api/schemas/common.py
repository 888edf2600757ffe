"""Base classes and the schemas that several resources share."""

from pydantic import BaseModel, ConfigDict

TEXT_PATTERN = r"^[^\x00-\x1f\x7f]*$"  # no control characters


class ResponseSchema(BaseModel):
    """Base of response bodies. `Schema.model_validate(result)` reads a domain object's attributes."""

    model_config = ConfigDict(from_attributes=True, frozen=True)


class RequestSchema(BaseModel):
    """Base of request bodies. Unknown fields are rejected."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Quantity(ResponseSchema):
    """The median and a 90% interval."""

    value: float
    low: float
    high: float


class Notice(ResponseSchema):
    """A problem with the input that the user can correct. `code` is stable; `message` is for people."""

    code: str
    message: str
