"""Ranks many rooms, worst first."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roomprint.array_types import Floats
from roomprint.assessment.decision import (
    VERDICTS_BY_SEVERITY,
    classify_probabilities,
    combine_verdicts,
    compute_violation_probabilities,
    detect_size_mismatch,
    judge_noise,
)
from roomprint.assessment.enums import Use, Verdict
from roomprint.assessment.notices import SIZE_MISMATCH_CODE, build_standard_notices
from roomprint.assessment.requirements import Requirements, validate_occupancy
from roomprint.assessment.room_batch import add_absorption, build_room_batch
from roomprint.assessment.treatment import TREATMENT_PROBABILITY, TreatmentPlanner
from roomprint.cancellation import check_cancelled
from roomprint.errors import InputError
from roomprint.estimation.results import KnownSize, Quantity, build_quantity

CURSOR_PATTERN = r"^([0-3]):([0-9]{1,6}\.[0-9]{3}):(.+)$"  # the fields of a room's sort key
CHUNK_ROOM_COUNT = 500
REMOVAL_TEXT, NOISE_TEXT = "less absorption (the RT60 is too short)", "less background noise"
_VERDICT_ORDER = (*reversed(VERDICTS_BY_SEVERITY), None)


class SurveyRoom(NamedTuple):
    """What a user stored about a room, and what its recordings reported."""

    id: str
    name: str | None
    observations: int
    size: KnownSize
    requirements: Requirements
    notice_codes: set[str]


class SurveyEstimates(NamedTuple):
    """The rooms' medians with their 90% intervals. NaN means unknown."""

    rt60_s: Floats  # (rooms, bands, 3)
    rt60_mid_s: Floats  # (rooms, 3)
    volume_m3: Floats  # (rooms, 3)
    acoustic_volume_m3: Floats  # (rooms, 3), from the audio alone
    sti: Floats  # (rooms, 3)


@dataclass(frozen=True)
class SurveyRow:
    """One room of a survey. A value is None where the room has no recordings or no target.

    Attributes:
        id: The room's id.
        name: Its name.
        use: Its use.
        standard: The source of the limits.
        verdict: As in the room's assessment.
        observations: The number of recordings.
        rt60_mid_s: At 500 Hz and 1 kHz, as recorded.
        sti: From reverberation alone, averaged over the recordings.
        limit_ratio: The factor by which the worst band's median violates its limit; under 1 is within.
        is_size_known: If false, the floor fraction is reliable and the area is not.
        treatment: What the room needs: the summary of its best option, less absorption, or less noise.
        treatment_area_m2: The best option's total area, if the room is probably above an upper limit.
        treatment_floor_fraction: That area over the floor's.
        notice_codes: Of the room's notices, sorted.
    """

    id: str
    name: str | None
    use: Use | None
    standard: str | None
    verdict: Verdict | None
    observations: int
    rt60_mid_s: Quantity | None
    sti: Quantity | None
    limit_ratio: float | None
    is_size_known: bool
    treatment: str | None
    treatment_area_m2: Quantity | None
    treatment_floor_fraction: Quantity | None
    notice_codes: list[str]


def _build_optional_quantity(row: Floats) -> Quantity | None:
    return None if np.isnan(row[0]) else build_quantity(row)


def _has_possible_occupancy(room: SurveyRoom, max_volume_m3: float) -> bool:
    try:
        validate_occupancy(room.requirements.applied_occupants, room.size, max_volume_m3)
    except InputError:
        return False
    return True


