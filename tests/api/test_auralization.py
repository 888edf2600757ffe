import io
import json

import pytest
import soundfile as sf

import roomprint
from support.audio import EXAMPLES, SAMPLE_RATE_HZ, encode_wav
from support.server import assert_problem, post_observation
from support.sofa import SOFA_DELAY_SAMPLES, encode_sofa

CLICK = {"file": encode_wav([0.5])}
RIR = {"impulse_response": (EXAMPLES / "clap.flac").read_bytes()}
FREE_FIELD = {"scene": json.dumps({"source_m": [0, 0, 0], "microphones_m": [[2, 0, 0]]})}


@pytest.fixture
def classroom(client):
    post_observation(client, "b204", (EXAMPLES / "classroom-1.opus").read_bytes()).raise_for_status()
    client.put("/rooms/b204", json={"use": "classroom", "dimensions_m": [9, 7, 3]}).raise_for_status()
    return "/rooms/b204"


def read_wav(response):
    assert response.status_code == 200, response.text
    return sf.read(io.BytesIO(response.content), always_2d=True)


def get_treated_rt60_s(client, room_path, material, **params):
    options = client.get(f"{room_path}/assessment", params=params).json()["treatment"]["options"]
    return next([band["value"] for band in one["rt60_s"]] for one in options if one["material"] == material)


def test_impulse_response_has_rt60_of_treatment(client, classroom):
    response = client.get(f"{classroom}/impulse-response", params={"treatment": "ceiling"})
    expected = get_treated_rt60_s(client, classroom, "ceiling")
    assert roomprint.analyze(read_wav(response)).t20_s == pytest.approx(expected, rel=0.05)


def test_auralize_has_rt60_of_treatment(client, classroom):
    response = client.post("/auralize", files=CLICK, data={"room_id": "b204", "treatment": "panels"})
    expected = get_treated_rt60_s(client, classroom, "panels")
    assert roomprint.analyze(read_wav(response)).t20_s == pytest.approx(expected, rel=0.05)


def test_auralize_applies_scene_delay(client):
    samples, _ = read_wav(client.post("/auralize", files=CLICK, data=FREE_FIELD))
    assert samples.argmax(axis=0).tolist() == [round(2 / 343 * SAMPLE_RATE_HZ)]


def test_auralize_convolves_uploaded_rir(client):
    samples, _ = read_wav(client.post("/auralize", files=CLICK | RIR))
    assert samples[:, 0] == pytest.approx(0.5 * sf.read(EXAMPLES / "clap.flac")[0], abs=1e-5)


@pytest.mark.parametrize(("files", "data"), [(CLICK, {}), (CLICK | RIR, FREE_FIELD)])
def test_auralize_requires_exactly_one_room(client, files, data):
    assert_problem(client.post("/auralize", files=files, data=data), 422, "exactly one")


@pytest.mark.parametrize(("stored", "params"), [(25, {}), (0, {"occupants": 25})])
def test_impulse_response_applies_occupants_to_treatment(client, classroom, stored, params):
    client.patch(classroom, json={"use": "teaching", "occupants": stored}).raise_for_status()
    response = client.get(f"{classroom}/impulse-response", params={"treatment": "panels"} | params)
    expected = get_treated_rt60_s(client, classroom, "panels", occupants=25)
    assert expected != pytest.approx(get_treated_rt60_s(client, classroom, "panels", occupants=0), rel=0.05)
    assert roomprint.analyze(read_wav(response)).t20_s == pytest.approx(expected, rel=0.05)


def test_impulse_response_encodes_direction_in_ambisonics(client, classroom):
    params = {"format": "ambisonics", "azimuth_deg": 90, "elevation_deg": 30, "distance_m": 1}
    samples, _ = read_wav(client.get(f"{classroom}/impulse-response", params=params))
    direct = samples[samples[:, 0].argmax()]
    assert direct / direct[0] == pytest.approx([1, 0.866, 0.5, 0], abs=0.02)


def test_auralize_uses_uploaded_hrtf(client):
    files, data = CLICK | {"hrtf": encode_sofa()}, FREE_FIELD | {"format": "binaural", "azimuth_deg": 90}
    left_index, right_index = read_wav(client.post("/auralize", files=files, data=data))[0].argmax(axis=0)
    assert right_index - left_index == SOFA_DELAY_SAMPLES


@pytest.mark.parametrize("field", ["file", "impulse_response", "hrtf"])
def test_auralize_names_invalid_upload(client, field):
    response = client.post("/auralize", files=CLICK | RIR | {field: b"not audio"})
    assert_problem(response, 422, f"{field}: ")
