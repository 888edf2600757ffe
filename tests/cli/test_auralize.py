import json

import pytest
import soundfile as sf
from typer.testing import CliRunner

import roomprint
from roomprint.cli.app import app
from support.audio import EXAMPLES

ROOM = {"dimensions_m": [6, 5, 3], "absorption": 0.2, "scattering": 0.9}
SCENE = {"room": ROOM, "source_m": [1, 1.3, 1.5], "microphones_m": [[4, 3, 1.2]]}


@pytest.fixture(autouse=True)
def _create_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scene.json").write_text(json.dumps(SCENE), "utf-8-sig")  # as Notepad saves it
    sf.write("click.wav", [0.5], 16_000)


def run_auralize(*arguments):
    return CliRunner().invoke(app, ["auralize", *map(str, arguments)], catch_exceptions=False)


def test_auralize_renders_rt60_of_scene():
    run_auralize("click.wav", "wet.wav", "--scene", "scene.json")
    assert roomprint.analyze("wet.wav").t30_s[3] == pytest.approx(0.51, rel=0.1)


def test_auralize_renders_ambisonics_from_given_azimuth():
    run_auralize(
        "click.wav", "wet.wav", "--scene", "scene.json", "--format", "ambisonics", "--azimuth-deg", -90
    )
    samples, _ = sf.read("wet.wav")
    direct = samples[samples[:, 0].argmax()]
    assert direct / direct[0] == pytest.approx([1, -1, 0.087, 0], abs=0.02)  # the source is 5 degrees up


def test_auralize_applies_occupants_to_treatment():
    recording, size = EXAMPLES / "classroom-1.opus", ["--dimensions-m", 9, 7, 3]
    treatment = ["--use", "teaching", "--occupants", 25, "--treatment", "panels"]
    run_auralize("click.wav", "wet.wav", "--room", recording, *size, *treatment)
    options = roomprint.assess(
        roomprint.estimate(recording, dimensions_m=(9, 7, 3)), "teaching", 25
    ).treatment.options
    [expected] = [[band.value for band in option.rt60_s] for option in options if option.material == "panels"]
    assert roomprint.analyze("wet.wav").t20_s == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("output", ["click.wav", "rir.wav", "link.wav"])
def test_auralize_never_overwrites_an_input(output, tmp_path):
    sf.write("rir.wav", [0, 0.25], 16_000)
    (tmp_path / "link.wav").symlink_to("click.wav")
    expected = (tmp_path / output).read_bytes()
    with pytest.raises(roomprint.InputError, match="input"):
        run_auralize("click.wav", output, "--impulse-response", "rir.wav", "--force")
    assert (tmp_path / output).read_bytes() == expected
