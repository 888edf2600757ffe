"""Measures change detection and paired comparison in measured rooms, and the speed of large databases."""

import argparse
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.signal import fftconvolve

from harness import print_row
from roomprint.acoustics.bands import MID_BANDS
from roomprint.acoustics.decay import measure_rt60_s
from roomprint.assessment.comparison import compare
from roomprint.audio.decoding import AudioBuffer
from roomprint.errors import InputError
from roomprint.estimation.features import SAMPLE_RATE_HZ
from roomprint.estimation.model import Model
from roomprint.estimation.results import UNKNOWN_SIZE
from roomprint.estimation.room_estimate import build_fused_estimate, fuse_latest_period
from roomprint.services.estimation import observe_recording
from roomprint.services.room_table import get_all_room_estimates
from roomprint.services.rooms import get_room_estimate, get_room_history
from roomprint.store.database import open_database
from roomprint.store.repository import RoomKey, RoomRepository
from support.factories import make_series, make_table, store_observations

RT60_RANGE_S = (0.4, 1.5)
DURATION_S, PREROLL_S = 10, 2
SESSION_LENGTH = 5


def record_session(rng, model, rirs, speech, noise, snr_db=35):
    """Observe ten seconds of speech from each of `SESSION_LENGTH` positions, which cycle through `rirs`."""
    from roomprint_training.data.corpus import sample_excerpt

    observations, length = [], (PREROLL_S + DURATION_S) * SAMPLE_RATE_HZ
    for index in range(SESSION_LENGTH):
        rir = rirs[index % len(rirs)]
        wet = fftconvolve(sample_excerpt(rng, speech, length)[None], rir, axes=1)[
            :, PREROLL_S * SAMPLE_RATE_HZ : length
        ]
        background = np.array([sample_excerpt(rng, noise, wet.shape[1]) for _ in wet])
        samples = wet / wet.std() + background / background.std() * 10 ** (-snr_db / 20)
        try:
            observations.append(
                observe_recording(AudioBuffer(samples / np.abs(samples).max(), SAMPLE_RATE_HZ), model)
            )
        except InputError:
            print(f"A recording at {snr_db} dB SNR was rejected.")
    return observations


def shorten_decays(rirs, rt60_s, ratio):
    rate_per_sample = 3 * (1 / ratio - 1) / rt60_s / SAMPLE_RATE_HZ
    return [rir * 10 ** (-rate_per_sample * np.arange(rir.shape[1], dtype=np.float32)) for rir in rirs]


def evaluate_room(rng, model, rirs, rt60_s, speech, noise) -> dict[str, bool]:
    def record_room(ratio=1.0):
        return record_session(rng, model, shorten_decays(rirs, rt60_s, ratio), speech, noise)

    def estimate_room(observations):
        return build_fused_estimate(fuse_latest_period(make_table(observations)), model, UNKNOWN_SIZE)

    def is_significant(observations, paired):
        return compare(estimate_room(first), estimate_room(observations), paired=paired).rt60_mid.is_real

    first, second, treated_15, treated_30 = map(record_room, (1, 1, 0.85, 0.7))
    talker = [speech[rng.integers(len(speech))]]
    other_session = record_session(rng, model, rirs[-1:], talker, noise, snr_db=15)
    after_30 = estimate_room(first + second + treated_30)
    # The window shortens a curved decay by another ratio, so the result is measured.
    channels = [channel for rir in shorten_decays(rirs, rt60_s, 0.7) for channel in rir]
    expected_s = np.median([measure_rt60_s(each, SAMPLE_RATE_HZ) for each in channels], 0)[MID_BANDS].mean()
    return {
        "30% shorter: change reported": after_30.changed_at is not None,
        "30% shorter: interval holds": after_30.rt60_mid_s.low <= expected_s <= after_30.rt60_mid_s.high,
        "15% shorter: change reported": estimate_room(first + second + treated_15).changed_at is not None,
        "Unchanged: change reported": estimate_room(first + second).changed_at is not None,
        "One talker, one position, 15 dB SNR: change reported": estimate_room(
            first + second + other_session
        ).changed_at
        is not None,
        "15% shorter: paired comparison significant": is_significant(treated_15, paired=True),
        "15% shorter: unpaired comparison significant": is_significant(treated_15, paired=False),
        "Unchanged: paired comparison significant": is_significant(second, paired=True),
    }


def run_changes(arguments: argparse.Namespace) -> None:
    from roomprint_training.data.corpus import Split, load_split
    from roomprint_training.evaluation.rir_dataset import load_measured_rooms

    rng, model, results = np.random.default_rng(arguments.seed), Model(), defaultdict(list)
    speech, noise = (load_split([directory], Split.TEST) for directory in (arguments.speech, arguments.noise))
    for room in load_measured_rooms(arguments.rooms):
        if RT60_RANGE_S[0] <= (rt60_s := room.parameters[MID_BANDS].mean()) <= RT60_RANGE_S[1]:
            for name, value in evaluate_room(rng, model, room.rirs, rt60_s, speech, noise).items():
                results[name].append(value)
    for name, values in results.items():
        print_row(name, f"{sum(values)} of {len(values)}")


def measure_cpu_ms(function, *arguments, repeat_count: int = 1) -> float:
    durations_s = []
    for _ in range(repeat_count):
        start_s = time.process_time()
        function(*arguments)
        durations_s.append(time.process_time() - start_s)
    return 1000 * float(np.median(durations_s))


def run_speed(arguments: argparse.Namespace) -> None:
    model, templates = Model(), make_series(*[0.7] * 1000)
    with tempfile.TemporaryDirectory() as directory:
        repository = RoomRepository(open_database(f"sqlite:///{directory}/rooms.db"))
        for count in (5, 10_000, 100_000):
            key = RoomKey("large", str(count))
            store_observations(
                repository, key, (replace(templates[index % 1000], id=str(index)) for index in range(count))
            )
            print_row(
                f"Estimate of {count:,} observations, ms",
                measure_cpu_ms(get_room_estimate, repository, model, key, repeat_count=15),
            )
            print_row(
                f"History of {count:,} observations, ms",
                measure_cpu_ms(get_room_history, repository, model, key),
            )
        futures = [
            repository.submit_observation(RoomKey("many", str(index // 5)), templates[index % 1000])
            for index in range(50_000)
        ]
        futures[-1].result()
        for call in ("first", "later"):
            print_row(
                f"Estimates of 10,000 rooms, {call} call, ms",
                measure_cpu_ms(get_all_room_estimates, repository, model, "many"),
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    commands.add_parser("speed").set_defaults(run=run_speed)
    changes = commands.add_parser("changes")
    changes.set_defaults(run=run_changes)
    for name in ("rooms", "speech", "noise"):
        changes.add_argument(name, type=Path)
    changes.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
