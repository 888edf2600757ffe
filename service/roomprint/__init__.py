"""Tells how a room sounds from a few seconds of ordinary speech."""

import os
from types import FunctionType

import lazy_loader

# ONNX Runtime's official builds upload telemetry and store a device id unless this variable is set
# before it initializes (its Privacy.md). Every entry point imports this package first.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# Each name loads its libraries when it is first used, so that the commands start quickly.
_import_attribute, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    attribute = _import_attribute(name)
    if isinstance(attribute, FunctionType):
        from roomprint.argument_validation import validate_arguments

        attribute = validate_arguments(attribute)
    globals()[name] = attribute
    return attribute
