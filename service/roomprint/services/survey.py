"""Use cases that rank many rooms."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from roomprint.array_types import Floats
from roomprint.assessment.compliance import Assessment, assess_estimate
from roomprint.assessment.enums import Use
from roomprint.assessment.notices import summarize_estimate_notices
from roomprint.assessment.requirements import Requirements
from roomprint.assessment.survey import Survey, SurveyEstimates, SurveyRoom, SurveyRow
from roomprint.errors import InputError
from roomprint.estimation.parameterization import RT60, VOLUME
from roomprint.estimation.results import KnownSize, Quantity
from roomprint.estimation.room_estimate import FusedEstimate
from roomprint.services.assessment import build_room_requirements
from roomprint.services.estimation import estimate

if TYPE_CHECKING:
    from roomprint.services.room_table import RoomTable


def survey_stored_rooms(table: "RoomTable", use: Use | None = None) -> Survey:
    """Rank all of an owner's rooms.

    Args:
        table: The rooms with their estimates.
        use: Overrides each room's stored use.

    Returns:
        The survey.
    """
    rooms = [
        SurveyRoom(room.id, room.name, count, room.size, build_room_requirements(room, use), codes)
        for room, count, codes in zip(table.rooms, table.observation_counts, table.notice_codes, strict=True)
    ]
    intervals = table.intervals
    return Survey(
        rooms,
        SurveyEstimates(
            intervals[:, RT60], table.rt60_mid_s, intervals[:, VOLUME], table.acoustic_volume_m3, table.sti
        ),
    )


class FileSurvey(NamedTuple):
    """The ranked rows, and each room's full results by its id."""

    rows: list[SurveyRow]
    estimates: dict[str, FusedEstimate]
    assessments: dict[str, Assessment]


def _stack_quantities(quantities: Iterable[Quantity | None]) -> Floats:
    return np.array([astuple(quantity) if quantity else (np.nan,) * 3 for quantity in quantities])


def survey_files(
    paths: Mapping[str, Sequence[Path]],
    sizes: Mapping[str, KnownSize],
    requirements: Requirements,
    model: Path | None = None,
) -> FileSurvey:
    """Estimate, assess and rank rooms from their recordings.

    Args:
        paths: The recordings, by room id.
        sizes: The known sizes, by room id.
        requirements: Apply to every room.
        model: An ONNX file in place of the bundled one.

    Returns:
        The results.

    Raises:
        InputError: If there is no target, a recording is invalid, or a room cannot hold the occupants.
    """
    requirements.validate_target()
    estimates, assessments, rooms = {}, {}, []
    for room_id, room_paths in paths.items():
        size = sizes[room_id]
        room = estimate(*room_paths, dimensions_m=size.dimensions_m, volume_m3=size.volume_m3, model=model)
        try:
            estimates[room_id], assessments[room_id] = room, assess_estimate(room, requirements)
        except InputError as error:
            raise InputError(f"{room_id}: {error}") from error
        codes = {notice.code for notice in summarize_estimate_notices(room)}
        rooms.append(SurveyRoom(room_id, None, room.observations, size, requirements, codes))
    arrays = SurveyEstimates(
        rt60_s=np.array([_stack_quantities(room.rt60_s) for room in estimates.values()]),
        rt60_mid_s=_stack_quantities(room.rt60_mid_s for room in estimates.values()),
        volume_m3=_stack_quantities(room.volume_m3 for room in estimates.values()),
        acoustic_volume_m3=_stack_quantities(room.acoustic_volume_m3 for room in estimates.values()),
        sti=_stack_quantities(room.sti for room in estimates.values()),
    )
    return FileSurvey(list(Survey(rooms, arrays).iterate_rows()), estimates, assessments)
