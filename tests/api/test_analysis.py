import io

import pytest
import soundfile as sf

from support.audio import EXAMPLES, SAMPLE_RATE_HZ, encode_wav, make_clip
from support.measurements import make_rir, record_sweep
from support.server import assert_problem


def post_analysis(client, data, **fields):
    return client.post("/impulse-responses/analysis", files={"file": data}, data=fields)


def test_analysis_returns_metrics_of_clap(client):
    body = post_analysis(client, (EXAMPLES / "clap.flac").read_bytes()).json()
    assert (body["kind"], body["assessment"], body["decay_curves"]) == ("impulse", None, None)
    assert body["channels"][0]["t20_s"] == body["t20_s"]
    assert body["sti"] == pytest.approx(0.83, abs=0.01)


def test_analysis_rejects_speech(client):
    assert_problem(post_analysis(client, make_clip(0)), 422, "no single impulse")


def test_analysis_judges_recording_of_downloaded_sweep(client):
    sweep, sample_rate_hz = sf.read(io.BytesIO(client.get("/sweep?sample_rate_hz=16000").content))
    recording = encode_wav(record_sweep(make_rir(1.0), sweep))
    body = post_analysis(client, recording, use="classroom", volume_m3="200", decay_curves="true").json()
    assert (sample_rate_hz, body["kind"], body["assessment"]["verdict"]) == (SAMPLE_RATE_HZ, "sweep", "fail")
    assert body["t20_s"][3] == pytest.approx(1.0, rel=0.08)
    assert len(body["decay_curves"]["levels_db"]) == 6


def test_sweep_rejects_sample_rate_out_of_range(client):
    assert_problem(client.get("/sweep?sample_rate_hz=1000000"), 422, "sample_rate_hz")


def test_observation_of_sweep_is_recognized_and_fused_with_speech(client):
    client.post("/rooms/a/observations", files={"file": make_clip(0)})
    before = client.get("/rooms/a/estimate").json()["rt60_mid_s"]
    recording = encode_wav(record_sweep(make_rir(before["value"])))
    body = client.post("/rooms/a/observations", files={"file": recording}).json()
    after = client.get("/rooms/a/estimate").json()["rt60_mid_s"]
    assert (body["kind"], body["position"]["snr_db"]) == ("sweep", None)
    assert after["high"] / after["low"] < before["high"] / before["low"]
