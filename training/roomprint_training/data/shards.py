"""Shards of simulated rooms, which worker processes pass to training as files."""

import math
import os
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import numpy as np

from roomprint.estimation.parameterization import PARAMETER_COUNT, to_latent_parameters
from roomprint_training.data.room_simulation import (
    POSITIONS_PER_ROOM,
    RIR_SAMPLE_COUNT,
    Family,
    simulate_room,
)

CACHED_FAMILIES = (Family.TRACED, Family.TRACED_ANY)  # the slowest to simulate
GEOMETRY_LABEL_COUNT = 4  # ln of the distance, the shorter side, the longer side and the height
SHARD_DTYPE = np.dtype(
    [
        ("rirs", np.float16, (POSITIONS_PER_ROOM, 2, RIR_SAMPLE_COUNT)),
        ("latent_parameters", np.float32, PARAMETER_COUNT),
        ("geometry", np.float32, (POSITIONS_PER_ROOM, GEOMETRY_LABEL_COUNT)),
    ]
)


class Preset(StrEnum):
    """A training distribution."""

    WIDE = "wide"  # the rooms and devices that users have
    PAPER = "paper"  # only the paper's rooms and protocol


@dataclass(frozen=True, kw_only=True)
class FamilySamplingConfig:
    """One family's part in a preset.

    Attributes:
        batch_fraction: Its fraction of each batch.
        shard_fraction: Its rooms per shard, as a fraction of the rooms per batch.
        plain_probability: Probability that one of its rooms is recorded by the paper's protocol.
    """

    batch_fraction: float
    shard_fraction: float
    plain_probability: float

    def count_shard_rooms(self, batch_room_count: int) -> int:
        """Return this family's number of rooms in each shard."""
        return math.ceil(self.shard_fraction * batch_room_count)


PRESETS = {
    Preset.WIDE: {
        Family.FURNISHED: FamilySamplingConfig(
            batch_fraction=0.82, shard_fraction=0.7, plain_probability=0.05
        ),
        Family.BARE: FamilySamplingConfig(batch_fraction=0.03, shard_fraction=0.06, plain_probability=0.7),
        Family.TRACED: FamilySamplingConfig(batch_fraction=0.12, shard_fraction=0.1, plain_probability=0.8),
        Family.TRACED_ANY: FamilySamplingConfig(
            batch_fraction=0.03, shard_fraction=0.02, plain_probability=0.4
        ),
    },
    Preset.PAPER: {
        Family.BARE: FamilySamplingConfig(batch_fraction=0.2, shard_fraction=0.2, plain_probability=1),
        Family.TRACED: FamilySamplingConfig(batch_fraction=0.8, shard_fraction=0.4, plain_probability=1),
    },
}


@dataclass(frozen=True)
class ShardWriter:
    """Simulates the shards of one run.

    Attributes:
        room_counts: Rooms per shard of each family.
        seed: The run's seed.
        temporary_directory: For files that the reader deletes.
        cache_directory: Keeps the files of `CACHED_FAMILIES` for other runs with the same seed.
    """

    room_counts: dict[Family, int]
    seed: int
    temporary_directory: Path
    cache_directory: Path | None = None

    def write_shard(self, index: int) -> dict[Family, Path]:
        """Return one .npy file of `SHARD_DTYPE` records per family, simulating those that do not exist."""
        paths = {}
        for family, count in self.room_counts.items():
            directory = (family in CACHED_FAMILIES and self.cache_directory) or self.temporary_directory
            paths[family] = path = directory / f"{family}-{count}-{self.seed}-{index}.npy"
            if not path.exists():
                rng = np.random.default_rng([self.seed, index, list(Family).index(family)])
                _write_rooms(path, family, count, rng)
        return paths


def _write_rooms(path: Path, family: Family, count: int, rng: np.random.Generator) -> None:
    records = np.zeros(count, SHARD_DTYPE)
    for record in records:
        room = simulate_room(family, rng)
        record["rirs"][..., : room.rirs.shape[-1]] = room.rirs
        record["latent_parameters"] = to_latent_parameters(room.parameters)
        record["geometry"][:, 0] = np.log(room.distances_m)
        record["geometry"][:, 1:] = np.log([*sorted(room.size_m[:2]), room.size_m[2]])
    # Not `open_atomic_writer`, whose fsync would limit the simulation rate to that of the disk.
    temporary_path = path.with_suffix(f".{os.getpid()}.part")
    with temporary_path.open("wb") as file:
        np.save(file, records)
    temporary_path.replace(path)
