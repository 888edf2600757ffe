"""Fits the error model of clap and sweep observations to measured rooms, and cross-validates it by site."""

import argparse
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np
from scipy import optimize

from measurement_signals import simulate_claps, simulate_sweep
from roomprint.acoustics.band_decay import measure_octave_decays
from roomprint.estimation import impulse
from roomprint.estimation.impulse import DecayErrorModel
from roomprint.estimation.observation import ObservationKind
from roomprint.estimation.results import Z_90
from roomprint_training.evaluation.rir_dataset import load_measured_rooms

SIMULATORS = {ObservationKind.IMPULSE: simulate_claps, ObservationKind.SWEEP: simulate_sweep}
FOLD_COUNT = 5


@dataclass(frozen=True)
class Measurements:
    """One row per response: the fields of `DecayTimes`, and (rows, 10) `position`."""

    rt60_s: np.ndarray
    range_db: np.ndarray
    curvature: np.ndarray
    position: np.ndarray

    def compute_variances(self, model: DecayErrorModel) -> np.ndarray:
        return sum(model.compute_variances(self.rt60_s, self.range_db, self.curvature))


def measure_recordings(recordings) -> Measurements:
    rows = []
    for samples in recordings:
        if response := impulse.extract_response(samples, None):
            decays = measure_octave_decays(response)
            rows.append((*impulse.measure_decay_times(decays), impulse.measure_position(response, decays)))
        else:
            rows.append((np.full(6, np.nan), np.zeros(6), np.zeros(6), np.full(10, np.nan)))
    return Measurements(*map(np.array, zip(*rows, strict=True)))


def compute_quantile_loss(errors: np.ndarray, variances: np.ndarray) -> float:
    """The loss that the 90th percentile of the absolute error minimizes, which outliers cannot inflate."""
    excess = np.abs(errors) - Z_90 * np.sqrt(variances)
    return float(np.nanmean(np.maximum(0.9 * excess, -0.1 * excess)))


def fit_fields(model: DecayErrorModel, names: list[str], compute_loss) -> DecayErrorModel:
    def build_model(log_values: np.ndarray) -> DecayErrorModel:
        return replace(model, **dict(zip(names, np.exp(log_values).tolist(), strict=True)))

    start = np.log([getattr(model, name) for name in names])
    return build_model(
        optimize.minimize(lambda x: compute_loss(build_model(x)), start, method="Nelder-Mead").x
    )


def compute_other_means(room_indices: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Average `values` over each row's other positions in its room. Also returns their count, NaN for 0."""
    is_other = (room_indices[:, None] == room_indices) & ~np.eye(len(room_indices), dtype=bool)
    counts = is_other @ np.isfinite(values).astype(float)
    counts[counts == 0] = np.nan
    return is_other @ np.nan_to_num(values) / counts, counts


def fit_error_model(room_indices, clean: Measurements, measured: Measurements, rows) -> DecayErrorModel:
    """Fit the position terms to differences between positions, and the rest to each response's own T20."""
    reference, counts = compute_other_means(room_indices, np.log(clean.rt60_s))
    position_errors = ((np.log(clean.rt60_s) - reference) / np.sqrt(1 + 1 / counts))[rows]
    method_errors = np.log(measured.rt60_s / clean.rt60_s)[rows]
    spatial = fit_fields(
        DecayErrorModel(0.8, 0.03, 0.2, 0, 0, 0, 15, 0),
        ["position_modal", "position_floor", "position_curvature"],
        lambda model: compute_quantile_loss(position_errors, clean.compute_variances(model)[rows]),
    )
    method = fit_fields(
        DecayErrorModel(0, 0, 0, 0.08, 0.5, 0.07, 15, 0),
        ["excitation", "excitation_exponent", "noise", "noise_decade_db"],
        lambda model: compute_quantile_loss(method_errors, measured.compute_variances(model)[rows]),
    )
    return DecayErrorModel(*astuple(spatial)[:3], *astuple(method)[3:7])


def compute_coverage(errors: np.ndarray, limits: np.ndarray) -> np.ndarray:
    return np.nanmean(np.where(np.isfinite(errors), np.abs(errors) <= limits, np.nan), axis=0)


def print_decay_calibration(room_indices, folds, clean: Measurements, measured: Measurements) -> None:
    reference, counts = compute_other_means(room_indices, np.log(clean.rt60_s))
    errors = np.log(measured.rt60_s) - reference
    variances, total_variances = np.zeros((2, *errors.shape))
    for fold in range(FOLD_COUNT):
        model, is_held_out = fit_error_model(room_indices, clean, measured, folds != fold), folds == fold
        spatial = clean.compute_variances(replace(model, excitation=0, noise=0, method_floor=0))
        variances[is_held_out] = measured.compute_variances(model)[is_held_out]
        total_variances[is_held_out] = (variances + compute_other_means(room_indices, spatial)[0] / counts)[
            is_held_out
        ]
    mid_scores = (errors / np.sqrt(total_variances))[np.isfinite(errors[:, 2:4]).all(axis=1), 2:4]
    print(f"  recognized: {np.isfinite(measured.rt60_s).any(axis=1).sum()} of {len(errors)}")
    print("  octaves measured:", np.isfinite(measured.rt60_s).mean(axis=0))
    print(
        "  median error against the same response:",
        np.nanmedian(np.abs(measured.rt60_s / clean.rt60_s - 1), 0),
    )
    print("  median half-width from one position:", Z_90 * np.nanmedian(np.sqrt(variances), axis=0))
    print(
        "  coverage of the other positions' mean:", compute_coverage(errors, Z_90 * np.sqrt(total_variances))
    )
    print(f"  correlation of 500 Hz and 1 kHz: {np.corrcoef(mid_scores.T)[0, 1]:.2f}, of {len(mid_scores)}")
    print(
        "  fitted to all sites:",
        np.array(astuple(fit_error_model(room_indices, clean, measured, folds >= 0))),
    )


def print_position_calibration(folds, clean: Measurements, measured: Measurements) -> None:
    errors = np.abs(measured.position - clean.position)[:, :8]
    limits = np.array([np.nanquantile(errors[folds != fold], 0.9, axis=0) for fold in range(FOLD_COUNT)])
    print("  C50, DRR and STI deviations:", np.nanquantile(errors, 0.9, axis=0) / Z_90)
    print("  their coverage:", compute_coverage(errors, limits[folds]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rooms", type=Path, help="a directory of measured responses with a rooms.json")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rooms, rng = load_measured_rooms(arguments.rooms), np.random.default_rng(arguments.seed)
    rirs = [rir for room in rooms for rir in room.rirs]
    room_indices = np.repeat(np.arange(len(rooms)), [len(room.rirs) for room in rooms])
    sites, site_indices = np.unique([room.site for room in rooms], return_inverse=True)
    folds = rng.permutation(len(sites))[site_indices][room_indices] % FOLD_COUNT
    np.set_printoptions(precision=3, suppress=True)
    clean = measure_recordings(rirs)
    clean.rt60_s[clean.range_db < impulse.REFERENCE_RANGE_DB] = np.nan
    for kind, simulate in SIMULATORS.items():
        print(kind)
        measured = measure_recordings(simulate(rng, rir) for rir in rirs)
        print_decay_calibration(room_indices, folds, clean, measured)
        print_position_calibration(folds, clean, measured)


if __name__ == "__main__":
    main()
