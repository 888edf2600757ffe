"""Exception types, and the one format of validation messages."""

from collections.abc import Iterable, Mapping
from typing import Any

MAX_REPORTED_ERRORS = 10
MAX_REPORTED_VALUE_LENGTH = 60


class InputError(ValueError):
    """The input is invalid. The message names the cause and the remedy."""


class LimitError(InputError):
    """The input exceeds a documented limit."""


class ModelError(InputError):
    """This version cannot load the model file."""


class NotFoundError(LookupError):
    """The room or the observation does not exist."""


class PreconditionError(Exception):
    """The room has changed since the version that the request is conditional on."""


class DatabaseError(RuntimeError):
    """The database cannot be opened, read or written."""


class OverloadError(RuntimeError):
    """The service lacks the capacity for the request now. The same request may succeed later."""


def format_validation_errors(
    errors: Iterable[Mapping[str, Any]], *, root: str | None = None, include_values: bool = True
) -> str:
    """Format pydantic's validation errors as one line.

    Args:
        errors: The result of `ValidationError.errors()`.
        root: Name of the validated object, which is prepended to each location.
        include_values: Whether to quote rejected scalar values. Pass False if they may be secrets.

    Returns:
        Up to `MAX_REPORTED_ERRORS` entries such as `scene.size_m.0: Input should be greater than 0,
        got -1`, joined by semicolons, with a final period.
    """
    entries = []
    for error in list(errors)[:MAX_REPORTED_ERRORS]:
        location = ".".join(map(str, (root, *error["loc"]) if root else error["loc"]))
        message = error["msg"].removeprefix("Value error, ").rstrip(".")
        if include_values and isinstance(value := error.get("input"), str | int | float):
            message += f", got {value!r:.{MAX_REPORTED_VALUE_LENGTH}}"
        entries.append(f"{location}: {message}" if location else message)
    return "; ".join(entries) + "."
