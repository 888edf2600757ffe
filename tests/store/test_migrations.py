"""Opens a database that version 0.1.0 wrote. `format_1.json` holds that version's responses for it."""

import json
import shutil
import unicodedata
from pathlib import Path
from urllib.parse import quote

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext

from roomprint.errors import DatabaseError
from roomprint.store import tables
from roomprint.store.database import open_database
from support.audio import EXAMPLES, make_clip
from support.server import post_observation

FIXTURES = Path(__file__).parent / "fixtures"
EXPECTED = json.loads((FIXTURES / "format_1.json").read_text())


def copy_to_postgresql(source_url, target_url):
    source = sa.create_engine(source_url)
    target = sa.create_engine(sa.make_url(target_url).set(drivername="postgresql+psycopg"))
    config = Config()
    config.set_main_option("script_location", "roomprint.store:migrations")
    with source.connect() as reader, target.begin() as writer:
        config.attributes["connection"] = writer
        command.upgrade(config, "1")
        for name in ("rooms", "observations"):
            table = sa.Table(name, sa.MetaData(), autoload_with=reader)
            rows = reader.execute(table.select()).mappings().all()
            writer.execute(table.insert(), rows)
            writer.exec_driver_sql(f"SELECT setval('{name}_number_seq', max(number)) FROM {name}")
    source.dispose()
    target.dispose()


@pytest.fixture
def migrated_client(database_url, tmp_path, make_client):
    shutil.copy(FIXTURES / "format_1.sqlite", tmp_path / "rooms.db")
    if not database_url.startswith("sqlite"):
        copy_to_postgresql(f"sqlite:///{tmp_path}/rooms.db", database_url)
    return make_client(database_url=database_url)


def get_room_path(room):
    return f"/rooms/{quote(room['id'])}"


def test_migrations_build_current_schema(database_url):
    engine = open_database(database_url)
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
    engine.dispose()


def test_open_database_rejects_newer_format(database_url):
    engine = open_database(database_url)
    with engine.begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '999'")
    engine.dispose()
    with pytest.raises(DatabaseError, match="newer"):
        open_database(database_url)


def test_migration_keeps_rooms(migrated_client):
    for entry in EXPECTED:
        actual = migrated_client.get(get_room_path(entry["room"])).json()
        assert all(actual[field] == value for field, value in entry["room"].items() if field != "id")


def test_migration_keeps_observations(migrated_client):
    for entry in EXPECTED:
        items = migrated_client.get(f"{get_room_path(entry['room'])}/observations").json()["items"]
        for actual, expected in zip(items, entry["observations"], strict=True):
            assert all(actual[field] == expected[field] for field in expected.keys() - {"rt60_mid_s"})
            assert (actual["recorded_at"], actual["kind"]) == (expected["created_at"], "speech")
            assert actual["label"] is actual["position"] is None


def test_migration_removes_duration_bias_from_rt60(migrated_client):
    [entry] = [entry for entry in EXPECTED if entry["room"]["id"] == "b204"]
    items = migrated_client.get("/rooms/b204/observations").json()["items"]
    for actual, old in zip(items, entry["observations"], strict=True):
        expected_s = old["rt60_mid_s"] * (old["duration_s"] / 3) ** -0.035
        assert actual["estimate"]["rt60_mid_s"]["value"] == pytest.approx(expected_s, rel=0.015)


def test_migration_widens_size_interval(migrated_client):
    migrated_client.patch("/rooms/b204", json={"dimensions_m": None}).raise_for_status()
    volume_m3 = migrated_client.get("/rooms/b204/estimate").json()["volume_m3"]
    assert volume_m3["high"] / volume_m3["low"] > 8
    assert volume_m3["low"] < 189 < volume_m3["high"]


def test_migrated_observations_fuse_with_new_ones(migrated_client):
    old = migrated_client.get("/rooms/b204/estimate").json()
    added = post_observation(migrated_client, "b204", make_clip(0)).json()
    estimate = migrated_client.get("/rooms/b204/estimate").json()
    assert (estimate["observations"], estimate["outliers"]) == (5, old["outliers"])
    assert len(old["outliers"]) == 1
    assert 0.05 < estimate["weights"][added["id"]] < 0.6
    assert estimate["rt60_mid_s"]["value"] == pytest.approx(old["rt60_mid_s"]["value"], rel=0.1)


def test_migrated_observation_is_recognized_on_retry(migrated_client):
    audio = (EXAMPLES / "classroom-1.opus").read_bytes()
    assert post_observation(migrated_client, "b204", audio).status_code == 200


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_migrated_nfd_room_is_reachable_in_both_forms(migrated_client, form):
    assert migrated_client.get(f"/rooms/{unicodedata.normalize(form, 'Büro')}").json()["observations"] == 1


def test_migration_keeps_rooms_whose_ids_differ_only_in_form(migrated_client):
    paths = [f"/rooms/{unicodedata.normalize(form, 'Café')}" for form in ("NFC", "NFD")]
    assert len({migrated_client.get(path).json()["id"] for path in paths}) == 2
    migrated_client.delete(paths[1]).raise_for_status()
    assert migrated_client.get(paths[0]).json()["observations"] == 1
