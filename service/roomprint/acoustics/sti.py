"""Speech transmission index (IEC 60268-16, indirect method, male weights).

Written to the array API standard, so that training labels and measurements share one implementation.
Auditory masking and the reception threshold need absolute levels and are not applied.
"""

import math

from roomprint.array_types import AnyArray, get_namespace

STI_BANDS_HZ = (125, 250, 500, 1000, 2000, 4000, 8000)
MODULATION_FREQUENCIES_HZ = (0.63, 0.8, 1.0, 1.25, 1.6, 2.0, 2.5, 3.15, 4.0, 5.0, 6.3, 8.0, 10.0, 12.5)
BAND_WEIGHTS = (0.085, 0.127, 0.230, 0.233, 0.309, 0.224, 0.173)
REDUNDANCY_WEIGHTS = (0.085, 0.078, 0.065, 0.011, 0.047, 0.095)  # one per pair of adjacent bands
EFFECTIVE_SNR_LIMIT_DB = 15.0


def compute_modulation_transfer(energy: AnyArray, sample_rate_hz: float) -> AnyArray:
    """Compute the modulation transfer function from a squared impulse response (Schroeder's equation).

    Args:
        energy: (..., samples) squared, band-filtered impulse response. It may be summed over short blocks.
        sample_rate_hz: Rate of the last axis of `energy`.

    Returns:
        (..., 14) modulation transfer ratios at `MODULATION_FREQUENCIES_HZ`.
    """
    xp = get_namespace(energy)
    like = {"dtype": energy.dtype, "device": energy.device}
    time_s = xp.arange(energy.shape[-1], **like) / sample_rate_hz
    phase = 2 * math.pi * time_s[:, None] * xp.asarray(MODULATION_FREQUENCIES_HZ, **like)
    return xp.hypot(energy @ xp.cos(phase), energy @ xp.sin(phase)) / xp.sum(energy, axis=-1, keepdims=True)


def apply_noise_to_modulation_transfer(modulation_transfer: AnyArray, snr_db: AnyArray) -> AnyArray:
    """Reduce the modulation transfer by stationary noise.

    Args:
        modulation_transfer: (..., 7, 14) ratios per octave and modulation frequency.
        snr_db: (..., 7) signal-to-noise ratio per octave.

    Returns:
        (..., 7, 14) ratios.
    """
    return modulation_transfer / (1 + 10 ** (-snr_db[..., None] / 10))


def compute_sti(modulation_transfer: AnyArray) -> AnyArray:
    """Reduce a modulation transfer matrix to the speech transmission index.

    Args:
        modulation_transfer: (..., 7, 14) ratios for `STI_BANDS_HZ` and `MODULATION_FREQUENCIES_HZ`.

    Returns:
        (...) STI in [0, 1].
    """
    xp = get_namespace(modulation_transfer)
    like = {"dtype": modulation_transfer.dtype, "device": modulation_transfer.device}
    ratio = xp.clip(modulation_transfer, 1e-4, 1 - 1e-4)
    snr_db = xp.clip(10 * xp.log10(ratio / (1 - ratio)), -EFFECTIVE_SNR_LIMIT_DB, EFFECTIVE_SNR_LIMIT_DB)
    band_index = xp.mean(snr_db / (2 * EFFECTIVE_SNR_LIMIT_DB) + 0.5, axis=-1)
    redundancy = xp.sqrt(band_index[..., 1:] * band_index[..., :-1])
    return band_index @ xp.asarray(BAND_WEIGHTS, **like) - redundancy @ xp.asarray(REDUNDANCY_WEIGHTS, **like)
