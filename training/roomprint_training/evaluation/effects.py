"""Device effects for evaluation. They are real implementations. Of them, training uses only Opus.

Each effect takes and returns (channels, samples) at `SAMPLE_RATE_HZ`, with a peak of about 0.7.
"""

from collections.abc import Callable

import av
import av.filter
import numpy as np
from scipy import signal

from roomprint.array_types import Floats
from roomprint.estimation.features import SAMPLE_RATE_HZ
from roomprint_training.data.codecs import CodecSettings, build_audio_frame, transcode_audio

# The highest compression level would take longer than the rest of the evaluation.
OPUS = CodecSettings(encoder="libopus", channel_bits_per_s=16_000, compression_level=1)
TELEPHONE_BAND_HZ = (300, 3400)
CLIPPING_LEVEL = 0.14  # 14 dB under the peak


def _apply_ffmpeg_filter(name: str, options: str, audio: Floats) -> Floats:
    frame, graph = build_audio_frame(audio), av.filter.Graph()
    source = graph.add_abuffer(sample_rate=SAMPLE_RATE_HZ, format="fltp", layout=frame.layout.name)
    nodes = graph.add(name, options), graph.add("aformat", "fltp"), graph.add("abuffersink")
    graph.link_nodes(source, *nodes).configure()
    graph.push(frame)
    graph.push(None)
    blocks = []
    try:
        while True:
            blocks.append(graph.pull().to_ndarray())
    except av.EOFError:
        return np.concatenate(blocks, axis=1)


def _apply_gain_control(audio: Floats) -> Floats:
    return _apply_ffmpeg_filter("acompressor", "threshold=0.03:ratio=4:attack=5:release=400", audio)


def _apply_noise_suppression(audio: Floats) -> Floats:
    return _apply_ffmpeg_filter("afftdn", "nr=20:nf=-40:tn=1", audio)


def _apply_telephone_band(audio: Floats) -> Floats:
    band_pass = signal.butter(8, TELEPHONE_BAND_HZ, "band", fs=SAMPLE_RATE_HZ, output="sos")
    return np.asarray(signal.sosfilt(band_pass, audio[:1]))


EFFECTS: dict[str, Callable[[Floats], Floats]] = {
    "none": np.asarray,
    "mono": lambda audio: audio[:1],
    "telephone": _apply_telephone_band,
    "opus": lambda audio: transcode_audio(audio, OPUS),
    "mono-opus": lambda audio: transcode_audio(audio[:1], OPUS),
    "clipping": lambda audio: np.clip(audio, -CLIPPING_LEVEL, CLIPPING_LEVEL),
    "gain-control": _apply_gain_control,
    "suppression": _apply_noise_suppression,
}
