"""Warnings about an input that the user can correct."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Notice:
    """A warning that accompanies a result.

    Attributes:
        code: Stable identifier for programs. It is stored in the database.
        message: The cause and the remedy, for people.
    """

    code: str
    message: str
