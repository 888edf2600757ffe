"""Imitations of the signal processing in phones, browsers and calls.

Each effect maps (rooms, positions, 2, samples) audio to the same shape, with random settings per room.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from roomprint.audio.stft import compute_istft, compute_padded_stft, compute_power
from roomprint.estimation.features import SAMPLE_RATE_HZ
from roomprint_training.data.random_sampler import RandomTensorSampler

FRAME_LENGTH = 640  # differs from the features' frames, so that the network cannot exploit alignment
HOPS_PER_FRAME = 2
LEVEL_BLOCK_LENGTH = 64  # samples per update of a gain control


def _compute_moving_average(values: Tensor, width: int) -> Tensor:
    """Average over an odd `width` along the last axis, with zero padding."""
    rows = values.reshape(-1, 1, values.shape[-1])
    return functional.avg_pool1d(rows, width, 1, width // 2).view(values.shape)


def _compute_log_level(audio: Tensor) -> Tensor:
    """Return the (rooms, positions, 1, blocks) log amplitude relative to the loudest block."""
    power = audio.unflatten(-1, (-1, LEVEL_BLOCK_LENGTH)).square().mean((2, 4))[:, :, None]
    power = _compute_moving_average(power, 3) + 1e-12
    return (power / power.amax(-1, keepdim=True)).log() / 2


def _apply_block_gain(audio: Tensor, block_gain: Tensor) -> Tensor:
    gain = functional.interpolate(block_gain.flatten(0, 1), audio.shape[-1], mode="linear")
    return audio * gain.unflatten(0, audio.shape[:2])


def apply_noise_suppression(audio: Tensor, sampler: RandomTensorSampler) -> Tensor:
    """Return `audio` Wiener-filtered against stationary noise, and sometimes against reverberation."""
    spectra = compute_padded_stft(audio, FRAME_LENGTH)
    power = _compute_moving_average(compute_power(spectra).mean(2, keepdim=True), 3) + 1e-12
    power = torch.lerp(power, power.roll(1, -2), sampler.sample_uniform(0, 0.6)[..., None])
    decimated = _compute_moving_average(power[..., ::3, :], 7)
    noise = decimated.sort(-2).values[..., decimated.shape[-2] // 8, None, :]
    # Many suppressors assume a white noise floor at a fixed level, whatever the actual noise.
    floor_gain = sampler.sample_gain(-45, -10) ** 2 * sampler.sample_bool(0.5)
    floor = power.mean((-2, -1), keepdim=True) * floor_gain[..., None]
    late = power.roll(3, -2) * (sampler.sample_uniform(0, 0.3) * sampler.sample_bool(0.2))[..., None]
    interference = noise * sampler.sample_log_uniform(0.7, 8)[..., None] + floor + late
    gain = (power / (power + interference)) ** sampler.sample_log_uniform(0.5, 2.5)[..., None]
    gain = torch.maximum(gain, sampler.sample_gain(-32, -8)[..., None])
    return compute_istft(spectra * gain, HOPS_PER_FRAME, audio.shape[-1])


def apply_gain_control(audio: Tensor, sampler: RandomTensorSampler) -> Tensor:
    """Return `audio` through a soft-knee compressor whose release is linear in decibels."""
    level = _compute_log_level(audio)
    time_s = torch.arange(level.shape[-1], device=sampler.device) * LEVEL_BLOCK_LENGTH / SAMPLE_RATE_HZ
    release = time_s * sampler.sample_log_uniform(0.5, 14)
    envelope = (level + release).cummax(-1).values - release
    envelope = torch.lerp(envelope, envelope.roll(1, -1), sampler.sample_uniform(0, 1))  # attack time
    knee = sampler.sample_log_uniform(0.05, 0.5)
    excess = knee * functional.softplus((envelope + sampler.sample_uniform(1, 4)) / knee)
    return _apply_block_gain(
        audio, (-sampler.sample_uniform(0.4, 0.9) * _compute_moving_average(excess, 3)).exp()
    )


def apply_noise_gate(audio: Tensor, sampler: RandomTensorSampler) -> Tensor:
    """Return `audio` muted wherever its level has been below a threshold for 70 ms."""
    is_open = (_compute_log_level(audio) > sampler.sample_gain(-45, -18).log()).float()
    held = functional.max_pool2d(functional.pad(is_open, (18, 4)), (1, 23), 1)
    return _apply_block_gain(audio, _compute_moving_average(held, 11))


def _rotate_mid_side(audio: Tensor) -> Tensor:
    """Convert left and right to mid and side, or back."""
    first, second = audio.unbind(2)
    return torch.stack([first + second, first - second], 2) / 2**0.5


def _sample_upper_bins(sampler: RandomTensorSampler, bin_count: int, min_edge_hz: float) -> Tensor:
    """Return a (rooms, 1, 1, bins) mask of the bins above a random frequency."""
    frequencies_hz = torch.linspace(0, SAMPLE_RATE_HZ / 2, bin_count, device=sampler.device)
    return frequencies_hz > sampler.sample_log_uniform(min_edge_hz, 6000)


def _apply_stereo_prediction(spectra: Tensor, sampler: RandomTensorSampler) -> Tensor:
    """Replace most of the upper side spectrum with its prediction from the mid, as Opus's SILK mode does."""
    mid, side = spectra.unbind(2)
    cross, power = (
        _compute_moving_average(part, 41) for part in ((side * mid.conj()).real, compute_power(mid))
    )
    predicted = mid * (cross / (power + 1e-12))
    is_predicted = _sample_upper_bins(sampler, spectra.shape[-1], 100) & sampler.sample_bool(0.3)
    residual_gain = torch.where(is_predicted, sampler.sample_uniform(0, 1) ** 2, 1)
    return torch.stack([mid, predicted + (side - predicted) * residual_gain], 2)


