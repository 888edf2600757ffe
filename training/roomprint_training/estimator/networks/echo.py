"""The `echo` network: the decay encoder beside a branch that reads reflections from the SC and IC features.

Nothing after the pooling depends on the number of frames, so repeating a recording does not change the
output. The echo branch has no batch normalization, because its input's noise floor depends on the
recording's length, which all recordings of a batch share.
"""

import torch
from torch import Tensor, nn

from roomprint.estimation.echo_features import LAG_COUNT, MODAL_BIN_COUNT
from roomprint.estimation.gaussian import DiagonalGaussian
from roomprint.estimation.parameterization import PARAMETER_COUNT
from roomprint.estimation.position import POSITION_PARAMETER_COUNT
from roomprint.estimation.spectral_features import MAP_BAND_COUNT
from roomprint_training.data.labels import ENVELOPE_BLOCK_COUNT
from roomprint_training.data.recording_synthesis import Labels
from roomprint_training.data.shards import GEOMETRY_LABEL_COUNT
from roomprint_training.estimator.networks.base import CLASS_COUNT
from roomprint_training.estimator.networks.decay_encoder import (
    CONTEXT_HEAD_COUNT,
    CONTEXT_WIDTH,
    MAP_HEAD_COUNT,
    MAP_WIDTH,
    ROW_COUNT,
    DecayEncoder,
    compute_laplace_nll,
)
from roomprint_training.estimator.networks.noise_encoder import NOISE_WIDTH, NoiseEncoder

LAG_CHANNEL_COUNT, MODE_CHANNEL_COUNT, COHERENCE_CHANNEL_COUNT = 56, 5, 6
LAG_STEM_WIDTH, LAG_WIDTH, LAG_OUTPUT_WIDTH, MIXER_DEPTH = 64, 96, 12, 3
MODE_WIDTH, MODE_GROUP_COUNT, COHERENCE_WIDTH = 48, 4, 64
HEAD_WIDTH, HEAD_DEPTH = 256, 2

# Standardization and loss weights of C50 per octave, DRR, STI, STI with noise and SNR.
POSITION_OFFSET = (*[6.0] * 6, -2.0, 0.72, 0.65, 28.0)
POSITION_SCALE = (*[6.0] * 6, 6.0, 0.12, 0.12, 12.0)
POSITION_WEIGHTS = (*[0.6] * 6, 1.5, 2.0, 1.0, 1.5)
GEOMETRY_OFFSET = (0.7, 1.7, 2.1, 1.15)
POSITION_LOSS_WEIGHT, GEOMETRY_LOSS_WEIGHT, ENVELOPE_LOSS_WEIGHT = 0.6, 0.5, 0.3


def _build_mlp(width: int, hidden_width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, hidden_width), nn.SiLU(), nn.Linear(hidden_width, width))


