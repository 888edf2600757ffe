"""Writes the separation's networks as ONNX files, with a feature version and a parity check."""

from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from roomprint.errors import ModelError
from roomprint.file_io import replace_atomically
from roomprint.separation.power_model import FEATURE_VERSION_KEY, open_versioned_session
from roomprint_training.engine.onnx_export import to_onnx

MAX_FLOAT16_ERROR = 0.02  # RMS, relative to the output's


def save_verified_model(
    model: onnx.ModelProto,
    feature_version: str,
    features: Tensor,
    expected: Tensor,
    max_error: float,
    path: Path,
) -> None:
    """Replace `path` with `model` if ONNX Runtime reproduces the torch network's output.

    Args:
        model: A model with one input and one output.
        feature_version: The version of the features that it takes.
        features: An example input.
        expected: The torch network's output for `features`.
        max_error: The largest RMS difference, relative to the RMS of `expected`.
        path: The ONNX file.

    Raises:
        ModelError: If the outputs differ by more than `max_error`. `path` is then unchanged.
    """
    onnx.helper.set_model_props(model, {FEATURE_VERSION_KEY: feature_version})
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(model.SerializeToString())
        session = open_versioned_session(temporary_path, feature_version)
        [actual] = session.run(None, {session.get_inputs()[0].name: features.numpy()})
        error = np.linalg.norm(actual - expected.numpy()) / np.linalg.norm(expected.numpy())
        if not error <= max_error:
            raise ModelError(
                f"The exported model differs from the network by a relative error of {error:.3g}, "
                f"above the limit of {max_error}. {path} was not changed."
            )


def export_unet(
    network: nn.Module, input_name: str, feature_version: str, features: Tensor, path: Path
) -> None:
    """Export a U-Net for any bin and frame count.

    Args:
        network: The network. It is moved to the CPU.
        input_name: The name under which the service passes the features.
        feature_version: The version of the features.
        features: Real features, shape (1, inputs, bins, frames). Parity is checked on a shorter part
            than is traced.
        path: The ONNX file.
    """
    network, features = network.cpu().eval(), features.float().cpu().contiguous()
    model = to_onnx(network, {input_name: features}, {input_name: [2, 3]}, ["output"])
    shorter = features[..., 3:].contiguous()
    with torch.no_grad():
        save_verified_model(model, feature_version, shorter, network(shorter), MAX_FLOAT16_ERROR, path)
