"""The `decay` network, which reads only the decay maps. It is the fastest, and predicts no position."""

import torch
from torch import Tensor, nn

from roomprint.estimation.parameterization import PARAMETER_COUNT
from roomprint_training.estimator.networks.base import CLASS_COUNT
from roomprint_training.estimator.networks.decay_encoder import (
    CONTEXT_HEAD_COUNT,
    CONTEXT_WIDTH,
    MAP_HEAD_COUNT,
    MAP_WIDTH,
    ROW_COUNT,
    DecayEncoder,
    ResidualBlock,
    build_conv_block,
)

HEAD_WIDTH = 224


class DecayNetwork(DecayEncoder):
    """The decay encoder and a small multilayer perceptron."""

    feature_set = "decay"
    input_names = ("maps",)

    def __init__(self) -> None:
        super().__init__(context_dilations=(1, 3), is_length_invariant=False)
        self.per_row = nn.Sequential(
            build_conv_block(MAP_WIDTH + MAP_HEAD_COUNT, MAP_WIDTH, (1, 1)), ResidualBlock(MAP_WIDTH, (3, 1))
        )
        self.merge = nn.Linear(MAP_WIDTH * ROW_COUNT + CONTEXT_WIDTH + CONTEXT_HEAD_COUNT, HEAD_WIDTH)
        self.head = nn.Sequential(
            nn.LayerNorm(HEAD_WIDTH), nn.Linear(HEAD_WIDTH, 256), nn.SiLU(), nn.Linear(256, HEAD_WIDTH)
        )
        self.out = nn.Sequential(
            nn.LayerNorm(HEAD_WIDTH), nn.Linear(HEAD_WIDTH, 3 * PARAMETER_COUNT + CLASS_COUNT)
        )

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """Return the likelihood and the class logits."""
        rows, context = self.encode_maps(maps)
        with torch.autocast(maps.device.type, enabled=False):
            hidden = self.merge(torch.cat([self.per_row(rows).flatten(1), context], 1))
            mean, independent, shared, logits = self.out(hidden + self.head(hidden)).split(PARAMETER_COUNT, 1)
            return self.pack_likelihood(mean, independent - 2, shared - 2), logits
