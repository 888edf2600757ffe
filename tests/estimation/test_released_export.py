"""Models that version 0.1.0 exported, represented by a graph with its inputs, outputs and metadata."""

import json

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import roomprint
from roomprint.audio.decoding import AudioBuffer
from roomprint.estimation.model import Model
from roomprint.estimation.speech import observe_speech
from support.audio import EXAMPLES, SAMPLE_RATE_HZ, load_example

CALIBRATION = {
    "slope": 1.0,
    "bias": 0.1,
    "own_scale": 1,
    "shared_scale": 1,
    "floor": 0,
    "position_share": 0.3,
    "spread": 1,
}
METADATA = {
    "version": "decay-0123456789",
    "feature_set": "decay",
    "feature_settings": {
        "version": 2,
        "rate_hz": 16000,
        "long_frame": 1536,
        "short_frame": 512,
        "map_bands": 32,
    },
    "prior_mean": [0.0] * 14,
    "prior_variance": [1.0] * 14,
    "calibration": {name: [value] * 14 for name, value in CALIBRATION.items()},
    "training": {"architecture": "decay"},
}
GRAPH = """
<ir_version: 10, opset_import: ["" : 20]>
released (float[1, 3, 32, frames] maps) => (float[1, 3, 14] evidence, float[1, 2] log_odds) {
    evidence = Identity(likelihood)
    log_odds = Identity(logits)
}
"""


@pytest.fixture
def released_path(tmp_path):
    model = onnx.parser.parse_model(GRAPH)
    constants = {"likelihood": [[[0.5] * 14, [1e-4] * 14, [1e-4] * 14]], "logits": [[8, -8]]}
    model.graph.initializer.extend(
        numpy_helper.from_array(np.float32(value), name) for name, value in constants.items()
    )
    onnx.helper.set_model_props(model, {"roomprint": json.dumps(METADATA)})
    onnx.save(model, tmp_path / "released.onnx")
    return tmp_path / "released.onnx"


def test_estimate_applies_calibration_of_released_export(released_path):
    actual = roomprint.estimate(*EXAMPLES.glob("classroom-*.opus"), model=released_path)
    assert actual.rt60_mid_s.value == pytest.approx(np.exp(0.4), rel=0.001)


def test_observe_speech_has_no_position_with_released_export(released_path):
    source = AudioBuffer(load_example("office-1.opus").T, SAMPLE_RATE_HZ)
    assert observe_speech(source, Model(released_path)).position is None
