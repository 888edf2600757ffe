import os
import tempfile
from contextlib import ExitStack

import hypothesis
import pytest
from fastapi.testclient import TestClient

from roomprint.api.app import create_app
from roomprint.estimation.model import Model
from roomprint.settings import Settings
from support.postgres import Postgres

hypothesis.settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
hypothesis.settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _clear_settings_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("ROOMPRINT_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def model():
    return Model()


@pytest.fixture
def make_client(tmp_path):
    with ExitStack() as stack:

        def create_client(address="127.0.0.1", **settings):
            app = create_app(Settings(**{"database_url": f"sqlite:///{tmp_path}/rooms.db"} | settings))
            return stack.enter_context(TestClient(app, "http://localhost", client=(address, 50_000)))

        yield create_client


@pytest.fixture
def client(make_client):
    return make_client()


@pytest.fixture(scope="session")
def postgres():
    with tempfile.TemporaryDirectory() as directory:
        server = Postgres(directory)
        server.start()
        yield server
        server.stop()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/rooms.db"
    return request.getfixturevalue("postgres").create_database()
