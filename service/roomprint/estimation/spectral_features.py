"""Spectra and filter banks that the feature sets share."""

import numpy as np

from roomprint.array_types import AnyArray, Floats, get_namespace
from roomprint.audio.stft import compute_power, compute_stft

SAMPLE_RATE_HZ = 16_000
MAP_BAND_COUNT = 32
MAP_RANGE_HZ = (50, 7400)  # resamplers and codecs differ above 7.4 kHz
MAP_WARP_HZ = 150  # the bands are spaced linearly below this frequency and logarithmically above
POWER_FLOOR = 1e-7  # about 66 dB below the mean power, and above 16-bit quantization noise


def build_band_pooling(frame_length: int) -> Floats:
    """Return a (bins, MAP_BAND_COUNT) matrix of triangular filters, each of unit sum."""
    frequencies_hz = np.fft.rfftfreq(frame_length, 1 / SAMPLE_RATE_HZ)
    low_hz, high_hz = np.add(MAP_RANGE_HZ, MAP_WARP_HZ)
    edges_hz = np.geomspace(low_hz, high_hz, MAP_BAND_COUNT + 2) - MAP_WARP_HZ
    filters = np.array(
        [np.interp(frequencies_hz, edges_hz[k : k + 3], [0, 1, 0]) for k in range(MAP_BAND_COUNT)]
    )
    return np.asarray((filters / filters.sum(axis=1, keepdims=True)).T)


def standardize_audio(audio: AnyArray) -> AnyArray:
    """Return (batch, 2, samples) `audio` without DC and at unit mean power over both channels."""
    xp = get_namespace(audio)
    centered = audio - xp.mean(audio, axis=-1, keepdims=True)
    flat = xp.reshape(centered, (audio.shape[0], 1, -1))
    centered *= (xp.vecdot(flat, flat)[..., None] / flat.shape[-1] + 1e-30) ** -0.5
    return centered


def compute_channel_spectra(audio: AnyArray, frame_length: int) -> tuple[AnyArray, AnyArray]:
    """Compute the auto-spectra and the cross-spectrum of each frame.

    Args:
        audio: Standardized (batch, 2, samples) audio.
        frame_length: STFT window length in samples. Frames overlap by half.

    Returns:
        The (batch, 2, frames, bins) powers plus `POWER_FLOOR`, and X1 X2* as (batch, frames, bins).
    """
    xp, spectra = get_namespace(audio), compute_stft(audio, frame_length)
    powers = compute_power(spectra)
    powers += POWER_FLOOR
    return powers, spectra[:, 0] * xp.conj(spectra[:, 1])


def compute_rise(power: AnyArray) -> AnyArray:
    """Return, for (batch, frames, bins) `power`, a ratio near 1 at onsets and near 0 in decays."""
    xp = get_namespace(power)
    return power / (power + xp.concat([power[:, :1], power[:, :-1]], axis=1))


def sum_frames(values: AnyArray, weights: AnyArray) -> AnyArray:
    """Return the (batch, bins) weighted sum over the frames of two (batch, frames, bins) arrays."""
    if isinstance(values, np.ndarray):
        return np.einsum("bfk,bfk->bk", values, weights)  # one pass, without a temporary array
    return (values * weights).sum(1)
