"""Batches of features and labels, synthesized on demand."""

import random
from collections import deque
from typing import NamedTuple

import torch
from torch import Tensor

from roomprint.estimation.features import FEATURE_SETS
from roomprint_training.data.random_sampler import RandomTensorSampler
from roomprint_training.data.recording_synthesis import Labels, RecordingSynthesizer
from roomprint_training.data.rir_buffer import RoomPool
from roomprint_training.estimator.networks.base import Network

# Samples per recording, and the probability that a batch has that length. The service analyzes windows
# of 1 to 5 s.
LENGTH_PROBABILITIES = {20_480: 0.07, 49_152: 0.58, 65_536: 0.2, 81_920: 0.15}
USUAL_SAMPLE_COUNT = 49_152
CPU_CHUNK_SAMPLE_COUNT = 200_000  # features are twice as fast on audio that fits the CPU's cache


class Batch(NamedTuple):
    """The network's inputs, each (rooms * positions, ...) in float16, and its targets."""

    inputs: tuple[Tensor, ...]
    labels: Labels
    teacher_outputs: tuple[Tensor, ...] = ()


class BatchLoader:
    """Synthesizes batches for one network, and keeps up to `cache_bytes` of them for reuse.

    Attributes:
        recording_count: Number of recordings synthesized.
    """

    max_cropped_frame_count = 7

    def __init__(
        self,
        network: Network,
        synthesizer: RecordingSynthesizer,
        pool: RoomPool,
        batch_room_count: int,
        cache_bytes: int = 0,
    ) -> None:
        self._network, self._synthesizer, self._pool = network, synthesizer, pool
        self._batch_room_count, self._free_cache_bytes = batch_room_count, cache_bytes
        self._cache: deque[Batch] = deque()
        self.recording_count = 0

    def synthesize_batch(self, seed: int, sample_count: int = USUAL_SAMPLE_COUNT) -> Batch:
        """Return a new batch."""
        audio, labels = self._synthesize_audio(seed, sample_count)
        return Batch(self._compute_inputs(audio), labels)

    def _synthesize_audio(self, seed: int, sample_count: int) -> tuple[Tensor, Labels]:
        """Return (recordings, 2, samples). Longer recordings come in smaller batches, of similar memory."""
        room_count = max(round(self._batch_room_count * min(USUAL_SAMPLE_COUNT / sample_count, 1) ** 0.8), 1)
        sampler = RandomTensorSampler.from_seed(seed, room_count, self._network.prior_mean.device)
        audio, labels = self._synthesizer.synthesize_batch(
            *self._pool.sample_rooms(sampler), sample_count, sampler
        )
        audio = audio.flatten(0, 1)
        self.recording_count += len(audio)
        return audio, labels

    def _compute_inputs(self, audio: Tensor) -> tuple[Tensor, ...]:
        chunk_size = len(audio) if audio.is_cuda else -(-CPU_CHUNK_SAMPLE_COUNT // audio.shape[-1])
        chunks = [FEATURE_SETS[self._network.feature_set](chunk) for chunk in audio.split(chunk_size)]
        return tuple(
            torch.cat([chunk[name].half() for chunk in chunks]) for name in self._network.input_names
        )

    def load_batch(self, rng: random.Random, may_reuse: bool) -> Batch:
        """Return a cached batch if `may_reuse`, and otherwise a new one of a random length."""
        if may_reuse and self._cache:
            return self._crop_frames(rng.choice(self._cache), rng.random())
        [sample_count] = rng.choices(list(LENGTH_PROBABILITIES), list(LENGTH_PROBABILITIES.values()))
        batch = self.synthesize_batch(rng.getrandbits(62), sample_count)
        self._cache.append(batch)
        self._free_cache_bytes -= sum(part.nbytes for part in batch.inputs)
        while self._free_cache_bytes < 0:
            self._free_cache_bytes += sum(part.nbytes for part in self._cache.popleft().inputs)
        return self._crop_frames(batch, rng.random())

    def _crop_frames(self, batch: Batch, offset_fraction: float) -> Batch:
        """Crop a few frames, so that a reused batch aligns differently with the convolution strides."""
        frame_count, temporal_count = batch.inputs[0].shape[-1], self._network.temporal_input_count
        cropped_count = min(frame_count // 24, self.max_cropped_frame_count)
        start = int(offset_fraction * (cropped_count + 1))
        cropped = [
            part[..., start : start + frame_count - cropped_count] for part in batch.inputs[:temporal_count]
        ]
        return batch._replace(inputs=(*cropped, *batch.inputs[temporal_count:]))
