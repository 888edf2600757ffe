from pathlib import Path

import pytest
import soundfile as sf
from typer.testing import CliRunner

from roomprint import InputError
from roomprint.cli.app import app
from support.audio import SAMPLE_RATE_HZ
from support.talkers import simulate_images

DIRECTORY = Path("talk-sources")


@pytest.fixture(autouse=True)
def _create_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DIRECTORY.mkdir()
    sf.write(
        "talk.wav", simulate_images([125, 60]).sum(axis=0)[: 2 * SAMPLE_RATE_HZ], SAMPLE_RATE_HZ, "FLOAT"
    )


def run_separate(*arguments):
    return CliRunner().invoke(app, ["separate", *map(str, arguments)], catch_exceptions=False)


def list_outputs():
    return sorted(path.name for path in DIRECTORY.iterdir())


def test_separate_writes_plot():
    run_separate("talk.wav", "--plot", "map.pdf")
    assert Path("map.pdf").read_bytes().startswith(b"%PDF")


def test_separate_overwrites_nothing_without_force():
    (DIRECTORY / "source-2.wav").write_text("edited")
    with pytest.raises(InputError, match="--force"):
        run_separate("talk.wav")
    assert (list_outputs(), (DIRECTORY / "source-2.wav").read_text()) == (["source-2.wav"], "edited")


def test_separate_with_force_deletes_only_stale_outputs():
    for name in ("source-1.wav", "source-3.wav", "residual.wav", "notes.txt"):
        (DIRECTORY / name).write_text("old")
    run_separate("talk.wav", "--force")
    assert list_outputs() == ["notes.txt", "report.json", "source-1.wav", "source-2.wav", "speakers.rttm"]
    assert sf.info(DIRECTORY / "source-1.wav").duration == 2


@pytest.mark.parametrize("name", ["source-1.wav", "source-3.wav", "residual.wav"])
def test_separate_never_replaces_or_deletes_its_input(name):
    path = Path("talk.wav").rename(DIRECTORY / name)
    expected = path.read_bytes()
    with pytest.raises(InputError, match="input"):
        run_separate(path.resolve(), "--out", DIRECTORY, "--sources", 2, "--force")
    assert path.read_bytes() == expected
