"""Enumerated options, in a module without heavy imports so that the CLI starts quickly."""

from enum import StrEnum


class Method(StrEnum):
    """`refined` estimates spatial covariances and filters; `duet` applies binary masks."""

    REFINED = "refined"
    DUET = "duet"


class Output(StrEnum):
    """`images` are stereo and sum to the input; `speech` is mono, without noise and late reverberation."""

    IMAGES = "images"
    SPEECH = "speech"
