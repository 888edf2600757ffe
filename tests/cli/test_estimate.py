import json
import shutil

import pytest
from typer.testing import CliRunner

import roomprint
from roomprint.cli.app import app
from roomprint.cli.output import format_interval
from support.audio import EXAMPLES

CLASSROOM_PATHS = sorted(EXAMPLES.glob("classroom-*.opus"))
OFFICE_PATH = EXAMPLES / "office-1.opus"


def run_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_estimate_prints_rt60_outlier_and_verdict():
    output = run_command("estimate", *CLASSROOM_PATHS, OFFICE_PATH, "--use", "classroom").stdout
    assert format_interval(roomprint.estimate(*CLASSROOM_PATHS).rt60_mid_s, 2) in output
    assert f"Left out: {OFFICE_PATH}" in output
    assert "FAIL for classroom" in output


def test_estimate_json_equals_python_result():
    actual = json.loads(run_command("estimate", OFFICE_PATH, "--volume-m3", 60, "--json").stdout)
    assert actual == roomprint.estimate(OFFICE_PATH, volume_m3=60).to_dict()


def test_estimate_reads_directory(tmp_path):
    for path in CLASSROOM_PATHS:
        shutil.copy(path, tmp_path)
    assert json.loads(run_command("estimate", tmp_path, "--json").stdout)["observations"] == 3


def test_estimate_keeps_existing_plot_without_force(tmp_path):
    (path := tmp_path / "report.png").write_text("old")
    with pytest.raises(roomprint.InputError, match="--force"):
        run_command("estimate", OFFICE_PATH, "--plot", path)
    assert path.read_text() == "old"


def test_compare_reads_directory_without_hidden_files(tmp_path):
    for path in CLASSROOM_PATHS:
        shutil.copy(path, tmp_path)
    (tmp_path / ".DS_Store").write_text("not audio")
    actual = json.loads(run_command("compare", tmp_path, OFFICE_PATH, "--paired", "--json").stdout)[
        "rt60_mid"
    ]
    expected = roomprint.compare(
        roomprint.estimate(*CLASSROOM_PATHS), roomprint.estimate(OFFICE_PATH), paired=True
    )
    assert actual == {"ratio": vars(expected.rt60_mid.ratio), "is_real": True}


def test_compare_prints_no_change_for_same_recording():
    last_row = run_command("compare", OFFICE_PATH, OFFICE_PATH).stdout.splitlines()[-1]
    assert "+0 (" in last_row
    assert last_row.endswith("no")


def test_compare_rejects_empty_directory(tmp_path):
    with pytest.raises(roomprint.InputError, match="no files"):
        run_command("compare", tmp_path, OFFICE_PATH)
