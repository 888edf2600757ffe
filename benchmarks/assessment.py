"""Scores verdicts, treatment plans and next steps against the RT60 of measured rooms with a known volume."""

import argparse
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import roomprint
from harness import print_row
from measurement_signals import simulate_claps, simulate_sweep
from roomprint.acoustics.formulas import compute_sabine_absorption_area_m2, compute_sabine_rt60_s
from roomprint.assessment.absorbers import ABSORBERS
from roomprint.assessment.compliance import build_single_room_batch
from roomprint.assessment.enums import Action, Use
from roomprint.assessment.measurement_planning import plan_measurement
from roomprint.assessment.requirements import Requirements
from roomprint.assessment.standards import STANDARDS
from roomprint.audio.decoding import AudioBuffer
from roomprint.estimation.features import SAMPLE_RATE_HZ
from roomprint.estimation.observation import Observation
from roomprint.estimation.observation_table import build_observation_table
from roomprint.estimation.parameterization import RT60, VOLUME
from roomprint.estimation.results import UNKNOWN_SIZE, KnownSize
from roomprint.estimation.room_estimate import FusedEstimate, build_fused_estimate, fuse_period
from roomprint.services.estimation import load_model, observe_recording
from roomprint_training.data.corpus import Split, load_split
from roomprint_training.evaluation.conditions import Condition
from roomprint_training.evaluation.rir_dataset import LabeledRoom, load_measured_rooms
from roomprint_training.evaluation.synthesis import RoomSynthesizer, SourceSignals

SPEECH_CONDITION = Condition(duration_s=10, snr_range_db=(35, 35))
RECORDING_COUNTS = {"sweeps": 3, "claps": 3, "speech": 5}
USES = (Use.CLASSROOM, Use.CONFERENCING, Use.TEACHING)
COEFFICIENTS = {absorber.name: np.array(absorber.coefficients) for absorber in ABSORBERS}
NEXT_KINDS = {Action.RECORD_SPEECH: "speech", Action.RECORD_CLAPS: "claps", Action.RECORD_SWEEPS: "sweeps"}
LIMIT_FACTORS = np.geomspace(0.8, 1.6, 16)  # custom upper limits, relative to the estimate
METERS_PER_FOOT, ASPECT_RATIO = 0.3048, 1.4


def fuse_observations(observations: list[Observation], size: KnownSize) -> FusedEstimate:
    table = build_observation_table([observation.id for observation in observations], observations)
    return build_fused_estimate(fuse_period(table), load_model(), size)


@dataclass(frozen=True)
class ObservedRoom:
    """A room's labels, and its observations by the keys of `RECORDING_COUNTS`."""

    rt60_s: np.ndarray
    volume_m3: float
    position_count: int
    observations: dict[str, list[Observation]]

    @property
    def height_m(self) -> float:
        """The typical height at this volume. The true one is not recorded."""
        return max(2.5, 3 * (self.volume_m3 / 200) ** 0.25)

    def build_estimate(self, kind: str, size: KnownSize) -> FusedEstimate:
        return fuse_observations(self.observations[kind], size)

    def exceeds_limits(self, use: Use, rt60_s: np.ndarray) -> bool:
        low_s, high_s = STANDARDS[use].compute_limits_s(np.array(self.volume_m3))
        return bool(((rt60_s < low_s) | (rt60_s > high_s)).any())


def observe_room(room: LabeledRoom, signals: SourceSignals, rng: np.random.Generator) -> ObservedRoom:
    synthesizer = RoomSynthesizer(room.rirs, signals, rng)
    simulators = {
        "sweeps": lambda index: simulate_sweep(rng, room.rirs[index]),
        "claps": lambda index: simulate_claps(rng, room.rirs[index]),
        "speech": lambda index: (
            synthesizer.synthesize_recording(SPEECH_CONDITION, index, room.rirs[0], rng).audio
        ),
    }
    observations: dict[str, list[Observation]] = {kind: [] for kind in RECORDING_COUNTS}
    for kind, count in RECORDING_COUNTS.items():
        for index in range(count):
            audio = AudioBuffer(simulators[kind](index % len(room.rirs)), SAMPLE_RATE_HZ)
            with suppress(roomprint.InputError):
                observations[kind].append(observe_recording(audio, load_model()))
    return ObservedRoom(room.parameters[RT60], float(room.parameters[VOLUME]), len(room.rirs), observations)


