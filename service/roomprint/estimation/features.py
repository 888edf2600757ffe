"""The networks' input features.

Written to the array API standard, so the same code runs on numpy arrays in the service and on batches
of torch tensors in training. Audio is (batch, 2, samples) at `SAMPLE_RATE_HZ`; mono fills both channels.
"""

from collections.abc import Callable

from roomprint.array_types import AnyArray, get_namespace
from roomprint.audio.stft import get_constant
from roomprint.estimation.echo_features import compute_lag_features
from roomprint.estimation.spectral_features import (
    MAP_BAND_COUNT,
    build_band_pooling,
    compute_channel_spectra,
    compute_rise,
    standardize_audio,
    sum_frames,
)
from roomprint.estimation.spectral_features import SAMPLE_RATE_HZ as SAMPLE_RATE_HZ

LONG_FRAME_LENGTH = 1536  # the paper's 96 ms
SHORT_FRAME_LENGTH = 512  # 32 ms, which resolves the fastest decays

# Stored in every model, which is rejected if they differ. Changing the values of an existing feature
# set invalidates users' models: add a set under a new name instead.
SETTINGS = {
    "version": 2,
    "rate_hz": SAMPLE_RATE_HZ,
    "long_frame": LONG_FRAME_LENGTH,
    "short_frame": SHORT_FRAME_LENGTH,
    "map_bands": MAP_BAND_COUNT,
}

Features = dict[str, AnyArray]


def compute_paper_features(audio: AnyArray) -> Features:
    """Compute the features of Srivastava et al. (2021).

    Args:
        audio: (batch, 2, samples).

    Returns:
        `sc` (batch, 769, frames), the first channel's magnitude, and `ic` (batch, 2307, frames), the
        level difference (equation 2) and the cosine and sine of the phase difference (equation 3).
    """
    xp = get_namespace(audio)
    powers, cross = compute_channel_spectra(standardize_audio(audio), LONG_FRAME_LENGTH)
    ild, ipd = xp.log(powers[:, 0] / powers[:, 1]) / 2, cross / xp.sqrt(powers[:, 0] * powers[:, 1])
    interchannel = xp.concat([ild, xp.real(ipd), xp.imag(ipd)], axis=-1)
    return {"sc": xp.matrix_transpose(xp.sqrt(powers[:, 0])), "ic": xp.matrix_transpose(interchannel)}


def _compute_decay_maps(audio: AnyArray) -> AnyArray:
    xp = get_namespace(audio)
    powers, cross = compute_channel_spectra(audio, SHORT_FRAME_LENGTH)
    power = (powers[:, 0] + powers[:, 1]) / 2
    # The Stokes vector of level and phase differences. Its norm equals the power for a single plane wave.
    direction = (powers[:, 0] - power, +xp.real(cross), +xp.imag(cross))  # unary plus makes them contiguous
    # The direct sound dominates at onsets, so they give the talker's direction in each bin.
    onset_weight = (compute_rise(power) ** 2) ** 2 / (power + 1e-2 * xp.mean(power, axis=1, keepdims=True))
    talker = [sum_frames(part, onset_weight)[:, None] for part in direction]
    norm = xp.sqrt(sum(part**2 for part in talker) + 1e-12)
    residual = power - direction[0] * (talker[0] / norm)
    for part, axis in zip(direction[1:], talker[1:], strict=True):
        residual -= part * (axis / norm)

    pooling = get_constant(audio, build_band_pooling, SHORT_FRAME_LENGTH)
    band_power = power @ pooling
    level = xp.log(band_power)
    off_axis = xp.log(xp.abs(residual @ pooling) / band_power + 1e-3)
    peakiness = level - xp.log(power) @ pooling
    return xp.matrix_transpose(xp.stack([level / 4 + 1, off_axis / 1.5 + 1, peakiness * 2 - 1], axis=1))


def compute_decay_features(audio: AnyArray) -> Features:
    """Compute the time-frequency maps in which decays are visible.

    Args:
        audio: (batch, 2, samples).

    Returns:
        `maps` (batch, 3, MAP_BAND_COUNT, frames): the log power, the log fraction of it that does not
        come from the talker's direction, and the log ratio of arithmetic to geometric mean in each band.
    """
    return {"maps": _compute_decay_maps(standardize_audio(audio))}


def compute_echo_features(audio: AnyArray) -> Features:
    """Return `maps`, as `compute_decay_features` does, and the outputs of `compute_lag_features`."""
    standardized = standardize_audio(audio)
    return {"maps": _compute_decay_maps(standardized), **compute_lag_features(standardized)}


FEATURE_SETS: dict[str, Callable[[AnyArray], Features]] = {
    "paper": compute_paper_features,
    "decay": compute_decay_features,
    "echo": compute_echo_features,
}
