import csv
import io

import pytest

from support.assessment import store_room

WORST_FIRST = ["hall", "lab", "occupied", "noisy", "marginal", "dry", "no-use", "empty"]


@pytest.fixture
def building(client):
    store_room(client, "dry", 0.35, use="classroom", volume_m3=200)
    store_room(client, "empty", use="classroom")
    store_room(client, "hall", 4.0, sti=0.4, use="lecture")
    store_room(client, "lab", 1.1, use="classroom", dimensions_m=[29.5, 23, 9.8], rt60_limits_s=[0, 0.55])
    store_room(client, "marginal", 0.6, use="classroom", volume_m3=200)
    store_room(client, "no-use", 0.9)
    store_room(client, "noisy", 0.3, use="conferencing", background_noise_dba=45)
    store_room(client, "occupied", 1.2, use="teaching", dimensions_m=[9, 7, 3], occupants=20)
    return client


def read_csv(client):
    response = client.get("/survey", headers={"Accept": "text/csv"}).raise_for_status()
    assert response.content.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"), newline="")))


def test_survey_lists_every_room_worst_first(building):
    rows = building.get("/survey").json()["items"]
    assert [row["id"] for row in rows] == WORST_FIRST
    assert [row["verdict"] for row in rows] == [*["fail"] * 4, "uncertain", "pass", None, None]


def test_survey_rows_equal_the_rooms_own_results(building):
    for row in building.get("/survey").json()["items"][:6]:
        estimate, assessment = (
            building.get(f"/rooms/{row['id']}/{name}").json() for name in ("estimate", "assessment")
        )
        option = assessment["treatment"]["options"][0] if assessment["treatment"] else None
        assert (row["verdict"], row["standard"]) == (assessment["verdict"], assessment["standard"])
        assert row["rt60_mid_s"] == pytest.approx(estimate["rt60_mid_s"], rel=0.002)
        assert row["sti"] == estimate["sti"]
        assert row["treatment_area_m2"] == (option and pytest.approx(option["area_m2"], rel=0.01))
        assert set(row["notice_codes"]) == {n["code"] for n in assessment["notices"]} - {
            "low_intelligibility"
        }


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"use": "teaching"}, "less absorption (the RT60 is too short)"),
        ({"use": "classroom", "background_noise_dba": 45}, "less background noise"),
    ],
)
def test_survey_names_the_remedy_of_a_room_that_needs_no_absorbers(client, fields, expected):
    store_room(client, "a", 0.3, volume_m3=200, **fields)
    [row] = client.get("/survey").json()["items"]
    assert (row["verdict"], row["treatment"], row["treatment_area_m2"]) == ("fail", expected, None)


def test_survey_of_no_rooms_is_empty(client):
    assert (client.get("/survey").json(), read_csv(client)) == ({"items": [], "next": None, "total": 0}, [])


@pytest.mark.parametrize("limit", [1, 3, 8])
def test_survey_pagination_returns_each_room_once(building, limit):
    room_ids, cursor = [], ""
    while cursor is not None:
        page = building.get("/survey", params={"limit": limit, "after": cursor}).json()
        room_ids, cursor = room_ids + [row["id"] for row in page["items"]], page["next"]
    assert room_ids == WORST_FIRST


def test_survey_cursor_survives_the_deletion_of_its_room(building):
    cursor = building.get("/survey", params={"limit": 2}).json()["next"]
    building.delete("/rooms/lab").raise_for_status()
    assert building.get("/survey", params={"after": cursor}).json()["items"][0]["id"] == "occupied"


def test_survey_rejects_invalid_cursor(client):
    assert client.get("/survey", params={"after": "hall"}).status_code == 422


def test_survey_use_overrides_every_rooms(building):
    rows = building.get("/survey", params={"use": "music"}).json()["items"]
    assert {(row["use"], bool(row["verdict"])) for row in rows[:-1]} == {("music", True)}


def test_survey_marks_a_room_whose_occupants_cannot_fit(client):
    store_room(client, "a", 0.5, use="teaching", occupants=10_000)
    [row] = client.get("/survey").json()["items"]
    assert (row["verdict"], row["notice_codes"]) == (None, ["too_many_occupants"])


def test_survey_csv_has_the_values_of_the_json(building):
    records, rows = read_csv(building), building.get("/survey").json()["items"]
    assert [(r["id"], r["verdict"] or None, r["treatment"] or None) for r in records] == [
        (row["id"], row["verdict"], row["treatment"]) for row in rows
    ]
    assert float(records[0]["treatment_area_m2_high"]) == rows[0]["treatment_area_m2"]["high"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [("=Büro 3", "'=Büro 3"), (" +1", "' +1"), ("@a", "'@a"), ("a;-1", "a;'-1"), ('B-2, "x"', 'B-2, "x"')],
)
def test_survey_csv_keeps_user_text_as_text(client, text, expected):
    store_room(client, text, name=text)
    [record] = read_csv(client)
    assert (record["id"], record["name"]) == (expected, expected)
