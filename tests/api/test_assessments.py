import pytest

from support.assessment import store_room


def test_assessment_requires_a_use_or_limits(client):
    response = client.get(f"{store_room(client, 'a', 0.9)}/assessment")
    assert response.status_code == 422
    assert "no use" in response.json()["detail"]


def test_assessment_of_an_empty_room_is_not_found(client):
    assert client.get(f"{store_room(client, 'a', use='classroom')}/assessment").status_code == 404


def test_assessment_reads_the_stored_requirements(client):
    fields = {"use": "classroom", "background_noise_dba": 41, "rt60_limits_s": [0.3, 1.5]}
    assessment = client.get(f"{store_room(client, 'a', 0.9, **fields)}/assessment").json()
    assert [criterion["verdict"] for criterion in assessment["criteria"]] == ["pass", "fail", None]
    assert assessment["standard"] == "Custom RT60 limits in place of ANSI/ASA S12.60"


def test_assessment_accepts_limits_without_a_use(client):
    assessment = client.get(f"{store_room(client, 'a', 0.9, rt60_limits_s=[0, 0.5])}/assessment").json()
    assert (assessment["use"], assessment["verdict"]) == (None, "fail")


@pytest.mark.parametrize(
    ("query", "occupants"),
    [({}, 25), ({"occupants": 0}, 0), ({"occupants": 9}, 9), ({"use": "classroom"}, 0)],
)
def test_assessment_query_overrides_the_stored_value(client, query, occupants):
    path = store_room(client, "a", 0.9, use="teaching", occupants=25)
    assert client.get(f"{path}/assessment", params=query).json()["occupants"] == occupants


@pytest.mark.parametrize("occupants", [-1, 127])
def test_assessment_rejects_impossible_occupants(client, occupants):
    path = store_room(client, "a", 0.9, use="teaching", dimensions_m=[9, 7, 3])
    assert client.get(f"{path}/assessment", params={"occupants": occupants}).status_code == 422


def test_assessment_lists_the_sti_by_label(client):
    path = store_room(client, "a", 0.9, sti=0.5, label="back row", use="classroom")
    [position] = client.get(f"{path}/assessment").json()["positions"]
    assert (position["label"], position["observations"], position["rating"]) == ("back row", 3, "fair")
