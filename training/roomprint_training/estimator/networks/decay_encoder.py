"""Convolutions over the decay maps, and the loss and optimizer of the networks that use them."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from roomprint.estimation.gaussian import DiagonalGaussian, combine_likelihoods, compute_posterior
from roomprint.estimation.spectral_features import MAP_BAND_COUNT
from roomprint_training.data.recording_synthesis import Labels
from roomprint_training.engine.optimizers import build_muon_optimizers
from roomprint_training.estimator.networks.base import Network, unpack_likelihood

ROW_COUNT = MAP_BAND_COUNT // 4
STEM_WIDTH, MAP_WIDTH, CONTEXT_WIDTH = 32, 64, 144
MAP_HEAD_COUNT, CONTEXT_HEAD_COUNT = 4, 8
SOFT_MINIMUM_SHARPNESS = 6
LEARNING_RATE, WEIGHT_DECAY = 3e-3, 0.05
# Per latent parameter. The corrections to Eyring's formula are small, and there are six decays to one size.
LOSS_WEIGHTS = (1, 1, 1.5, 1.5, 1, 1, *[0.25] * 6, 0.5, 3)

Pair = tuple[int, int]


def build_conv_block(
    in_channels: int, out_channels: int, kernel: Pair, stride: Pair = (1, 1), dilation: int = 1
) -> nn.Sequential:
    """Return convolution, batch normalization and ReLU. ONNX Runtime's 2-D convolutions are its fastest."""
    padding = (kernel[0] // 2, kernel[1] // 2 * dilation)
    convolution = nn.Conv2d(in_channels, out_channels, kernel, stride, padding, (1, dilation), bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True))


class ResidualBlock(nn.Module):
    """One convolution with a skip connection."""

    def __init__(self, channels: int, kernel: Pair, dilation: int = 1) -> None:
        super().__init__()
        self.inner = build_conv_block(channels, channels, kernel, dilation=dilation)[:2]

    def forward(self, x: Tensor) -> Tensor:
        """Return a tensor of the shape of `x`, (batch, channels, rows, frames)."""
        return torch.relu(x + self.inner(x))


class AttentivePooling(nn.Module):
    """A weighted mean over time per group of channels, with the log of each group's weight appended."""

    def __init__(self, channels: int, head_count: int, is_length_invariant: bool) -> None:
        super().__init__()
        self.score, self._head_count = nn.Conv2d(channels, head_count, 1), head_count
        self._is_length_invariant = is_length_invariant

    def forward(self, x: Tensor) -> Tensor:
        """Return (batch, channels + heads, rows, 1) for (batch, channels, rows, frames)."""
        weight = torch.sigmoid(self.score(x).float() - 1)[:, :, None]
        reduce, epsilon = (torch.mean, 1e-3) if self._is_length_invariant else (torch.sum, 0.1)
        mass = reduce(weight, -1) + epsilon
        pooled = reduce(x.unflatten(1, (self._head_count, -1)) * weight, -1) / mass
        return torch.cat([pooled.flatten(1, 2), mass.log()[:, :, 0] / 2], 1)[..., None]


def _append_level_derivatives(maps: Tensor) -> Tensor:
    """Add the level's slopes and its height above the noise floor, which are slow to learn."""
    level, others = maps[:, :1].float(), maps[:, 1:]

    def compute_slope(frame_count: int, gain: float) -> Tensor:
        difference = functional.pad(level[..., frame_count:] - level[..., :-frame_count], (frame_count, 0))
        return 2 * functional.softsign(difference * gain)

    centered = level - level.mean(-1, keepdim=True)
    floor = -(-SOFT_MINIMUM_SHARPNESS * centered).exp().mean(-1, keepdim=True).log() / SOFT_MINIMUM_SHARPNESS
    height = 2 * torch.tanh(2 * (centered - floor)) - 1
    derived = torch.cat([2 * centered, height, compute_slope(1, 4), compute_slope(4, 2), level], 1)
    return torch.cat([derived.to(maps.dtype), others], 1)


