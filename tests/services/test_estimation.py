import hashlib
import json

import numpy as np
import pytest

import roomprint
from roomprint.audio.decoding import AudioBuffer
from roomprint.services import recording_source
from roomprint.services.estimation import observe_recording
from roomprint.services.recording_source import RecordingSource
from support.audio import EXAMPLES, SAMPLE_RATE_HZ, load_example

SAMPLES = load_example("classroom-1.opus")
RECORDING = SAMPLES, SAMPLE_RATE_HZ


class CountingSource(AudioBuffer):
    pass_count = 0

    def iter_blocks(self, sample_rate_hz=None):
        self.pass_count += 1
        return super().iter_blocks(sample_rate_hz)


def test_observe_recording_decodes_once(model):
    source = CountingSource(np.tile(SAMPLES, (5, 1)).T, SAMPLE_RATE_HZ)
    recording = RecordingSource(source)
    assert recording.exceeds_duration(30)
    assert observe_recording(recording, model).duration_s == pytest.approx(40, abs=0.1)
    assert source.pass_count == 1


@pytest.mark.parametrize("max_cached_count", [0, 150_000, 10**9])
def test_recording_source_gives_same_audio_and_id_for_any_cache_size(monkeypatch, max_cached_count):
    monkeypatch.setattr(recording_source, "MAX_CACHED_VALUE_COUNT", max_cached_count)
    recording = RecordingSource(AudioBuffer(SAMPLES.T, SAMPLE_RATE_HZ))
    next(recording.iter_blocks(SAMPLE_RATE_HZ))
    for _ in range(2):
        np.testing.assert_array_equal(np.hstack(list(recording.iter_blocks(SAMPLE_RATE_HZ))), SAMPLES.T)
    assert recording.compute_identity()[0] == hashlib.sha256(SAMPLES.tobytes()).hexdigest()[:32]


def test_estimate_is_not_narrowed_by_trimmed_copies():
    clip = SAMPLES[: 4 * SAMPLE_RATE_HZ]
    single = roomprint.estimate((clip, SAMPLE_RATE_HZ))
    copies = roomprint.estimate(*((clip[offset:], SAMPLE_RATE_HZ) for offset in range(0, 800, 67)))
    for name in ("rt60_mid_s", "volume_m3"):
        widths = [np.log(getattr(each, name).high / getattr(each, name).low) for each in (copies, single)]
        assert widths[0] / widths[1] == pytest.approx(1, abs=0.07)
    assert "near_duplicate" in [notice.code for notice in copies.notices]


def test_estimate_converts_to_json():
    result = json.loads(json.dumps(roomprint.estimate(RECORDING).to_dict(), allow_nan=False))
    assert result["weights"] == {"recording 1": 1}
    assert (result["recordings"][0]["kind"], len(result["recordings"][0]["precision"])) == ("speech", 14)


@pytest.mark.parametrize(
    ("recordings", "options", "message"),
    [
        ([], {}, "at least one"),
        ([[EXAMPLES / "office-1.opus"]], {}, "recording 1"),
        ([RECORDING, (np.zeros(32_000), SAMPLE_RATE_HZ)], {}, "recording 2: .*silent"),
        ([RECORDING, SAMPLES], {}, "recording 2"),
        ([RECORDING], {"kind": "music"}, "^kind"),
        ([RECORDING], {"dimensions_m": "9x7x3"}, "^dimensions_m"),
        ([RECORDING], {"model": "missing.onnx"}, "^model"),
        ([RECORDING], {"model": str(EXAMPLES / "dry.opus")}, "dry.opus"),
    ],
)
def test_estimate_raises_input_error_that_names_argument(recordings, options, message):
    with pytest.raises(roomprint.InputError, match=message):
        roomprint.estimate(*recordings, **options)
