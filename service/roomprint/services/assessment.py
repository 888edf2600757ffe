"""Use cases that judge one room."""

from typing import TYPE_CHECKING

from roomprint.assessment.compliance import Assessment, assess_estimate
from roomprint.assessment.enums import Material, Use
from roomprint.assessment.requirements import Requirements, parse_enum
from roomprint.errors import InputError
from roomprint.estimation.results import Estimate, Quantity

if TYPE_CHECKING:
    from roomprint.store.repository import Room


def assess(
    estimate: Estimate,
    use: Use | None = None,
    occupants: int = 0,
    *,
    background_noise_dba: float | None = None,
    rt60_limits_s: tuple[float, float] | None = None,
) -> Assessment:
    """Judge a room against the standard for its use, and plan its treatment.

    Args:
        estimate: The result of `roomprint.estimate`.
        use: Selects the standard. It may be omitted if `rt60_limits_s` is given.
        occupants: People who use the room and were absent from the recordings.
        background_noise_dba: Measured A-weighted level of the unoccupied room.
        rt60_limits_s: Lower and upper limit that replace the standard's in every judged band.

    Returns:
        The assessment.

    Raises:
        InputError: If an argument is invalid, there is no target, or the occupants cannot fit.
    """
    return assess_estimate(estimate, Requirements(use, occupants, background_noise_dba, rt60_limits_s))


def build_room_requirements(
    room: "Room", use: Use | None = None, occupants: int | None = None
) -> Requirements:
    """Read a stored room's requirements.

    Args:
        room: The room.
        use: Overrides the stored use.
        occupants: Overrides the stored count.

    Returns:
        The requirements.
    """
    return Requirements(
        use=use or (Use(room.use) if room.use else None),
        occupants=(room.occupants or 0) if occupants is None else occupants,
        background_noise_dba=room.background_noise_dba,
        rt60_limits_s=room.rt60_limits_s,
    )


def predict_treated_rt60_s(
    estimate: Estimate,
    use: Use | None,
    material: Material | str,
    occupants: int = 0,
    rt60_limits_s: tuple[float, float] | None = None,
) -> list[Quantity]:
    """Predict the RT60 after one of the assessment's treatment options.

    Args:
        estimate: The untreated room.
        use: Selects the standard.
        material: Selects the option. `combination` is the best option, whatever it consists of.
        occupants: Included in the result if the standard is for the occupied room.
        rt60_limits_s: Custom limits.

    Returns:
        RT60 per octave band, in seconds.

    Raises:
        InputError: If an argument is invalid, or the assessment has no treatment or no such option.
    """
    material = parse_enum(Material, material, "treatment")
    treatment = assess(estimate, use, occupants, rt60_limits_s=rt60_limits_s).treatment
    if not treatment:
        raise InputError(
            f"treatment={material} does not apply: the room's RT60 is not above its upper limit. Omit it."
        )
    if material is Material.COMBINATION:
        return treatment.options[0].rt60_s
    options = {option.material: option for option in treatment.options}
    if material not in options:
        raise InputError(f"treatment={material} cannot help this room. Use one of {', '.join(options)}.")
    return options[material].rt60_s
