"""Talker count, separation and diarization on simulated conversations of two to four people."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

import roomprint
from harness import print_row
from roomprint_training.data.corpus import sample_excerpt
from simulated_talkers import (
    SAMPLE_RATE_HZ,
    add_noise,
    compute_gain_db,
    convolve_rir,
    load_test_signals,
    sample_room,
)

SAMPLE_COUNT = 40 * SAMPLE_RATE_HZ
TALKER_COUNTS = (2, 2, 2, 3, 3, 4)


class Condition(NamedTuple):
    """How far heads move between turns, the level of a fan, and whether one talker moves at half time."""

    head_offset_m: float
    fan_snr_db: float = 100
    changes_seats: bool = False


CONDITIONS = {
    "Still": Condition(0),
    "Heads move up to 20 cm": Condition(0.2),
    "10 cm, and a fan 12 dB below the speech": Condition(0.1, fan_snr_db=12),
    "5 cm, and one talker changes seats": Condition(0.05, changes_seats=True),
}


def simulate_conversation(
    rng: np.random.Generator,
    voices: list[np.ndarray],
    noises: list[np.ndarray],
    count: int,
    condition: Condition,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the recording, the (talkers, samples, 2) images, and the turns as (talkers, samples) flags."""
    room = sample_room(rng, rng.uniform(0.3, 0.55))
    angles_deg = rng.permutation(np.linspace(25, 155, count + condition.changes_seats))
    seats_m = [room.locate_seat(angle_deg, rng.uniform(0.9, 1.4)) for angle_deg in angles_deg]
    voice_indices = rng.choice(len(voices), count, replace=False)
    images, turns = np.zeros((count, SAMPLE_COUNT, 2)), np.zeros((count, SAMPLE_COUNT), bool)
    start = talker = 0
    while (length := round(rng.uniform(2, 5) * SAMPLE_RATE_HZ)) + start < SAMPLE_COUNT:
        has_moved = condition.changes_seats and talker == 0 and start > SAMPLE_COUNT / 2
        offset_m = condition.head_offset_m * rng.uniform(-1, 1, 3) * [1, 1, 0.3]
        dry = np.zeros(SAMPLE_COUNT - start)
        dry[:length] = sample_excerpt(rng, [voices[voice_indices[talker]]], length)
        images[talker, start:] += convolve_rir(
            dry, room.simulate_rir(seats_m[-1 if has_moved else talker] + offset_m)
        )
        turns[talker, start : start + length] = True
        start, talker = start + length + round(rng.uniform(-0.8, 0.4) * SAMPLE_RATE_HZ), (talker + 1) % count
    fan = convolve_rir(
        sample_excerpt(rng, noises, SAMPLE_COUNT), room.simulate_rir(room.locate_seat(250, 1.3))
    )
    recording = add_noise(images.sum(axis=0), fan, condition.fan_snr_db)
    return add_noise(recording, rng.standard_normal(recording.shape), 35), images, turns


def compute_diarization_error(sources: list, expected: np.ndarray) -> float:
    """Return the missed, false and confused time over the true time, with overlaps and without a collar."""
    actual = np.zeros((len(sources), expected.shape[1]))
    for row, source in zip(actual, sources, strict=True):
        for segment in source.segments:
            row[round(segment.start_s * SAMPLE_RATE_HZ) : round(segment.end_s * SAMPLE_RATE_HZ)] = 1
    agreement = actual @ expected.T
    correct = agreement[optimize.linear_sum_assignment(agreement, maximize=True)].sum()
    return float((np.maximum(actual.sum(axis=0), expected.sum(axis=0)).sum() - correct) / expected.sum())


def main() -> None:
    """Print one row per condition."""
    voices, noises, rng = load_test_signals(__doc__)
    print_row("Condition", "Count is right", "Gain, dB", "Diarization error", "With one speaker throughout")
    for name, condition in CONDITIONS.items():
        rows = []
        for count in TALKER_COUNTS:
            recording, images, turns = simulate_conversation(rng, voices, noises, count, condition)
            result = roomprint.separate((recording, SAMPLE_RATE_HZ))
            gain_db = compute_gain_db(list(result.images), images, recording)
            baseline = (np.maximum(turns.sum(axis=0), 1).sum() - turns.sum(axis=1).max()) / turns.sum()
            rows.append(
                (
                    len(result.sources) == count,
                    gain_db,
                    compute_diarization_error(result.sources, turns),
                    baseline,
                )
            )
        correct_fraction, *means = np.mean(rows, axis=0)
        print_row(name, f"{correct_fraction * len(rows):.0f} of {len(rows)}", *means)


if __name__ == "__main__":
    main()
