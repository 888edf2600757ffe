"""STFT frame lengths for any sample rate."""

import numpy as np

HOPS_PER_FRAME = 4
_FAST_FFT_LENGTHS = np.outer(2 ** np.arange(2, 16), [1, 3, 5, 9, 15, 25, 45]).ravel()


def select_frame_length(sample_rate_hz: int, frame_s: float) -> int:
    """Select the frame length nearest to a duration.

    Args:
        sample_rate_hz: The audio's sample rate.
        frame_s: The target duration.

    Returns:
        A multiple of `HOPS_PER_FRAME` without prime factors above 5, in samples.
    """
    return int(_FAST_FFT_LENGTHS[np.abs(_FAST_FFT_LENGTHS - sample_rate_hz * frame_s).argmin()])
