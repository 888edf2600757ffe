"""A real server whose database is locked, frozen, read-only or down."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import psycopg
import pytest

from support.audio import make_clip
from support.server import assert_problem, post_observation, run_server, wait_until

DATABASE_TIMEOUT_S = 1
CONNECTION_COUNT = 3


@pytest.fixture(scope="module")
def database_url(postgres):
    return postgres.create_database()


@pytest.fixture(scope="module")
def client(tmp_path_factory, database_url):
    settings = {"database_timeout_s": DATABASE_TIMEOUT_S, "database_connections": CONNECTION_COUNT}
    with run_server(tmp_path_factory.mktemp("server"), database_url=database_url, **settings) as (_, client):
        yield client


def assert_outage_is_contained(client, room_id, request_count=1):
    """Check that writes fail with 503, and that an estimate succeeds while they wait."""
    with ThreadPoolExecutor(request_count + 1) as pool:
        writes = [pool.submit(client.put, f"/rooms/{room_id}", json={}) for _ in range(request_count)]
        writes.append(pool.submit(post_observation, client, room_id, make_clip(0)))
        assert client.post("/estimate", files={"file": make_clip(1)}).status_code == 200
    for write in writes:
        assert_problem(write.result(), 503, "database")


def assert_recovery(client, room_id):
    wait_until(lambda: post_observation(client, room_id, make_clip(0)).is_success)
    assert client.get(f"/rooms/{room_id}").json()["observations"] == 1


def test_locked_sqlite_returns_503_and_recovers(make_client, tmp_path):
    client = make_client(database_timeout_s=DATABASE_TIMEOUT_S)
    with closing(sqlite3.connect(tmp_path / "rooms.db")) as connection:
        connection.execute("BEGIN EXCLUSIVE")
        assert_outage_is_contained(client, "locked")
    assert_recovery(client, "locked")


def test_locked_postgresql_returns_503_and_recovers(client, database_url):
    with psycopg.connect(database_url) as connection:
        connection.execute("LOCK TABLE rooms")
        assert_outage_is_contained(client, "locked", request_count=50)
        assert client.get("/health/ready").status_code == 503
    assert_recovery(client, "locked")


def test_frozen_postgresql_returns_503_and_recovers(client, postgres):
    wait_until(lambda: client.get("/health/ready").is_success)  # leaves an open connection in the pool
    with postgres.freeze():
        assert_outage_is_contained(client, "frozen", request_count=4)
        assert client.get("/health/ready").status_code == 503
    assert_recovery(client, "frozen")


def test_read_only_postgresql_serves_reads_and_recovers(client, database_url):
    with psycopg.connect(database_url, autocommit=True) as connection:
        name = connection.info.dbname
        connection.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
        connection.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid != pg_backend_pid()"
        )
        assert client.get("/rooms").status_code == 200
        assert_outage_is_contained(client, "read-only")
        connection.execute(f"ALTER DATABASE {name} RESET default_transaction_read_only")
    assert_recovery(client, "read-only")


def test_stopped_postgresql_returns_503_and_recovers(client, postgres):
    postgres.stop()
    try:
        assert_outage_is_contained(client, "stopped")
        assert [client.get(f"/health/{probe}").status_code for probe in ("ready", "live")] == [503, 200]
    finally:
        postgres.start()
    assert_recovery(client, "stopped")


def test_connection_count_stays_within_setting(client, database_url):
    query, counts = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock'", []
    with (
        ThreadPoolExecutor(8) as pool,
        psycopg.connect(database_url, autocommit=True) as observer,
        psycopg.connect(database_url) as blocker,
    ):
        blocker.execute("LOCK TABLE rooms")
        reads = [pool.submit(client.get, "/rooms") for _ in range(8)]
        while not reads[-1].done():
            counts.append(observer.execute(query).fetchone()[0])
            wait(reads, timeout=0.05)
    assert max(counts) == CONNECTION_COUNT


def test_upload_racing_with_deletion_never_returns_500(client):
    observation_id = post_observation(client, "race", make_clip(0)).json()["id"]
    requests = [
        lambda: post_observation(client, "race", make_clip(0)),
        lambda: client.delete(f"/rooms/race/observations/{observation_id}"),
        lambda: post_observation(client, "race", make_clip(0)),
        lambda: client.delete("/rooms/race"),
    ]
    with ThreadPoolExecutor(4) as pool:
        statuses = set(pool.map(lambda request: request().status_code, requests * 25))
    assert statuses <= {200, 201, 204, 404}
