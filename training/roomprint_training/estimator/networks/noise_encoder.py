"""Reads the noise floor from the features, by the arithmetic that convolutions are slow to learn."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from roomprint.estimation.echo_features import ECHO_FRAME_LENGTH
from roomprint.estimation.spectral_features import MAP_BAND_COUNT, build_band_pooling

NOISE_WIDTH = 64
RUMBLE_BIN_COUNT = 10  # up to 60 Hz, under any voice. Ventilation and traffic have most of their power there.
SMOOTHING_FRAME_COUNT = 4
SOFT_MINIMUM_SHARPNESS = 2


class NoiseEncoder(nn.Module):
    """Embeds the noise power above each frequency, and each band's ratio of mean power to noise power."""

    bin_counts: Tensor

    def __init__(self) -> None:
        super().__init__()
        bin_counts = 1 / build_band_pooling(ECHO_FRAME_LENGTH).max(axis=0)
        self.register_buffer("bin_counts", torch.from_numpy(bin_counts.astype(np.float32)), persistent=False)
        self.embedding = nn.Sequential(
            nn.Linear(RUMBLE_BIN_COUNT + 2 * MAP_BAND_COUNT, NOISE_WIDTH), nn.SiLU()
        )

    def forward(self, maps: Tensor, modes: Tensor) -> Tensor:
        """Return (batch, NOISE_WIDTH) for the features `maps` and `modes` of the set `echo`."""
        # These two lines undo the features' offsets and gains.
        power = (4 * (maps[:, :1].float() - 1)).exp()
        rumble_power = (3 * modes[:, -1, :RUMBLE_BIN_COUNT].float()).exp() / 2
        smoothed = functional.avg_pool2d(power, (1, SMOOTHING_FRAME_COUNT), 1)[:, 0]
        floor = smoothed.pow(-SOFT_MINIMUM_SHARPNESS).mean(-1).pow(-1 / SOFT_MINIMUM_SHARPNESS)
        power_above = torch.cat([rumble_power, floor * self.bin_counts], 1).flip(1).cumsum(1)
        log_ratios = (smoothed.mean(-1) / floor).log()
        return self.embedding(torch.cat([power_above.log() / 3, log_ratios / 3 - 1.5], 1))
