import numpy as np
import pytest

from roomprint.audio.decoding import read_samples
from roomprint.errors import InputError
from roomprint.services.audio_input import open_audio
from support.audio import EXAMPLES

SAMPLES = np.linspace(-0.5, 0.5, 100)


@pytest.mark.parametrize(
    ("audio", "cause"),
    [
        (None, "got NoneType"),
        (b"RIFF", "got bytes"),
        (SAMPLES, "got ndarray"),
        ((SAMPLES,), "got tuple"),
        ((16_000, SAMPLES), "sample_rate_hz must be an integer"),
        ((SAMPLES, "16000"), "sample_rate_hz must be an integer"),
        ((SAMPLES, float("nan")), "sample_rate_hz must be an integer"),
        ((SAMPLES, 0), "sample rate is 0"),
        ((SAMPLES * 1j, 16_000), "real numbers"),
        (("text", 16_000), "real numbers"),
        (([[0.0], [0.0, 1.0]], 16_000), "cannot be converted"),
        ((SAMPLES[:0], 16_000), r"got \(0,\)"),
        ((np.stack([SAMPLES] * 2), 16_000), r"got \(2, 100\)"),
        ((np.zeros((9, 2, 2)), 16_000), r"got \(9, 2, 2\)"),
        ((SAMPLES * 1e300, 16_000), "infinite"),
        ("missing.wav", "^missing.wav: No such file"),
        (EXAMPLES, "directory"),
        ("a\0.wav", "null"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isprintable() else "",
)
def test_open_audio_rejects_invalid_argument(audio, cause):
    with pytest.raises(InputError, match=cause), open_audio(audio):
        pass


@pytest.mark.parametrize(("dtype", "scale", "offset"), [("i2", 2**15, 0), ("i4", 2**31, 0), ("u1", 128, 128)])
def test_open_audio_scales_integer_samples(dtype, scale, offset):
    with open_audio(((SAMPLES * scale + offset).astype(dtype), 16_000.0)) as source:
        np.testing.assert_allclose(read_samples(source)[0], SAMPLES, atol=0.01)


@pytest.mark.parametrize(("inner", "prefix"), [("missing.wav", "missing.wav"), ((SAMPLES, 1), "room")])
def test_open_audio_attributes_error_to_innermost_input(inner, prefix):
    with (
        pytest.raises(InputError, match=f"^{prefix}: [^:]*$"),
        open_audio(EXAMPLES / "dry.opus"),
        open_audio(inner, name="room"),
    ):
        pass