class Survey:
    """Judges and sorts all rooms at once. Treatments are planned only for the rows that are read.

    The order is `fail`, `uncertain`, `pass`, no verdict; then the limit ratio, descending; then the id.
    Rooms without a verdict are ordered by their RT60.
    """

    def __init__(self, rooms: Sequence[SurveyRoom], estimates: SurveyEstimates) -> None:
        self._rooms, self._estimates = rooms, estimates
        self._batch = build_room_batch(
            estimates.rt60_s,
            estimates.volume_m3,
            [room.size for room in rooms],
            [room.requirements for room in rooms],
        )
        self._rt60_mid_s = estimates.rt60_mid_s
        self._has_size_mismatch = detect_size_mismatch(self._batch, estimates.acoustic_volume_m3)
        self._verdicts: list[Verdict | None] = [None] * len(rooms)
        self._limit_ratios = np.nan_to_num(self._rt60_mid_s[:, 0])
        self._needs_treatment = np.zeros(len(rooms), bool)
        self._needs_removal = np.zeros(len(rooms), bool)
        self._judge_rooms()
        self._sort_keys = sorted(
            (_VERDICT_ORDER.index(verdict), -round(ratio, 3), room.id, index)
            for index, (room, verdict, ratio) in enumerate(
                zip(rooms, self._verdicts, self._limit_ratios.tolist(), strict=True)
            )
        )

    def __len__(self) -> int:
        return len(self._rooms)

    def iterate_rows(self, start: int = 0, stop: int | None = None) -> Iterator[SurveyRow]:
        """Build a range of the sorted rows.

        Args:
            start: Rank of the first row, from 0.
            stop: Rank after the last row, or None for all.

        Yields:
            The rows, worst first.
        """
        indices = np.array([key[-1] for key in self._sort_keys[start:stop]], np.intp)
        for offset in range(0, len(indices), CHUNK_ROOM_COUNT):
            check_cancelled()
            chunk = indices[offset : offset + CHUNK_ROOM_COUNT]
            treatments = self._plan_treatments(chunk[self._needs_treatment[chunk]])
            for index in chunk.tolist():
                yield self._build_row(index, *treatments.get(index, (None, None, None)))

    def get_page(self, after: str | None, limit: int) -> tuple[list[SurveyRow], str | None]:
        """Build one page. The cursor holds a sort key, so it stays valid if its room is changed or deleted.

        Args:
            after: The cursor of the previous page.
            limit: Maximum number of rows.

        Returns:
            The rows, and the next page's cursor if there is one.

        Raises:
            InputError: If `after` is not a cursor.
        """
        start = 0
        if after:
            if not (match := re.match(CURSOR_PATTERN, after)):
                raise InputError(f"after must be the `next` value of the previous page, got {after!r}.")
            start = bisect_right(self._sort_keys, (int(match[1]), -float(match[2]), match[3], len(self)))
        rows = list(self.iterate_rows(start, start + limit))
        if start + limit >= len(self):
            return rows, None
        verdict_rank, negated_ratio, room_id, _ = self._sort_keys[start + limit - 1]
        return rows, f"{verdict_rank}:{abs(negated_ratio):.3f}:{room_id}"

    def _judge_rooms(self) -> None:
        max_volumes_m3 = self._estimates.volume_m3[:, 2].tolist()
        is_judged = ~np.isnan(self._rt60_mid_s[:, 0]) & np.array(
            [
                room.requirements.has_target and _has_possible_occupancy(room, max_volume_m3)
                for room, max_volume_m3 in zip(self._rooms, max_volumes_m3, strict=True)
            ],
            bool,
        )
        batch = self._batch.select_rooms(is_judged)
        probabilities = compute_violation_probabilities(batch)
        is_below, is_above = (probabilities.max(axis=2) > TREATMENT_PROBABILITY).T
        self._needs_treatment[is_judged], self._needs_removal[is_judged] = is_above, is_below & ~is_above
        volume_m3 = batch.volume_m3[:, :1]
        rt60_s = add_absorption(
            batch.rt60_s[:, None, :, 0], volume_m3, batch.compute_occupant_absorption_m2()
        )
        min_s, max_s = np.moveaxis(batch.compute_limits_s(volume_m3), 2, 0)
        self._limit_ratios[is_judged] = np.maximum(rt60_s / max_s, min_s / rt60_s).max(axis=(1, 2))
        severities = classify_probabilities(probabilities.max(axis=(1, 2))).tolist()
        for index, severity in zip(np.flatnonzero(is_judged).tolist(), severities, strict=True):
            noise_verdict = judge_noise(self._rooms[index].requirements)
            self._verdicts[index] = combine_verdicts([VERDICTS_BY_SEVERITY[severity], noise_verdict])

    def _plan_treatments(self, indices: NDArray[np.intp]) -> dict[int, tuple[str, Quantity, Quantity]]:
        if not len(indices):
            return {}
        planner = TreatmentPlanner(self._batch.select_rooms(indices))
        solutions = [planner.create_solver(offset).solve_best_option() for offset in range(len(indices))]
        areas_m2, floor_fractions = planner.compute_amounts(solutions)
        return {
            index: (
                planner.summarize_solution(offset, solutions[offset]),
                build_quantity(areas_m2[offset]),
                build_quantity(floor_fractions[offset]),
            )
            for offset, index in enumerate(indices.tolist())
        }

    def _build_row(
        self, index: int, treatment: str | None, area_m2: Quantity | None, floor_fraction: Quantity | None
    ) -> SurveyRow:
        room, verdict = self._rooms[index], self._verdicts[index]
        requirements, rt60_mid_s = room.requirements, _build_optional_quantity(self._rt60_mid_s[index])
        codes = room.notice_codes | ({SIZE_MISMATCH_CODE} if self._has_size_mismatch[index] else set())
        remedies = [REMOVAL_TEXT if self._needs_removal[index] else treatment]
        if verdict:
            remedies.append(NOISE_TEXT if judge_noise(requirements) is Verdict.FAIL else None)
            notices = build_standard_notices(requirements, self._estimates.volume_m3[index, 0])
            codes.update(notice.code for notice in notices)
        elif requirements.has_target and rt60_mid_s:
            codes.add("too_many_occupants")
        return SurveyRow(
            id=room.id,
            name=room.name,
            use=requirements.use,
            standard=requirements.standard_name if requirements.has_target else None,
            verdict=verdict,
            observations=room.observations,
            rt60_mid_s=rt60_mid_s,
            sti=_build_optional_quantity(self._estimates.sti[index]),
            limit_ratio=round(float(self._limit_ratios[index]), 3) if verdict else None,
            is_size_known=bool(room.size.volume_m3 or room.size.dimensions_m),
            treatment=", plus ".join(filter(None, remedies)) or None,
            treatment_area_m2=area_m2,
            treatment_floor_fraction=floor_fraction,
            notice_codes=sorted(codes),
        )
