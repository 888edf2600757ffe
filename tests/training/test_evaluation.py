import json
from dataclasses import replace

import numpy as np
import pytest
import soundfile as sf
from pydantic import ValidationError
from typer.testing import CliRunner

import roomprint
from roomprint.acoustics.bands import MID_BANDS
from roomprint.errors import InputError
from roomprint.estimation.calibration import Calibration
from roomprint.estimation.gaussian import DiagonalGaussian
from roomprint.estimation.model import Model
from roomprint.estimation.parameterization import RT60, VOLUME, VOLUME_PER_RT60
from roomprint.estimation.position import C50, STI, STI_WITH_NOISE
from roomprint_training.cli import app
from roomprint_training.evaluation import pipeline
from roomprint_training.evaluation.calibration_fit import (
    HeldOut,
    cross_validate_calibration,
    fit_measured_calibration,
)
from roomprint_training.evaluation.conditions import CONDITIONS, Condition
from roomprint_training.evaluation.effects import EFFECTS
from roomprint_training.evaluation.metrics import Scores, average_by_site, evaluate_condition
from roomprint_training.evaluation.predictions import ConditionPredictions
from roomprint_training.evaluation.rir_dataset import (
    LabeledRoom,
    RandomStream,
    load_measured_rooms,
    simulate_rooms,
)
from roomprint_training.evaluation.synthesis import RoomSynthesizer, SourceSignals
from support.audio import EXAMPLES, SAMPLE_RATE_HZ, load_example, make_decaying_noise

PRIOR = DiagonalGaussian(
    np.array([-0.5] * 6 + [0] * 6 + [0.3, 5.6]), np.array([0.5] * 6 + [0.02] * 7 + [1.4])
)
DRY_SPEECH = load_example("dry.opus")[:, 0]


def make_predictions(seed, room_count=300, processed_fraction=0.0, condition="quiet"):
    """Predictions that read RT60 10% long and size far too small, with unreported shared errors."""
    rng = np.random.default_rng(seed)
    latent = PRIOR.mean + np.sqrt(PRIOR.variance) * rng.standard_normal((room_count, 14))
    parameters = np.full((room_count, 14), np.nan)
    parameters[:, RT60] = np.exp(latent[:, RT60])
    parameters[:, VOLUME] = np.exp(latent[:, VOLUME] + VOLUME_PER_RT60 * latent[:, MID_BANDS].mean(axis=1))
    shared_error = np.array([0.15] * 13 + [0.6]) * rng.standard_normal((room_count, 14))
    bias = np.array([0.1 + 0.2 * processed_fraction] * 6 + [0] * 7 + [-0.8])
    table = np.full((room_count, 5, 5, 14), 0.05**2)
    table[:, :, 0] = (latent + bias + shared_error)[:, None] + 0.05 * rng.standard_normal((room_count, 5, 14))
    table[:, :, -1] = processed_fraction
    sites = np.array([f"site-{index}" for index in range(room_count)])
    # Position predictions with a slope of 0.9, an offset of 0.02 and twice the error that they state.
    truth = rng.uniform(0.4, 0.8, (room_count, 5, 10))
    truth[..., STI_WITH_NOISE] -= 0.4
    mean = 0.9 * truth + 0.02 + 0.02 * rng.standard_normal(truth.shape)
    positions = np.stack([mean, np.full_like(mean, 0.01**2), truth], axis=2)
    return ConditionPredictions(
        condition,
        sites,
        parameters,
        np.full(room_count, 5),
        table,
        positions,
        np.full((room_count, 5), set()),
    )


def compute_scores(calibration, predictions):
    return evaluate_condition(predictions, PRIOR, [calibration] * len(predictions.sites)).room_scores[5]


@pytest.fixture(scope="module")
def fitted_calibration():
    processed = make_predictions(0, processed_fraction=1, condition="suppression")
    return fit_measured_calibration(Calibration(), PRIOR, [make_predictions(0), processed])


@pytest.mark.parametrize("index", [RT60, VOLUME])
def test_fit_restores_coverage_in_new_rooms(fitted_calibration, index):
    predictions = make_predictions(1, 300)
    assert compute_scores(Calibration(), predictions).compute_coverage(index) < 0.5
    assert compute_scores(fitted_calibration, predictions).compute_coverage(index) == pytest.approx(
        0.9, abs=0.05
    )


@pytest.mark.parametrize("processed_fraction", [0, 1])
def test_fit_removes_rt60_bias_in_new_rooms(fitted_calibration, processed_fraction):
    scores = compute_scores(fitted_calibration, make_predictions(1, 300, processed_fraction))
    assert abs(scores.compute_bias(RT60)) < 0.02


def test_fit_removes_volume_bias_in_new_rooms(fitted_calibration):
    assert abs(compute_scores(fitted_calibration, make_predictions(1, 300)).compute_bias(VOLUME)) < 0.15


