"""Trains, calibrates and evaluates the network that roomprint serves."""

import roomprint  # noqa: F401  # disables ONNX Runtime's telemetry before any module imports it
