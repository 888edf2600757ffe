import io
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import soundfile as sf

import roomprint
from roomprint.store import tables
from roomprint.store.database import open_database
from roomprint.store.repository import RoomKey, RoomRepository
from support.audio import EXAMPLES, SAMPLE_RATE_HZ, encode_wav, make_clip
from support.factories import make_series, make_time, store_observations
from support.server import assert_problem, post_observation

CLASSROOM_PATHS = sorted(EXAMPLES.glob("classroom-*.opus"))


@pytest.fixture
def classroom(client):
    return [
        post_observation(client, "a", path.read_bytes()).raise_for_status().json() for path in CLASSROOM_PATHS
    ]


@pytest.fixture
def office(client):
    return [
        post_observation(client, "a", (EXAMPLES / name).read_bytes()).json()
        for name in ("office-1.opus", "clap.flac")
    ]


def list_codes(body):
    return [notice["code"] for notice in body["notices"]]


def test_room_estimate_equals_python_estimate(client, classroom):
    actual, expected = client.get("/rooms/a/estimate").json(), roomprint.estimate(*CLASSROOM_PATHS).to_dict()
    for name in ("rt60_s", "volume_m3", "observations", "changed_at", "sti"):
        assert actual[name] == expected[name]
    assert list(actual["weights"].values()) == list(expected["weights"].values())
    assert [each["position"] for each in classroom] == [each["position"] for each in expected["recordings"]]


def test_weights_follow_precision(client, classroom):
    precision = np.array([observation["precision"][2:4] for observation in classroom])
    weights = client.get("/rooms/a/estimate").json()["weights"]
    expected = (precision / precision.sum(axis=0)).mean(axis=1)
    assert [weights[observation["id"]] for observation in classroom] == pytest.approx(expected, abs=1e-3)


def test_impulse_is_detected_and_weighs_more_than_its_precision(client, office):
    (speech, clap), weights = office, client.get("/rooms/a/estimate").json()["weights"]
    assert (clap["kind"], speech["kind"]) == ("impulse", "speech")
    precision_ratio = sum(clap["precision"][2:4]) / sum(speech["precision"][2:4])
    assert weights[clap["id"]] / weights[speech["id"]] > 1.5 * precision_ratio


@pytest.mark.xfail(
    strict=True, reason="This clap's curved decay at 500 Hz is less precise than 8 s of speech."
)
def test_impulse_dominates_speech(client, office):
    weights = client.get("/rooms/a/estimate").json()["weights"]
    assert max(weights, key=weights.get) == office[1]["id"]


def test_lossless_copy_counts_once(client):
    first = post_observation(client, "a", make_clip(0))
    flac = encode_wav(sf.read(io.BytesIO(make_clip(0)), dtype="int16")[0], format="FLAC")
    second = post_observation(client, "a", flac)
    assert (first.status_code, second.status_code, second.json()) == (201, 200, first.json())
    assert client.get("/rooms/a").json()["observations"] == 1


def test_trimmed_copy_gets_notice(client):
    post_observation(client, "a", make_clip(0))
    assert "near_duplicate" in list_codes(post_observation(client, "a", make_clip(1)).json())


def test_estimate_and_rejected_upload_store_nothing(client):
    assert client.post("/estimate", files={"file": make_clip(0)}).json()["duration_s"] == 3
    assert_problem(post_observation(client, "a", encode_wav(np.zeros(SAMPLE_RATE_HZ))), 422, "silent")
    assert_problem(
        post_observation(client, "a", make_clip(0), params={"create_room": False}), 404, "no such room"
    )
    assert client.get("/rooms").json() == {"items": [], "next": None}


def test_recording_of_other_room_is_excluded(client, classroom):
    before = client.get("/rooms/a/estimate").json()
    outlier = post_observation(client, "a", (EXAMPLES / "office-1.opus").read_bytes()).json()
    after = client.get("/rooms/a/estimate").json()
    assert "other_room" in list_codes(outlier)
    assert (after["outliers"], after["rt60_s"]) == ([outlier["id"]], before["rt60_s"])


def test_label_and_time_are_stored_in_utc(client):
    fields = {"label": "=back row ü", "recorded_at": "2024-03-01T10:30:00+01:00"}
    added = post_observation(client, "a", make_clip(0), data=fields).json()
    assert (added["label"], added["recorded_at"]) == (fields["label"], "2024-03-01T09:30:00Z")
    assert client.get(f"/rooms/a/observations/{added['id']}").json() == added


