import os
import subprocess
import sys

import pytest

from support.audio import EXAMPLES, make_clip
from support.server import COMMAND, post_observation, run_server

RECORDING = str(EXAMPLES / "office-1.opus")
LOAD_MODEL = "from roomprint.estimation.model import Model; Model()"
ENTRY_POINTS = {
    "cli": [COMMAND, "estimate", RECORDING],
    "python": [sys.executable, "-c", f"import roomprint; roomprint.estimate({RECORDING!r})"],
    "training": [sys.executable, "-c", f"import roomprint_training, onnxruntime; {LOAD_MODEL}"],
}


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    # ONNX Runtime also disables its telemetry when it detects CI, which would make these tests vacuous.
    for name in set(os.environ) - {"PATH", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    return home


@pytest.mark.parametrize("entry_point", ENTRY_POINTS)
def test_entry_point_writes_nothing_to_home(entry_point, empty_home):
    subprocess.run(ENTRY_POINTS[entry_point], check=True, capture_output=True)
    assert not list(empty_home.iterdir())


def test_server_writes_nothing_to_home(tmp_path, empty_home):
    with run_server(tmp_path) as (_, client):
        assert post_observation(client, "room", make_clip(0)).status_code == 201
    assert not list(empty_home.iterdir())
