"""Rooms with known parameters: measured ones from a directory, or newly simulated ones."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Annotated

import numpy as np
import soundfile as sf
from pydantic import BaseModel, Field, PositiveFloat, TypeAdapter, ValidationError
from tqdm import trange

from roomprint.acoustics.bands import BANDS_HZ
from roomprint.array_types import Floats
from roomprint.audio.decoding import read_audio_file
from roomprint.errors import InputError, format_validation_errors
from roomprint.estimation.features import SAMPLE_RATE_HZ
from roomprint.estimation.parameterization import RT60, SURFACE, VOLUME
from roomprint.file_io import open_atomic_writer, prepare_output_path
from roomprint_training.data.room_simulation import Family, simulate_room

INDEX_FILE_NAME = "rooms.json"


class RandomStream(IntEnum):
    """Separates the commands' simulated rooms, whatever their seeds. Training's shard indices are smaller."""

    SIMULATE = 2**40
    CALIBRATE = 2**40 + 1
    EVALUATE = 2**40 + 2


@dataclass(frozen=True)
class LabeledRoom:
    """A room's impulse responses and its ground truth."""

    site: str  # shared by the configurations of one physical room
    rirs: list[Floats]  # each (channels, samples) at SAMPLE_RATE_HZ
    parameters: Floats  # (14,), NaN where unknown

    @property
    def rir_hashes(self) -> list[str]:
        """An identifier of each impulse response that does not depend on file and site names."""
        return [hashlib.sha256(rir.tobytes()).hexdigest()[:12] for rir in self.rirs]


class _IndexEntry(BaseModel, extra="ignore", allow_inf_nan=False):
    site: str
    files: Annotated[list[str], Field(min_length=1)]
    rt60_s: Annotated[list[PositiveFloat | None], Field(min_length=6, max_length=6)]
    surface_m2: PositiveFloat | None = None
    volume_m3: PositiveFloat | None = None


_INDEX_ADAPTER = TypeAdapter[list[_IndexEntry]](Annotated[list[_IndexEntry], Field(min_length=1)])


def _read_rir(path: Path) -> Floats:
    rir = read_audio_file(path, SAMPLE_RATE_HZ).samples[:2]
    if not rir.any():
        raise InputError(f"{path} is silent, but must hold an impulse response.")
    return rir


def load_measured_rooms(directory: Path) -> list[LabeledRoom]:
    """Load the rooms that a directory's `rooms.json` lists.

    Args:
        directory: Holds `rooms.json` and the impulse responses.

    Returns:
        One room per entry, with the first two channels of each file.

    Raises:
        InputError: If the index or an impulse response is invalid.
    """
    path = directory / INDEX_FILE_NAME
    try:
        entries = _INDEX_ADAPTER.validate_json(path.read_text("utf-8-sig"))
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path} cannot be read as UTF-8 text: {error}") from error
    except ValidationError as error:
        raise InputError(f"{path}: {format_validation_errors(error.errors(), root='rooms')}") from error
    return [
        LabeledRoom(
            entry.site,
            [_read_rir(directory / name) for name in entry.files],
            np.array([*entry.rt60_s, *[None] * len(BANDS_HZ), entry.surface_m2, entry.volume_m3], float),
        )
        for entry in entries
    ]


def simulate_rooms(
    count: int, seed: int, stream: RandomStream, family: Family = Family.FURNISHED
) -> Iterator[LabeledRoom]:
    """Simulate rooms that no training run has seen.

    Args:
        count: Number of rooms.
        seed: Selects the rooms within `stream`.
        stream: The command that uses the rooms.
        family: The distribution of rooms and the simulator.

    Yields:
        Each room, as a site of its own.
    """
    rng = np.random.default_rng([seed, stream])
    for index in trange(count, desc="simulating", unit="room", leave=False, disable=None):
        room = simulate_room(family, rng)
        yield LabeledRoom(f"room-{index}", list(room.rirs.astype(np.float32)), room.parameters)


def write_simulated_rooms(directory: Path, count: int, family: Family, seed: int, force: bool) -> None:
    """Write simulated rooms in the format of `load_measured_rooms`.

    Args:
        directory: The output directory.
        count: Number of rooms.
        family: The distribution of rooms and the simulator.
        seed: Selects the rooms.
        force: Whether to overwrite existing files.
    """
    index_path, entries = prepare_output_path(directory / INDEX_FILE_NAME, force), []
    for room in simulate_rooms(count, seed, RandomStream.SIMULATE, family):
        files = [f"{room.site}-{index}.flac" for index in range(len(room.rirs))]
        for name, rir in zip(files, room.rirs, strict=True):
            sf.write(prepare_output_path(directory / name, force), 0.9 * rir.T, SAMPLE_RATE_HZ, "PCM_24")
        values = room.parameters.round(3).tolist()
        size = {"surface_m2": values[SURFACE], "volume_m3": values[VOLUME]}
        entries.append(_IndexEntry(site=room.site, files=files, rt60_s=values[RT60], **size))
    with open_atomic_writer(index_path) as file:
        file.write(_INDEX_ADAPTER.dump_json(entries, indent=1))
