"""Validates the arguments of the Python API against their annotations, as FastAPI and Typer do theirs."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from roomprint.errors import InputError, format_validation_errors

_CONFIG = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)


def _contains_array(annotation: Any) -> bool:
    is_array = (get_origin(annotation) or annotation) is np.ndarray
    return is_array or any(map(_contains_array, get_args(annotation)))


def validate_arguments(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a public function so that it converts its arguments, or raises `InputError`.

    For example, a string becomes an enumeration member or a path, and a list becomes a tuple.
    Audio arguments are passed on as they are: `open_audio` validates them, and names the file.

    Args:
        function: A function that `roomprint` exports under the same name.

    Returns:
        The wrapper.
    """
    signature, annotations = inspect.signature(function), get_type_hints(function, include_extras=True)

    @functools.cache
    def build_adapter(name: str) -> TypeAdapter[Any]:
        # In a tuple, because an adapter of a dataclass takes no configuration.
        return TypeAdapter(tuple[annotations[name]], config=_CONFIG)  # type: ignore[valid-type]

    def convert_argument(name: str, value: Any) -> Any:
        if _contains_array(annotations[name]):
            return value
        try:
            return build_adapter(name).validate_python((value,))[0]
        except ValidationError as error:
            errors = [{**entry, "loc": entry["loc"][1:]} for entry in error.errors()]
            raise InputError(format_validation_errors(errors, root=name)) from None

    @functools.wraps(function)
    def call_function(*arguments: Any, **keywords: Any) -> Any:
        call = signature.bind(*arguments, **keywords)
        for name, value in call.arguments.items():
            if signature.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL:
                call.arguments[name] = tuple(convert_argument(name, item) for item in value)
            else:
                call.arguments[name] = convert_argument(name, value)
        return function(*call.args, **call.kwargs)

    call_function.__module__ = "roomprint"  # where pickle finds the wrapper, for process pools
    return call_function
