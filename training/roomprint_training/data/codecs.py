"""Passes audio through real lossy codecs, at the low bit rates of voice messages and calls."""

import io
import math
import random
from dataclasses import dataclass

import av
import numpy as np

from roomprint.array_types import Floats
from roomprint.audio.decoding import AudioFile, read_samples
from roomprint.estimation.features import SAMPLE_RATE_HZ

CONTAINER_OF_ENCODER = {"libopus": "ogg", "aac": "mp4", "libmp3lame": "mp3"}
OPUS_FRACTION = 0.7
OPUS_RANGE_BITS_PER_S = (12_000, 36_000)  # from 64 kbit/s on, no codec moves the estimates
OTHER_BIT_RATES_PER_S = (16_000, 24_000, 32_000)


@dataclass(frozen=True, kw_only=True)
class CodecSettings:
    """An encoder and its options.

    Attributes:
        encoder: A key of `CONTAINER_OF_ENCODER`.
        channel_bits_per_s: The bit rate per channel.
        compression_level: The encoder's effort, from 0 to 9.
        sample_rate_hz: The rate at which the encoder runs.
    """

    encoder: str
    channel_bits_per_s: int
    compression_level: int
    sample_rate_hz: int = SAMPLE_RATE_HZ


def sample_codec_settings(rng: random.Random) -> CodecSettings:
    """Return Opus, AAC or MP3 at a bit rate that changes the estimates of a network without adaptation."""
    if rng.random() < OPUS_FRACTION:
        return CodecSettings(
            encoder="libopus",
            channel_bits_per_s=round(math.exp(rng.uniform(*map(math.log, OPUS_RANGE_BITS_PER_S)))),
            compression_level=rng.randrange(10),
            sample_rate_hz=rng.choice([SAMPLE_RATE_HZ, SAMPLE_RATE_HZ, 48_000]),
        )
    return CodecSettings(
        encoder=rng.choice(["aac", "libmp3lame"]),
        channel_bits_per_s=rng.choice(OTHER_BIT_RATES_PER_S),
        compression_level=rng.randrange(4, 8),
    )


def build_audio_frame(audio: Floats) -> av.AudioFrame:
    """Return (1 or 2, samples) `audio` at `SAMPLE_RATE_HZ` as one FFmpeg frame."""
    layout = "mono" if len(audio) == 1 else "stereo"
    frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(audio, np.float32), "fltp", layout)
    frame.sample_rate, frame.pts = SAMPLE_RATE_HZ, 0
    return frame


def transcode_audio(audio: Floats, settings: CodecSettings) -> Floats:
    """Encode audio, and decode it as the service does.

    Args:
        audio: (1 or 2, samples) at `SAMPLE_RATE_HZ`, with a peak under 1.
        settings: The encoder.

    Returns:
        Audio of the same shape.
    """
    file, frame = io.BytesIO(), build_audio_frame(audio)
    options = {
        "b": str(settings.channel_bits_per_s * len(audio)),
        "compression_level": str(settings.compression_level),
    }
    with av.open(file, "w", CONTAINER_OF_ENCODER[settings.encoder]) as container:
        stream = container.add_stream(
            settings.encoder, settings.sample_rate_hz, options, layout=frame.layout.name
        )
        assert isinstance(stream, av.AudioStream)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    file.seek(0)
    decoded = read_samples(AudioFile(file, math.inf), SAMPLE_RATE_HZ)[:, : audio.shape[1]]
    return np.pad(decoded, [(0, 0), (0, audio.shape[1] - decoded.shape[1])])