def _build_strided_conv(in_channels: int, out_channels: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, (1, kernel), (1, 2), (0, kernel // 2)), nn.ReLU()
    )


class _MixerBlock(nn.Module):
    """MLP-Mixer (Tolstikhin et al. 2021) over lags, whose absolute values are meaningful."""

    def __init__(self) -> None:
        super().__init__()
        self.lag_norm, self.channel_norm = nn.LayerNorm(LAG_WIDTH), nn.LayerNorm(LAG_WIDTH)
        self.lag_mlp = _build_mlp(ENVELOPE_BLOCK_COUNT, 2 * ENVELOPE_BLOCK_COUNT)
        self.channel_mlp = _build_mlp(LAG_WIDTH, 2 * LAG_WIDTH)

    def forward(self, tokens: Tensor) -> Tensor:
        tokens = tokens + self.lag_mlp(self.lag_norm(tokens).mT).mT
        return tokens + self.channel_mlp(self.channel_norm(tokens))


class EchoNetwork(DecayEncoder):
    """The bundled model's architecture."""

    feature_set = "echo"
    input_names = ("maps", "lags", "modes", "coherence")
    output_names = ("evidence", "log_odds", "position")
    position_offset: Tensor
    position_scale: Tensor
    position_weights: Tensor
    geometry_offset: Tensor

    def __init__(self) -> None:
        super().__init__(context_dilations=(1, 3, 6), is_length_invariant=True)
        self.register_buffer("position_offset", torch.tensor(POSITION_OFFSET), persistent=False)
        self.register_buffer("position_scale", torch.tensor(POSITION_SCALE), persistent=False)
        self.register_buffer("position_weights", torch.tensor(POSITION_WEIGHTS), persistent=False)
        self.register_buffer("geometry_offset", torch.tensor(GEOMETRY_OFFSET), persistent=False)
        self.per_row = nn.Sequential(
            nn.Conv2d(MAP_WIDTH + MAP_HEAD_COUNT, MAP_WIDTH, (3, 1), padding=(1, 0)), nn.SiLU()
        )
        self.lag_stem = nn.Sequential(
            _build_strided_conv(LAG_CHANNEL_COUNT, LAG_STEM_WIDTH, 5),
            _build_strided_conv(LAG_STEM_WIDTH, LAG_WIDTH, 5),
        )
        self.lag_embedding = nn.Parameter(0.1 * torch.randn(1, LAG_COUNT // 4, LAG_WIDTH))
        self.lag_context = nn.Linear(CONTEXT_WIDTH + CONTEXT_HEAD_COUNT, LAG_WIDTH)
        self.mixer = nn.Sequential(*(_MixerBlock() for _ in range(MIXER_DEPTH)), nn.LayerNorm(LAG_WIDTH))
        self.lag_output, self.envelope_output = (
            nn.Linear(LAG_WIDTH, LAG_OUTPUT_WIDTH),
            nn.Linear(LAG_WIDTH, 1),
        )
        self.mode_encoder = nn.Sequential(
            _build_strided_conv(MODE_CHANNEL_COUNT, 32, 7),
            _build_strided_conv(32, MODE_WIDTH, 5),
            _build_strided_conv(MODE_WIDTH, MODE_WIDTH, 5),
            nn.AvgPool2d((1, MODAL_BIN_COUNT // 8 // MODE_GROUP_COUNT)),
        )
        self.coherence_encoder = nn.Sequential(
            nn.Linear(COHERENCE_CHANNEL_COUNT * MAP_BAND_COUNT, COHERENCE_WIDTH), nn.SiLU()
        )
        self.noise_encoder = NoiseEncoder()
        embedding_width = MAP_WIDTH * ROW_COUNT + CONTEXT_WIDTH + CONTEXT_HEAD_COUNT + NOISE_WIDTH
        embedding_width += LAG_OUTPUT_WIDTH * LAG_COUNT // 4 + MODE_WIDTH * MODE_GROUP_COUNT + COHERENCE_WIDTH
        self.merge = nn.Linear(embedding_width, HEAD_WIDTH)
        self.head = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(HEAD_WIDTH), _build_mlp(HEAD_WIDTH, HEAD_WIDTH))
            for _ in range(HEAD_DEPTH)
        )
        self._output_sizes = [
            *[PARAMETER_COUNT] * 3,
            *[POSITION_PARAMETER_COUNT] * 2,
            GEOMETRY_LABEL_COUNT,
            CLASS_COUNT,
        ]
        self.out = nn.Sequential(nn.LayerNorm(HEAD_WIDTH), nn.Linear(HEAD_WIDTH, sum(self._output_sizes)))

    def forward(self, maps: Tensor, lags: Tensor, modes: Tensor, coherence: Tensor) -> tuple[Tensor, ...]:
        """Run both branches.

        Args:
            maps: (batch, 3, MAP_BAND_COUNT, frames).
            lags: (batch, LAG_CHANNEL_COUNT, LAG_COUNT).
            modes: (batch, MODE_CHANNEL_COUNT, MODAL_BIN_COUNT).
            coherence: (batch, COHERENCE_CHANNEL_COUNT, MAP_BAND_COUNT).

        Returns:
            The likelihood, the class logits, the (batch, 2, 10) mean and variance of the position
            parameters, and the predictions of two auxiliary targets: geometry and early envelope.
        """
        rows, context = self.encode_maps(maps)
        tokens = self.lag_stem(lags[:, :, None])[:, :, 0].mT + self.lag_embedding
        tokens = self.mixer(tokens + self.lag_context(context)[:, None])
        parts = [self.per_row(rows), context, self.lag_output(tokens), self.mode_encoder(modes[:, :, None])]
        parts.append(self.coherence_encoder(coherence.flatten(1)))
        envelope = self.envelope_output(tokens)[..., 0].float()
        with torch.autocast(maps.device.type, enabled=False):
            parts.append(self.noise_encoder(maps, modes))
            hidden = self.merge(torch.cat([part.flatten(1).float() for part in parts], 1))
            for block in self.head:
                hidden = hidden + block(hidden)
            outputs = self.out(hidden).split(self._output_sizes, 1)
            mean, independent, shared, position_mean, position_log_variance, geometry, logits = outputs
            position_variance = self.position_scale**2 * (position_log_variance - 2).clamp(-10, 3).exp()
            position = torch.stack(
                [self.position_offset + self.position_scale * position_mean, position_variance], 1
            )
            likelihood = self.pack_likelihood(mean, independent - 2, shared - 2)
            return likelihood, logits, position, geometry + self.geometry_offset, envelope

    def compute_room_losses(self, outputs: tuple[Tensor, ...], labels: Labels) -> Tensor:
        """Return the room parameters' loss plus those of the position and the auxiliary targets."""
        position, geometry, envelope = (part.unflatten(0, labels.position.shape[:2]) for part in outputs[2:])
        mean, variance = position.unbind(2)
        standardized = DiagonalGaussian(mean / self.position_scale, variance / self.position_scale**2)
        position_loss = compute_laplace_nll(standardized, labels.position / self.position_scale)
        return (
            super().compute_room_losses(outputs, labels)
            + POSITION_LOSS_WEIGHT * (position_loss * self.position_weights).mean((1, 2))
            + GEOMETRY_LOSS_WEIGHT * (geometry - labels.geometry).abs().mean((1, 2))
            + ENVELOPE_LOSS_WEIGHT * (envelope - labels.envelope).square().mean((1, 2))
        )