def test_fit_covers_size_outliers_without_enlarging_other_rooms():
    predictions = make_predictions(0, 40)
    predictions.table[:, :, 0, VOLUME] += 0.8
    predictions.table[:5, :, 0, VOLUME] -= 3
    calibration = fit_measured_calibration(Calibration(), PRIOR, [predictions])
    assert (calibration.slope[VOLUME], calibration.bias[VOLUME]) == (1, 0)
    assert compute_scores(calibration, predictions).compute_coverage(VOLUME) >= 0.9


def test_fit_restores_coverage_in_few_reverberant_rooms():
    predictions = make_predictions(0)
    long_indices = np.argsort(predictions.parameters[:, 2])[-15:]
    predictions.parameters[:, RT60] = np.minimum(predictions.parameters[:, RT60], 1)
    predictions.table[:, :, 0, RT60] = np.log(predictions.parameters[:, None, RT60])
    predictions.parameters[long_indices, RT60] = 3
    predictions.table[long_indices, :, 0, RT60] = np.log(3) + np.linspace(-0.3, 0.5, 15)[:, None, None]
    calibration = fit_measured_calibration(Calibration(), PRIOR, [predictions])
    long_rooms = predictions.select_rooms(predictions.parameters[:, 2] > 2)
    assert compute_scores(calibration, long_rooms).compute_coverage(RT60) >= 0.85


def test_fit_removes_bias_of_reverberant_rooms_in_noise():
    def make_condition(condition, deviation):
        predictions = make_predictions(0, condition=condition)
        predictions.parameters[:, RT60] = np.minimum(predictions.parameters[:, RT60], 1)
        predictions.parameters[:15, RT60] = 3
        predictions.table[:, :, 0, RT60] = np.log(predictions.parameters[:, None, RT60])
        predictions.table[:15, :, 0, RT60] -= 0.6 * deviation
        predictions.table[:, :, 1:3] = deviation**2
        return predictions

    conditions = [make_condition("quiet", 0.03), make_condition("noisy", 0.2)]
    calibration = fit_measured_calibration(Calibration(), PRIOR, conditions)
    biases = [
        compute_scores(calibration, p.select_rooms(np.arange(300) < 15)).compute_bias(RT60)
        for p in conditions
    ]
    assert biases == pytest.approx([0, 0], abs=0.04)


@pytest.mark.parametrize("index", [C50, STI])
def test_fit_calibrates_position_in_new_rooms(fitted_calibration, index):
    scores = evaluate_condition(make_predictions(1), PRIOR, [fitted_calibration] * 300).position_scores
    assert scores.compute_coverage(index) == pytest.approx(0.9, abs=0.03)
    assert abs(scores.compute_bias(index)) < 0.003


def test_evaluate_condition_widens_interval_for_repeated_position():
    distinct = make_predictions(0, 3)
    repeated = replace(distinct, rir_counts=np.ones(3, int))
    widths = [compute_scores(Calibration(), part).compute_half_width(RT60) for part in (distinct, repeated)]
    assert widths[1] > 1.05 * widths[0]


def make_rooms(predictions):
    return [
        LabeledRoom(str(site), [np.full((1, 4), index, np.float32)], parameters)
        for index, (site, parameters) in enumerate(
            zip(predictions.sites, predictions.parameters, strict=True)
        )
    ]


def test_cross_validation_ignores_labels_of_held_out_site():
    predictions = make_predictions(0, 10)
    mislabeled = replace(predictions, parameters=predictions.parameters * np.r_[3, np.ones(9)][:, None])
    rooms = make_rooms(predictions)
    expected, actual = (
        cross_validate_calibration(Calibration(), PRIOR, rooms, [p]) for p in (predictions, mislabeled)
    )
    assert actual.find_calibration(rooms[0]) == expected.find_calibration(rooms[0])
    assert actual.find_calibration(rooms[1]) != expected.find_calibration(rooms[1])


def test_held_out_recognizes_renamed_site():
    room, other = make_rooms(make_predictions(0, 2))
    held_out = HeldOut(calibrations=[Calibration()], fold_of_rir={room.rir_hashes[0]: 0})
    assert held_out.find_calibration(replace(room, site="renamed")) is held_out.calibrations[0]
    assert held_out.find_calibration(other) is None


def test_held_out_rejects_unknown_key():
    with pytest.raises(ValidationError, match="site_folds"):
        HeldOut.model_validate({"site_folds": {}})


def test_simulate_rooms_differs_between_commands_with_one_seed():
    hashes = {next(simulate_rooms(1, 0, stream)).rir_hashes[0] for stream in RandomStream}
    assert len(hashes) == len(RandomStream)


def test_average_by_site_counts_each_site_once():
    assert average_by_site(np.array([1, 1, 1, 5, np.nan]), np.array([*"aaabc"])) == 3


def test_constant_error_leaves_out_own_site():
    scores = Scores(np.zeros((3, 1, 1, 3)), np.array([0.0, 0, 6]).reshape(3, 1, 1), np.array([*"aab"]))
    assert scores.compute_constant_error(0) == 6


