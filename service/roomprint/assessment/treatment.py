"""Treatment options with their intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from roomprint.acoustics.formulas import compute_sabine_absorption_area_m2
from roomprint.array_types import Floats
from roomprint.assessment.absorbers import ABSORBERS, USABLE_FRACTIONS
from roomprint.assessment.enums import Material
from roomprint.assessment.optimization import (
    COEFFICIENTS,
    Problem,
    Solution,
    TreatmentSolver,
    compute_target_margin,
)
from roomprint.assessment.room_batch import RoomBatch, add_absorption, propagate_interval
from roomprint.estimation.results import Quantity, build_quantity

TREATMENT_PROBABILITY = 0.5  # of a band's being above its upper limit, from which a treatment is planned
COEFFICIENT_INTERVAL_FACTOR = 1.2  # an assumed 90% range of installed products around the catalog's values


@dataclass(frozen=True)
class Component:
    """One absorber of an option.

    Attributes:
        absorber: A stable identifier. One that ends in `_removal` is taken out of the room.
        description: The construction.
        area_m2: Its area.
        floor_fraction: Its area over the floor's.
    """

    absorber: str
    description: str
    area_m2: Quantity
    floor_fraction: Quantity


@dataclass(frozen=True)
class Option:
    """One complete treatment.

    Attributes:
        material: Identifies the option.
        description: The constructions.
        summary: The absorbers with their amounts: areas if the size is known, else floor fractions.
        area_m2: Total area of the components.
        floor_fraction: That area over the floor's, which depends little on the volume.
        fits: Whether the ceiling, the walls and the floor have the usable area.
        meets_target: Whether every band's predicted median is within both limits.
        rt60_s: Predicted RT60 per band, with the amounts in `summary`.
        components: The absorbers.
    """

    material: Material
    description: str
    summary: str
    area_m2: Quantity
    floor_fraction: Quantity
    fits: bool
    meets_target: bool
    rt60_s: list[Quantity]
    components: list[Component]

    @property
    def outcome(self) -> str:
        """`meets_target` and `fits` in words."""
        if not self.meets_target:
            return "misses the target"
        return "meets the target" if self.fits else "does not fit"


@dataclass(frozen=True)
class Treatment:
    """What would bring a room within its limits.

    Attributes:
        absorption_to_add_m2: The deficit of equivalent absorption area per band.
        is_size_known: If false, the floor fractions are reliable and the areas are not.
        options: Alternatives, best first.
    """

    absorption_to_add_m2: list[Quantity]
    is_size_known: bool
    options: list[Option]


class TreatmentPlanner:
    """Plans treatments for a batch of rooms, each of which has a band near or above its upper limit."""

    def __init__(self, rooms: RoomBatch) -> None:
        self._is_size_known = rooms.is_size_known
        self._scenarios = rt60_s, volume_m3, floor_m2 = rooms.build_scenarios()
        limits_s = rooms.compute_limits_s(volume_m3)
        # Without a lower limit, more absorption does no harm, so the strictest plausible volume decides.
        limits_s = np.where(limits_s[:, :, :1] == 0, limits_s.min(axis=1, keepdims=True), limits_s)
        margin = compute_target_margin(limits_s)
        existing_m2 = compute_sabine_absorption_area_m2(volume_m3[..., None], rt60_s)
        with np.errstate(divide="ignore"):
            bounds_m2 = compute_sabine_absorption_area_m2(volume_m3[..., None, None], limits_s)
        self._deficit_m2 = np.maximum(margin * bounds_m2[:, :, 1] - existing_m2, 0)
        surfaces_m2 = np.c_[floor_m2[:, 0], rooms.compute_wall_area_m2(floor_m2[:, 0]), floor_m2[:, 0]]
        self._problems = Problem(
            existing_m2=existing_m2[:, 0],
            min_m2=bounds_m2[:, 0, 1],
            max_m2=bounds_m2[:, 0, 0],
            margin=margin[:, 0],
            capacity_m2=surfaces_m2 * USABLE_FRACTIONS,
        )

    def create_solver(self, room_index: int) -> TreatmentSolver:
        """Create the solver for one room at its medians.

        Args:
            room_index: Position in the batch.

        Returns:
            The solver.
        """
        return TreatmentSolver(Problem(*(array[room_index] for array in self._problems)))

    def compute_amounts(self, solutions: Sequence[Solution]) -> tuple[Floats, Floats]:
        """Compute the intervals of the amounts, which scale with the deficit in the most demanding band.

        Args:
            solutions: One per room, or any number for a batch of one room.

        Returns:
            The total area and its fraction of the floor, each of shape (solutions, 3).
        """
        areas_m2 = np.array([solution.areas_m2 for solution in solutions])
        added_m2 = areas_m2 @ np.maximum(COEFFICIENTS, 0).T
        demand = (self._deficit_m2 / np.maximum(added_m2, 1e-9)[:, None]).max(axis=2)
        total_m2 = areas_m2.sum(axis=1, keepdims=True) * demand / np.maximum(demand[:, :1], 1e-9)
        return propagate_interval(total_m2), propagate_interval(total_m2 / self._scenarios.floor_m2)

    def summarize_solution(self, room_index: int, solution: Solution) -> str:
        """List a solution's absorbers with their amounts.

        Args:
            room_index: Position in the batch.
            solution: A solution for that room.

        Returns:
            A noun phrase, such as `34 m² of absorbent ceiling and 12 m² of low-frequency panels`.
        """
        floor_m2 = self._scenarios.floor_m2[room_index, 0]
        phrases: list[str] = []
        for absorber, area_m2 in zip(ABSORBERS, solution.areas_m2.tolist(), strict=True):
            if area_m2 and self._is_size_known[room_index]:
                phrases.append(f"{area_m2:,.{int(area_m2 < 10)}f} m² of {absorber.label}")
            elif area_m2:
                unit = "" if phrases else " of the floor area"
                phrases.append(f"{absorber.label} ({area_m2 / floor_m2:.0%}{unit})")
        return join_phrases(phrases)

    def predict_rt60_s(self, solution: Solution) -> list[Quantity]:
        """Predict the treated RT60 of a batch of one room.

        Args:
            solution: The treatment. If the size is unknown, its floor fractions are what is installed.

        Returns:
            RT60 per band, with the applied occupants.
        """
        rt60_s, volume_m3, floor_m2 = self._scenarios
        scale = np.where(self._is_size_known, 1, floor_m2 / floor_m2[:, :1])
        added_m2 = scale[..., None] * (COEFFICIENTS @ solution.areas_m2)
        varied_m2 = added_m2[:, :1] * COEFFICIENT_INTERVAL_FACTOR ** np.array([[-1], [1]])
        treated_s = np.hstack(
            [
                add_absorption(rt60_s, volume_m3, added_m2),
                add_absorption(rt60_s[:, :1], volume_m3[:, :1], varied_m2),
            ]
        )
        return [build_quantity(row) for row in propagate_interval(treated_s)[0]]

    def plan_treatment(self) -> Treatment:
        """Plan every option for a batch of one room.

        Returns:
            The treatment.
        """
        solutions = self.create_solver(0).solve_options()
        options = list(map(self._build_option, solutions, *self.compute_amounts(solutions)))
        deficits = [build_quantity(row) for row in propagate_interval(self._deficit_m2)[0]]
        return Treatment(deficits, bool(self._is_size_known[0]), options)

    def _build_option(self, solution: Solution, area_m2: Floats, floor_fraction: Floats) -> Option:
        is_used = solution.areas_m2 > 0
        proportions = solution.areas_m2[is_used] / solution.areas_m2.sum()
        components = [
            Component(
                absorber.name,
                absorber.description,
                build_quantity(proportion * area_m2),
                build_quantity(proportion * floor_fraction),
            )
            for absorber, proportion in zip(compress(ABSORBERS, is_used), proportions, strict=True)
        ]
        return Option(
            material=solution.material,
            description=" + ".join(component.description for component in components),
            summary=self.summarize_solution(0, solution),
            area_m2=build_quantity(area_m2),
            floor_fraction=build_quantity(floor_fraction),
            fits=solution.fits,
            meets_target=solution.meets_target,
            rt60_s=self.predict_rt60_s(solution),
            components=components,
        )


def join_phrases(phrases: Sequence[str]) -> str:
    """Join phrases as an English list.

    Args:
        phrases: Any number of phrases.

    Returns:
        Such as `a, b and c`.
    """
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))
