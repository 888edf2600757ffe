import pytest

from support.audio import make_clip
from support.server import post_observation

REMOTE_ADDRESS = "192.0.2.7"  # only a label in the in-process client's ASGI scope


def build_bearer_headers(key):
    return {"Authorization": f"Bearer {key}"}


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://localhost:9999"},
        {"Origin": "null"},
        {"Host": "rebound.example"},
        {"Host": "localhost.rebound.example"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "audio"},
    ],
)
def test_keyless_service_rejects_foreign_origin(client, headers):
    assert post_observation(client, "a", make_clip(0), headers=headers).status_code == 403
    assert client.get("/rooms", headers=headers).status_code == 403
    assert client.get("/rooms", headers={"Origin": "http://localhost"}).json()["items"] == []


def test_keyless_service_rejects_remote_client(make_client):
    client = make_client(REMOTE_ADDRESS)
    assert (client.get("/rooms").status_code, client.get("/health/live").status_code) == (403, 200)


def test_trust_network_admits_remote_client(make_client):
    client = make_client(REMOTE_ADDRESS, trust_network=True, allowed_hosts="rooms.example")
    assert client.get("/rooms", headers={"Host": "rooms.example:8000"}).status_code == 200


def test_public_paths_need_no_key(make_client):
    client = make_client(api_keys="one")
    for path in (
        "/",
        "/static/index.html",
        "/docs",
        "/docs/swagger-ui-bundle.js",
        "/openapi.json",
        "/health/live",
        "/health/ready",
    ):
        assert client.get(path).status_code == 200, path


def test_private_paths_need_valid_key(make_client):
    client = make_client(api_keys="one")
    attempts = [{}, build_bearer_headers("two"), build_bearer_headers("one")]
    for path in ("/rooms", "/model", "/metrics", "/caller"):
        assert [client.get(path, headers=headers).status_code for headers in attempts] == [401, 401, 200]


def test_owners_cannot_read_each_others_rooms(make_client):
    client = make_client(api_keys="one, two")
    post_observation(client, "a", make_clip(0), headers=build_bearer_headers("one"))
    statuses = [
        client.get("/rooms/a", headers=build_bearer_headers(key)).status_code for key in ("one", "two")
    ]
    assert statuses == [200, 404]


def test_rotated_key_keeps_rooms(make_client):
    client = make_client(api_keys="one")
    post_observation(client, "a", make_clip(0), headers=build_bearer_headers("one"))
    owner = client.get("/caller", headers=build_bearer_headers("one")).json()["owner"]
    client = make_client(api_keys=f"{owner}:new")
    statuses = [
        client.get("/rooms/a", headers=build_bearer_headers(key)).status_code for key in ("one", "new")
    ]
    assert statuses == [401, 200]
