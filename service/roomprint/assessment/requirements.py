"""What a room is judged against, and the validation of those inputs."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

from roomprint.assessment.enums import Use
from roomprint.assessment.standards import STANDARDS, Standard
from roomprint.errors import InputError
from roomprint.estimation.results import KnownSize

MAX_OCCUPANTS = 10_000
NOISE_LIMITS_DBA = (0, 120)
RT60_LIMITS_S = (0, 20)
MIN_UPPER_LIMIT_S = 0.05
MAX_OCCUPANTS_PER_M2 = 2  # the densest seating in the table of absorption coefficients
MIN_HEIGHT_M = 2.2  # gives the largest floor that a volume can have

EnumType = TypeVar("EnumType", bound=StrEnum)


def parse_enum(enum_type: type[EnumType], value: object, parameter: str) -> EnumType:
    """Convert a member or its string value to the member.

    Args:
        enum_type: The enumeration.
        value: The caller's argument.
        parameter: The argument's name, for the error message.

    Returns:
        The member.

    Raises:
        InputError: If `value` is not a member.
    """
    if not isinstance(value, str) or value not in list(enum_type):
        raise InputError(f"{parameter} must be one of {', '.join(enum_type)}, got {value!r}.")
    return enum_type(value)


@dataclass(frozen=True)
class Requirements:
    """The inputs of an assessment besides the estimate. Invalid values raise `InputError`.

    Attributes:
        use: Selects the standard.
        occupants: People who use the room and were absent from the recordings.
        background_noise_dba: Measured A-weighted level of the unoccupied room.
        rt60_limits_s: Lower and upper limit that replace the standard's in every judged band.
    """

    use: Use | None = None
    occupants: int = 0
    background_noise_dba: float | None = None
    rt60_limits_s: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.occupants <= MAX_OCCUPANTS:
            raise InputError(f"occupants must be between 0 and {MAX_OCCUPANTS}, got {self.occupants}.")
        (min_dba, max_dba), noise_dba = NOISE_LIMITS_DBA, self.background_noise_dba
        if noise_dba is not None and not min_dba <= noise_dba <= max_dba:
            raise InputError(
                f"background_noise_dba must be between {min_dba} and {max_dba}, got {noise_dba:g}. "
                "Give a sound level meter's reading in dB(A), not a recording's dBFS."
            )
        if self.rt60_limits_s is not None:
            (min_s, max_s), (lowest_s, highest_s) = self.rt60_limits_s, RT60_LIMITS_S
            if not (lowest_s <= min_s < max_s and MIN_UPPER_LIMIT_S <= max_s <= highest_s):
                raise InputError(
                    f"rt60_limits_s must be [min_s, max_s] with {lowest_s} <= min_s < max_s and max_s from "
                    f"{MIN_UPPER_LIMIT_S} to {highest_s} seconds, got [{min_s:g}, {max_s:g}]. "
                    "Use 0 for no lower limit."
                )

    @property
    def has_target(self) -> bool:
        """Whether there is anything to judge the reverberation against."""
        return bool(self.use or self.rt60_limits_s)

    @property
    def standard(self) -> Standard:
        """The standard for `use`."""
        return STANDARDS[self.use]

    @property
    def standard_name(self) -> str:
        """The standard's name, which says so if its RT60 limits are replaced."""
        if self.use and self.rt60_limits_s:
            return f"{STANDARDS[None].name} in place of {self.standard.name}"
        return self.standard.name

    @property
    def applied_occupants(self) -> int:
        """The occupants whose absorption counts: none where the standard is for the unoccupied room."""
        return self.occupants if self.standard.is_for_occupied_room else 0

    def validate_target(self) -> None:
        """Require something to judge the reverberation against.

        Raises:
            InputError: If there is neither a use nor custom limits.
        """
        if not self.has_target:
            raise InputError(f"The room has no use. Give a use ({', '.join(Use)}) or rt60_limits_s.")


def validate_occupancy(occupants: int | None, size: KnownSize, max_volume_m3: float | None = None) -> None:
    """Reject more occupants than can be seated in a room.

    Args:
        occupants: The number of people.
        size: The known size.
        max_volume_m3: Upper bound of the estimated volume, used if the size is unknown.

    Raises:
        InputError: If there are more than `MAX_OCCUPANTS_PER_M2` per square meter of floor.
    """
    if not occupants:
        return
    if size.dimensions_m:
        floor_m2 = size.dimensions_m[0] * size.dimensions_m[1]
    elif volume_m3 := size.volume_m3 or max_volume_m3:
        floor_m2 = volume_m3 / MIN_HEIGHT_M
    else:
        return
    if occupants > (capacity := max(int(MAX_OCCUPANTS_PER_M2 * floor_m2), 1)):
        raise InputError(
            f"occupants must be at most {capacity} for a floor of up to {floor_m2:.0f} m², got {occupants}. "
            "Correct the count, or give the room's dimensions as length, width and height."
        )