def test_rt60_regression_error_leaves_out_own_site():
    intervals = np.arange(4.0).reshape(4, 1, 1, 1) * np.ones((4, 1, 14, 3))
    truth = np.array([0.0, 2, 4, 10]).reshape(4, 1, 1) * np.ones(14)
    # The lines through each three points miss the fourth by 8/3, 4/7, 16/7 and 4.
    expected = np.mean([8 / 3, 4 / 7, 16 / 7, 4])
    assert Scores(intervals, truth, np.array([*"abcd"])).compute_rt60_regression_error(
        VOLUME
    ) == pytest.approx(expected)


def synthesize_recording(condition, rir):
    rng = np.random.default_rng(0)
    return RoomSynthesizer([rir], SourceSignals([DRY_SPEECH], []), rng).synthesize_recording(
        condition, 0, rir, rng
    )


RIR = np.array([make_decaying_noise(0.4, 0.5, seed=seed) for seed in range(2)], np.float32)


def test_synthesize_recording_has_requested_snr():
    recording = synthesize_recording(Condition(snr_range_db=(12, 12)), RIR)
    assert 20 * np.log10(recording.speech.std() / recording.noise.std()) == pytest.approx(12, abs=0.01)


@pytest.mark.parametrize("effect", sorted(set(EFFECTS) - {"none"}))
def test_effect_changes_audio_and_keeps_duration(effect):
    expected, actual = (synthesize_recording(Condition(effect=name), RIR).audio for name in ("none", effect))
    assert actual.shape[1] == expected.shape[1]
    assert actual.shape != expected.shape or (actual - expected).std() > 0.05 * expected.std()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[]", "at least 1"),
        ('[{"site": "a", "files": ["a.wav"], "rt60_s": [1]}]', r"rooms\.0\.rt60_s"),
        ("{", "JSON"),
    ],
)
def test_load_measured_rooms_rejects_invalid_index(tmp_path, content, message):
    (tmp_path / "rooms.json").write_text(content)
    with pytest.raises(InputError, match=message):
        load_measured_rooms(tmp_path)


def run_command(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


@pytest.fixture(scope="module")
def calibrated_directory(tmp_path_factory, model):
    """Holds `speech`, five `rooms` of which the first is mislabeled, and a calibrated `model.onnx`."""
    directory = tmp_path_factory.mktemp("calibrated")
    speech, rooms, path = directory / "speech", directory / "rooms", directory / "model.onnx"
    speech.mkdir()
    for index in range(3):
        sf.write(speech / f"{index}.flac", np.roll(DRY_SPEECH, index * SAMPLE_RATE_HZ), SAMPLE_RATE_HZ)
    run_command("simulate", rooms, "--count", 5)
    entries = json.loads((rooms / "rooms.json").read_text())
    entries[0]["rt60_s"] = [5 * value for value in entries[0]["rt60_s"]]
    (rooms / "rooms.json").write_text(json.dumps(entries))
    path.write_bytes(model.path.read_bytes())
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(pipeline, "DEFAULT_CONDITIONS", ["mono"])
        monkeypatch.setattr(pipeline, "SIMULATED_CONDITIONS", ["mono"])
        run_command("calibrate", path, "--speech", speech, "--rooms", rooms, "--simulated-rooms", 3)
    return directory


def test_calibrate_changes_model_version(calibrated_directory, model):
    assert Model(calibrated_directory / "model.onnx").metadata.version != model.metadata.version


def test_calibrate_widens_intervals_for_mislabeled_room(calibrated_directory):
    before, after = (
        roomprint.estimate(EXAMPLES / "office-1.opus", model=path).rt60_mid_s
        for path in (None, calibrated_directory / "model.onnx")
    )
    assert np.log(after.high / after.low) > 1.5 * np.log(before.high / before.low)


def test_evaluate_scores_each_site_with_its_held_out_calibration(calibrated_directory, monkeypatch):
    config = pipeline.DataConfig(
        speech_directories=[calibrated_directory / "speech"],
        noise_directories=[],
        rooms_directory=calibrated_directory / "rooms",
        simulated_room_count=1,
        seed=1,
    )
    monkeypatch.setattr(
        pipeline, "evaluate_condition", lambda _predictions, _prior, calibrations: calibrations
    )
    path = calibrated_directory / "model.onnx"
    [actual] = pipeline.evaluate_model(path, config, ["mono"])
    assert actual == pipeline._load_held_out(path).calibrations
    assert Model(path).metadata.calibration not in actual


def test_evaluate_writes_report_and_plots(calibrated_directory, model, tmp_path):
    conditions = [part for name in ("pauses", "two-talkers") for part in ("--condition", name)]
    options = "--speech", calibrated_directory / "speech", "--simulated-rooms", 4, "--out", tmp_path
    run_command("evaluate", model.path, *options, *conditions)
    row = next(line for line in (tmp_path / "report.md").read_text().splitlines() if "| pauses | 2 |" in line)
    error, constant_error = map(float, row.split("|")[3:5])
    assert error < constant_error / 2
    assert (tmp_path / "plots.png").read_bytes().startswith(b"\x89PNG")


def test_evaluate_rejects_unknown_condition(model):
    with pytest.raises(InputError, match=f"{next(iter(CONDITIONS))}.*got 'loud'"):
        pipeline.evaluate_model(model.path, None, ["loud"])
