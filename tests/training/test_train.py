from dataclasses import replace

import pytest
import torch

from roomprint import InputError
from roomprint_training.data.random_sampler import RandomTensorSampler
from roomprint_training.engine import loop
from roomprint_training.engine.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from roomprint_training.engine.loop import Schedule, TrainingTask, run_training_loop
from roomprint_training.estimator import train
from roomprint_training.estimator.config import TrainingConfig
from roomprint_training.estimator.data_loader import BatchLoader
from roomprint_training.estimator.networks import Architecture
from roomprint_training.estimator.train import DataSources, compute_loss, train_estimator
from roomprint_training.estimator.validation import compute_validation_errors
from support.corpus import write_speech_corpus
from support.room_pool import CPU, build_bare_room_pool, build_synthesizer

CONFIG = TrainingConfig(
    architecture="echo", preset="wide", steps=3, minutes=None, batch_rooms=2, pool_rooms=5, reuse=2, seed=0
)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    return DataSources(
        speech=[write_speech_corpus(tmp_path_factory.mktemp("speech"))], noise=[], worker_count=1
    )


@pytest.fixture(scope="module")
def saved_checkpoints(sources, tmp_path_factory):
    """Those of a run that is interrupted after its first step and resumed, and then of a second run."""
    directory, saved = tmp_path_factory.mktemp("runs"), []

    def save_and_interrupt(checkpoint, path):
        save_checkpoint(checkpoint, path)
        saved.append(load_checkpoint(path))
        if checkpoint.step == 1:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loop, "SAVE_INTERVAL_S", 0)
        patch.setattr(loop, "save_checkpoint", save_and_interrupt)
        patch.setattr(train, "VALIDATION_BATCH_COUNT", 1)
        with pytest.raises(KeyboardInterrupt):
            train_estimator(CONFIG, sources, directory / "first.pt")
        train_estimator(CONFIG, sources, directory / "first.pt")
        with pytest.raises(KeyboardInterrupt):
            train_estimator(CONFIG, sources, directory / "second.pt")
    return saved


def test_train_estimator_resumes_after_interruption(saved_checkpoints):
    assert [checkpoint.step for checkpoint in saved_checkpoints[:3]] == [1, 2, 3]
    assert saved_checkpoints[2].optimisers[1]["state"][0]["step"] == 3


def test_train_estimator_is_deterministic(saved_checkpoints):
    first, second = saved_checkpoints[0], saved_checkpoints[3]
    assert torch.equal(first.weights["merge.weight"], second.weights["merge.weight"])


def test_train_estimator_rejects_checkpoint_of_other_options(sources, tmp_path):
    save_checkpoint(Checkpoint(vars(CONFIG)), tmp_path / "run.pt")
    with pytest.raises(InputError, match="resume"):
        train_estimator(replace(CONFIG, seed=1), sources, tmp_path / "run.pt")


@pytest.mark.parametrize(("preset", "is_kept"), [("wide", True), ("paper", False)])
def test_train_estimator_keeps_prior_and_statistics_when_refining(
    preset, is_kept, sources, tmp_path, monkeypatch
):
    monkeypatch.setattr(train, "VALIDATION_BATCH_COUNT", 1)
    weights = Architecture.ECHO.build_network().state_dict()
    save_checkpoint(Checkpoint({"preset": preset}, weights), tmp_path / "start.pt")
    config = replace(CONFIG, steps=1, rate_scale=0.1)
    train_estimator(config, sources, tmp_path / "run.pt", tmp_path / "start.pt")
    actual = load_checkpoint(tmp_path / "run.pt").weights
    assert torch.equal(actual["prior_mean"], weights["prior_mean"]) == is_kept
    assert torch.equal(actual["stem.1.running_mean"], weights["stem.1.running_mean"])


def test_codec_adaptation_starts_from_its_teacher(sources, tmp_path, monkeypatch):
    monkeypatch.setattr(train, "VALIDATION_BATCH_COUNT", 1)
    config, path = replace(CONFIG, steps=2, rate_scale=0.04), tmp_path / "run.pt"
    with pytest.raises(InputError, match="--start-from"):
        train_estimator(config, sources, path, adapts_to_codecs=True)
    weights = Architecture.ECHO.build_network().state_dict()
    save_checkpoint(Checkpoint(vars(CONFIG), weights), tmp_path / "start.pt")
    train_estimator(config, sources, path, tmp_path / "start.pt", adapts_to_codecs=True)
    actual = load_checkpoint(path).weights
    assert 0 < (actual["merge.weight"] - weights["merge.weight"]).abs().max() < 0.01
    assert torch.equal(actual["envelope_output.weight"], weights["envelope_output.weight"])  # needs labels
    with pytest.raises(InputError, match="resume"):
        train_estimator(config, sources, path, tmp_path / "start.pt")


def test_training_loop_fits_one_batch(tmp_path):
    torch.manual_seed(0)
    network = Architecture.ECHO.build_network()
    pool = build_bare_room_pool(8, tmp_path)
    rooms, _ = pool.sample_rooms(RandomTensorSampler.from_seed(0, 50, CPU))
    network.prior_variance, network.prior_mean = torch.var_mean(rooms.latent_parameters, dim=0)
    synthesizer = build_synthesizer()
    batch = BatchLoader(network, synthesizer, pool, 4).synthesize_batch(0, 20_480)

    with torch.no_grad():
        before = compute_validation_errors(network.eval(), [batch])
    task = TrainingTask(
        network, network.build_optimizers(), lambda: batch, lambda b: compute_loss(network, b)
    )
    run_training_loop(task, Schedule(steps=40, rate_scale=0.3), Checkpoint({}), tmp_path / "run.pt")
    with torch.no_grad():
        after = compute_validation_errors(network, [batch])
    assert all(after[name] < 0.5 * before[name] for name in ("RT60", "size", "C50", "SNR")), (before, after)
