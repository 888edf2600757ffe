"""Random frequency responses of voices, noises and recording devices."""

from functools import cache

import numpy as np
import torch
from torch import Tensor, fft
from torch.nn import functional

from roomprint.estimation.features import SAMPLE_RATE_HZ
from roomprint_training.data.random_sampler import RandomTensorSampler

GRID_HZ = np.geomspace(10, SAMPLE_RATE_HZ / 2, 1300)  # smooth gains are computed here, not per FFT bin
RINGING_TAP_COUNT = 192


@cache
def get_frequency_grid(length: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Return `GRID_HZ`, and the index into it of each bin of a real FFT of `length` samples."""
    index = np.searchsorted(GRID_HZ[:-1], np.fft.rfftfreq(length, 1 / SAMPLE_RATE_HZ))
    return torch.tensor(GRID_HZ, dtype=torch.float32, device=device), torch.from_numpy(index).to(device)


def interpolate_points(points: Tensor, length: int) -> Tensor:
    """Return 4-dimensional `points` interpolated linearly to `length` values along the last axis."""
    flat = functional.interpolate(points.flatten(0, 1), length, mode="linear", align_corners=True)
    return flat.view(*points.shape[:-1], length)


def sample_equalizer(sampler: RandomTensorSampler, std_db: float, tilt_std_db: float, *shape: int) -> Tensor:
    """Sample a smooth gain curve.

    Args:
        sampler: Source of random values.
        std_db: Standard deviation at each of 14 control points.
        tilt_std_db: Standard deviation of the slope per octave.
        *shape: Sizes of the position and channel axes.

    Returns:
        (rooms, *shape, len(GRID_HZ)) amplitude gains.
    """
    level_db = interpolate_points(sampler.sample_normal(*shape, 14), len(GRID_HZ)) * std_db
    octaves = torch.linspace(-5.3, 4.3, len(GRID_HZ), device=sampler.device)
    return 10 ** ((level_db + sampler.sample_normal(*shape) * tilt_std_db * octaves) / 20)


def sample_device_response(sampler: RandomTensorSampler, is_augmented: Tensor, length: int) -> Tensor:
    """Sample a recording device: band limits, coloration, channel mismatch and ringing.

    Args:
        sampler: Source of random values.
        is_augmented: (rooms, 1, 1, 1) mask. The other rooms get a flat response.
        length: FFT length in samples.

    Returns:
        Complex (rooms, 1, 2, bins).
    """
    frequencies_hz, grid_index = get_frequency_grid(length, sampler.device)
    is_telephone = sampler.sample_bool(0.05)
    low_hz = torch.where(is_telephone, sampler.sample_uniform(150, 350), sampler.sample_log_uniform(12, 190))
    high_hz = torch.where(sampler.sample_bool(0.1), sampler.sample_uniform(3600, 8000), 20_000)
    high_hz = torch.where(is_telephone, sampler.sample_uniform(3300, 3900), high_hz)
    low_hz = torch.where(sampler.sample_bool(0.02), sampler.sample_log_uniform(200, 900), low_hz)
    high_hz = torch.where(sampler.sample_bool(0.015), sampler.sample_log_uniform(1000, 3600), high_hz)
    high_pass = 1 + (low_hz / frequencies_hz) ** sampler.sample_log_uniform(2, 18)
    gain = (high_pass * (1 + (frequencies_hz / high_hz) ** sampler.sample_uniform(16, 70))).rsqrt()
    gain = gain * sample_equalizer(sampler, 3, 0.7, 1, 1) ** sampler.sample_uniform(0.2, 1.6)
    gain = gain * sample_equalizer(sampler, 1.5, 0, 1, 2) ** sampler.sample_uniform(0, 1)
    gain = gain * (sampler.sample_normal(1, 2) * sampler.sample_log_uniform(0.02, 0.3)).exp()

    taps, decay_taps = (
        torch.arange(RINGING_TAP_COUNT, device=sampler.device),
        sampler.sample_log_uniform(2, 40),
    )
    ringing = sampler.sample_normal(1, 1, RINGING_TAP_COUNT)
    ringing = ringing + sampler.sample_normal(1, 2, RINGING_TAP_COUNT) * sampler.sample_uniform(0, 0.7)
    ringing = ringing * (-taps / decay_taps).exp() * (2 / decay_taps).sqrt() * sampler.sample_gain(-26, -1)
    impulse_response = ringing * is_augmented + (taps == 0)
    return fft.rfft(impulse_response, length) * torch.where(is_augmented, gain, 1)[..., grid_index]
