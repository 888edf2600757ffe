import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
import sqlalchemy as sa

from roomprint.errors import NotFoundError
from roomprint.estimation.gaussian import DiagonalGaussian
from roomprint.estimation.results import KnownSize
from roomprint.notices import Notice
from roomprint.store import repository as repository_module
from roomprint.store import tables
from roomprint.store.database import open_database
from roomprint.store.repository import RoomKey, RoomRepository, TimeRange
from support.factories import make_observation, make_series, make_time, store_observations

KEY = RoomKey("owner", "Zimmer 'ü'; --")
OBSERVATION = make_observation(1)


@pytest.fixture
def engine(database_url):
    engine = open_database(database_url)
    yield engine
    engine.dispose()


@pytest.fixture
def repository(engine):
    return RoomRepository(engine)


def list_ids(repository, key=KEY):
    return [record.observation.id for record in repository.list_observations(key, 0, 1000)]


def test_observation_round_trips_through_new_connection(repository, engine):
    position = DiagonalGaussian(np.append(np.arange(9.0), np.nan), np.ones(10))
    expected = make_observation(1, kind="sweep", position=position, notices=[Notice("mono", "Ein Kanal, ü.")])
    added = (
        repository.submit_observation(KEY, expected, label="Reihe ü", recorded_at=make_time(3))
        .result()
        .record
    )
    engine.dispose()
    actual = RoomRepository(engine).get_observation(KEY, expected.id)
    np.testing.assert_equal(vars(actual.observation), vars(expected))
    assert (actual.created_at, actual.recorded_at, actual.label) == (
        added.created_at,
        make_time(3),
        "Reihe ü",
    )
    assert list(repository.read_newest_observations(KEY, 1).notices[0]) == expected.notices


def test_room_description_round_trips(repository):
    fields = {
        "name": "Büro",
        "size": KnownSize(dimensions_m=(5, 4, 2.5)),
        "occupants": 4,
        "rt60_limits_s": (0, 0.5),
    }
    updated = repository.update_room(KEY, lambda room, _: replace(room, **fields), create=True)
    assert repository.get_room(KEY) == updated == replace(updated, **fields)


def test_concurrent_uploads_count_each_audio_once(repository, engine):
    repositories = [repository, RoomRepository(engine)]

    def add_observation(index):
        return repositories[index % 2].submit_observation(KEY, make_observation(index // 2)).result().is_new

    with ThreadPoolExecutor(8) as pool:
        new_count = sum(pool.map(add_observation, range(60)))
    assert new_count == repository.get_room(KEY).observations == len(list_ids(repository)) == 30


def test_upload_racing_with_deletion_never_fails(repository):
    def upload_repeatedly():
        for _ in range(40):
            repository.submit_observation(KEY, OBSERVATION).result()

    def delete_repeatedly(delete):
        for _ in range(40):
            with suppress(NotFoundError):
                delete()

    with ThreadPoolExecutor(3) as pool:
        futures = [
            pool.submit(upload_repeatedly),
            pool.submit(delete_repeatedly, lambda: repository.delete_observation(KEY, OBSERVATION.id)),
            pool.submit(delete_repeatedly, lambda: repository.delete_room(KEY)),
        ]
    assert [future.exception() for future in futures] == [None] * 3
    assert repository.submit_observation(KEY, OBSERVATION).result().observation_count == 1


def test_group_commit_completes_waiting_uploads_after_one_commit(repository, engine):
    is_committing, may_commit, commits = threading.Event(), threading.Event(), []

    def block_commit(connection):
        commits.append(connection)
        is_committing.set()
        may_commit.wait(10)

    sa.event.listen(engine, "commit", block_commit)
    first = repository.submit_observation(KEY, make_observation(0))
    assert is_committing.wait(10)
    waiting = [repository.submit_observation(KEY, make_observation(seed)) for seed in range(1, 10)]
    missing = repository.submit_observation(KEY._replace(room_id="missing"), OBSERVATION, create_room=False)
    assert not first.done()
    may_commit.set()
    assert all(future.result().is_new for future in waiting)
    assert isinstance(missing.exception(), NotFoundError)
    assert len(commits) == 2


def test_group_commit_reports_failed_commit_and_recovers(repository, engine):
    def fail_commit(connection):
        connection.connection.rollback()
        raise OSError("disk full")

    sa.event.listen(engine, "commit", fail_commit, once=True)
    with pytest.raises(OSError, match="disk full"):
        repository.submit_observation(KEY, OBSERVATION).result()
    assert repository.submit_observation(KEY, OBSERVATION).result()[1:] == (True, 1)


def test_owner_cannot_reach_other_owners_room(repository):
    store_observations(repository, KEY, [OBSERVATION])
    other = KEY._replace(owner="another")
    assert repository.list_rooms(other.owner, "", 10) == list_ids(repository, other) == []
    assert len(repository.read_newest_observations(other, 10)) == 0
    assert repository.read_room_observations(other.owner, [KEY.room_id])[1].tolist() == [0]
    for method in (repository.get_room, repository.delete_room):
        with pytest.raises(NotFoundError):
            method(other)
    for method in (repository.get_observation, repository.delete_observation, repository.restore_observation):
        with pytest.raises(NotFoundError):
            method(other, OBSERVATION.id)


def test_delete_room_cascades_to_observations(repository):
    store_observations(repository, KEY, [OBSERVATION, make_observation(2)])
    repository.delete_observation(KEY, OBSERVATION.id, undoable=True)
    repository.delete_room(KEY)
    store_observations(repository, KEY, [make_observation(3)])
    assert list_ids(repository) == [make_observation(3).id]
    with pytest.raises(NotFoundError):
        repository.restore_observation(KEY, OBSERVATION.id)


def test_failed_delete_keeps_observation_count(repository):
    store_observations(repository, KEY, [OBSERVATION])
    with pytest.raises(NotFoundError):
        repository.delete_observation(KEY, "0" * 32)
    assert repository.get_room(KEY).observations == 1


def test_restore_rejects_expired_deletion(repository, monkeypatch):
    store_observations(repository, KEY, [OBSERVATION])
    repository.delete_observation(KEY, OBSERVATION.id, undoable=True)
    monkeypatch.setattr(repository_module, "UNDO_DURATION", timedelta(0))
    with pytest.raises(NotFoundError, match="restore"):
        repository.restore_observation(KEY, OBSERVATION.id)


def test_final_delete_leaves_no_copy(repository, engine):
    for undoable in (True, False):
        store_observations(repository, KEY, [OBSERVATION])
        repository.delete_observation(KEY, OBSERVATION.id, undoable=undoable)
    with engine.connect() as connection:
        assert connection.execute(tables.deleted_observations.select()).all() == []


def test_read_newest_observations_limits_each_kind_within_range(repository):
    observations = [make_observation(99, kind="sweep"), *make_series(*[0.7] * 6)]
    store_observations(repository, KEY, observations)
    time_range = TimeRange(make_time(0), make_time(5))
    table = repository.read_newest_observations(KEY, 2, time_range)
    assert table.ids.tolist() == [observations[index].id for index in (0, 4, 5)]
    assert repository.count_observations(KEY, time_range) == 6
