"""An 80-byte fingerprint that identifies recordings from one position, and copies of one recording.

It has two parts, both the signs of a magnitude spectrum's deviations from its local mean:

- Position: the long-term spectrum at 4 Hz resolution. Its fine structure is that of the transfer
  function between the source and the microphone, whatever the source emits.
- Content: the spectrum of the amplitude envelope, which depends on what was said and when.

Magnitudes do not depend on a time offset, so a trimmed copy needs no alignment. Neither part has a
time axis, a phase or a spectral envelope, so speech cannot be reconstructed from it.
"""

import numpy as np
from numpy.typing import NDArray

from roomprint.array_types import Floats

DECIMATION_FACTOR = 4  # from 16 kHz to 4 kHz
MAX_SAMPLE_COUNT = 120 * 16_000  # only the first two minutes are used
FRAME_LENGTH = 1024  # 3.9 Hz bins, about the width of a room's resonances
ENVELOPE_HOP_LENGTH = 32  # 2 ms
ENVELOPE_PERIOD = 2048  # 0.24 Hz bins
FIRST_POSITION_BIN, POSITION_BIT_COUNT = 36, 384  # 150 Hz to 1.65 kHz
FIRST_CONTENT_BIN, CONTENT_BIT_COUNT = 6, 256  # 2 Hz to 64 Hz
LOCAL_MEAN_LENGTH = 7  # bins
FINGERPRINT_SIZE = (POSITION_BIT_COUNT + CONTENT_BIT_COUNT) // 8

_WINDOW = np.hanning(FRAME_LENGTH).astype(np.float32)
_LOCAL_MEAN_KERNEL = np.full(LOCAL_MEAN_LENGTH, 1 / LOCAL_MEAN_LENGTH)


def _binarize_spectrum(magnitudes: Floats, first_bin: int, bit_count: int) -> bytes:
    levels = np.log(magnitudes[first_bin : first_bin + bit_count + LOCAL_MEAN_LENGTH - 1] + 1e-30)
    local_means = np.convolve(levels, _LOCAL_MEAN_KERNEL, "valid")
    return np.packbits(levels[LOCAL_MEAN_LENGTH // 2 :][:bit_count] > local_means).tobytes()


def _compute_mean_spectrum(signal: Floats) -> Floats:
    hop_length = FRAME_LENGTH // 2
    hops = np.zeros((len(signal) // hop_length + 3, hop_length), np.float32)
    hops.ravel()[hop_length : hop_length + len(signal)] = signal
    frames = np.concatenate([hops[:-1], hops[1:]], axis=1)
    frames *= _WINDOW
    return np.abs(np.fft.rfft(frames, norm="ortho")).sum(axis=0)


def _compute_envelope_spectrum(envelope: Floats) -> Floats:
    # Summing periods samples the Fourier transform on one frequency grid for every duration.
    periods = np.zeros((len(envelope) // ENVELOPE_PERIOD + 1, ENVELOPE_PERIOD), np.float32)
    periods.ravel()[1 : len(envelope)] = envelope[1:] - envelope[:-1]
    return np.abs(np.fft.rfft(periods.sum(axis=0), norm="ortho"))


class Fingerprinter:
    """Computes a fingerprint from consecutive blocks of audio, in bounded memory."""

    def __init__(self) -> None:
        self._downmix_blocks: list[Floats] = [np.zeros(0, np.float32)]
        self._envelope_blocks: list[Floats] = [np.zeros(0, np.float32)]
        self._sample_count = 0

    def add_block(self, block: Floats) -> None:
        """Append audio.

        Args:
            block: Samples at 16 kHz, shape (channels, samples).
        """
        if self._sample_count >= MAX_SAMPLE_COUNT:
            return
        channel_count, hop_count = len(block), block.shape[1] // ENVELOPE_HOP_LENGTH
        hops = block.T[: hop_count * ENVELOPE_HOP_LENGTH].reshape(-1, ENVELOPE_HOP_LENGTH * channel_count)
        # Unequal gains, so that channels of opposite polarity do not cancel.
        gains = [1 + 0.25 / (1 + channel) for channel in range(channel_count)] * DECIMATION_FACTOR
        self._downmix_blocks.append(hops.reshape(-1, len(gains)) @ np.array(gains, np.float32))
        self._envelope_blocks.append(np.sqrt(np.abs(hops) @ np.ones(hops.shape[1], np.float32)))
        self._sample_count += block.shape[1]

    def compute_fingerprint(self) -> bytes:
        """Compute the fingerprint of the audio so far.

        Returns:
            `FINGERPRINT_SIZE` bytes.
        """
        downmix = np.concatenate(self._downmix_blocks)
        spectrum = _compute_mean_spectrum(downmix[1:] - downmix[:-1])  # the difference removes DC and rumble
        envelope_spectrum = _compute_envelope_spectrum(np.concatenate(self._envelope_blocks))
        position_part = _binarize_spectrum(spectrum, FIRST_POSITION_BIN, POSITION_BIT_COUNT)
        return position_part + _binarize_spectrum(envelope_spectrum, FIRST_CONTENT_BIN, CONTENT_BIT_COUNT)


def compute_similarities(fingerprints: NDArray[np.object_]) -> tuple[Floats, Floats]:
    """Correlate every pair of fingerprints. Unrelated recordings give 0, with a deviation of about 0.06.

    Args:
        fingerprints: Bytes, or None, which correlates with nothing, shape (..., observations).

    Returns:
        The correlations of the position parts and of the content parts, each of shape
        (..., observations, observations).
    """
    packed = b"".join(each or bytes(FINGERPRINT_SIZE) for each in fingerprints.ravel().tolist())
    bits = np.unpackbits(np.frombuffer(packed, np.uint8)).reshape(*fingerprints.shape, 8 * FINGERPRINT_SIZE)
    signs = (2 * bits.view(np.int8) - fingerprints.astype(bool)[..., None]).astype(np.float32)
    position, content = signs[..., :POSITION_BIT_COUNT], signs[..., POSITION_BIT_COUNT:]
    return position @ position.mT / POSITION_BIT_COUNT, content @ content.mT / CONTENT_BIT_COUNT
