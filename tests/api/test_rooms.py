import unicodedata

import pytest

from support.audio import make_clip
from support.server import assert_problem, post_observation

DESCRIPTION = {
    "name": "Room B 204",
    "use": "classroom",
    "dimensions_m": [9, 7, 3],
    "volume_m3": None,
    "occupants": 25,
    "background_noise_dba": 38.5,
    "rt60_limits_s": [0, 0.6],
}


@pytest.fixture
def room(client):
    return client.put("/rooms/a", json=DESCRIPTION).raise_for_status().json()


def get_description(client):
    return {name: value for name, value in client.get("/rooms/a").json().items() if name in DESCRIPTION}


@pytest.mark.parametrize(
    ("changes", "side_effects"),
    [
        ({}, {}),
        ({"name": "Büro"}, {}),
        ({"occupants": None, "rt60_limits_s": [0.3, 0.5]}, {}),
        ({"volume_m3": 200}, {"dimensions_m": None}),
        ({"volume_m3": None}, {}),
        ({"dimensions_m": None}, {}),
    ],
)
def test_patch_changes_only_fields_sent(client, room, changes, side_effects):
    client.patch("/rooms/a", json=changes).raise_for_status()
    assert get_description(client) == DESCRIPTION | changes | side_effects


def test_put_clears_omitted_name_use_and_size_but_keeps_requirements(client, room):
    client.put("/rooms/a", json={"name": "New"}).raise_for_status()
    assert get_description(client) == DESCRIPTION | {"name": "New", "use": None, "dimensions_m": None}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"dimensions_m": [5, 4, 3], "volume_m3": 9}, "disagrees"),
        ({"dimensions_m": [2, 2, 3]}, "occupants"),
        ({"occupants": -1}, "occupants"),
        ({"occupants": 500}, "occupants"),
        ({"rt60_limits_s": [0.8, 0.4]}, "rt60_limits_s"),
        ({"background_noise_dba": -60}, "background_noise_dba"),
        ({"occupant": 3}, "occupant"),
    ],
)
def test_patch_rejects_invalid_room_and_changes_nothing(client, room, changes, cause):
    assert_problem(client.patch("/rooms/a", json={"name": "New"} | changes), 422, cause)
    assert client.get("/rooms/a").json() == room


def test_failed_update_creates_no_room(client):
    assert_problem(client.patch("/rooms/a", json={"name": "A"}), 404, "no such room")
    assert client.put("/rooms/a", json={"volume_m3": 10, "occupants": 900}).status_code == 422
    assert client.put("/rooms/a", json={}, headers={"If-Match": "*"}).status_code == 412
    assert client.get("/rooms").json()["items"] == []


@pytest.mark.parametrize("method", ["PUT", "PATCH", "DELETE"])
def test_if_match_rejects_stale_etag(client, room, method):
    current = client.patch("/rooms/a", json={"name": "Renamed"})
    body = None if method == "DELETE" else {"use": "music"}
    assert_problem(
        client.request(method, "/rooms/a", json=body, headers={"If-Match": room["etag"]}), 412, "changed"
    )
    assert client.get("/rooms/a").json() == current.json()
    assert client.request(
        method, "/rooms/a", json=body, headers={"If-Match": current.headers["etag"]}
    ).is_success


def test_upload_keeps_etag(client, room):
    post_observation(client, "a", make_clip(0)).raise_for_status()
    assert client.get("/rooms/a").json()["etag"] == room["etag"]


def test_if_none_match_only_creates(client):
    statuses = [client.put("/rooms/a", json={}, headers={"If-None-Match": "*"}).status_code for _ in range(2)]
    assert statuses == [200, 412]


def test_room_ids_in_nfc_and_nfd_are_one_room(client):
    composed, decomposed = (unicodedata.normalize(form, "Büro") for form in ("NFC", "NFD"))
    post_observation(client, decomposed, make_clip(0)).raise_for_status()
    client.put(f"/rooms/{composed}", json={"name": "A"}).raise_for_status()
    [room] = client.get("/rooms").json()["items"]
    assert (room["id"], room["name"], room["observations"]) == (composed, "A", 1)
    assert client.get(f"/rooms/{decomposed}/estimate").json()["room_id"] == composed


def test_room_id_that_normalization_lengthens_past_limit_is_rejected(client):
    assert_problem(client.put("/rooms/" + "\u0958" * 100, json={}), 422, "128")


def test_room_pagination_returns_each_room_once(client):
    for room_id in "edcba":
        client.put(f"/rooms/{room_id}", json={})
    pages = [client.get("/rooms", params={"limit": 2}).json()]
    while pages[-1]["next"]:
        pages.append(client.get("/rooms", params={"limit": 2, "after": pages[-1]["next"]}).json())
    assert [room["id"] for page in pages for room in page["items"]] == list("abcde")
