"""Audio for the tests, made from the project's own examples."""

import io
import json
from functools import cache
from pathlib import Path

import av
import numpy as np
import soundfile as sf
from scipy import signal

SAMPLE_RATE_HZ = 16_000

EXAMPLES = Path(__file__).parents[2] / "examples"

GROUND_TRUTH = json.loads((EXAMPLES / "ground_truth.json").read_text())


@cache
def load_example(name):
    """Return an example as (samples, channels) at SAMPLE_RATE_HZ."""
    samples, rate = sf.read(EXAMPLES / name, dtype="float32", always_2d=True)
    return signal.resample_poly(samples, SAMPLE_RATE_HZ, rate)


def encode_wav(samples, rate=SAMPLE_RATE_HZ, subtype="PCM_16", **options):
    file = io.BytesIO()
    sf.write(file, samples, rate, subtype, format=options.pop("format", "WAV"), **options)
    return file.getvalue()


def encode_audio(samples, container, codec, rate=48_000, options=None):
    file = io.BytesIO()
    with av.open(file, "w", container, container_options=options or {}) as output:
        stream = output.add_stream(codec, rate, layout="stereo")
        stream.cctx.bit_rate = 128_000
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples.T), "fltp", "stereo")
        frame.sample_rate = SAMPLE_RATE_HZ
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def make_clip(number, name="classroom-1.opus"):
    """Encode 3 s of speech as a WAV. Each `number` gives different samples."""
    return encode_wav(load_example(name)[number * 97 :][: 3 * SAMPLE_RATE_HZ])


def make_decaying_noise(rt60_s, seconds, rate=SAMPLE_RATE_HZ, seed=0):
    time_s = np.arange(int(seconds * rate)) / rate
    return np.random.default_rng(seed).standard_normal(len(time_s)) * 10 ** (-3 * time_s / rt60_s)
