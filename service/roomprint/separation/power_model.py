"""The network that corrects the sources' powers, and its input features."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

from roomprint.array_types import Floats
from roomprint.errors import ModelError
from roomprint.onnx_session import get_bundled_model_path, open_session
from roomprint.separation.hermitian import ADJUGATE_SIGNS, compute_determinant, mix_planes

FILE_NAME = "separation.onnx"
INPUT_NAME = "cues"
FEATURE_VERSION_KEY = "roomprint_feature_version"  # in the ONNX metadata
FEATURE_VERSION = "power-1"  # changes whenever `compute_features` does
UNVERSIONED_FEATURE_VERSION = "power-1"  # of the models that version 0.1.0 exported
FEATURE_COUNT = 8
MAX_FREQUENCY_HZ = 4000  # speech has little energy above it
MAX_THREAD_COUNT = 2
BIN_MULTIPLE = 16  # the network's downsampling factor along frequency


def compute_features(
    outer_products: Floats, covariances: Floats, masks: Floats, posterior_powers: Floats, powers: Floats
) -> Floats:
    """Compute the network's input from the state of the classical separator.

    Args:
        outer_products: Shape (4, bins, frames).
        covariances: Shape (bins, sources, 4).
        masks: The mixture model's masks, shape (sources, bins, frames).
        posterior_powers: The powers before smoothing, shape (sources, bins, frames).
        powers: The powers after smoothing, shape (sources, bins, frames).

    Returns:
        Shape (sources, FEATURE_COUNT, bins, frames), each scaled to roughly [-2, 2].
    """
    outer_products, covariances, posterior_powers, powers = (
        np.asarray(array, np.float32) for array in (outer_products, covariances, posterior_powers, powers)
    )
    adjugates, source_count = covariances * ADJUGATE_SIGNS, len(powers)
    inverse_power = 1 / (outer_products[0] + 1e-7)
    fractions = posterior_powers * inverse_power
    distances = adjugates @ covariances.swapaxes(1, 2) + 9 * np.eye(source_count, dtype=np.float32)
    features = np.empty((source_count, FEATURE_COUNT, *powers.shape[1:]), np.float32)
    features[:, 0] = np.log(inverse_power) / -4
    features[:, 1] = np.log(fractions + 1e-5) / 2 + 1
    features[:, 2] = np.log(np.abs(fractions.sum(axis=0) - fractions) + 1e-5) / 2 + 1
    features[:, 3] = np.log(powers / powers.sum(axis=0) + 1e-5) / 2 + 1
    features[:, 4] = 2 * masks - 1
    features[:, 5] = np.log(np.abs(mix_planes(adjugates, outer_products) * inverse_power) + 1e-5) / 2 + 1
    features[:, 6] = np.log(np.abs(distances.min(axis=2)) + 1e-5).T[..., None] / 2 + 1
    features[:, 7] = np.log(np.abs(compute_determinant(covariances.T)) + 1e-5)[..., None] / 3 + 1.5
    return features


def count_corrected_bins(frequencies_hz: Floats) -> int:
    """Count the lowest bins, whose powers the network corrects.

    Args:
        frequencies_hz: The ascending bin frequencies.

    Returns:
        A multiple of `BIN_MULTIPLE`.
    """
    return int(np.searchsorted(frequencies_hz, MAX_FREQUENCY_HZ, "right")) // BIN_MULTIPLE * BIN_MULTIPLE


def open_versioned_session(
    path: Path, feature_version: str, keeps_memory: bool = False
) -> onnxruntime.InferenceSession:
    """Load one of the separator's networks.

    Args:
        path: An ONNX file.
        feature_version: The version of the features that the caller computes.
        keeps_memory: Whether to keep the largest run's memory, which makes later runs faster.

    Returns:
        The session.

    Raises:
        ModelError: If the file cannot be loaded, or was exported for other features.
    """
    session = open_session(path, keeps_memory)
    actual = session.get_modelmeta().custom_metadata_map.get(FEATURE_VERSION_KEY, UNVERSIONED_FEATURE_VERSION)
    if actual != feature_version:
        raise ModelError(
            f"{path} has feature version {actual!r}, expected {feature_version!r}. "
            "Train it again with this version of roomprint-train."
        )
    return session


@cache
def load_power_model() -> onnxruntime.InferenceSession:
    """Load the bundled network once.

    Returns:
        The session.
    """
    return open_versioned_session(get_bundled_model_path(FILE_NAME), FEATURE_VERSION, keeps_memory=True)


@cache
def _get_executor(process_id: int) -> ThreadPoolExecutor:
    """Return the persistent pool of `process_id`. A forked process lacks its parent's threads."""
    return ThreadPoolExecutor(MAX_THREAD_COUNT, "power_model")


def predict_power_gains(features: Floats) -> Floats:
    """Run the network on each source.

    Args:
        features: Shape (sources, FEATURE_COUNT, bins, frames).

    Returns:
        Factors on the powers, shape (sources, bins, frames).
    """
    session = load_power_model()

    def predict_gains(source: Floats) -> Floats:
        return np.exp(session.run(None, {INPUT_NAME: source[None]})[0][0])  # ONNX Runtime releases the GIL

    return np.array(list(_get_executor(os.getpid()).map(predict_gains, features)))
