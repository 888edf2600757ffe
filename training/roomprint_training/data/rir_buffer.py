"""Ring buffers of simulated rooms on the training device."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from roomprint_training.data.labels import compute_rir_labels
from roomprint_training.data.random_sampler import RandomTensorSampler
from roomprint_training.data.room_simulation import POSITIONS_PER_ROOM, Family
from roomprint_training.data.shards import FamilySamplingConfig

STATIC_PROBABILITY = 0.15  # that all recordings of a room are made at one position


class Rooms(NamedTuple):
    """Simulated rooms as tensors.

    Attributes:
        rirs: (rooms, positions, 2, RIR_SAMPLE_COUNT).
        rir_labels: (rooms, positions, 2, RIR_LABEL_COUNT), of both channels and of the first alone.
        geometry: (rooms, positions, GEOMETRY_LABEL_COUNT).
        latent_parameters: (rooms, 14).
    """

    rirs: Tensor
    rir_labels: Tensor
    geometry: Tensor
    latent_parameters: Tensor


def load_rooms(path: Path, device: torch.device) -> Rooms:
    """Return the rooms in a file of `SHARD_DTYPE` records on `device`, with their labels."""
    records = np.load(path, mmap_mode="c")
    rirs, geometry, latent_parameters = (
        torch.from_numpy(np.ascontiguousarray(records[name])).to(device, copy=True)
        for name in ("rirs", "geometry", "latent_parameters")
    )
    labels = [compute_rir_labels(rirs[:, :, :channel_count].float()) for channel_count in (2, 1)]
    return Rooms(rirs, torch.stack(labels, 2), geometry, latent_parameters)


class RoomRingBuffer:
    """The newest `capacity` rooms of one family."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._added_count = capacity, 0
        self._columns: list[Tensor] = []

    def __len__(self) -> int:
        return min(self._added_count, self._capacity)

    def add_rooms(self, rooms: Rooms) -> None:
        """Overwrite the oldest rooms with `rooms`, which are at most `capacity`."""
        self._columns = self._columns or [part.new_empty(self._capacity, *part.shape[1:]) for part in rooms]
        index = (self._added_count + torch.arange(len(rooms.rirs), device=rooms.rirs.device)) % self._capacity
        for column, part in zip(self._columns, rooms, strict=True):
            column[index] = part
        self._added_count += len(index)

    def sample_rooms(self, sampler: RandomTensorSampler) -> Rooms:
        """Return `sampler.room_count` rooms, sampled with replacement."""
        index = torch.randint(
            len(self), (sampler.room_count,), generator=sampler.generator, device=sampler.device
        )
        return Rooms(*(column[index] for column in self._columns))


class RoomPool:
    """One ring buffer per family of a preset."""

    def __init__(
        self, families: dict[Family, FamilySamplingConfig], shard_capacity: int, batch_room_count: int
    ) -> None:
        self._families = families
        self._buffers = {
            family: RoomRingBuffer(shard_capacity * config.count_shard_rooms(batch_room_count))
            for family, config in families.items()
        }

    def add_rooms(self, family: Family, rooms: Rooms) -> None:
        """Add `rooms` to the buffer of `family`."""
        self._buffers[family].add_rooms(rooms)

    def sample_rooms(self, sampler: RandomTensorSampler) -> tuple[Rooms, Tensor]:
        """Sample a batch.

        Args:
            sampler: Gives the number of rooms and the random values.

        Returns:
            The rooms, and a (rooms, 1, 1, 1) mask of those that are not recorded by the paper's protocol.
        """
        weights = [config.batch_fraction for config in self._families.values()]
        selected = sampler.host_rng.choices(list(self._families), weights, k=sampler.room_count)
        parts = []
        for family, config in self._families.items():
            subset = replace(sampler, room_count=selected.count(family))
            parts.append(
                (*self._buffers[family].sample_rooms(subset), ~subset.sample_bool(config.plain_probability))
            )
        *per_position, latent_parameters, is_augmented = (
            torch.cat(column) for column in zip(*parts, strict=True)
        )

        is_moving = ~(is_augmented & sampler.sample_bool(STATIC_PROBABILITY))[:, :, 0, 0]
        positions = torch.arange(POSITIONS_PER_ROOM, device=sampler.device) * is_moving
        room_index = torch.arange(sampler.room_count, device=sampler.device)[:, None]
        rirs, rir_labels, geometry = (column[room_index, positions] for column in per_position)
        return Rooms(rirs.float(), rir_labels, geometry, latent_parameters), is_augmented
