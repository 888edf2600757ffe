"""Calibrates and evaluates a model file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from pydantic import ValidationError

from roomprint.errors import InputError, ModelError, format_validation_errors
from roomprint.estimation.calibration import Calibration
from roomprint.estimation.model import Model
from roomprint_training.data.corpus import Split, load_non_test, load_split, measure_dryness_db
from roomprint_training.estimator.export import save_model
from roomprint_training.evaluation import calibration_fit
from roomprint_training.evaluation.calibration_fit import FOLD_COUNT, HeldOut
from roomprint_training.evaluation.conditions import CONDITIONS, DEFAULT_CONDITIONS
from roomprint_training.evaluation.metrics import EvaluationResult, evaluate_condition
from roomprint_training.evaluation.predictions import predict_conditions
from roomprint_training.evaluation.rir_dataset import RandomStream, load_measured_rooms, simulate_rooms
from roomprint_training.evaluation.synthesis import SourceSignals

HELD_OUT_KEY = "roomprint_held_out"  # of the ONNX metadata
SIMULATED_CONDITIONS = ("quiet", "noisy", "12s", "mono")


@dataclass(frozen=True, kw_only=True)
class DataConfig:
    """The data that a model is calibrated or evaluated on."""

    speech_directories: list[Path]
    noise_directories: list[Path]
    rooms_directory: Path | None  # of measured rooms
    simulated_room_count: int
    seed: int


def _load_calibration_signals(config: DataConfig) -> SourceSignals:
    speech = load_split(config.speech_directories, Split.VALIDATION)
    # A live talker adds no reverberation, so corpus files with a room of their own would bias the fit.
    dryness_db = [measure_dryness_db(signal) for signal in speech]
    dry = [
        signal
        for signal, level_db in zip(speech, dryness_db, strict=True)
        if level_db >= np.median(dryness_db)
    ]
    return SourceSignals(dry, load_non_test(config.noise_directories))


def calibrate_model(path: Path, config: DataConfig) -> Calibration:
    """Fit a model's calibration on validation speech, and store it in the model's file.

    Args:
        path: The ONNX file, which is replaced atomically.
        config: The data. Measured rooms also give the cross-validation folds that `evaluate_model` uses.

    Returns:
        The calibration.

    Raises:
        InputError: If the measured rooms have fewer than `FOLD_COUNT` sites.
    """
    model = Model(path)
    measured = load_measured_rooms(config.rooms_directory) if config.rooms_directory else []
    if 0 < (site_count := len({room.site for room in measured})) < FOLD_COUNT:
        raise InputError(
            f"--rooms must have at least {FOLD_COUNT} sites for cross-validation, got {site_count}. "
            "Omit it to calibrate on simulated rooms only."
        )
    signals, held_out = _load_calibration_signals(config), HeldOut()
    simulated = list(simulate_rooms(config.simulated_room_count, config.seed, RandomStream.CALIBRATE))
    predictions = predict_conditions(model, simulated, SIMULATED_CONDITIONS, signals, config.seed)
    calibration = calibration_fit.fit_simulated_calibration(model.prior, predictions)
    if measured:
        predictions = predict_conditions(model, measured, DEFAULT_CONDITIONS, signals, config.seed)
        held_out = calibration_fit.cross_validate_calibration(calibration, model.prior, measured, predictions)
        calibration = calibration_fit.fit_measured_calibration(calibration, model.prior, predictions)
    metadata = model.metadata.model_copy(update={"calibration": calibration})
    save_model(onnx.load(path), metadata, path, {HELD_OUT_KEY: held_out.model_dump_json()})
    return calibration


def _load_held_out(path: Path) -> HeldOut:
    properties = {entry.key: entry.value for entry in onnx.load(path).metadata_props}
    try:
        return HeldOut.model_validate_json(properties.get(HELD_OUT_KEY, "{}"))
    except ValidationError as error:
        message = format_validation_errors(error.errors(), root=HELD_OUT_KEY)
        raise ModelError(f"{path}: {message} Calibrate the model again.") from error


def evaluate_model(path: Path, config: DataConfig, conditions: Sequence[str]) -> list[EvaluationResult]:
    """Score a model on test speech and noise, each site with a calibration that has not seen it.

    Args:
        path: The ONNX file.
        config: The data. Simulated rooms are used only without measured ones.
        conditions: Keys of `CONDITIONS`.

    Returns:
        The results of each condition.

    Raises:
        InputError: If a condition is unknown.
    """
    if unknown := [name for name in conditions if name not in CONDITIONS]:
        raise InputError(f"--condition must be one of {', '.join(CONDITIONS)}, got {unknown[0]!r}.")
    model, held_out = Model(path), _load_held_out(path)
    signals = SourceSignals(
        load_split(config.speech_directories, Split.TEST), load_split(config.noise_directories, Split.TEST)
    )
    if config.rooms_directory:
        rooms = load_measured_rooms(config.rooms_directory)
    else:
        rooms, held_out = (
            list(simulate_rooms(config.simulated_room_count, config.seed, RandomStream.EVALUATE)),
            HeldOut(),
        )
    calibrations = [held_out.find_calibration(room) or model.metadata.calibration for room in rooms]
    predictions = predict_conditions(model, rooms, conditions, signals, config.seed)
    return [evaluate_condition(part, model.prior, calibrations) for part in predictions]