def compute_laplace_nll(posterior: DiagonalGaussian, target: Tensor) -> Tensor:
    """Compute the Laplace negative log-likelihood, weighted so that hard cases keep their gradient.

    A Laplace and a Gaussian distribution of equal variance have the same 90% interval within 1%.

    Args:
        posterior: The predicted median and variance.
        target: The ground truth, which broadcasts with it.

    Returns:
        The loss per element.
    """
    scale = (posterior.variance / 2).sqrt()
    return ((target - posterior.mean).abs() / scale + scale.log()) * scale.detach().sqrt()


class DecayEncoder(Network):
    """Base of the networks that read the decay maps."""

    loss_weights: Tensor

    def __init__(self, context_dilations: tuple[int, ...], is_length_invariant: bool) -> None:
        super().__init__()
        self.register_buffer("loss_weights", torch.tensor(LOSS_WEIGHTS), persistent=False)
        self.stem = build_conv_block(7, STEM_WIDTH, (3, 5), (2, 2))
        self.band_identity = nn.Parameter(torch.zeros(STEM_WIDTH, MAP_BAND_COUNT // 2, 1))
        self.decays = nn.Sequential(
            build_conv_block(STEM_WIDTH, MAP_WIDTH, (3, 3), (2, 2)),
            ResidualBlock(MAP_WIDTH, (3, 3)),
            build_conv_block(MAP_WIDTH, MAP_WIDTH, (3, 3), (1, 2)),
        )
        self.context = nn.Sequential(
            build_conv_block(MAP_WIDTH * ROW_COUNT, CONTEXT_WIDTH, (1, 1)),
            *(ResidualBlock(CONTEXT_WIDTH, (1, 3), dilation) for dilation in context_dilations),
        )
        self.feedback = nn.Conv2d(CONTEXT_WIDTH, MAP_WIDTH, 1)
        self.informed = nn.Sequential(ResidualBlock(MAP_WIDTH, (1, 3), 2), ResidualBlock(MAP_WIDTH, (1, 3)))
        self.band_pool = AttentivePooling(MAP_WIDTH, MAP_HEAD_COUNT, is_length_invariant)
        self.context_pool = AttentivePooling(CONTEXT_WIDTH, CONTEXT_HEAD_COUNT, is_length_invariant)

    def encode_maps(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """Encode and pool over time.

        Args:
            maps: (batch, 3, MAP_BAND_COUNT, frames).

        Returns:
            (batch, MAP_WIDTH + MAP_HEAD_COUNT, ROW_COUNT, 1) per frequency row, and
            (batch, CONTEXT_WIDTH + CONTEXT_HEAD_COUNT) over all frequencies.
        """
        bands = self.stem(_append_level_derivatives(maps))
        bands = self.decays(bands + self.band_identity.to(bands.dtype))
        context = self.context(bands.flatten(1, 2)[:, :, None])
        bands = self.informed(bands + self.feedback(context))
        return self.band_pool(bands), self.context_pool(context).flatten(1)

    def compute_room_losses(self, outputs: tuple[Tensor, ...], labels: Labels) -> Tensor:
        """Return the loss of each recording plus that of their fusion, which identifies the shared error."""
        likelihood, target = unpack_likelihood(outputs[0]), labels.latent_parameters
        single = compute_laplace_nll(compute_posterior(self.prior, likelihood), target[:, None]).mean(1)
        fused = compute_laplace_nll(compute_posterior(self.prior, combine_likelihoods(likelihood)), target)
        return ((single + fused) * self.loss_weights).mean(1)

    def build_optimizers(self) -> list[torch.optim.Optimizer]:
        """Return Muon and Adam."""
        return build_muon_optimizers(self, LEARNING_RATE, WEIGHT_DECAY)