def _apply_intensity_stereo(spectra: Tensor, sampler: RandomTensorSampler) -> Tensor:
    """Give the upper left and right spectra one waveform at their own levels, as Opus's CELT mode does."""
    left, right = spectra.unbind(2)
    polarity = _compute_moving_average((left * right.conj()).real, 31).sign()
    downmix = left + polarity * right
    shared = torch.stack([downmix, polarity * downmix], 2)
    power, shared_power = (_compute_moving_average(compute_power(part), 31) for part in (spectra, shared))
    is_shared = _sample_upper_bins(sampler, spectra.shape[-1], 1200) & sampler.sample_bool(0.5)
    return torch.where(is_shared[:, None], shared * (power / (shared_power + 1e-12)).sqrt(), spectra)


def apply_lossy_coding(audio: Tensor, sampler: RandomTensorSampler) -> Tensor:
    """Return `audio` with its mid and side spectra quantized in proportion to their envelopes."""
    spectra = _apply_intensity_stereo(compute_padded_stft(audio, FRAME_LENGTH), sampler)
    spectra = _apply_stereo_prediction(_rotate_mid_side(spectra), sampler)
    envelope = _compute_moving_average(compute_power(spectra), 9).sqrt()
    tilt = torch.linspace(0.6, 2, spectra.shape[-1], device=sampler.device)
    step = sampler.sample_gain(-24, 0)[..., None] * tilt * (envelope + 0.3 * envelope[:, :, :1] + 1e-9)
    quantized = torch.complex((spectra.real / step).round() * step, (spectra.imag / step).round() * step)
    return _rotate_mid_side(compute_istft(quantized, HOPS_PER_FRAME, audio.shape[-1]))


def apply_clipping(audio: Tensor, sampler: RandomTensorSampler) -> Tensor:
    """Return `audio` clipped 2 to 22 dB below its peak."""
    limit = audio.abs().amax((-2, -1), keepdim=True) * sampler.sample_gain(-22, -2)
    return audio.clamp(-limit, limit)


class Effect(NamedTuple):
    """An effect, the fraction of rooms that get it, and whether it changes the shape of decays."""

    apply: Callable[[Tensor, RandomTensorSampler], Tensor]
    fraction: float
    changes_decay: bool


EFFECTS = (
    Effect(apply_noise_suppression, fraction=0.1, changes_decay=True),
    Effect(apply_gain_control, fraction=0.11, changes_decay=True),
    Effect(apply_noise_gate, fraction=0.02, changes_decay=True),
    Effect(apply_clipping, fraction=0.05, changes_decay=False),
    Effect(apply_lossy_coding, fraction=0.16, changes_decay=False),
)


def apply_effects(audio: Tensor, sampler: RandomTensorSampler, is_augmented: Tensor) -> Tensor:
    """Apply each of `EFFECTS` to its fraction of the rooms, in place.

    Args:
        audio: (rooms, positions, 2, samples).
        sampler: Source of random values.
        is_augmented: (rooms, 1, 1, 1) mask of the rooms that may be changed.

    Returns:
        A (rooms, 1, 1, 1) mask of the rooms whose decays were changed.
    """
    is_processed = torch.zeros_like(is_augmented)
    for effect in EFFECTS:
        index, subset = sampler.sample_subset(effect.fraction)
        if subset.room_count:
            original = audio[index]
            audio[index] = torch.where(is_augmented[index], effect.apply(original, subset), original)
            if effect.changes_decay:
                is_processed[index] = is_augmented[index]
    return is_processed
