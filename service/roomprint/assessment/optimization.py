"""Solves for the absorber areas that bring every band within both of its limits.

Sabine's formula makes each limit linear in the areas. Each inequality gets a non-negative slack variable
and a weight for its priority, so the problem is one non-negative least squares fit. Unlike a linear
program, it also returns the closest result when the limits cannot be met.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from roomprint.array_types import Floats
from roomprint.assessment import absorbers
from roomprint.assessment.absorbers import ABSORBERS, Absorber, Surface
from roomprint.assessment.enums import Material

TARGET_MARGIN = 1.15  # a new estimate from speech is decisive about this far inside a limit
MIN_MARGIN = 1.02  # covers the rounding of the areas and the limits
GOOD_MARGIN_FRACTION = 0.5  # of the target margin; an option with less ranks lower
MIN_COMPONENT_FRACTION = 0.02  # of an option's total area; a smaller component is not worth installing
FIT_TOLERANCE = 1.01

# Priorities: the limits, then the available surface, then the target margin, then the total area.
LIMIT_WEIGHT, CAPACITY_WEIGHT, MARGIN_WEIGHT, AREA_WEIGHT = 3000.0, 30.0, 1.0, 0.02
REMOVAL_COST = 3  # per square meter, relative to an addition

COEFFICIENTS = np.array([absorber.coefficients for absorber in ABSORBERS]).T  # (bands, absorbers)
_IS_ON_SURFACE = np.array([[absorber.surface == surface for absorber in ABSORBERS] for surface in Surface])
_COSTS = np.array([REMOVAL_COST if absorber.is_removal else 1 for absorber in ABSORBERS])
_ADDITIONS = tuple(absorber for absorber in ABSORBERS if not absorber.is_removal)

# In order of preference: the more a material absorbs, the less of it is needed.
MAIN_ABSORBERS = {
    Material.CEILING: absorbers.CEILING,
    Material.PANELS: absorbers.PANELS,
    Material.CURTAINS: absorbers.CURTAINS,
    Material.CARPET: absorbers.CARPET,
}


class Problem(NamedTuple):
    """One room's constraints. The first four are equivalent absorption areas, shape (bands,)."""

    existing_m2: Floats
    min_m2: Floats  # at the upper RT60 limit; 0 without one
    max_m2: Floats  # at the lower RT60 limit; infinite without one
    margin: Floats  # the target margin, as a factor
    capacity_m2: Floats  # usable area per `Surface`


class Solution(NamedTuple):
    """The areas of one option, and how good the result is."""

    material: Material
    areas_m2: Floats  # per entry of `ABSORBERS`
    fits: bool
    margin_fraction: float  # the achieved log margin over the target's, in the worst band

    @property
    def meets_target(self) -> bool:
        """Whether every band is within its limits."""
        return self.margin_fraction > 0

    @property
    def is_good(self) -> bool:
        """Whether it fits and is clear of every limit."""
        return self.fits and self.margin_fraction >= GOOD_MARGIN_FRACTION

    @property
    def sort_key(self) -> tuple[bool, bool, bool, float]:
        """Orders solutions best first."""
        return not self.meets_target, not self.fits, not self.is_good, max(-self.margin_fraction, 0)


def compute_target_margin(limits_s: Floats) -> Floats:
    """Compute the factor by which a treatment aims inside the limits.

    Args:
        limits_s: Lower and upper limits, shape (..., 2, bands).

    Returns:
        `TARGET_MARGIN`, or less to aim at the center of a narrow range. Shape (..., bands).
    """
    with np.errstate(divide="ignore"):
        return np.minimum(np.sqrt(limits_s[..., 1, :] / limits_s[..., 0, :]), TARGET_MARGIN)


@cache
def _get_columns(selected: tuple[Absorber, ...]) -> list[int]:
    return [ABSORBERS.index(absorber) for absorber in selected]


