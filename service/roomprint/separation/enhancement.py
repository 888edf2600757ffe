"""Removes background noise and late reverberation from one talker's image.

Weighted prediction error (WPE; Nakatani et al. 2010) cancels the part of the reverberation that earlier
frames predict. A network then combines and attenuates three linear estimates at each STFT point. The
functions that training shares take numpy arrays or torch tensors, with any leading batch axes.
"""

from functools import cache

import numpy as np
import onnxruntime

from roomprint.array_types import AnyArray, Floats, get_namespace
from roomprint.audio.stft import compute_istft, compute_padded_stft, compute_power
from roomprint.onnx_session import get_bundled_model_path
from roomprint.separation.frames import HOPS_PER_FRAME, select_frame_length
from roomprint.separation.power_model import open_versioned_session

FILE_NAME = "enhancement.onnx"
INPUT_NAME = "features"
FEATURE_VERSION = "enhancement-1"  # changes whenever `compute_inputs` or `combine_estimates` does
FEATURE_COUNT, OUTPUT_COUNT = 8, 3
FRAME_S = 0.064
BIN_COUNT = 512  # up to 8 kHz. Higher bins get the mean gain of the top octave
WPE_DELAY_FRAMES = 4  # 64 ms: frames that overlap the current one would predict the early sound too
WPE_TAP_COUNT = 16
WPE_ITERATION_COUNT = 2
WPE_LOADING = 1e-4  # relative to the mean diagonal of the correlation matrix
WPE_POWER_FLOOR = 0.04  # relative to a bin's mean power
MAX_GAIN = 1.5
EPSILON = 1e-7  # for audio of unit variance


def apply_wpe(spectra: AnyArray) -> AnyArray:
    """Subtract from each frame what earlier frames of both channels predict.

    Args:
        spectra: Shape (..., bins, 2, frames).

    Returns:
        The prediction error, in the same shape.
    """
    xp, frame_count = get_namespace(spectra), spectra.shape[-1]
    padding_shape = (*spectra.shape[:-1], WPE_DELAY_FRAMES + WPE_TAP_COUNT - 1)
    padding = xp.zeros(padding_shape, dtype=spectra.dtype, device=spectra.device)
    padded = xp.concat([padding, spectra], axis=-1)
    history = xp.concat([padded[..., tap : tap + frame_count] for tap in range(WPE_TAP_COUNT)], axis=-2)
    targets = xp.conj(xp.concat([history, spectra], axis=-2)).mT
    size = history.shape[-2]
    identity = xp.eye(size, dtype=spectra.dtype, device=spectra.device)
    error = spectra
    for _ in range(WPE_ITERATION_COUNT):
        power = xp.mean(compute_power(error), axis=-2, keepdims=True)
        power = power + WPE_POWER_FLOOR * xp.mean(power, axis=-1, keepdims=True) + EPSILON
        correlations = (history * (1 / power)) @ targets
        loading = WPE_LOADING * xp.real(xp.linalg.trace(correlations[..., :size])) / size + EPSILON
        matrices = correlations[..., :size] + loading[..., None, None] * identity
        error = spectra - xp.conj(xp.linalg.solve(matrices, correlations[..., size:])).mT @ history
    return error


def compute_inputs(spectra: AnyArray) -> tuple[AnyArray, AnyArray]:
    """Compute the network's features and the linear estimates that its output combines.

    Args:
        spectra: Audio of unit variance, shape (..., 2, BIN_COUNT, frames). Channel 0 is the reference.
            Channel 1 is zero for mono audio.

    Returns:
        The features, shape (..., FEATURE_COUNT, BIN_COUNT, frames), and three estimates, shape
        (..., 3, BIN_COUNT, frames): the WPE output, its part that the other channel does not predict,
        and the reverberation that WPE removed.
    """
    xp = get_namespace(spectra)
    dereverberated = apply_wpe(xp.moveaxis(spectra, -3, -2))
    reference, other = dereverberated[..., 0, :], dereverberated[..., 1, :]
    reference_power, other_power = compute_power(reference), compute_power(other)
    cross = xp.sum(reference * xp.conj(other), axis=-1, keepdims=True)
    aligned = other * (cross / (xp.sum(other_power, axis=-1, keepdims=True) + EPSILON))
    difference, reverberation = reference - aligned, spectra[..., 0, :, :] - reference
    level = xp.log(reference_power + EPSILON)

    def compute_relative_level(estimate: AnyArray) -> AnyArray:
        return (xp.log(compute_power(estimate) + 1e-4 * reference_power + EPSILON) - level) / 3

    def compute_cosine(estimate: AnyArray) -> AnyArray:
        product = reference * xp.conj(estimate)
        return xp.real(product) / (xp.abs(product) + EPSILON)

    bins = xp.arange(BIN_COUNT, dtype=level.dtype, device=level.device)[:, None]
    features = [
        level / 5 + 1,
        (level - xp.mean(level, axis=-1, keepdims=True)) / 3,
        compute_relative_level(difference),
        compute_relative_level(reverberation),
        compute_relative_level(other),
        compute_cosine(aligned),
        compute_cosine(reverberation),
        xp.broadcast_to(xp.log(bins + 4) / 2 - 2, level.shape),
    ]
    return xp.stack(features, axis=-3), xp.stack([reference, difference, reverberation], axis=-3)


def combine_estimates(estimates: AnyArray, outputs: AnyArray) -> AnyArray:
    """Apply the network's output.

    Args:
        estimates: From `compute_inputs`, shape (..., 3, bins, frames).
        outputs: The network's output, shape (..., OUTPUT_COUNT, bins, frames).

    Returns:
        The direct and early sound at the reference microphone, shape (..., bins, frames).
    """
    xp = get_namespace(outputs)
    corrections = xp.sum(estimates[..., 1:, :, :] * outputs[..., 1:, :, :], axis=-3)
    return (estimates[..., 0, :, :] + corrections) * (MAX_GAIN / 2 * (1 + xp.tanh(outputs[..., 0, :, :])))


@cache
def _load_model() -> onnxruntime.InferenceSession:
    return open_versioned_session(get_bundled_model_path(FILE_NAME), FEATURE_VERSION)


def enhance_speech(image: Floats, sample_rate_hz: int) -> Floats:
    """Estimate a talker's direct and early sound.

    Args:
        image: A few seconds of one talker, shape (2, samples). Channel 0 is the reference.
        sample_rate_hz: Its sample rate.

    Returns:
        Shape (samples,).
    """
    frame_length = select_frame_length(sample_rate_hz, FRAME_S)
    # The second factor gives each bin the level that it would have at 16 kHz.
    scale = np.float32((image[0].std(dtype=float) + 1e-20) * np.sqrt(frame_length / (2 * BIN_COUNT)))
    spectra = compute_padded_stft(image / scale, frame_length, HOPS_PER_FRAME).swapaxes(1, 2)
    bin_count = min(spectra.shape[1], BIN_COUNT)
    padded = np.pad(spectra[:, :bin_count], ((0, 0), (0, BIN_COUNT - bin_count), (0, 0)))
    features, estimates = compute_inputs(padded)
    speech = combine_estimates(estimates, _load_model().run(None, {INPUT_NAME: features[None]})[0][0])
    top_octave = slice(bin_count // 2, bin_count)
    kept, total = (compute_power(plane[top_octave]).sum(axis=0) for plane in (speech, spectra[0]))
    enhanced = spectra[0] * np.sqrt(np.minimum(kept / (total + EPSILON), 1))
    enhanced[:bin_count] = speech[:bin_count]
    return compute_istft(enhanced.T, HOPS_PER_FRAME, image.shape[1]) * scale
