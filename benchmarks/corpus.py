"""Checks whether the speech corpus limits a model: it does if the training voices score better than others.

Each held-out voice is paired with the training voice nearest in dryness. Both get the same rooms and noise.
"""

import argparse
from pathlib import Path

import numpy as np

from harness import print_row
from roomprint.acoustics.bands import MID_BANDS
from roomprint.array_types import Floats
from roomprint.estimation.features import SAMPLE_RATE_HZ
from roomprint.estimation.model import Model
from roomprint_training.data.corpus import Split, load_non_test, load_split, measure_dryness_db
from roomprint_training.evaluation.conditions import Condition
from roomprint_training.evaluation.rir_dataset import LabeledRoom, load_measured_rooms
from roomprint_training.evaluation.synthesis import RoomSynthesizer, SourceSignals

MIN_VOICE_SAMPLE_COUNT = 12 * SAMPLE_RATE_HZ
ROOMS_PER_VOICE = 25


def load_voices(directories: list[Path], *splits: Split) -> list[Floats]:
    voices = [voice for split in splits for voice in load_split(directories, split)]
    return [voice for voice in voices if len(voice) >= MIN_VOICE_SAMPLE_COUNT]


def measure_error(model: Model, rooms: list[LabeledRoom], signals: SourceSignals, seed: int) -> float:
    """Return the mean absolute error of the uncalibrated ln RT60 at 500 Hz and 1 kHz, from one recording."""
    errors = []
    for index in np.random.default_rng(seed).permutation(len(rooms))[:ROOMS_PER_VOICE]:
        room, rng = rooms[index], np.random.default_rng([seed, index])
        synthesizer = RoomSynthesizer(room.rirs, signals, rng)
        audio = synthesizer.synthesize_recording(Condition(), 0, room.rirs[0], rng).audio
        if prediction := model.predict_segment(audio[[0, -1]]):
            errors.append(prediction.likelihood.mean[MID_BANDS] - np.log(room.parameters[MID_BANDS]))
    return float(np.nanmean(np.abs(errors)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rooms", type=Path, help="measured rooms with a rooms.json")
    parser.add_argument("noise", type=Path)
    parser.add_argument("speech", type=Path, nargs="+", help="the directories that the model was trained on")
    parser.add_argument("--model", type=Path, help="the default is the bundled model")
    args = parser.parse_args()
    model, rooms, noises = Model(args.model), load_measured_rooms(args.rooms), load_non_test([args.noise])
    training = {measure_dryness_db(voice): voice for voice in load_voices(args.speech, Split.TRAIN)}
    errors = []
    for seed, voice in enumerate(load_voices(args.speech, Split.VALIDATION, Split.TEST)[: len(training)]):
        levels_db = np.array(list(training))
        match = training.pop(levels_db[abs(levels_db - measure_dryness_db(voice)).argmin()])
        errors.append([measure_error(model, rooms, SourceSignals([v], noises), seed) for v in (match, voice)])
    standard_error = np.diff(errors).std(ddof=1) / len(errors) ** 0.5
    print_row("Pairs", "Training voices", "Held-out voices", "Standard error of the difference")
    print_row(len(errors), *(f"{value:.3f}" for value in (*np.mean(errors, axis=0), standard_error)))


if __name__ == "__main__":
    main()
