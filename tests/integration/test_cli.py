"""Behavior that all commands share, in a real process."""

import subprocess
import sys
from importlib.metadata import version

import pytest

from support.audio import EXAMPLES
from support.server import COMMAND


@pytest.mark.parametrize("path", ["missing.wav", EXAMPLES / "ground_truth.json"])
def test_cli_reports_invalid_input_in_one_line(tmp_path, path):
    command = [COMMAND, "estimate", EXAMPLES / "classroom-1.opus", path]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert str(path) in result.stderr


def test_cli_prints_version():
    assert subprocess.check_output([COMMAND, "--version"], text=True) == f"roomprint {version('roomprint')}\n"


def test_service_does_not_import_torch():
    code = "import sys, roomprint.api.app, roomprint.cli.app; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_cli_starts_no_blas_threads(monkeypatch):
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    code = "import roomprint.cli.app, numpy, psutil; print(psutil.Process().num_threads())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "1\n"
