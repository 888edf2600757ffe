import numpy as np
import pytest
import torch

import roomprint
from roomprint.estimation.features import FEATURE_SETS
from roomprint.estimation.model import Model
from roomprint_training.data.recording_synthesis import Labels
from roomprint_training.engine.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from roomprint_training.estimator import commands, export
from roomprint_training.estimator.export import export_model, measure_parity_error
from roomprint_training.estimator.networks import Architecture
from roomprint_training.estimator.train import build_network
from support.audio import EXAMPLES, load_example


def make_checkpoint(architecture):
    torch.manual_seed(0)
    network = architecture.build_network()
    *_, output_bias = network.out.parameters()
    output_bias.data[-2] = 9  # the speech logit
    return Checkpoint({"architecture": architecture.value}, network.state_dict())


@pytest.fixture(scope="module", params=Architecture)
def exported(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "model.onnx"
    return request.param, path, export_model(make_checkpoint(request.param), path)


def test_export_matches_torch_and_can_be_served(exported):
    architecture, path, parity_error = exported
    assert parity_error < 0.005 < 0.05 < measure_parity_error(architecture.build_network().eval(), path)
    assert str(EXAMPLES.parent).encode() not in path.read_bytes()
    assert roomprint.estimate(EXAMPLES / "office-1.opus", model=path).observations == 1


def test_export_keeps_existing_model_if_parity_fails(tmp_path, monkeypatch):
    path = tmp_path / "model.onnx"
    path.write_bytes(b"previous model")
    monkeypatch.setattr(export, "MAX_PARITY_ERROR", 0)
    with pytest.raises(roomprint.InputError, match="differs from the checkpoint"):
        export_model(make_checkpoint(Architecture.PAPER_MONO), path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"previous model"]


def test_export_writes_small_checkpoint_that_matches_model(tmp_path):
    checkpoint, model, weights = (tmp_path / name for name in ("run.pt", "model.onnx", "weights.pt"))
    save_checkpoint(make_checkpoint(Architecture.PAPER_MONO), checkpoint)
    commands.export(checkpoint, model, weights)
    assert weights.stat().st_size < 0.6 * checkpoint.stat().st_size
    assert measure_parity_error(build_network(load_checkpoint(weights)).eval(), model) < 0.005


@pytest.mark.parametrize("names", [("run.pt", "weights.pt"), ("model.onnx", "run.pt"), ("same", "same")])
def test_export_does_not_overwrite_checkpoint_or_model(tmp_path, names):
    (checkpoint := tmp_path / "run.pt").write_bytes(b"checkpoint")
    with pytest.raises(roomprint.InputError, match=r"also an input|must differ"):
        commands.export(checkpoint, *(tmp_path / name for name in names), force=True)
    assert checkpoint.read_bytes() == b"checkpoint"


def test_bundled_weights_match_bundled_model():
    network = build_network(load_checkpoint(EXAMPLES.parent / "models" / "roomprint.pt")).eval()
    assert measure_parity_error(network, Model().path) < 0.005


def test_export_rejects_checkpoint_of_other_network(tmp_path):
    with pytest.raises(roomprint.InputError, match="architecture='decay'"):
        export_model(
            Checkpoint({"architecture": "decay"}, {"weight": torch.zeros(1)}), tmp_path / "model.onnx"
        )


def test_paper_network_has_published_parameter_count():
    count = sum(weights.numel() for weights in Architecture.PAPER.build_network().parameters())
    assert count == pytest.approx(3.2e6, rel=0.02)


def test_paper_network_loss_lowers_variance_that_would_stop_learning():
    network = Architecture.PAPER.build_network()
    log_variance = torch.full((4, 14), 5.0, requires_grad=True)
    output = network.pack_likelihood(torch.zeros(4, 14), log_variance, torch.full((4, 14), -torch.inf))
    labels = Labels(torch.full((1, 14), 1.5), None, None, None, None)
    network.compute_room_losses((output,), labels).sum().backward()
    assert (log_variance.grad > 0).all()


def test_paper_network_loss_is_gaussian_negative_log_likelihood():
    network = Architecture.PAPER.build_network()
    network.prior_variance.fill_(1e6)
    output = torch.tensor([3.0, 2.0, 0.0])[:, None].expand(4, 3, 14)
    loss = network.compute_room_losses((output,), Labels(torch.zeros(1, 14), *[None] * 4))
    assert loss.item() == pytest.approx((np.log(2) + 9 / 2) / 2, rel=1e-4)


@pytest.mark.parametrize("feature_set", FEATURE_SETS)
def test_features_are_equal_in_torch_and_numpy(feature_set):
    audio = np.ascontiguousarray(load_example("classroom-1.opus")[:48_000].T[None], np.float32)
    expected, actual = FEATURE_SETS[feature_set](audio), FEATURE_SETS[feature_set](torch.from_numpy(audio))
    for name in expected:
        assert np.abs(actual[name].numpy() - expected[name]).mean() < 1e-3
