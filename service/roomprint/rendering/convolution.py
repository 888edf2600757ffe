"""Overlap-add convolution of audio of any length with an impulse response, in bounded memory."""

from collections.abc import Iterator

import numpy as np
from scipy import fft

from roomprint.array_types import Floats
from roomprint.audio.blocks import rechunk_blocks
from roomprint.audio.decoding import AudioSource
from roomprint.cancellation import check_cancelled
from roomprint.errors import InputError, LimitError

MAX_RIR_DURATION_S = 30
MAX_RIR_SAMPLE_COUNT = 2**22  # over all channels, at the dry audio's sample rate
MIN_FFT_LENGTH = 2**15
MAX_HOP_LENGTH = 2**19  # bounds memory for long impulse responses
MAX_BATCH_SIZE = 8  # the FFT vectorizes across transforms, so a batch is faster than its blocks one by one
MAX_BATCH_SAMPLE_COUNT = 2**22


def read_rir(source: AudioSource, sample_rate_hz: int) -> Floats:
    """Read an impulse response at another sample rate, preserving its frequency response.

    Args:
        source: The impulse response.
        sample_rate_hz: The sample rate of the result.

    Returns:
        The samples, (channels, samples).

    Raises:
        LimitError: If the result exceeds `MAX_RIR_SAMPLE_COUNT`.
        InputError: If every sample is zero.
    """
    blocks, sample_count = [], 0
    for block in source.iter_blocks(sample_rate_hz):
        if (sample_count := sample_count + block.size) > MAX_RIR_SAMPLE_COUNT:
            raise LimitError(
                f"The impulse response exceeds {MAX_RIR_SAMPLE_COUNT:,} samples over its "
                f"{source.channel_count} channels at {sample_rate_hz} Hz. Shorten it, or use fewer channels."
            )
        blocks.append(block)
    if not any(block.any() for block in blocks):
        raise InputError("The impulse response is silent: every sample is zero. Use another.")
    return np.concatenate(blocks, axis=1) * np.float32(source.sample_rate_hz / sample_rate_hz)


def convolve_blocks(dry: AudioSource, rir: Floats) -> Iterator[Floats]:
    """Convolve `dry` with an impulse response.

    A multichannel impulse response describes one source, so `dry` is downmixed to mono for it.

    Args:
        dry: The input signal.
        rir: (channels, samples), at the sample rate of `dry`.

    Yields:
        (channels, samples) blocks of the full convolution, including its tail.
    """
    tail_length = rir.shape[1] - 1
    min_length = max(tail_length + min(3 * tail_length, MAX_HOP_LENGTH), MIN_FFT_LENGTH)
    fft_length = fft.next_fast_len(min_length, real=True)
    hop_length, channel_count = fft_length - tail_length, len(rir) if len(rir) > 1 else dry.channel_count
    batch_size = int(np.clip(MAX_BATCH_SAMPLE_COUNT // (fft_length * channel_count), 1, MAX_BATCH_SIZE))
    rir_spectrum, tail = fft.rfft(rir, fft_length)[:, None], np.zeros((1, tail_length), np.float32)
    for batch in rechunk_blocks(dry.iter_blocks(), batch_size * hop_length):
        check_cancelled()
        signal = batch.mean(axis=0, keepdims=True) if len(rir) > 1 and len(batch) > 1 else batch
        starts = range(0, signal.shape[1], hop_length)
        frames = np.zeros((len(signal), len(starts), fft_length), np.float32)
        for index, start in enumerate(starts):
            block = signal[:, start : start + hop_length]
            frames[:, index, : block.shape[1]] = block
        wet = fft.irfft(fft.rfft(frames) * rir_spectrum, fft_length)
        for index, start in enumerate(starts):
            block_length = min(hop_length, signal.shape[1] - start)
            wet[:, index, :tail_length] += tail
            tail = wet[:, index, block_length : block_length + tail_length]
            yield wet[:, index, :block_length]
    yield tail
