import json
from pathlib import Path

import numpy as np
import pytest
import soundfile as sf
from typer.testing import CliRunner

from roomprint.cli.app import app
from roomprint.errors import InputError
from support.audio import EXAMPLES, SAMPLE_RATE_HZ
from support.measurements import make_rir, record_rir, record_sweep


@pytest.fixture(autouse=True)
def _enter_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_analyze_prints_every_channel_and_verdict():
    samples = np.stack([record_rir(make_rir(1.0, seed=seed)) for seed in range(2)], axis=1)
    sf.write("rir.wav", samples, SAMPLE_RATE_HZ, "FLOAT")
    output = run_command("analyze", "rir.wav", "--use", "classroom", "--volume-m3", 200)
    assert output.count("Speech transmission index, without noise: 0.") == 2
    assert "FAIL" in output


def test_analyze_plots_file_name_as_plain_text():
    Path("$_$.flac").write_bytes((EXAMPLES / "clap.flac").read_bytes())
    run_command("analyze", "$_$.flac", "--plot", "decay.svg")
    assert "$_$.flac" in Path("decay.svg").read_text()


def test_analyze_measures_recording_of_written_sweep():
    run_command("sweep", "--sample-rate-hz", SAMPLE_RATE_HZ)
    sf.write("recording.wav", record_sweep(make_rir(0.8), sf.read("sweep.wav")[0]), SAMPLE_RATE_HZ)
    result = json.loads(run_command("analyze", "recording.wav", "--json"))
    assert result["t20_s"][3] == pytest.approx(0.8, rel=0.08)


@pytest.mark.parametrize("command", [["sweep", "--out"], ["analyze", EXAMPLES / "clap.flac", "--plot"]])
def test_command_keeps_existing_output_file(command):
    Path("a.wav").write_text("keep")
    with pytest.raises(InputError, match="exists"):
        run_command(*command, "a.wav")
    assert Path("a.wav").read_text() == "keep"
