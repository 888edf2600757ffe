"""Simulates a room from several positions, with its ground truth."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from roomprint.acoustics.bands import BANDS_HZ, SOUND_SPEED_M_S
from roomprint.acoustics.decay import measure_rt60_s
from roomprint.acoustics.simulation.geometry import Receiver, Shoebox, Source
from roomprint.acoustics.simulation.simulator import RoomSimulator
from roomprint.array_types import Floats
from roomprint.estimation.features import SAMPLE_RATE_HZ
from roomprint.estimation.parameterization import RT60
from roomprint_training.data.microphone_sampling import Equipment, sample_equipment, sample_spacing_m
from roomprint_training.data.position_sampling import sample_paper_position, sample_positions
from roomprint_training.data.room_sampling import sample_furnishing, sample_paper_room, sample_room

POSITIONS_PER_ROOM = 4
FAR_POSITION_COUNT = 2  # always distant enough from the source to measure the decay
MIN_MEASUREMENT_DISTANCE_M = 0.8  # for the other positions to count toward the RT60 label
RIR_SAMPLE_COUNT = 40_960  # later reverberation is masked by the speech that follows
RT60_LIMITS_S = (0.05, 10.0)
OBSTRUCTED_FRACTION, OBSTRUCTION_RANGE_DB = 0.25, (3, 25)


class Family(StrEnum):
    """A distribution of rooms and the simulator that renders it."""

    FURNISHED = "furnished"  # any size and equipment, by our simulator
    BARE = "bare"  # the paper's range and microphones, by our simulator
    TRACED = "traced"  # the same, by pyroomacoustics
    TRACED_ANY = "traced-any"  # any size and spacing, by pyroomacoustics


@dataclass(frozen=True)
class SimulatedRoom:
    """A room and its impulse responses.

    Attributes:
        rirs: (POSITIONS_PER_ROOM, 2, at most RIR_SAMPLE_COUNT) in float16, each with a peak of 1.
        parameters: (14,) RT60 and absorption per octave, surface and volume.
        distances_m: (POSITIONS_PER_ROOM,) distances between source and receiver.
        size_m: (3,) length, width and height.
    """

    rirs: Floats
    parameters: Floats
    distances_m: Floats
    size_m: Floats


def _simulate_rirs(
    family: Family, room: Shoebox, rng: np.random.Generator
) -> tuple[list[tuple[Source, Receiver]], list[Floats]]:
    if family is Family.FURNISHED:
        equipment = sample_equipment(rng)
        positions = sample_positions(rng, room, equipment, POSITIONS_PER_ROOM, FAR_POSITION_COUNT)
        furnishing = replace(
            sample_furnishing(rng),
            obstruction_db=rng.uniform(*OBSTRUCTION_RANGE_DB) * (rng.random() < OBSTRUCTED_FRACTION),
            channel_mismatch_db=equipment.channel_mismatch_db,
        )
        simulator = RoomSimulator(room, SAMPLE_RATE_HZ, rng, furnishing)
    else:
        equipment = Equipment(sample_spacing_m(rng)) if family is Family.TRACED_ANY else Equipment()
        positions = [sample_paper_position(rng, room, equipment) for _ in range(POSITIONS_PER_ROOM)]
        if family is not Family.BARE:
            from roomprint_training.data.pyroomacoustics_backend import trace_rirs  # slow to import

            return positions, trace_rirs(room, positions, SAMPLE_RATE_HZ, rng)
        simulator = RoomSimulator(room, SAMPLE_RATE_HZ, rng)
    return positions, [simulator.simulate_rir(*position) for position in positions]


def _simulate_candidate(family: Family, rng: np.random.Generator) -> SimulatedRoom:
    room = sample_paper_room(rng) if family in (Family.BARE, Family.TRACED) else sample_room(rng)
    positions, rirs = _simulate_rirs(family, room, rng)
    distances_m = np.linalg.norm([source.position_m - pair.center_m for source, pair in positions], axis=1)
    is_far = (distances_m > MIN_MEASUREMENT_DISTANCE_M) | (np.arange(len(rirs)) < FAR_POSITION_COUNT)
    rt60_s = np.median(
        [measure_rt60_s(rirs[k][k % 2], SAMPLE_RATE_HZ) for k in np.flatnonzero(is_far)], axis=0
    )

    length = min(max(rir.shape[1] for rir in rirs), RIR_SAMPLE_COUNT)
    packed = np.zeros((POSITIONS_PER_ROOM, 2, length), np.float16)
    for row, rir, distance_m in zip(packed, rirs, distances_m, strict=True):
        start = max(int((distance_m - 1.5) / SOUND_SPEED_M_S * SAMPLE_RATE_HZ), 0)  # propagation delay
        trimmed = rir[:, start : start + length]
        row[:, : trimmed.shape[1]] = trimmed / np.abs(trimmed).max()
    parameters = np.array([*rt60_s, *room.mean_absorption[: len(BANDS_HZ)], room.surface_m2, room.volume_m3])
    return SimulatedRoom(packed, parameters, distances_m, room.size_m)


def simulate_room(family: Family, rng: np.random.Generator) -> SimulatedRoom:
    """Return a random room of `family` whose RT60 is within `RT60_LIMITS_S`."""
    while True:
        room = _simulate_candidate(family, rng)
        rt60_s = room.parameters[RT60]
        if (
            RT60_LIMITS_S[0] < rt60_s.min()
            and rt60_s.max() < RT60_LIMITS_S[1]
            and np.isfinite(room.rirs).all()
        ):
            return room
