"""Simulated recordings of claps and of the sweep in a measured room."""

import numpy as np
from scipy import signal

from roomprint.acoustics.sweep import synthesize_sweep
from roomprint.audio.resampling import resample_audio
from roomprint.estimation.features import SAMPLE_RATE_HZ


def add_noise(rng: np.random.Generator, samples: np.ndarray, noise_rms: float) -> np.ndarray:
    """Add noise that is white, or stronger at low frequencies as ventilation is."""
    noise = signal.lfilter([1], [1, -rng.choice([0, 0.9])], rng.standard_normal(samples.shape))
    return (samples + noise * noise_rms / noise.std()).astype(np.float32)


def simulate_claps(rng: np.random.Generator, rir: np.ndarray) -> np.ndarray:
    """Simulate 1 to 5 bursts of band-limited noise, 45 to 70 dB above the background at their peak."""
    period = int(min(rir.shape[1] + SAMPLE_RATE_HZ * rng.uniform(0.2, 1), 4 * SAMPLE_RATE_HZ))
    dry = np.zeros((rng.integers(1, 6), period))
    cutoff_hz, decay_samples = np.exp(rng.uniform(np.log([150, 12]), np.log([1500, 60])))
    for clap in dry:
        burst = rng.standard_normal(400) * np.exp(-np.arange(400) / decay_samples) * rng.uniform(0.5, 1)
        clap[:400] = signal.lfilter(*signal.butter(1, [cutoff_hz, 5000], "band", fs=SAMPLE_RATE_HZ), burst)
    wet = signal.fftconvolve(np.pad(dry.ravel(), (SAMPLE_RATE_HZ // 2, 0))[None], rir, axes=1)
    return add_noise(rng, wet / np.abs(wet).max(), 10 ** (-rng.uniform(45, 70) / 20))


def simulate_sweep(rng: np.random.Generator, rir: np.ndarray) -> np.ndarray:
    """Simulate a small, distorting loudspeaker with a clock offset of up to 100 ppm, at 0 to 40 dB SNR."""
    played = np.tanh(rng.uniform(0.2, 4) * synthesize_sweep(48_000))
    played = resample_audio(played[None], 48_000 + rng.choice([-4, 0, 4]), SAMPLE_RATE_HZ)
    high_pass = signal.butter(2, rng.uniform(50, 400), "high", fs=SAMPLE_RATE_HZ)
    wet = signal.fftconvolve(signal.lfilter(*high_pass, played), rir, axes=1)
    wet = np.pad(wet / np.abs(wet).max(), ((0, 0), (rng.integers(2 * SAMPLE_RATE_HZ), 0)))
    return add_noise(rng, wet, wet.std() * 10 ** (-rng.uniform(0, 40) / 20))
