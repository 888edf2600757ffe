import json

import numpy as np
import onnx
import pytest

from roomprint.errors import ModelError
from roomprint.estimation.model import METADATA_KEY, Model
from roomprint.estimation.segmentation import MAX_SEGMENT_SAMPLE_COUNT, split_segments


def write_edited_model(model, path, changes):
    proto = onnx.load(model.path)
    onnx.helper.set_model_props(proto, {METADATA_KEY: json.dumps(model.metadata.model_dump() | changes)})
    onnx.save(proto, path)
    return path


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"feature_settings": {"version": 1}}, "Train it again"),
        ({"feature_set": "unknown"}, "feature_set='unknown'"),
        ({"calibrations": {}}, "was not made by"),
        ({"calibration": {"slopes": []}}, "was not made by"),
    ],
)
def test_model_rejects_incompatible_metadata(model, tmp_path, changes, message):
    with pytest.raises(ModelError, match=message):
        Model(write_edited_model(model, tmp_path / "model.onnx", changes))


def test_model_rejects_file_that_is_not_onnx(tmp_path):
    (tmp_path / "model.onnx").write_text("text")
    with pytest.raises(ModelError, match="not an ONNX model"):
        Model(tmp_path / "model.onnx")


def test_split_segments_keeps_sound_and_drops_surrounding_silence():
    sound = np.random.default_rng(0).standard_normal((2, 700_000), np.float32)
    blocks = np.array_split(np.pad(sound, [(0, 0), (500_000, 500_000)]), 26, axis=1)
    lengths = [segment.shape[1] for segment in split_segments(blocks)]
    assert sum(lengths) == pytest.approx(700_000, abs=10)
    assert max(lengths) <= MAX_SEGMENT_SAMPLE_COUNT
