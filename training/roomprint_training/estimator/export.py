"""Exports an estimator's checkpoint as an ONNX model that the service loads."""

import hashlib
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper
from torch import Tensor, nn

from roomprint.errors import ModelError
from roomprint.estimation.features import FEATURE_SETS, SAMPLE_RATE_HZ, SETTINGS
from roomprint.estimation.model import METADATA_KEY, Metadata
from roomprint.file_io import open_atomic_writer, replace_atomically
from roomprint.onnx_session import open_session
from roomprint_training.engine.checkpoint import Checkpoint
from roomprint_training.engine.onnx_export import to_onnx
from roomprint_training.estimator.networks.base import Network
from roomprint_training.estimator.train import build_network

MAX_PARITY_ERROR = 0.02  # in prior standard deviations; float16 weights cause a tenth of that
PARITY_SAMPLE_COUNT = 70_001  # differs from the exported length


class _ExportedOutputs(nn.Module):
    """Drops the auxiliary outputs."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.network(*inputs)[: len(self.network.output_names)])


def _build_example_inputs(network: Network, sample_count: int) -> dict[str, Tensor]:
    rng = np.random.default_rng(sample_count)
    bursts = rng.standard_normal((1, 2, sample_count)) * np.exp(-(np.arange(sample_count) % 5000) / 1000)
    features = FEATURE_SETS[network.feature_set](bursts.astype(np.float32))
    return {name: torch.tensor(np.ascontiguousarray(features[name])) for name in network.input_names}


def save_model(
    model: onnx.ModelProto, metadata: Metadata, path: Path, extra_properties: dict[str, str] | None = None
) -> None:
    """Write a model atomically, under a version that is a hash of its weights and calibration.

    Args:
        model: The ONNX model, whose metadata is replaced.
        metadata: The metadata to store.
        path: The output file.
        extra_properties: More ONNX metadata entries.
    """
    content = model.graph.SerializeToString() + metadata.calibration.model_dump_json().encode()
    version = f"{metadata.training['architecture']}-{hashlib.sha256(content).hexdigest()[:10]}"
    stored = metadata.model_copy(update={"version": version}).model_dump_json()
    helper.set_model_props(model, {METADATA_KEY: stored, **(extra_properties or {})})
    with open_atomic_writer(path) as file:
        file.write(model.SerializeToString())


def measure_parity_error(network: Network, path: Path) -> float:
    """Return the largest difference between the means of `network` and the ONNX file, in prior deviations."""
    inputs = _build_example_inputs(network, PARITY_SAMPLE_COUNT)
    actual = open_session(path).run(None, {name: part.numpy() for name, part in inputs.items()})[0]
    with torch.no_grad():
        difference = network(*inputs.values())[0] - torch.from_numpy(actual)
    return float((difference[0, 0] / network.prior_variance.sqrt()).abs().max())


def export_model(checkpoint: Checkpoint, path: Path) -> float:
    """Write an uncalibrated model. An existing file is replaced only after the parity check.

    Args:
        checkpoint: An estimator's checkpoint.
        path: The output file.

    Returns:
        The result of `measure_parity_error`.

    Raises:
        ModelError: If that exceeds `MAX_PARITY_ERROR`.
    """
    network = build_network(checkpoint).eval()
    inputs = _build_example_inputs(network, 3 * SAMPLE_RATE_HZ)
    time_axes = {
        name: [inputs[name].ndim - 1] for name in network.input_names[: network.temporal_input_count]
    }
    model = to_onnx(_ExportedOutputs(network).eval(), inputs, time_axes, list(network.output_names))
    metadata = Metadata(
        version="",
        feature_set=network.feature_set,
        feature_settings=SETTINGS,
        prior_mean=network.prior_mean.tolist(),
        prior_variance=network.prior_variance.tolist(),
        training={**checkpoint.recipe, "steps": checkpoint.step, "recordings": checkpoint.recordings},
    )
    with replace_atomically(path) as temporary_path:
        save_model(model, metadata, temporary_path)
        error = measure_parity_error(network, temporary_path)
        if not error < MAX_PARITY_ERROR:
            raise ModelError(
                f"The exported model differs from the checkpoint by {error:.3g}, and the limit is "
                f"{MAX_PARITY_ERROR}. {path} was not written. Check that training did not diverge."
            )
    return error
