"""Compares `roomprint.analyze` with the labels of measured rooms and with pyrato, in accuracy and time."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pyfar
import pyrato

import roomprint
from roomprint.acoustics.bands import BANDS_HZ
from roomprint.acoustics.decay import compute_octave_edges_hz
from roomprint.estimation.features import SAMPLE_RATE_HZ
from roomprint_training.evaluation.rir_dataset import load_measured_rooms


def measure_pyrato_t20_s(rir: np.ndarray, center_hz: int) -> float:
    """Measure T20 with pyfar's octave filter and pyrato's noise floor search. Returns NaN on failure."""
    edges_hz = compute_octave_edges_hz(center_hz)
    band = pyfar.dsp.filter.butterworth(pyfar.Signal(rir, SAMPLE_RATE_HZ), 4, edges_hz, "bandpass")
    try:
        with warnings.catch_warnings(action="ignore"):
            curve = pyrato.edc.energy_decay_curve_lundeby(band, center_hz)
            return float(np.ravel(pyrato.parameters.reverberation_time_linear_regression(curve, "T20"))[0])
    except (ValueError, IndexError):
        return np.nan


def print_differences(name: str, ratios: list) -> None:
    differences = np.abs(np.concatenate(ratios, axis=None) - 1)
    median, high = 100 * np.nanpercentile(differences, [50, 95])
    print(f"{name}: median {median:.1f}%, 95th percentile {high:.1f}%, of {np.isfinite(differences).sum()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rooms", type=Path, help="a directory of measured responses with a rooms.json")
    label_ratios, pyrato_ratios, cpu_times_s, rejected_count, rir_count = [], [], [], 0, 0
    for room in load_measured_rooms(parser.parse_args().rooms):
        t20_s = []
        for rir in room.rirs:
            rir_count += 1
            try:
                t20_s += [channel.t20_s for channel in roomprint.analyze((rir.T, SAMPLE_RATE_HZ)).channels]
            except roomprint.InputError:
                rejected_count += 1
        if not t20_s:
            continue
        median_s = np.ma.median(np.ma.masked_invalid(np.array(t20_s, float)), axis=0).filled(np.nan)
        label_ratios.append(median_s / room.parameters[: len(BANDS_HZ)])
        rir, start_s = room.rirs[0][0], time.process_time()
        actual_s = np.array(roomprint.analyze((rir, SAMPLE_RATE_HZ)).t20_s, float)
        middle_s = time.process_time()
        pyrato_ratios.append(actual_s / [measure_pyrato_t20_s(rir, center_hz) for center_hz in BANDS_HZ])
        cpu_times_s.append((middle_s - start_s, time.process_time() - middle_s))
    print(f"Rejected: {rejected_count} of {rir_count} responses")
    print_differences("T20 against the labels", label_ratios)
    print_differences("T20 against pyrato", pyrato_ratios)
    own_ms, pyrato_ms = 1000 * np.median(cpu_times_s, axis=0)
    print(f"CPU time per channel: {own_ms:.1f} ms for all metrics, {pyrato_ms:.1f} ms for pyrato's T20")


if __name__ == "__main__":
    main()
