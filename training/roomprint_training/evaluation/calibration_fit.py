"""Fits a calibration in stages, first on simulated rooms and then on measured ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from pydantic import BaseModel
from scipy import optimize

from roomprint.acoustics.bands import MID_BANDS
from roomprint.array_types import Floats
from roomprint.estimation.calibration import Calibration
from roomprint.estimation.gaussian import DiagonalGaussian
from roomprint.estimation.parameterization import ABSORPTION, RT60, SURFACE, VOLUME
from roomprint.estimation.results import Z_90
from roomprint_training.evaluation import objectives
from roomprint_training.evaluation.conditions import CONDITIONS
from roomprint_training.evaluation.position_fit import fit_position_calibration
from roomprint_training.evaluation.predictions import ConditionPredictions
from roomprint_training.evaluation.rir_dataset import LabeledRoom

FOLD_COUNT = 5
LONG_RT60_S = 2
MIN_SIZE_BIAS_Z_SCORE = 2  # of a sign test over the sites


@dataclass(frozen=True)
class CalibrationParameter:
    """One fitted number, which a group of latent parameters share in a field of `Calibration`."""

    field: str
    indices: Sequence[int]
    bounds: tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class Stage:
    """One optimization."""

    parameters: Sequence[CalibrationParameter]
    loss: Callable[[objectives.Residuals], float]
    scored: slice  # of the room parameters
    changes_decays: bool | None = None  # selects the conditions; None selects all
    min_rt60_s: float = 0  # selects the rooms, by their highest RT60 in the mid bands


_DECAY, _EYRING, _SHAPE, _SIZE = range(6), range(6, 12), [12], [13]
_LOW_BAND, _OTHER_BANDS, _VOLUME = [0], range(1, 6), slice(VOLUME, None)
_SCALE_BOUNDS, _FLOOR_BOUNDS, _SHARE_BOUNDS, _BIAS_BOUNDS = (0.7, 3.0), (0.0, 2.0), (0.05, 1.0), (-0.3, 0.3)


def _build_width_parameters(indices: Sequence[int], field: str) -> list[CalibrationParameter]:
    return [
        CalibrationParameter("position_share", indices, _SHARE_BOUNDS),
        CalibrationParameter(field, indices, _SCALE_BOUNDS),
    ]


_UPPER_SLOPE = CalibrationParameter("upper_slope", _DECAY, (0.0, 0.3))
_DECAY_BIASES = [
    CalibrationParameter("bias", bands, _BIAS_BOUNDS) for bands in (_LOW_BAND, [1], [2, 3], [4, 5])
]
_DECAY_CENTER_STAGE = Stage(
    parameters=(
        CalibrationParameter("slope", _DECAY, (0.9, 1.2)),
        CalibrationParameter("uncertainty_slope", _DECAY, (0.0, 1.0)),
        _UPPER_SLOPE,
        *_DECAY_BIASES,
    ),
    loss=objectives.compute_squared_error,
    scored=RT60,
    changes_decays=False,
)
# Simulated rooms are many and have all 14 labels, so they set what measured rooms cannot.
_SIMULATED_STAGES = (
    _DECAY_CENTER_STAGE,
    *(
        Stage(parameters=parameters, loss=objectives.compute_interval_score, scored=scored)
        for scored, parameters in (
            (RT60, _build_width_parameters(_DECAY, "shared_scale")),
            (_VOLUME, _build_width_parameters(_SIZE, "shared_scale")),
            (slice(SURFACE, VOLUME), _build_width_parameters(_SHAPE, "spread")),
            (ABSORPTION, _build_width_parameters(_EYRING, "spread")),
        )
    ),
)
_MEASURED_DECAY_STAGES = (
    _DECAY_CENTER_STAGE,
    Stage(
        parameters=(CalibrationParameter("processed_bias", _DECAY, _BIAS_BOUNDS),),
        loss=objectives.compute_squared_error,
        scored=RT60,
    ),
    Stage(
        parameters=(
            CalibrationParameter("position_share", _DECAY, _SHARE_BOUNDS),
            *(
                CalibrationParameter(field, bands, _SCALE_BOUNDS)
                for field in ("own_scale", "shared_scale")
                for bands in (_LOW_BAND, _OTHER_BANDS)
            ),
            *(
                CalibrationParameter("floor", bands, _FLOOR_BOUNDS)
                for bands in (_LOW_BAND, [1], [2], [3, 4, 5])
            ),
            CalibrationParameter("processed_floor", _DECAY, _FLOOR_BOUNDS),
        ),
        loss=objectives.compute_constrained_interval_score,
        scored=RT60,
    ),
    # The squared error leaves long decays short: these slopes add as much variance as they remove bias.
    Stage(
        parameters=(_UPPER_SLOPE, CalibrationParameter("long_uncertainty_slope", _DECAY, (0.0, 2.0))),
        loss=objectives.compute_squared_bias,
        scored=RT60,
        changes_decays=False,
        min_rt60_s=LONG_RT60_S,
    ),
    replace(_DECAY_CENTER_STAGE, parameters=_DECAY_BIASES),  # those slopes raised the mean over all rooms
    # Few rooms are this reverberant, so the stages above would accept missed intervals in them.
    Stage(
        parameters=(CalibrationParameter("long_floor", _DECAY, _FLOOR_BOUNDS),),
        loss=objectives.compute_constrained_interval_score,
        scored=RT60,
        min_rt60_s=LONG_RT60_S,
    ),
)

# Unlike a bias, this leaves confident estimates almost unchanged.
_SIZE_VARIANCE_STAGE = Stage(
    parameters=(CalibrationParameter("variance_slope", _SIZE, (-1.0, 1.0)),),
    loss=objectives.compute_absolute_error,
    scored=_VOLUME,
)
_SIZE_BIAS_STAGE = Stage(
    parameters=(CalibrationParameter("bias", _SIZE, (-4.0, 4.0)),),
    loss=objectives.compute_absolute_error,
    scored=_VOLUME,
)


class HeldOut(BaseModel, extra="forbid"):
    """For each measured site, a calibration that was fitted without it. Persisted in the ONNX metadata."""

    calibrations: list[Calibration] = []
    fold_of_site: dict[str, int] = {}
    fold_of_rir: dict[str, int] = {}  # by `LabeledRoom.rir_hashes`

    def find_calibration(self, room: LabeledRoom) -> Calibration | None:
        """Find the calibration that was fitted without a room, even if its site was renamed.

        Args:
            room: The room to evaluate.

        Returns:
            The calibration, or None if no calibration has seen the room.
        """
        folds = [*map(self.fold_of_rir.get, room.rir_hashes), self.fold_of_site.get(room.site)]
        return next((self.calibrations[fold] for fold in folds if fold is not None), None)


def _fit_stage(
    initial: Calibration, stage: Stage, prior: DiagonalGaussian, predictions: Sequence[ConditionPredictions]
) -> Calibration:
    selected = [
        p.select_rooms(np.nan_to_num(p.parameters[:, MID_BANDS]).max(axis=1) >= stage.min_rt60_s)
        for p in predictions
        if stage.changes_decays in (None, CONDITIONS[p.condition].changes_decays)
    ]
    if not (groups := objectives.build_groups(selected, stage.scored)):
        return initial
    names = {"slope", "bias", *(parameter.field for parameter in stage.parameters)}
    initial_fields = {name: np.array(getattr(initial, name)) for name in names}
    # The optimizer's bias is the one at the prior mean, which is nearly independent of the slope.
    initial_fields["bias"] -= (initial_fields["slope"] - 1) * prior.mean

    def build_calibration(values: Floats) -> Calibration:
        fields = {name: array.copy() for name, array in initial_fields.items()}
        for parameter, value in zip(stage.parameters, values, strict=True):
            fields[parameter.field][list(parameter.indices)] = value
        fields["bias"] += (fields["slope"] - 1) * prior.mean
        return initial.model_copy(update={name: array.round(6).tolist() for name, array in fields.items()})

    def compute_loss(values: Floats) -> float:
        calibration = build_calibration(values)
        return sum(stage.loss(group.compute_residuals(calibration, prior)) for group in groups) / len(groups)

    # A floor adds in quadrature, so its gradient is zero at zero.
    start = [
        initial_fields[p.field][p.indices[0]] + 0.05 * p.field.endswith("floor") for p in stage.parameters
    ]
    bounds = [parameter.bounds for parameter in stage.parameters]
    result = optimize.minimize(compute_loss, start, bounds=bounds, options={"eps": 1e-3, "ftol": 1e-4})
    return build_calibration(result.x.round(4))


def _fit_stages(
    calibration: Calibration,
    stages: Sequence[Stage],
    prior: DiagonalGaussian,
    predictions: Sequence[ConditionPredictions],
) -> Calibration:
    for stage in stages:
        calibration = _fit_stage(calibration, stage, prior, predictions)
    return calibration.model_copy(update={"position": fit_position_calibration(predictions)})


def fit_simulated_calibration(
    prior: DiagonalGaussian, predictions: Sequence[ConditionPredictions]
) -> Calibration:
    """Fit a calibration on rooms that have all 14 labels.

    Args:
        prior: The model's prior.
        predictions: The simulated rooms in each condition.

    Returns:
        The fitted calibration.
    """
    return _fit_stages(Calibration(), _SIMULATED_STAGES, prior, predictions)


def _has_size_bias(
    calibration: Calibration, prior: DiagonalGaussian, predictions: Sequence[ConditionPredictions]
) -> bool:
    """Return whether significantly many sites err in one direction."""
    z_scores = []
    for group in objectives.build_groups(predictions, _VOLUME):
        error, _, weight = group.compute_residuals(calibration, prior)
        z_scores.append(np.vdot(np.sign(error), weight) * np.sqrt(group.site_count))
    return bool(abs(np.median(z_scores or [0])) > MIN_SIZE_BIAS_Z_SCORE)


def _fit_size_floor(
    initial: Calibration, prior: DiagonalGaussian, predictions: Sequence[ConditionPredictions]
) -> Calibration:
    """Return the calibration with the `size_floor` that covers a new site, by conformal prediction."""
    floors = []
    for group in objectives.build_groups(predictions, _VOLUME):
        error, half_width, weight = group.compute_residuals(initial, prior)
        level = min(objectives.COVERAGE * (group.site_count + 1) / group.site_count, 1)
        excess = np.quantile(error**2 - half_width**2, level, weights=weight, method="inverted_cdf")
        floors.append(np.sqrt(max(excess, 0)) / Z_90)
    if not (floor := round(float(np.median(floors or [0])), 4)):
        return initial
    spread = list(initial.spread)
    spread[SURFACE] = spread[VOLUME]  # the surface's error is now mostly the volume's
    return initial.model_copy(update={"size_floor": floor, "spread": spread})


def fit_measured_calibration(
    initial: Calibration, prior: DiagonalGaussian, predictions: Sequence[ConditionPredictions]
) -> Calibration:
    """Fit the numbers that measured rooms determine.

    Args:
        initial: The calibration from simulated rooms.
        prior: The model's prior.
        predictions: The measured rooms in each condition.

    Returns:
        The fitted calibration.
    """
    calibration = _fit_stages(initial, _MEASURED_DECAY_STAGES, prior, predictions)
    calibration = _fit_stage(calibration, _SIZE_VARIANCE_STAGE, prior, predictions)
    if _has_size_bias(calibration, prior, predictions):
        calibration = _fit_stage(calibration, _SIZE_BIAS_STAGE, prior, predictions)
    return _fit_size_floor(calibration, prior, predictions)


def cross_validate_calibration(
    initial: Calibration,
    prior: DiagonalGaussian,
    rooms: Sequence[LabeledRoom],
    predictions: Sequence[ConditionPredictions],
) -> HeldOut:
    """Fit `FOLD_COUNT` calibrations, each without one fold of the sites.

    Args:
        initial: The calibration from simulated rooms.
        prior: The model's prior.
        rooms: The measured rooms.
        predictions: Those rooms in each condition.

    Returns:
        The calibrations, and the fold of each site and impulse response.
    """
    # Sites with a volume come first, so that they spread evenly over the folds.
    ordered_rooms = sorted(rooms, key=lambda room: (bool(np.isnan(room.parameters[VOLUME])), room.site))
    ordered_sites = dict.fromkeys(room.site for room in ordered_rooms)
    fold_of_site = {site: index % FOLD_COUNT for index, site in enumerate(ordered_sites)}
    folds = np.array([fold_of_site[room.site] for room in rooms])
    return HeldOut(
        calibrations=[
            fit_measured_calibration(
                initial, prior, [part.select_rooms(folds != fold) for part in predictions]
            )
            for fold in range(FOLD_COUNT)
        ],
        fold_of_site=fold_of_site,
        fold_of_rir={rir_hash: fold_of_site[room.site] for room in rooms for rir_hash in room.rir_hashes},
    )
