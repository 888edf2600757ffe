"""Synthetic impulse responses, and recordings of claps and of the sweep in them."""

import numpy as np
from scipy import signal

from roomprint.acoustics.sweep import synthesize_sweep
from support.audio import SAMPLE_RATE_HZ, make_decaying_noise


def add_noise(samples, level_db, seed=9):
    return samples + np.random.default_rng(seed).standard_normal(samples.shape) * 10 ** (level_db / 20)


def record_rir(rir, noise_db=-90, lead_s=0.3):
    """Surround a response with silence, and add white noise at a level relative to 1."""
    return add_noise(np.pad(rir, (round(lead_s * SAMPLE_RATE_HZ), SAMPLE_RATE_HZ)), noise_db)


def make_rir(rt60_s=0.8, drr_db=-5, rate=SAMPLE_RATE_HZ, seed=0):
    """Make a direct sound followed after 4 ms by a tail whose first samples have unit variance."""
    tail = make_decaying_noise(rt60_s, 1.5 * rt60_s, rate, seed)
    return np.concatenate([[np.linalg.norm(tail) * 10 ** (drr_db / 20)], np.zeros(rate // 250), tail])


def record_claps(rir, count=3, noise_db=-70, high_pass_order=1):
    rng, dry = np.random.default_rng(1), np.zeros((count, len(rir)))
    dry[:, :100] = rng.standard_normal((count, 100)) * np.exp(-np.arange(100) / 20)
    high_pass = signal.butter(high_pass_order, 500, "high", fs=SAMPLE_RATE_HZ, output="sos")
    wet = signal.fftconvolve(signal.sosfilt(high_pass, dry.ravel()), rir)
    return record_rir(0.8 * wet / np.abs(wet).max(), noise_db)


def record_sweep(rir, sweep=None, snr_db=40, lead_s=1.3, rate=SAMPLE_RATE_HZ):
    wet = signal.fftconvolve(synthesize_sweep(rate) if sweep is None else sweep, rir)
    wet *= 0.8 / np.abs(wet).max()
    return add_noise(np.pad(wet, (round(lead_s * rate), 0)), 20 * np.log10(wet.std()) - snr_db)
