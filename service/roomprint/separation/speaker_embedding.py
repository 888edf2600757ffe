"""Speaker embeddings from Resemblyzer's voice encoder. The features are those it was trained on."""

from functools import cache

import numpy as np
import onnxruntime

from roomprint.array_types import Floats
from roomprint.audio.stft import compute_power, compute_stft
from roomprint.onnx_session import get_bundled_model_path
from roomprint.separation.power_model import open_versioned_session

FILE_NAME = "speaker.onnx"
INPUT_NAME = "mel_power"
FEATURE_VERSION = "speaker-1"  # changes whenever `compute_mel_power` or `split_windows` does
EMBEDDING_SIZE = 256
MEL_BAND_COUNT, MAX_FREQUENCY_HZ = 40, 8000
FRAME_S, HOP_S = 0.025, 0.01
WINDOW_FRAME_COUNT = 160
MAX_WINDOW_COUNT = 2  # per embedding, which bounds the cost
MEAN_MEL_POWER = 0.025  # the level of the encoder's training speech, about -26 dBFS
# Slaney's mel scale is linear up to 15 mel at 1 kHz, and then has 27 mel per factor of 6.4.
LINEAR_MEL_COUNT, LINEAR_LIMIT_HZ, LOG_STEP = 15, 1000, np.log(6.4) / 27


@cache
def _build_mel_filters(frame_length: int, sample_rate_hz: int) -> Floats:
    """Return triangular filters of unit area, shape (bins, MEL_BAND_COUNT)."""
    max_mel = LINEAR_MEL_COUNT + np.log(MAX_FREQUENCY_HZ / LINEAR_LIMIT_HZ) / LOG_STEP
    mels = np.linspace(0, max_mel, MEL_BAND_COUNT + 2)
    ratios = np.where(
        mels < LINEAR_MEL_COUNT, mels / LINEAR_MEL_COUNT, np.exp(LOG_STEP * (mels - LINEAR_MEL_COUNT))
    )
    edges_hz, frequencies_hz = LINEAR_LIMIT_HZ * ratios, np.fft.rfftfreq(frame_length, 1 / sample_rate_hz)
    triangles = (edges_hz[band : band + 3] for band in range(MEL_BAND_COUNT))
    filters = [np.interp(frequencies_hz, edges, [0, 2 / (edges[2] - edges[0]), 0]) for edges in triangles]
    return np.array(filters, np.float32).T


def compute_mel_power(audio: Floats, sample_rate_hz: int) -> Floats:
    """Compute the encoder's input, up to a scale factor.

    Args:
        audio: Shape (samples,), at least `FRAME_S` long.
        sample_rate_hz: Its sample rate.

    Returns:
        Shape (frames, MEL_BAND_COUNT), with one frame every `HOP_S`.
    """
    frame_length = round(FRAME_S * sample_rate_hz)
    frames = np.lib.stride_tricks.sliding_window_view(audio, frame_length)[:: round(HOP_S * sample_rate_hz)]
    spectra = compute_stft(frames.astype(np.float32), frame_length, 1)[:, 0]
    return compute_power(spectra) @ _build_mel_filters(frame_length, sample_rate_hz)


def split_windows(mel_power: Floats) -> Floats:
    """Cut one talker's frames into windows at the encoder's level. Too few frames are repeated.

    Args:
        mel_power: Shape (frames, MEL_BAND_COUNT).

    Returns:
        Shape (windows, WINDOW_FRAME_COUNT, MEL_BAND_COUNT).
    """
    count = min(-(-len(mel_power) // WINDOW_FRAME_COUNT), MAX_WINDOW_COUNT)
    starts = np.linspace(0, max(len(mel_power) - WINDOW_FRAME_COUNT, 0), count).astype(int)
    windows = mel_power.take(starts[:, None] + np.arange(WINDOW_FRAME_COUNT), axis=0, mode="wrap")
    return windows * np.float32(MEAN_MEL_POWER / (windows.mean(dtype=float) + 1e-30))


@cache
def _load_model() -> onnxruntime.InferenceSession:
    return open_versioned_session(get_bundled_model_path(FILE_NAME), FEATURE_VERSION)


def compute_embeddings(mel_powers: list[Floats]) -> Floats:
    """Embed several stretches of speech in one run of the encoder.

    Args:
        mel_powers: For each, its frames, shape (frames, MEL_BAND_COUNT).

    Returns:
        Unit vectors, shape (len(mel_powers), EMBEDDING_SIZE).
    """
    windows = [split_windows(mel_power) for mel_power in mel_powers]
    [outputs] = _load_model().run(None, {INPUT_NAME: np.concatenate(windows).swapaxes(0, 1)})
    outputs /= np.linalg.norm(outputs, axis=1, keepdims=True) + 1e-9
    sums = np.add.reduceat(outputs, np.cumsum([0, *map(len, windows[:-1])]))
    return sums / (np.linalg.norm(sums, axis=1, keepdims=True) + 1e-9)
