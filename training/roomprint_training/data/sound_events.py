"""Synthetic sounds that start and decay as speech does: beeps, notes, chords, clicks and drums."""

import math

import torch
from torch import Tensor

from roomprint.estimation.features import SAMPLE_RATE_HZ
from roomprint_training.data.random_sampler import RandomTensorSampler

VOICE_COUNT = 3
HARMONIC_COUNT = 12
BLOCK_LENGTH = 64  # onsets fall on multiples of it


def sample_sound_events(sampler: RandomTensorSampler, length: int) -> Tensor:
    """Synthesize up to `VOICE_COUNT` simultaneous sequences of tonal or noisy events.

    Args:
        sampler: Source of random values.
        length: Sample count, a multiple of `BLOCK_LENGTH`.

    Returns:
        (rooms, 1, 1, length) dry audio of arbitrary level.
    """
    blocks = torch.arange(length // BLOCK_LENGTH, device=sampler.device)
    per_block = VOICE_COUNT, 1, len(blocks)
    period_blocks = (SAMPLE_RATE_HZ / BLOCK_LENGTH / sampler.sample_log_uniform(0.6, 12, VOICE_COUNT)).ceil()
    is_random_onset = sampler.sample_uniform(0, 1, *per_block) < 1 / period_blocks
    is_onset = torch.where(sampler.sample_bool(0.45), blocks % period_blocks == 0, is_random_onset)
    onset_block = (is_onset * blocks).cummax(-1).values.repeat_interleave(BLOCK_LENGTH, -1)
    age_s = (torch.arange(length, device=sampler.device) - onset_block * BLOCK_LENGTH) / SAMPLE_RATE_HZ

    semitones = (sampler.sample_normal(*per_block) * 8 * sampler.sample_bool(0.75)).round()
    pitch_hz = (sampler.sample_log_uniform(70, 2000, VOICE_COUNT) * 2 ** (semitones / 12)).gather(
        -1, onset_block
    )
    glide_per_s = sampler.sample_normal() * sampler.sample_bool(0.1)
    vibrato_s = (
        torch.sin(2 * math.pi * 5.5 * age_s) * sampler.sample_uniform(0, 5e-4) * sampler.sample_bool(0.2)
    )
    phase = 2 * math.pi * pitch_hz * (age_s + glide_per_s * age_s**2 / 2 + vibrato_s)
    harmonics = torch.arange(1, HARMONIC_COUNT + 1, device=sampler.device)[:, None]
    amplitudes = sampler.sample_gain(
        -12, 0, VOICE_COUNT, HARMONIC_COUNT
    ) / harmonics ** sampler.sample_log_uniform(0.3, 6)
    partials = torch.sin(harmonics * phase) * (pitch_hz < SAMPLE_RATE_HZ / 2 / harmonics)
    tone = (partials * amplitudes).sum(2, keepdim=True)

    is_percussive = sampler.sample_bool(0.4, VOICE_COUNT)
    waveform = torch.where(
        is_percussive, sampler.sample_normal(1, 1, length) + tone * sampler.sample_gain(-30, 6), tone
    )
    decay_s = torch.where(
        is_percussive, sampler.sample_log_uniform(0.002, 0.15), sampler.sample_log_uniform(0.04, 4)
    )
    duration_s = period_blocks * BLOCK_LENGTH / SAMPLE_RATE_HZ * sampler.sample_log_uniform(0.15, 3)
    attack_s = decay_s.clamp(max=0.5) * sampler.sample_log_uniform(0.001, 0.2)
    envelope = (
        (age_s / attack_s).clamp(max=1) * (-age_s / decay_s).exp() * ((duration_s - age_s) * 300).clamp(0, 1)
    )
    gain = (sampler.sample_normal(*per_block) * sampler.sample_uniform(0, 0.6)).exp().gather(-1, onset_block)
    is_audible = sampler.sample_bool(0.35, VOICE_COUNT)
    is_audible[:, 0] = True
    return (waveform * envelope * gain * is_audible).sum(1, keepdim=True)
