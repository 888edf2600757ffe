"""Behavior that all routes share, and the operational routes."""

import pytest

from roomprint.api.app import ROUTE_MODULES
from roomprint.api.routing import StrictRoute
from support.audio import encode_wav, load_example, make_clip
from support.server import assert_problem, post_observation

PART_HEADER = b'--cut\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
MULTIPART_HEADERS = {"Content-Type": "multipart/form-data; boundary=cut"}


@pytest.mark.parametrize(
    ("method", "path", "status", "cause"),
    [
        ("GET", "/nowhere", 404, "no such path"),
        ("GET", "/rooms/a/estimate", 404, "room"),
        ("PATCH", "/estimate", 405, "method"),
        ("POST", "/estimate", 422, "file"),
        ("GET", "/rooms?limit=0", 422, "limit"),
    ],
)
def test_error_responses_use_problem_json(client, method, path, status, cause):
    assert_problem(client.request(method, path), status, cause)


def test_body_limit_rejects_large_json(client):
    assert_problem(client.put("/rooms/a", content=b" " * 70_000), 413, "65,536 bytes")


def test_body_limit_rejects_large_content_length(make_client):
    client = make_client(max_upload_bytes=100_000)
    assert_problem(post_observation(client, "a", make_clip(0)), 413, "100,000 bytes")


def test_body_limit_rejects_large_chunked_upload(make_client):
    client, chunks = make_client(max_upload_bytes=100_000), iter([PART_HEADER, make_clip(0)])
    assert_problem(client.post("/estimate", content=chunks, headers=MULTIPART_HEADERS), 413, "100,000 bytes")


def test_model_route_describes_serving_model(client):
    card = client.get("/model").json()
    assert card["version"] == post_observation(client, "a", make_clip(0)).json()["model"]
    assert card["version"] in card["card"]


def test_every_route_is_strict():
    routes = [route for module in ROUTE_MODULES for route in module.router.routes]
    assert [route.path for route in routes if not isinstance(route, StrictRoute)] == []


def test_every_operation_rejects_unknown_query_parameter(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert len(paths) > 10
    for path, operations in paths.items():
        for method in operations:
            url = path.format(room_id="a", observation_id="0" * 32)
            files = {"file": b"audio"} if method == "post" else None
            assert_problem(
                client.request(method, url, params={"occupant": 2}, files=files), 422, "'occupant'"
            )


def test_query_rejects_repeated_parameter(client):
    assert_problem(client.get("/rooms?limit=1&limit=2"), 422, "'limit' was sent 2 times")


@pytest.mark.parametrize(
    ("path", "parts", "cause"),
    [
        ("/rooms/a/observations", [("file", b"1"), ("file", b"2"), ("file", b"3")], "more files than the 1"),
        ("/auralize", [("file", b"1"), ("file", b"2")], "'file' was sent 2 times"),
        ("/rooms/a/observations", [("audio", b"1")], "no form field 'audio'"),
        ("/separate", [("file", b"1"), ("source", (None, "2"))], "no form field 'source'"),
        ("/separate", [("sources", (None, "2")), ("sources", (None, "3"))], "'sources' was sent 2 times"),
        ("/estimate", [("file", (None, "a.wav"))], "file=@PATH"),
        ("/separate?sources=2", [("file", b"1")], "'sources' is a form field"),
    ],
)
def test_form_rejects_unknown_and_repeated_parts(client, path, parts, cause):
    assert_problem(client.post(path, files=parts), 422, cause)


def test_json_rejects_repeated_key(client):
    body, headers = '{"use": "meeting", "use": "classroom"}', {"Content-Type": "application/json"}
    assert_problem(client.put("/rooms/a", content=body, headers=headers), 422, "'use' was sent 2 times")


@pytest.mark.parametrize("url", ["/rooms/caf%E9", "/rooms/caf%C3", "/rooms/%ED%A0%80", "/rooms?after=caf%E8"])
def test_url_rejects_invalid_utf8(client, url):
    assert_problem(client.get(url), 422, "UTF-8")


def test_url_accepts_encoded_replacement_character(client):
    assert client.put("/rooms/caf%EF%BF%BD", json={}).json()["id"] == "caf\ufffd"


def test_url_rejects_encoded_slash(client):
    post_observation(client, "a", make_clip(0))
    assert_problem(client.get("/rooms/a%2Festimate"), 422, "slash")


@pytest.mark.parametrize("media_type", ["audio/wav", "application/octet-stream", "Audio/WebM; codecs=opus"])
def test_raw_body_equals_multipart_upload(client, media_type):
    actual = client.post("/estimate", content=make_clip(0), headers={"Content-Type": media_type})
    expected = client.post("/estimate", files={"file": make_clip(0)})
    assert actual.json()["estimate"] == expected.json()["estimate"]


def test_raw_body_takes_form_fields_from_query(client):
    options = {"content": b"audio", "headers": {"Content-Type": "audio/wav"}}
    assert_problem(client.post("/separate?sources=99", **options), 422, "sources: Input should be less")


def test_raw_body_rejects_form_encoding(client):
    assert_problem(client.post("/estimate", data={"file": "@a.wav"}), 422, "application/octet-stream")


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/rooms/a/observations", "GET, HEAD, POST"),
        ("/estimate", "POST"),
        ("/static/index.html", "GET, HEAD"),
    ],
)
def test_405_lists_every_allowed_method(client, path, expected):
    response = client.put(path)
    assert (response.status_code, response.headers["allow"]) == (405, expected)


def test_large_get_response_is_compressed(client):
    assert client.get("/openapi.json").headers["content-encoding"] == "gzip"


def test_metrics_count_notices(client):
    mono_audio = encode_wav(load_example("classroom-1.opus")[:48_000, 0])
    [code] = [notice["code"] for notice in post_observation(client, "a", mono_audio).json()["notices"]][:1]
    assert f'roomprint_notices_total{{code="{code}"}} 1.0' in client.get("/metrics").text
