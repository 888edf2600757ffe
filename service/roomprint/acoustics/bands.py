"""Octave bands and the acoustic constants of air."""

from functools import lru_cache

import numpy as np

from roomprint.array_types import Floats

SOUND_SPEED_M_S = 343.0
SABINE_S_PER_M = 0.161  # 24 ln(10) / SOUND_SPEED_M_S

BANDS_HZ = (125, 250, 500, 1000, 2000, 4000)
MID_BANDS = slice(2, 4)

# The simulator has one octave more than is reported, because speech has energy there.
SIMULATED_BANDS_HZ = (*BANDS_HZ, 8000)

# Energy attenuation per meter in each simulated band, at 20 C and 50% humidity (ISO 9613-1).
AIR_LOSS_PER_M = np.array([0.10, 0.30, 0.63, 1.07, 2.28, 6.83, 24.3]) * 1e-3


@lru_cache(maxsize=64)
def compute_crossover_gains(length: int, sample_rate_hz: int) -> Floats:
    """Compute the gains that split a real FFT into `SIMULATED_BANDS_HZ`.

    Args:
        length: FFT length in samples.
        sample_rate_hz: Sample rate of the transformed signal.

    Returns:
        (bands, bins) gains that sum to one in every bin.
    """
    frequencies_hz = np.maximum(np.fft.rfftfreq(length, 1 / sample_rate_hz), 1)
    bands = np.arange(len(SIMULATED_BANDS_HZ))
    octave = np.clip(np.log2(frequencies_hz / SIMULATED_BANDS_HZ[0]), 0, bands[-1])
    distance_octaves = np.minimum(np.abs(octave - bands[:, None]), 1)
    return (np.cos(np.pi / 2 * distance_octaves) ** 2).astype(np.float32)
