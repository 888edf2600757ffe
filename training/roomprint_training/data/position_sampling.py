"""Distributions of source and microphone positions."""

import itertools
from dataclasses import dataclass

import numpy as np

from roomprint.acoustics.simulation.geometry import Receiver, Shoebox, Source, compute_heading
from roomprint.array_types import Floats
from roomprint_training.data.microphone_sampling import Equipment

WALL_CLEARANCE_M = 0.15
# After this many rejected samples the microphone moves, and after twice as many the distance is free.
MAX_ATTEMPT_COUNT = 30


@dataclass(frozen=True)
class PositionStyle:
    """What the positions of one room's recordings have in common.

    Attributes:
        margin_m: (2,) minimum distance of the microphones from the walls.
        median_distance_m: Median horizontal source distance, or None for anywhere in the room.
        distance_log_std: Variation of that distance between positions.
        microphone_height_m: Mean height of the microphones.
        source_height_m: Mean height of the source.
        height_std_m: Variation of both heights between positions.
        facing_std_rad: How far the source is turned away from the microphones.
        azimuth_std_rad: How far the microphones are turned away from the source.
    """

    margin_m: Floats
    median_distance_m: float | None
    distance_log_std: float
    microphone_height_m: float
    source_height_m: float
    height_std_m: float
    facing_std_rad: float
    azimuth_std_rad: float


def sample_paper_position(
    rng: np.random.Generator, room: Shoebox, equipment: Equipment
) -> tuple[Source, Receiver]:
    """Return positions anywhere in `room`, at least 30 cm from the surfaces and from each other."""
    margin_m = np.minimum(0.3 + equipment.spacing_m / 2, 0.45 * room.size_m)
    while True:
        center_m = rng.uniform(margin_m, room.size_m - margin_m)
        source_m = rng.uniform(0.3, room.size_m - 0.3)
        if np.linalg.norm(source_m - center_m) > 0.3 + equipment.spacing_m / 2:
            return Source(source_m), equipment.build_receiver(center_m, rng.uniform(0, 2 * np.pi))


def _sample_style(rng: np.random.Generator, room: Shoebox, equipment: Equipment) -> PositionStyle:
    floor_m, microphone_height_m = room.size_m[:2], rng.uniform(0.75, 1.75)
    margin_m = np.maximum(rng.uniform(0.02, 0.3) * floor_m, WALL_CLEARANCE_M) + equipment.spacing_m / 2
    height_difference_m = rng.normal(0.15, 0.25) * (rng.random() < 0.75)
    return PositionStyle(
        margin_m=np.minimum(margin_m, floor_m / 2),
        median_distance_m=rng.lognormal(np.log(1.8), 0.55) if rng.random() < 0.6 else None,
        distance_log_std=rng.uniform(0.05, 0.6),
        microphone_height_m=microphone_height_m,
        source_height_m=float(np.clip(microphone_height_m + height_difference_m, 0.9, 1.85)),
        height_std_m=0.03 if rng.random() < 0.7 else 0.2,
        facing_std_rad=0.15 if rng.random() < 0.6 else 1.5,
        azimuth_std_rad=rng.choice([0.05, 0.6, 3], p=[0.25, 0.35, 0.4]),
    )


def _sample_points_m(
    rng: np.random.Generator,
    room: Shoebox,
    style: PositionStyle,
    center_m: Floats | None,
    min_distance_m: float,
) -> tuple[Floats, Floats]:
    """Return the source and the microphones' center, which stays at `center_m` if that is feasible."""
    floor_m, attempts = room.size_m[:2], itertools.count()
    while True:
        attempt = next(attempts)
        heights_m = rng.normal([style.microphone_height_m, style.source_height_m], style.height_std_m)
        if center_m is None or attempt > MAX_ATTEMPT_COUNT:
            horizontal_m = rng.uniform(style.margin_m, floor_m - style.margin_m)
            center_m = np.append(horizontal_m, np.clip(heights_m[0], 0.3, room.size_m[2] - 0.3))
        source_m = np.append(rng.uniform(0.2, floor_m - 0.2), heights_m[1])
        if style.median_distance_m and attempt <= 2 * MAX_ATTEMPT_COUNT:
            distance_m = rng.lognormal(np.log(style.median_distance_m), style.distance_log_std)
            source_m[:2] = (center_m + distance_m * compute_heading(rng.uniform(0, 2 * np.pi)))[:2]
        is_inside = ((source_m > WALL_CLEARANCE_M) & (source_m < room.size_m - WALL_CLEARANCE_M)).all()
        if is_inside and np.linalg.norm(source_m - center_m) > min_distance_m:
            return source_m, center_m


def sample_positions(
    rng: np.random.Generator, room: Shoebox, equipment: Equipment, count: int, far_count: int
) -> list[tuple[Source, Receiver]]:
    """Sample positions as one person would choose them, with a common distance and height.

    Args:
        rng: Random generator.
        room: The room.
        equipment: The transducers.
        count: Number of positions.
        far_count: How many of the first positions must be distant enough to measure a decay.

    Returns:
        A source and a receiver per position. In 40% of the rooms the receiver does not move.
    """
    style, is_receiver_fixed = _sample_style(rng, room, equipment), rng.random() < 0.4
    positions, fixed_center_m = [], None
    for index in range(count):
        min_distance_m = min(0.7, 0.25 * room.size_m[:2].max()) if index < far_count else 0.2
        min_distance_m = max(min_distance_m, 0.6 * equipment.spacing_m)
        source_m, center_m = _sample_points_m(rng, room, style, fixed_center_m, min_distance_m)
        fixed_center_m = center_m if is_receiver_fixed else None
        bearing_rad = np.arctan2(source_m[1] - center_m[1], source_m[0] - center_m[0])
        facing = compute_heading(bearing_rad + np.pi + rng.normal(0, style.facing_std_rad))
        receiver = equipment.build_receiver(center_m, bearing_rad + rng.normal(0, style.azimuth_std_rad))
        positions.append((Source(source_m, facing, equipment.beam), receiver))
    return positions
