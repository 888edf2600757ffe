import io

import numpy as np
import pytest
from scipy import signal

from roomprint.audio.decoding import AudioFile, read_samples
from roomprint.estimation.dependence import detect_dependence
from roomprint.estimation.fingerprint import FINGERPRINT_SIZE, Fingerprinter
from support.audio import SAMPLE_RATE_HZ, encode_audio, load_example, make_decaying_noise
from support.factories import make_observation, make_table

RECORDING = load_example("classroom-1.opus")[: 4 * SAMPLE_RATE_HZ]


def compute_fingerprint(samples, block_length=65_536):
    fingerprinter = Fingerprinter()
    for start in range(0, len(samples), block_length):
        fingerprinter.add_block(samples[start : start + block_length].astype(np.float32).T)
    return fingerprinter.compute_fingerprint()


def classify_pair(*recordings):
    table = make_table([make_observation(0, fingerprint=compute_fingerprint(each)) for each in recordings])
    dependence = detect_dependence(table)
    return (
        "copy" if dependence.is_copy[0, 1] else "repeat" if dependence.is_same_position[0, 1] else "distinct"
    )


def render_speech(half, position):
    dry = np.array_split(load_example("dry.opus")[:, 0], 2)[half]
    return signal.fftconvolve(dry, make_decaying_noise(0.6, 0.6, seed=position))[:, None]


@pytest.mark.parametrize(
    "transform",
    [
        lambda x: x[777:],
        lambda x: x[6001:-4000],
        lambda x: np.pad(x, ((12_345, 999), (0, 0))),
        lambda x: -0.01 * x[:, ::-1],
        lambda x: x.mean(axis=1, keepdims=True),
        lambda x: (
            read_samples(AudioFile(io.BytesIO(encode_audio(x[37:], "adts", "aac")), 60), SAMPLE_RATE_HZ).T
        ),
    ],
    ids=["trimmed", "cut", "padded", "scaled and swapped", "downmixed", "aac"],
)
def test_fingerprint_matches_copy(transform):
    assert classify_pair(RECORDING, transform(RECORDING)) == "copy"


def test_fingerprint_matches_copy_with_inverted_channel():
    inverted = RECORDING[:, :1] * [1, -1]
    assert classify_pair(inverted, inverted[777:]) == "copy"


@pytest.mark.parametrize(
    ("half", "position", "expected"), [(1, 0, "repeat"), (0, 1, "distinct"), (1, 1, "distinct")]
)
def test_fingerprint_separates_position_from_content(half, position, expected):
    assert classify_pair(render_speech(0, 0), render_speech(half, position)) == expected


def test_fingerprint_is_independent_of_block_length():
    assert compute_fingerprint(RECORDING, 4096) == compute_fingerprint(RECORDING)


@pytest.mark.parametrize("sample_count", [0, 1, 40, 2_100_000])
def test_fingerprint_has_fixed_size(sample_count):
    assert len(compute_fingerprint(np.resize(RECORDING, (sample_count, 2)))) == FINGERPRINT_SIZE
