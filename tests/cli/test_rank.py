import csv
import io
import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from roomprint.cli.app import app
from roomprint.errors import InputError
from support.audio import EXAMPLES

FILES = ["school/office/1.opus", "school/b204/1.opus"]


@pytest.fixture(autouse=True)
def _create_school(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path, example in zip(FILES, ("office-1.opus", "classroom-1.opus"), strict=True):
        Path(path).parent.mkdir(parents=True)
        shutil.copy(EXAMPLES / example, path)


def run_rank(*options):
    return CliRunner().invoke(app, ["rank", *FILES, *options], catch_exceptions=False)


def test_rank_lists_the_worst_room_first_with_a_floor_fraction():
    first_row = run_rank("--use", "classroom").stdout.splitlines()[1]
    assert first_row.split()[:2] == ["school/b204", "fail"]
    assert "% of the floor area" in first_row


def test_rank_accepts_directories():
    result = CliRunner().invoke(app, ["rank", "school/office", "school/b204", "--use", "classroom"])
    assert result.stdout == run_rank("--use", "classroom").stdout


def test_rank_prints_a_repeated_notice_once():
    notes = [line for line in run_rank("--use", "teaching").stderr.splitlines() if "occupants" in line]
    assert len(notes) == 1
    assert notes[0].startswith("Note: All rooms: ")


@pytest.mark.parametrize("argument", ["b204=9x7x3", "school/b204/=9.0 X 7 x 3 m"])
def test_rank_applies_a_rooms_own_dimensions(argument):
    options = ["--use", "classroom", "--dimensions-m", "5", "4", "2.5", "--room-dimensions-m", argument]
    rooms = json.loads(run_rank(*options, "--json").stdout)
    assert [(room["room"], room["volume_m3"]["value"]) for room in rooms] == [
        ("school/b204", 189),
        ("school/office", 50),
    ]


def test_rank_csv_has_the_first_option_of_the_assessment():
    options = ["--use", "teaching", "--volume-m3", "189"]
    record = next(csv.DictReader(io.StringIO(run_rank(*options, "--csv").stdout_bytes.decode("utf-8-sig"))))
    assessment = json.loads(run_rank(*options, "--json").stdout)[0]["assessment"]
    assert (record["id"], record["treatment"]) == (
        "school/b204",
        assessment["treatment"]["options"][0]["summary"],
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "no use"),
        (["--use", "classroom", "--json", "--csv"], "only one"),
        (["--use", "classroom", "--room-dimensions-m", "b204=9,5x7x3"], "must look like"),
        (["--use", "classroom", "--room-dimensions-m", "b205=9x7x3"], "got 'b205'"),
        (["--use", "teaching", "--volume-m3", "50", "--occupants", "99"], "school/office: occupants"),
    ],
)
def test_rank_rejects_invalid_options(options, message):
    with pytest.raises(InputError, match=message):
        run_rank(*options)