class TreatmentSolver:
    """Solves one room's options."""

    def __init__(self, problem: Problem) -> None:
        # One row per limit: the absorption over the limit's must be >= 1 (sign 1) or <= 1 (sign -1).
        bounds_m2 = np.concatenate([problem.min_m2, problem.max_m2])
        rows = np.flatnonzero((bounds_m2 > 0) & (bounds_m2 < np.inf))
        sides, bands = np.divmod(rows, len(problem.min_m2))
        self._signs = 1 - 2 * sides
        self._slopes = COEFFICIENTS[bands] / bounds_m2[rows, None]
        self._ratios = problem.existing_m2[bands] / bounds_m2[rows]
        self._log_margins = np.log(problem.margin[bands])
        self._usage = _IS_ON_SURFACE / problem.capacity_m2[:, None]

        # The inequalities `matrix @ areas >= vector`. The capacity rows are last, so that they can be cut.
        slopes = self._signs[:, None] * self._slopes
        log_margins = np.array([np.minimum(self._log_margins, np.log(MIN_MARGIN)), self._log_margins])
        hard, soft = self._signs * (np.exp(self._signs * log_margins) - self._ratios)
        area_row = -AREA_WEIGHT / problem.min_m2.max() * _COSTS
        self._matrix = np.concatenate(
            [LIMIT_WEIGHT * slopes, MARGIN_WEIGHT * slopes, [area_row], -CAPACITY_WEIGHT * self._usage]
        )
        self._vector = np.concatenate(
            [LIMIT_WEIGHT * hard, MARGIN_WEIGHT * soft, [0], [-CAPACITY_WEIGHT] * len(Surface)]
        )

    def solve_option(self, material: Material) -> Solution:
        """Solve the option for one material.

        Args:
            material: A main material, which gets low-frequency panels where it needs them, or
                `COMBINATION` for any absorbers, with removals only if additions cannot meet the target.

        Returns:
            The solution.
        """
        if material is not Material.COMBINATION:
            return self._solve(material, (MAIN_ABSORBERS[material], absorbers.LOW_FREQUENCY_PANELS))
        solution = self._solve(material, _ADDITIONS)
        if solution.meets_target:
            return solution
        with_removals = self._solve(material, ABSORBERS)
        is_better = solution.areas_m2.any() and solution.sort_key <= with_removals.sort_key
        return solution if is_better else with_removals

    def solve_options(self) -> list[Solution]:
        """Solve every option.

        Returns:
            The solutions, best first.
        """
        return sorted(self._iterate_options(), key=lambda solution: solution.sort_key)

    def solve_best_option(self) -> Solution:
        """Find the first of `solve_options`, usually without solving the others.

        Returns:
            The solution.
        """
        solutions = []
        for solution in self._iterate_options():
            if solution.is_good:
                return solution
            solutions.append(solution)
        return min(solutions, key=lambda solution: solution.sort_key)

    def _iterate_options(self) -> Iterator[Solution]:
        """Yields the options that use their main material, then a combination if it is better than all."""
        keys = []
        for material, absorber in MAIN_ABSORBERS.items():
            solution = self.solve_option(material)
            if solution.areas_m2[ABSORBERS.index(absorber)] > 0:
                keys.append(solution.sort_key)
                yield solution
        if not keys or any(min(keys)):
            combination = self.solve_option(Material.COMBINATION)
            if not keys or combination.sort_key < min(keys):
                yield combination

    def _solve(self, material: Material, selected: tuple[Absorber, ...]) -> Solution:
        """Gives up margin only if the result then both fits and meets the target."""
        unconstrained = self._fit_areas(material, selected, len(self._vector) - len(Surface))
        if unconstrained.fits or not unconstrained.meets_target:
            return unconstrained
        constrained = self._fit_areas(material, selected, len(self._vector))
        return constrained if constrained.fits and constrained.meets_target else unconstrained

    def _fit_areas(self, material: Material, selected: tuple[Absorber, ...], row_count: int) -> Solution:
        from scipy.optimize import nnls  # slow to import, and most assessments need no treatment

        columns = _get_columns(selected)
        matrix = np.concatenate([self._matrix[:row_count, columns], -np.eye(row_count)], axis=1)
        fitted_m2 = nnls(matrix, self._vector[:row_count], maxiter=100 * row_count)[0][: len(columns)]
        areas_m2 = np.zeros(len(ABSORBERS))
        areas_m2[columns] = fitted_m2 * (fitted_m2 >= MIN_COMPONENT_FRACTION * fitted_m2.sum())
        ratios = np.maximum(self._ratios + self._slopes @ areas_m2, 1e-9)
        margin_fraction = (self._signs * np.log(ratios) / self._log_margins).min()
        fits = (self._usage @ areas_m2).max() <= FIT_TOLERANCE
        return Solution(material, areas_m2, bool(fits), float(margin_fraction))
