from dataclasses import astuple, replace

import numpy as np
import pytest

from roomprint.estimation.gaussian import DiagonalGaussian
from roomprint.estimation.parameterization import RT60, VOLUME
from roomprint.notices import Notice
from roomprint.services import rooms as room_service
from roomprint.services.observations import SCREENING_COUNT, list_upload_notices
from roomprint.services.room_table import get_all_room_estimates
from roomprint.services.rooms import MAX_FUSED_COUNT, Preconditions, get_room_estimate, get_room_history
from roomprint.store.database import open_database
from roomprint.store.repository import RoomKey, RoomRepository, TimeRange
from support.factories import make_observation, make_series, make_time, store_observations

KEY = RoomKey("owner", "a")


@pytest.fixture
def repository(tmp_path):
    engine = open_database(f"sqlite:///{tmp_path}/rooms.db")
    yield RoomRepository(engine)
    engine.dispose()


def list_codes(notices):
    return [notice.code for notice in notices]


def upload_observation(repository, observation, **options):
    insertion = repository.submit_observation(KEY, observation, **options).result()
    return list_codes(list_upload_notices(repository, KEY, insertion))


def test_estimate_describes_room_after_change(repository, model):
    observations = make_series(*[0.71] * 20, *[0.48] * 16)
    store_observations(repository, KEY, observations)
    _, estimate = get_room_estimate(repository, model, KEY)
    assert estimate.rt60_mid_s.value == pytest.approx(0.48, rel=0.04)
    assert (estimate.changed_at, estimate.observations, estimate.outliers) == (make_time(20), 16, [])
    assert list_codes(estimate.notices) == ["room_changed"]
    assert list(estimate.weights) == [observation.id for observation in observations[20:]]


def test_history_periods_equal_estimates_of_their_ranges(repository, model):
    store_observations(repository, KEY, make_series(*[1.2] * 6, *[0.7] * 9, *[0.4] * 5))
    _, periods = get_room_history(repository, model, KEY)
    assert [(period.start, period.estimate.observations) for period in periods] == [
        (make_time(0), 6),
        (make_time(6), 9),
        (make_time(15), 5),
    ]
    for period in periods:
        assert period.estimate == get_room_estimate(repository, model, KEY, TimeRange(until=period.end))[1]
    assert periods[0].change is None
    assert periods[2].change.rt60_mid.ratio.value == pytest.approx(0.4 / 0.7, rel=0.08)


def test_history_finds_change_before_fused_observations(repository, model):
    count = 2 * MAX_FUSED_COUNT + 50
    store_observations(repository, KEY, make_series(*[1.0] * 10, *[0.6] * count))
    assert [period.estimate.observations for period in get_room_history(repository, model, KEY)[1]] == [
        10,
        count,
    ]


def test_large_room_fuses_newest_speech_and_old_sweep(repository, model):
    sweep = make_observation(9999, 0.7, "sweep")
    store_observations(repository, KEY, [sweep, *make_series(*[0.75] * (MAX_FUSED_COUNT + 20))])
    _, estimate = get_room_estimate(repository, model, KEY)
    assert (estimate.observations, len(estimate.weights)) == (MAX_FUSED_COUNT + 21, MAX_FUSED_COUNT + 1)
    assert estimate.weights[sweep.id] > 0.7
    assert (
        get_room_estimate(repository, model, KEY, TimeRange(make_time(5)))[1].observations
        == MAX_FUSED_COUNT + 16
    )


@pytest.mark.parametrize("count", [8, 3 * SCREENING_COUNT])
def test_upload_notices_agree_with_estimate(repository, model, count):
    store_observations(repository, KEY, make_series(*[0.9] * count))
    assert upload_observation(repository, make_observation(999, 0.9)) == []
    for seed, expected in enumerate(["other_room", "other_room", "room_changed", "room_changed"], 1000):
        observation = make_observation(seed, 0.45)
        assert upload_observation(repository, observation) == [expected]
        _, estimate = get_room_estimate(repository, model, KEY)
        assert list_codes(estimate.notices) == [expected]
        assert (estimate.weights[observation.id] == 0) == (expected == "other_room")


