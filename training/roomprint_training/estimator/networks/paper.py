"""The network of Srivastava, Deleforge and Vincent (2021), with the layout of their published code."""

import torch
from torch import Tensor, nn

from roomprint.estimation.features import LONG_FRAME_LENGTH
from roomprint.estimation.gaussian import compute_posterior
from roomprint.estimation.parameterization import PARAMETER_COUNT
from roomprint_training.data.recording_synthesis import Labels
from roomprint_training.engine.optimizers import build_adam_optimizer
from roomprint_training.estimator.networks.base import CLASS_COUNT, Network, unpack_likelihood

BIN_COUNT = LONG_FRAME_LENGTH // 2 + 1
KERNEL_SIZE = 11
LEARNING_RATE = 1e-3  # ten times the paper's, which is for runs of 100 epochs
# Log of the likelihood's variance over the prior's. Far above it the mean gets no gradient, so a network
# that begins by answering with the prior would never learn.
MAX_LOG_VARIANCE_RATIO = 1.0


def _build_block(in_channels: int, out_channels: int, dilation: int) -> nn.Module:
    """Frequency bins are the channels, and the depthwise kernel runs over time."""
    padding = KERNEL_SIZE // 2 * dilation
    return nn.Sequential(
        nn.Conv1d(
            in_channels, in_channels, KERNEL_SIZE, padding=padding, dilation=dilation, groups=in_channels
        ),
        nn.ReLU(),
        nn.Conv1d(in_channels, out_channels, 1),
        nn.ReLU(),
        nn.GroupNorm(1, out_channels),
        nn.Dropout(0.2),
    )


class PaperNetwork(Network):
    """The single-channel (SC) branch and, if `uses_both_channels`, the interchannel (IC) branch."""

    feature_set = "paper"

    def __init__(self, uses_both_channels: bool) -> None:
        super().__init__()
        self.input_names = ("sc", "ic") if uses_both_channels else ("sc",)
        self.temporal_input_count = len(self.input_names)
        self.branches = nn.ModuleList(
            [
                nn.Sequential(
                    _build_block(BIN_COUNT, 384, 1), _build_block(384, 192, 2), _build_block(192, 96, 4)
                )
            ]
        )
        if uses_both_channels:
            self.branches.append(_build_block(3 * BIN_COUNT, 1152, 1))
        embedding_width = 96 + 1152 * uses_both_channels
        self.head = nn.Sequential(
            nn.Dropout(0.4), nn.Linear(embedding_width, 96), nn.ReLU(), nn.Linear(96, 48), nn.ReLU()
        )
        self.out = nn.Linear(48, 2 * PARAMETER_COUNT + CLASS_COUNT)

    def forward(self, *features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the likelihood, without shared variance, and the class logits."""
        embedding = [branch(part).mean(-1) for branch, part in zip(self.branches, features, strict=True)]
        hidden = self.head(torch.cat(embedding, 1))
        with torch.autocast(hidden.device.type, enabled=False):
            mean, independent, logits = self.out(hidden.float()).split(PARAMETER_COUNT, 1)
            return self.pack_likelihood(mean, independent, torch.full_like(independent, -torch.inf)), logits

    def compute_room_losses(self, outputs: tuple[Tensor, ...], labels: Labels) -> Tensor:
        """Return the Gaussian negative log-likelihood of each recording alone (equation 4)."""
        likelihood = unpack_likelihood(outputs[0])
        mean, variance = compute_posterior(self.prior, likelihood)
        excess = ((likelihood.variance / self.prior_variance).log() - MAX_LOG_VARIANCE_RATIO).relu()
        squared_error = (labels.latent_parameters[:, None] - mean) ** 2
        return torch.mean(variance.log() + squared_error / variance + excess**2, dim=(1, 2)) / 2

    def build_optimizers(self) -> list[torch.optim.Optimizer]:
        """Return Adam."""
        return [build_adam_optimizer(self.parameters(), LEARNING_RATE, (0.9, 0.999))]
