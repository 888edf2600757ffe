"""The interface of every estimator network."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from roomprint.estimation.gaussian import DiagonalGaussian, GaussianLikelihood
from roomprint.estimation.parameterization import PARAMETER_COUNT
from roomprint_training.data.recording_synthesis import Labels
from roomprint_training.data.room_simulation import POSITIONS_PER_ROOM

CLASS_COUNT = 2  # whether there is speech, and whether processing changed its decays


def unpack_likelihood(output: Tensor) -> GaussianLikelihood:
    """Return a network's (recordings, 3, 14) output as (rooms, positions, 14) arrays."""
    return GaussianLikelihood(*output.unflatten(0, (-1, POSITIONS_PER_ROOM)).unbind(2))


class Network(nn.Module, ABC):
    """Maps features to a likelihood (batch, 3, 14), class logits (batch, CLASS_COUNT) and maybe more.

    Attribute names are the keys of stored checkpoints.

    Attributes:
        feature_set: Key into `FEATURE_SETS`.
        input_names: The features that `forward` takes, in order.
        temporal_input_count: How many of the first inputs have time as their last axis.
        output_names: The first outputs, which are exported.
    """

    feature_set: str
    input_names: tuple[str, ...]
    temporal_input_count = 1
    output_names: tuple[str, ...] = ("evidence", "log_odds")
    prior_mean: Tensor
    prior_variance: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("prior_mean", torch.zeros(PARAMETER_COUNT))
        self.register_buffer("prior_variance", torch.ones(PARAMETER_COUNT))

    @property
    def prior(self) -> DiagonalGaussian:
        """The prior of the latent parameters."""
        return DiagonalGaussian(self.prior_mean, self.prior_variance)

    def pack_likelihood(self, mean: Tensor, independent: Tensor, shared: Tensor) -> Tensor:
        """Return (batch, 3, 14) from a mean and two log variances that are standardized by the prior."""
        variances = [self.prior_variance * part.clamp(-12, 6).exp() for part in (independent, shared)]
        return torch.stack([self.prior_mean + self.prior_variance.sqrt() * mean, *variances], 1)

    @abstractmethod
    def compute_room_losses(self, outputs: tuple[Tensor, ...], labels: Labels) -> Tensor:
        """Return the (rooms,) regression loss of the outputs of `forward`."""

    @abstractmethod
    def build_optimizers(self) -> list[torch.optim.Optimizer]:
        """Return optimizers that together cover all parameters."""
