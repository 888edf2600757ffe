import onnx
import pytest

from roomprint.errors import ModelError
from roomprint.onnx_session import get_bundled_model_path
from roomprint.separation import power_model


def test_open_versioned_session_rejects_other_feature_version():
    with pytest.raises(ModelError, match="expected 'power-0'"):
        power_model.open_versioned_session(get_bundled_model_path(power_model.FILE_NAME), "power-0")


def test_open_versioned_session_loads_export_without_feature_version(tmp_path):
    model = onnx.load(get_bundled_model_path(power_model.FILE_NAME))
    del model.metadata_props[:]
    onnx.save(model, tmp_path / "model.onnx")
    session = power_model.open_versioned_session(tmp_path / "model.onnx", power_model.FEATURE_VERSION)
    assert session.get_inputs()[0].name == power_model.INPUT_NAME
