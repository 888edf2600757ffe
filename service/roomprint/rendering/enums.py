"""Enumerations of the rendering options. They import no numerical library, so the CLI starts quickly."""

from enum import StrEnum


class SpatialFormat(StrEnum):
    """Channel format: a microphone pair, signals for headphones, or first-order AmbiX (W, Y, Z, X)."""

    STEREO = "stereo"
    BINAURAL = "binaural"
    AMBISONICS = "ambisonics"
