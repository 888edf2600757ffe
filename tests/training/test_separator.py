from dataclasses import replace

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from roomprint.errors import ModelError
from roomprint.separation import enhancement, power_model
from roomprint_training.cli import app
from roomprint_training.data.corpus import Split
from roomprint_training.engine import loop
from roomprint_training.engine.checkpoint import load_checkpoint
from roomprint_training.engine.onnx_export import to_onnx
from roomprint_training.engine.optimizers import build_muon_optimizers, run_optimizer_step
from roomprint_training.separation import enhancer, train
from roomprint_training.separation.config import RunConfig
from roomprint_training.separation.dataset import Batch, build_example
from roomprint_training.separation.export import save_verified_model
from roomprint_training.separation.network import ENHANCEMENT_CONFIG, PowerNetwork, UNet
from support.corpus import write_speech_corpus


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    directory = tmp_path_factory.mktemp("separator")
    return RunConfig(
        speech_directories=(write_speech_corpus(directory),),
        noise_directories=(),
        checkpoint_path=directory / "run.checkpoint",
        start_from=None,
        minutes=1,
        batch_size=1,
        validation_size=1,
        worker_count=1,
        seed=0,
    )


def measure_loss_reduction(network, compute_loss, batch, learning_rate):
    optimizers, initial = (
        build_muon_optimizers(network, learning_rate, 0),
        compute_loss(network, batch).item(),
    )
    for _ in range(30):
        run_optimizer_step(network, optimizers, compute_loss(network, batch))
    return initial - compute_loss(network, batch).item()


def test_power_network_learns_through_wiener_filter(config):
    torch.manual_seed(0)
    batch = Batch(*map(torch.from_numpy, build_example(config, Split.TRAIN, 1))).crop_planes(
        slice(96), slice(41)
    )
    assert measure_loss_reduction(PowerNetwork(), train._compute_loss, batch, 0.02) > 1


def test_enhancement_network_learns_on_synthesized_batch(config):
    torch.manual_seed(0)
    synthesizer = enhancer.build_synthesizer(
        config, Split.TRAIN, enhancer.simulate_shard(0, 0), torch.device("cpu")
    )
    batch = enhancer.Batch(*(tensor[..., :64, :48] for tensor in synthesizer.synthesize_batch(1)))
    assert measure_loss_reduction(UNet(ENHANCEMENT_CONFIG), enhancer._compute_loss, batch, 0.003) > 1


def test_train_separator_checkpoints_before_interruption(config, tmp_path, monkeypatch):
    save_checkpoint = loop.save_checkpoint

    def save_and_interrupt(*arguments):
        save_checkpoint(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(loop, "SAVE_INTERVAL_S", 0)
    monkeypatch.setattr(loop, "save_checkpoint", save_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        train.train_separator(replace(config, checkpoint_path=tmp_path / "run"), tmp_path / "model.onnx")
    assert load_checkpoint(tmp_path / "run").step == 1


@pytest.mark.parametrize(("command", "module"), [("separator", power_model), ("enhancer", enhancement)])
def test_training_command_exports_model_for_any_length(config, tmp_path, command, module):
    path, options = (
        tmp_path / "model.onnx",
        ["--minutes", "0.001", "--scored-mixtures", "1", "--workers", "1"],
    )
    arguments = [command, str(path), "--speech", str(config.speech_directories[0]), *options]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    session = power_model.open_versioned_session(path, module.FEATURE_VERSION)
    for frame_count in (7, 10):
        [output] = session.run(None, {module.INPUT_NAME: np.ones((1, 8, 48, frame_count), np.float32)})
        assert output.shape[-2:] == (48, frame_count)


def test_save_verified_model_keeps_old_file_if_parity_fails(tmp_path):
    (path := tmp_path / "model.onnx").write_text("old")
    features = torch.ones(3)
    model = to_onnx(torch.nn.ReLU().eval(), {"features": features}, {}, ["output"])
    with pytest.raises(ModelError, match="relative error"):
        save_verified_model(model, "version", features, 1.1 * features, 0.02, path)
    assert path.read_text() == "old"