def test_backdated_upload_joins_its_period(repository, model):
    store_observations(repository, KEY, make_series(*[0.9] * 5, *[0.5] * 5))
    assert upload_observation(repository, make_observation(99, 0.9), recorded_at=make_time(-1)) == [
        "before_change"
    ]
    assert [period.estimate.observations for period in get_room_history(repository, model, KEY)[1]] == [6, 5]


def test_room_table_equals_single_estimates(repository, model):
    rng, noisy = np.random.default_rng(0), [Notice("noisy", "Noisy.")]
    rooms = {
        "changed": make_series(*[0.9] * 5, *[0.5] * 5),
        "copies": make_series(0.7, 0.7, 0.7, position_seed=0, content_seed=0, noise=0.3),
        "disagreement": make_series(0.3, 1.2),
        "large": make_series(*[0.7] * (MAX_FUSED_COUNT + 1)),
        "mixed": [*make_series(0.7, 0.7, notices=noisy), make_observation(2, 0.7, "sweep")],
        "outlier": [*make_series(0.7, 0.7), make_observation(2, 2.0, notices=noisy)],
        "single": make_series(0.7),
        "unchanged": make_series(*[0.9] * 10),
    }
    for room_id, observations in rooms.items():
        position = DiagonalGaussian(rng.uniform(0.4, 0.8, 10), np.full(10, 1e-3))
        store_observations(
            repository,
            KEY._replace(room_id=room_id),
            [*observations[:-1], replace(observations[-1], position=position)],
        )
    for room_id in ("a", "mixed"):
        room_service.update_room(
            repository, KEY._replace(room_id=room_id), {"volume_m3": 90}, Preconditions(), create=True
        )

    table = get_all_room_estimates(repository, model, KEY.owner)
    assert [room.id for room in table.rooms] == ["a", *rooms]
    assert np.isnan(table.intervals[0]).all()
    for index, room_id in enumerate(rooms, 1):
        _, expected = get_room_estimate(repository, model, KEY._replace(room_id=room_id))
        actual = [
            *table.intervals[index, RT60],
            table.intervals[index, VOLUME],
            table.acoustic_volume_m3[index],
            table.sti[index],
            table.rt60_mid_s[index],
        ]
        quantities = [
            *expected.rt60_s,
            expected.volume_m3,
            expected.acoustic_volume_m3,
            expected.sti,
            expected.rt60_mid_s,
        ]
        np.testing.assert_allclose(
            actual, [astuple(each) if each else [np.nan] * 3 for each in quantities], rtol=1e-3
        )
        assert table.notice_codes[index] == set(list_codes(expected.notices + noisy * (room_id == "mixed")))
        assert (table.observation_counts[index], table.changed_at[index]) == (
            expected.observations,
            expected.changed_at,
        )


@pytest.mark.parametrize("edit", ["replace", "backdate", "recreate"])
def test_room_table_follows_edits_that_keep_observation_count(repository, model, edit):
    observations = make_series(*[0.9] * 4, *[0.5] * 4)
    store_observations(repository, KEY, observations)
    before_s = get_all_room_estimates(repository, model, KEY.owner).rt60_mid_s[0, 0]
    writer = RoomRepository(repository._engine)  # as another process
    if edit == "replace":
        writer.delete_observation(KEY, observations[-1].id)
        writer.submit_observation(KEY, make_observation(99, 0.45)).result()
    elif edit == "backdate":
        writer.update_observation(KEY, observations[-1].id, {"recorded_at": make_time(-1)})
    else:
        writer.delete_room(KEY)
        store_observations(writer, KEY, observations[::-1])
    after_s = get_all_room_estimates(repository, model, KEY.owner).rt60_mid_s[0, 0]
    assert after_s != pytest.approx(before_s, rel=1e-3)
    assert after_s == pytest.approx(get_room_estimate(repository, model, KEY)[1].rt60_mid_s.value, rel=1e-3)


def test_room_table_is_empty_for_owner_without_rooms(repository, model):
    assert get_all_room_estimates(repository, model, "nobody").intervals.shape == (0, 14, 3)