def print_verdicts(rooms: list[ObservedRoom]) -> None:
    print_row("Recordings", "Uncertain for classroom", "Verdicts that contradict the measured RT60")
    for kind, count in RECORDING_COUNTS.items():
        counts: Counter[str] = Counter()
        for room in (room for room in rooms if room.observations[kind]):
            estimate = room.build_estimate(kind, KnownSize(room.volume_m3))
            verdicts = {use: roomprint.assess(estimate, use).verdict for use in USES}
            counts.update(rooms=1, uncertain=verdicts[Use.CLASSROOM] == "uncertain")
            for use, verdict in verdicts.items():
                fails = room.exceeds_limits(use, room.rt60_s)
                # An octave without a label may be the one that fails.
                is_judged = verdict != "uncertain" and (fails or np.isfinite(room.rt60_s).all())
                counts.update(judged=is_judged, wrong=is_judged and fails != (verdict == "fail"))
        print_row(
            f"{count} x {kind}",
            f"{counts['uncertain']} of {counts['rooms']}",
            f"{counts['wrong']} of {counts['judged']}",
        )


def is_outside_after_treatment(room: ObservedRoom, use: Use, size: KnownSize, field: str) -> bool | None:
    """Apply the first option's `field` to the measured RT60. Return None if no treatment is planned."""
    assessment = roomprint.assess(room.build_estimate("speech", size), use)
    if assessment.verdict != "fail" or not assessment.treatment:
        return None
    unit_m2 = 1 if field == "area_m2" else room.volume_m3 / room.height_m
    area_m2 = compute_sabine_absorption_area_m2(room.volume_m3, room.rt60_s)
    for component in assessment.treatment.options[0].components:
        area_m2 = area_m2 + COEFFICIENTS[component.absorber] * getattr(component, field).value * unit_m2
    return room.exceeds_limits(use, compute_sabine_rt60_s(room.volume_m3, area_m2))


def print_treatments(rooms: list[ObservedRoom]) -> None:
    print_row("Use", "Volume given", "No size, by area_m2", "No size, by floor_fraction")
    for use in USES:
        cells = []
        for has_size, field in ((True, "area_m2"), (False, "area_m2"), (False, "floor_fraction")):
            results = Counter(
                is_outside_after_treatment(
                    room, use, KnownSize(room.volume_m3) if has_size else UNKNOWN_SIZE, field
                )
                for room in rooms
            )
            cells.append(f"{results[True]} of {results[True] + results[False]}")
        print_row(use, *cells)


def has_size_mismatch(room: ObservedRoom, unit_m: float) -> bool:
    width_m = (room.volume_m3 / room.height_m / ASPECT_RATIO) ** 0.5
    dimensions = (ASPECT_RATIO * width_m / unit_m, width_m / unit_m, room.height_m / unit_m)
    assessment = roomprint.assess(room.build_estimate("speech", KnownSize(None, dimensions)), Use.CLASSROOM)
    return any(notice.code == "size_mismatch" for notice in assessment.notices)


def iter_next_steps(room: ObservedRoom) -> Iterator[tuple[float, bool]]:
    """Yield each recommended measurement's predicted probability, and whether it settled the verdict."""
    size, speech = KnownSize(room.volume_m3), room.observations["speech"]
    for initial in (speech[:1], speech):
        before = fuse_observations(initial, size)
        for limits_s in ((0, factor * before.rt60_mid_s.value) for factor in LIMIT_FACTORS):
            if roomprint.assess(before, rt60_limits_s=limits_s).verdict != "uncertain":
                continue
            batch = build_single_room_batch(before, Requirements(None, rt60_limits_s=limits_s))
            plan = plan_measurement(batch, [item.kind for item in initial], before.likelihood)
            if not plan:
                continue
            initial_ids = {item.id for item in initial}
            added = [
                item for item in room.observations[NEXT_KINDS[plan.action]] if item.id not in initial_ids
            ]
            if len(added) >= plan.recording_count:
                after = fuse_observations(initial + added, size)
                yield plan.probability, roomprint.assess(after, rt60_limits_s=limits_s).verdict != "uncertain"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rooms", type=Path, help="measured rooms with a rooms.json")
    parser.add_argument("speech", type=Path, help="its test split is used")
    parser.add_argument("noise", type=Path, help="its test split is used")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    signals = SourceSignals(load_split([args.speech], Split.TEST), load_split([args.noise], Split.TEST))
    rng = np.random.default_rng(args.seed)
    labeled = (room for room in load_measured_rooms(args.rooms) if np.isfinite(room.parameters[VOLUME]))
    rooms = [observe_room(room, signals, rng) for room in labeled]
    print_verdicts(rooms)
    print_treatments(rooms)
    for name, unit_m in (("feet", METERS_PER_FOOT), ("meters", 1)):
        count = sum(has_size_mismatch(room, unit_m) for room in rooms)
        print(f"size_mismatch for sizes given in {name}: {count} of {len(rooms)}")
    steps = [step for room in rooms if room.position_count >= 3 for step in iter_next_steps(room)]
    predicted, actual = np.mean(steps, axis=0)
    print(f"Of {len(steps)} next steps, {predicted:.0%} were to settle the verdict, and {actual:.0%} did")


if __name__ == "__main__":
    main()