def test_time_from_fast_clock_is_clamped(client):
    fields = {"recorded_at": (datetime.now(UTC) + timedelta(minutes=10)).isoformat()}
    added = post_observation(client, "a", make_clip(0), data=fields).json()
    assert datetime.fromisoformat(added["recorded_at"]) <= datetime.now(UTC)


@pytest.mark.parametrize(
    "fields",
    [
        {"recorded_at": "2024-03-01T10:30:00"},
        {"recorded_at": "20240301"},
        {"recorded_at": "2999-01-01T00:00:00Z"},
        {"recorded_at": "0001-01-01T00:00:00+10:00"},
        {"label": "a\x00"},
        {"label": "a" * 201},
        {"kind": "music"},
    ],
)
def test_upload_rejects_invalid_field(client, fields):
    assert_problem(post_observation(client, "a", make_clip(0), data=fields), 422, *fields)


@pytest.mark.parametrize(
    "changes", [{}, {"label": None}, {"label": "front"}, {"recorded_at": "2024-03-01T09:30:00Z"}]
)
def test_patch_observation_changes_only_fields_sent(client, changes):
    added = post_observation(client, "a", make_clip(0), data={"label": "back"}).json()
    assert client.patch(f"/rooms/a/observations/{added['id']}", json=changes).json() == added | changes


def test_undoable_deletion_is_restored(client, classroom):
    path, before = f"/rooms/a/observations/{classroom[1]['id']}", client.get("/rooms/a/estimate").json()
    assert client.delete(path, params={"undoable": True}).status_code == 204
    assert client.get("/rooms/a/estimate").json()["observations"] == 2
    assert [client.post(f"{path}/restore").json() for _ in range(2)] == [classroom[1]] * 2
    assert client.get("/rooms/a/estimate").json() == before
    assert client.get("/rooms/a").json()["observations"] == 3


def test_deletion_is_final_by_default(client):
    path = f"/rooms/a/observations/{post_observation(client, 'a', make_clip(0)).json()['id']}"
    assert client.delete(path).status_code == 204
    assert_problem(client.post(f"{path}/restore"), 404, "undoable")
    assert_problem(client.get("/rooms/a/estimate"), 404, "no observations")
    assert client.get("/rooms/a/history").json()["periods"] == []


def test_observation_pagination_returns_each_observation_once(client, classroom):
    first = client.get("/rooms/a/observations", params={"limit": 2}).json()
    second = client.get("/rooms/a/observations", params={"limit": 2, "after": first["next"]}).json()
    assert [each["id"] for each in first["items"] + second["items"]] == [each["id"] for each in classroom]
    assert second["next"] is None


@pytest.fixture
def treated_room(client, tmp_path):
    engine = open_database(f"sqlite:///{tmp_path}/rooms.db")
    client.put("/rooms/a", json={}).raise_for_status()
    with engine.connect() as connection:
        key = RoomKey(connection.scalar(tables.rooms.select().with_only_columns(tables.rooms.c.owner)), "a")
    repository = RoomRepository(engine)
    store_observations(repository, key, make_series(*[0.9] * 5, *[0.55] * 5))
    store_observations(repository, key._replace(room_id="b"), make_series(*[0.55 * 0.85] * 5, first_seed=5))
    engine.dispose()


def test_history_bounds_select_period_estimate(client, treated_room):
    before, after = client.get("/rooms/a/history").json()["periods"]
    selected = client.get(
        "/rooms/a/estimate", params={"since": before["start"], "until": before["end"]}
    ).json()
    assert selected == before["estimate"] | {"room_id": "a"}
    assert client.get("/rooms/a/estimate").json()["changed_at"] == after["start"]
    assert after["change"]["rt60_mid"]["is_real"]


@pytest.mark.parametrize(
    ("parameters", "status", "cause"),
    [
        ({"since": make_time(5), "until": make_time(1)}, 422, "after until"),
        ({"since": make_time(99)}, 404, "range"),
    ],
)
def test_estimate_rejects_empty_range(client, treated_room, parameters, status, cause):
    assert_problem(client.get("/rooms/a/estimate", params=parameters), status, cause)


@pytest.mark.parametrize("paired", [False, True])
def test_comparison_finds_15_percent_only_if_paired(client, treated_room, paired):
    comparison = client.get("/rooms/a/comparison", params={"other": "b", "paired": paired}).json()
    assert comparison["rt60_mid"]["is_real"] == paired


def test_comparison_names_missing_other_room(client, treated_room):
    assert_problem(client.get("/rooms/a/comparison", params={"other": "c"}), 404, "other: ")
