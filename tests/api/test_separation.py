import base64
import io
import json
import zipfile

import numpy as np
import pytest
import soundfile as sf

from roomprint.api.schemas.separation import Separated
from support.audio import SAMPLE_RATE_HZ, encode_wav
from support.server import assert_problem
from support.talkers import compute_min_gain_db, simulate_images

IMAGES = simulate_images([125, 60])[:, : 3 * SAMPLE_RATE_HZ]
UPLOAD = encode_wav(IMAGES.sum(axis=0), subtype="FLOAT")


def post_archive(client, upload=UPLOAD, name="a.wav", **fields):
    response = client.post("/separate", files={"file": (name, upload)}, data=fields)
    return zipfile.ZipFile(io.BytesIO(response.raise_for_status().content))


def read_wav(archive, name):
    return sf.read(io.BytesIO(archive.read(name)))[0]


def test_separate_returns_images_in_zip(client):
    archive = post_archive(client)
    assert archive.namelist() == ["source-1.wav", "source-2.wav", "speakers.rttm", "report.json"]
    assert compute_min_gain_db(np.array([read_wav(archive, f"source-{n}.wav") for n in (1, 2)]), IMAGES) > 20


def test_separate_json_matches_zip_and_schema(client):
    fields = {"output": "speech", "diagnostics": "true"}
    archive = post_archive(client, **fields)
    body = client.post(
        "/separate", files={"file": UPLOAD}, data=fields, headers={"Accept": "application/json"}
    ).json()
    assert Separated.model_validate(body).model_dump() == body
    encoded = {f"source-{n}.wav": source.pop("wav_base64") for n, source in enumerate(body["sources"], 1)}
    for name, field in (encoded | {"residual.wav": body.pop("residual_wav_base64")}).items():
        actual = sf.read(io.BytesIO(base64.b64decode(field)))[0]
        assert actual.shape == (IMAGES.shape[1],)
        np.testing.assert_array_equal(actual, read_wav(archive, name))
    assert base64.b64decode(body.pop("diagnostics_png_base64")).startswith(b"\x89PNG")
    assert np.load(io.BytesIO(base64.b64decode(body.pop("masks_npz_base64"))))["masks"].shape == (2, 128, 94)
    assert body == json.loads(archive.read("report.json"))


def test_separate_rttm_matches_segments(client):
    archive = post_archive(client, name="weekly meeting.wav")
    rows = [line.split(" ") for line in archive.read("speakers.rttm").decode().splitlines()]
    assert {(row[0], row[1], len(row)) for row in rows} == {("SPEAKER", "weekly_meeting", 10)}
    actual = sorted((row[7], float(row[3]), round(float(row[3]) + float(row[4]), 3)) for row in rows)
    sources = enumerate(json.loads(archive.read("report.json"))["sources"], 1)
    assert actual == [
        (f"source-{n}", *segment.values()) for n, source in sources for segment in source["segments"]
    ]


def test_separate_limit_does_not_shrink_with_channel_count(make_client):
    upload = encode_wav(np.tile(IMAGES.sum(axis=0), 8))
    archive = post_archive(make_client(max_rendering_s=3.5), upload, channels="15, 16")
    assert json.loads(archive.read("report.json"))["channels"] == [15, 16]


@pytest.mark.parametrize("channels", ["1", "left,right", "1,3"])
def test_separate_rejects_invalid_channels(client, channels):
    assert_problem(
        client.post("/separate", files={"file": UPLOAD}, data={"channels": channels}), 422, "channels"
    )
