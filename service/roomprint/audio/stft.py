"""The short-time Fourier transform (STFT) and its inverse, for numpy arrays and torch tensors."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from roomprint.array_types import AnyArray, Floats, get_namespace


@lru_cache(maxsize=128)
def _get_cached_array(
    build: Callable[..., Floats], arguments: tuple[int, ...], xp: AnyArray, target_device: object
) -> AnyArray:
    return xp.asarray(np.ascontiguousarray(build(*arguments), np.float32), device=target_device)


def get_constant(like: AnyArray, build: Callable[..., Floats], *arguments: int) -> AnyArray:
    """Return `build(*arguments)` as a cached float32 array of the library and device of `like`."""
    return _get_cached_array(build, arguments, get_namespace(like), like.device)


def _build_hann_window(frame_length: int) -> Floats:
    return np.hanning(frame_length + 1)[:-1]


def _build_synthesis_window(frame_length: int, hops_per_frame: int) -> Floats:
    window = _build_hann_window(frame_length).reshape(hops_per_frame, -1)
    return np.asarray((window / (window**2).sum(axis=0)).ravel())


def compute_power(spectra: AnyArray) -> AnyArray:
    """Return the squared magnitude of complex `spectra`."""
    xp = get_namespace(spectra)
    return xp.real(spectra) ** 2 + xp.imag(spectra) ** 2


def compute_stft(audio: AnyArray, frame_length: int, hops_per_frame: int = 2) -> AnyArray:
    """Compute the orthonormal STFT of the Hann-windowed frames that fit, without padding.

    Args:
        audio: (..., samples).
        frame_length: Window length in samples, a multiple of `hops_per_frame`.
        hops_per_frame: `frame_length` divided by the hop length.

    Returns:
        Complex (..., frames, frame_length / 2 + 1).
    """
    xp, hop_length = get_namespace(audio), frame_length // hops_per_frame
    # Strided views are not part of the array API standard.
    if xp is np:
        views = sliding_window_view(audio, frame_length, axis=-1)[..., ::hop_length, :]
    else:
        views = audio.unfold(-1, frame_length, hop_length)
    frames = views * get_constant(audio, _build_hann_window, frame_length)
    return xp.fft.rfft(frames, norm="ortho")  # numpy computes in float32 only with a scaling norm


def compute_padded_stft(audio: AnyArray, frame_length: int, hops_per_frame: int = 2) -> AnyArray:
    """Compute the STFT with enough zero padding for `compute_istft` to restore every sample.

    Args:
        audio: (..., samples).
        frame_length: Window length in samples, a multiple of `hops_per_frame`.
        hops_per_frame: `frame_length` divided by the hop length.

    Returns:
        Complex (..., frames, frame_length / 2 + 1).
    """
    xp, hop_length = get_namespace(audio), frame_length // hops_per_frame
    overlap = frame_length - hop_length
    before, after = (
        xp.zeros((*audio.shape[:-1], count), dtype=audio.dtype, device=audio.device)
        for count in (overlap, overlap + -audio.shape[-1] % hop_length)
    )
    return compute_stft(xp.concat([before, audio, after], axis=-1), frame_length, hops_per_frame)


def compute_istft(spectra: AnyArray, hops_per_frame: int, length: int) -> AnyArray:
    """Invert `compute_padded_stft` by weighted overlap-add.

    Args:
        spectra: Complex (..., frames, bins).
        hops_per_frame: The value used for the forward transform.
        length: Sample count of the original audio.

    Returns:
        (..., length) samples.
    """
    xp = get_namespace(spectra)
    frames = xp.fft.irfft(spectra, norm="ortho")
    frame_count, frame_length = frames.shape[-2:]
    frames = frames * get_constant(frames, _build_synthesis_window, frame_length, hops_per_frame)
    hop_length = frame_length // hops_per_frame
    audio = sum(
        frames[..., hops_per_frame - 1 - k : frame_count - k, k * hop_length : (k + 1) * hop_length]
        for k in range(hops_per_frame)
    )
    return xp.reshape(audio, (*frames.shape[:-2], -1))[..., :length]
