"""Runs a model on the recordings of each condition, and keeps its uncalibrated predictions."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from joblib import Parallel, delayed
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from roomprint.array_types import Floats, Integers
from roomprint.audio.blocks import split_blocks
from roomprint.errors import InputError
from roomprint.estimation.calibration import CombinedWindows
from roomprint.estimation.model import Model
from roomprint.estimation.parameterization import PARAMETER_COUNT
from roomprint.estimation.position import POSITION_PARAMETER_COUNT, SNR, STI_WITH_NOISE
from roomprint.estimation.speech import predict_recording
from roomprint_training.data.labels import compute_position_labels, compute_rir_labels
from roomprint_training.evaluation.conditions import CONDITIONS, Condition
from roomprint_training.evaluation.rir_dataset import LabeledRoom
from roomprint_training.evaluation.synthesis import Recording, RoomSynthesizer, SourceSignals

REJECTED_VARIANCE = 1e8  # gives a rejected recording no weight in fusion


@dataclass(frozen=True)
class ConditionPredictions:
    """Uncalibrated predictions and their ground truth in one condition."""

    condition: str
    sites: NDArray[np.str_]  # (rooms,)
    parameters: Floats  # (rooms, 14), NaN where unknown
    rir_counts: Integers  # (rooms,); recording i uses impulse response i modulo this
    table: Floats  # (rooms, recordings, 5, 14): the fields of `CombinedWindows`
    positions: Floats  # (rooms, recordings, 3, 10): mean, variance and ground truth; NaN where unknown
    notice_codes: NDArray[Any]  # (rooms, recordings), each a set

    @property
    def combined(self) -> CombinedWindows:
        """The predictions as arrays of (rooms, recordings, 14)."""
        return CombinedWindows(*np.moveaxis(self.table, -2, 0))

    @property
    def is_accepted(self) -> NDArray[np.bool_]:
        """Whether the model found speech, (rooms, recordings)."""
        return np.asarray(self.combined.shared_variance[..., 0] < REJECTED_VARIANCE)

    def compare_positions(self, fused_count: int) -> NDArray[np.bool_]:
        """Find the recordings that share an impulse response within disjoint groups of consecutive ones.

        Args:
            fused_count: Recordings per group.

        Returns:
            A matrix for each group, (rooms, groups, fused_count, fused_count).
        """
        indices = np.arange(self.table.shape[1] // fused_count * fused_count).reshape(-1, fused_count)
        rir_indices = indices % self.rir_counts[:, None, None]
        return np.asarray(rir_indices[..., None] == rir_indices[..., None, :])

    def select_rooms(self, is_selected: NDArray[np.bool_]) -> "ConditionPredictions":
        """Select rooms by a mask.

        Args:
            is_selected: The mask, (rooms,).

        Returns:
            The predictions for those rooms.
        """
        _, *arrays = vars(self).values()
        return ConditionPredictions(self.condition, *(array[is_selected] for array in arrays))


def _compute_position_truth(condition: Condition, recording: Recording, rir_labels: Tensor) -> Floats:
    """Return the (10,) position parameters, with NaN for those that the condition leaves undefined."""
    if condition.talker_count > 1:
        return np.full(POSITION_PARAMETER_COUNT, np.nan)
    speech, noise = (
        torch.from_numpy(part[: len(recording.audio)]) for part in (recording.speech, recording.noise)
    )
    truth = compute_position_labels(rir_labels, speech, noise).numpy()
    if condition.changes_snr:
        truth[[STI_WITH_NOISE, SNR]] = np.nan
    return truth


def _predict_room(
    model: Model,
    rooms: Sequence[LabeledRoom],
    room_index: int,
    conditions: Sequence[str],
    signals: SourceSignals,
    seed: int,
) -> list[tuple[Floats, Floats, list[set[str]]]]:
    rirs, results = rooms[room_index].rirs, []
    synthesizer = RoomSynthesizer(rirs, signals, np.random.default_rng([seed, room_index]))

    @cache
    def compute_labels(position_index: int, channel_count: int) -> Tensor:
        return compute_rir_labels(torch.tensor(rirs[position_index][:channel_count]))

    for name in conditions:
        condition, rng = (
            CONDITIONS[name],
            np.random.default_rng([seed, room_index, zlib.crc32(name.encode())]),
        )
        table = np.full(
            (condition.recording_count, len(CombinedWindows._fields), PARAMETER_COUNT), REJECTED_VARIANCE
        )
        table[:, 0] = table[:, -1] = 0  # the mean and the processed fraction
        positions = np.full((condition.recording_count, 3, POSITION_PARAMETER_COUNT), np.nan)
        notice_codes: list[set[str]] = [set() for _ in table]
        for index in range(condition.recording_count):
            far_end_rir, position_index = rooms[int(rng.integers(len(rooms)))].rirs[0], index % len(rirs)
            recording = synthesizer.synthesize_recording(condition, position_index, far_end_rir, rng)
            try:
                prediction = predict_recording(split_blocks(recording.audio), len(recording.audio), model)
            except InputError:
                continue
            table[index] = prediction.combined
            notice_codes[index] = {notice.code for notice in prediction.notices}
            if prediction.position:
                rir_labels = compute_labels(position_index, len(recording.audio))
                positions[index] = (
                    *prediction.position,
                    _compute_position_truth(condition, recording, rir_labels),
                )
        results.append((table, positions, notice_codes))
    return results


def predict_conditions(
    model: Model, rooms: Sequence[LabeledRoom], conditions: Sequence[str], signals: SourceSignals, seed: int
) -> list[ConditionPredictions]:
    """Synthesize each room's recordings in each condition, and run the model on them on all cores.

    Args:
        model: The network. Its calibration is not used.
        rooms: The rooms.
        conditions: Keys of `CONDITIONS`.
        signals: The speech and the noise.
        seed: Selects the recordings.

    Returns:
        The predictions of each condition.
    """
    tasks = (
        delayed(_predict_room)(model, rooms, index, conditions, signals, seed) for index in range(len(rooms))
    )
    results = Parallel(-1, prefer="threads", return_as="generator")(tasks)
    by_room = tqdm(results, "predicting", len(rooms), leave=False, unit="room", disable=None)
    sites, parameters = np.array([room.site for room in rooms]), np.array([room.parameters for room in rooms])
    rir_counts = np.array([len(room.rirs) for room in rooms])
    return [
        ConditionPredictions(
            name, sites, parameters, rir_counts, *map(np.array, zip(*by_condition, strict=True))
        )
        for name, by_condition in zip(conditions, zip(*by_room, strict=True), strict=True)
    ]
