"""Seeded random tensors, generated on the device that uses them."""

import math
import random
from dataclasses import dataclass, replace

import torch
from torch import Tensor


@dataclass(frozen=True)
class RandomTensorSampler:
    """Samples tensors that broadcast over (rooms, positions, channels, time).

    By default there is one value per room. `shape` gives the sizes of the following axes. No method
    synchronizes a GPU with the host.
    """

    generator: torch.Generator
    host_rng: random.Random
    room_count: int

    @classmethod
    def from_seed(cls, seed: int, room_count: int, device: torch.device) -> "RandomTensorSampler":
        """Return a sampler whose values depend only on `seed` and the device type."""
        return cls(torch.Generator(device).manual_seed(seed), random.Random(seed), room_count)

    @property
    def device(self) -> torch.device:
        """The device of the sampled tensors."""
        return self.generator.device

    def sample_count(self, fraction: float) -> int:
        """Return `fraction * room_count`, rounded up or down at random so that its mean is exact."""
        return int(fraction * self.room_count + self.host_rng.random())

    def sample_subset(self, fraction: float) -> tuple[Tensor, "RandomTensorSampler"]:
        """Return the indices of a random `fraction` of the rooms, and a sampler for that many rooms."""
        count = self.sample_count(fraction)
        return self.sample_uniform(0, 1).flatten().argsort()[:count], replace(self, room_count=count)

    def sample_uniform(self, low: float, high: float, *shape: int) -> Tensor:
        """Return values uniform in [low, high)."""
        values = torch.empty(self._expand_shape(shape), device=self.device)
        return values.uniform_(low, high, generator=self.generator)

    def sample_log_uniform(self, low: float, high: float, *shape: int) -> Tensor:
        """Return values in [low, high) whose logarithm is uniform."""
        return self.sample_uniform(math.log(low), math.log(high), *shape).exp()

    def sample_normal(self, *shape: int) -> Tensor:
        """Return standard normal values."""
        return torch.randn(self._expand_shape(shape), device=self.device, generator=self.generator)

    def sample_bool(self, probability: float, *shape: int) -> Tensor:
        """Return values that are true with `probability`."""
        return self.sample_uniform(0, 1, *shape) < probability

    def sample_gain(self, low_db: float, high_db: float, *shape: int) -> Tensor:
        """Return amplitude gains whose level is uniform in [low_db, high_db)."""
        return self.sample_log_uniform(10 ** (low_db / 20), 10 ** (high_db / 20), *shape)

    def _expand_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return (self.room_count, *shape, *[1] * (3 - len(shape)))
