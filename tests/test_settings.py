import traceback

import pytest

from roomprint.errors import InputError
from roomprint.settings import load_settings


@pytest.mark.parametrize(
    ("name", "value"),
    [("API_KEYS", ","), ("API_KEYS", " "), ("QUEUE_LENGTH", "0"), ("MODEL", "none.onnx")],
)
def test_load_settings_names_invalid_variable(monkeypatch, name, value):
    monkeypatch.setenv(f"ROOMPRINT_{name}", value)
    with pytest.raises(InputError, match=f"ROOMPRINT_{name}"):
        load_settings()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("API_KEYS", "a hunter2"),
        ("API_KEYS", "hunter2,"),
        ("API_KEYS", "hunter2,owner:hunter2"),
        ("QUEUE_LENGTH", "hunter2"),
        ("MODEL", "hunter2.onnx"),
    ],
)
def test_load_settings_omits_invalid_value(monkeypatch, name, value):
    monkeypatch.setenv(f"ROOMPRINT_{name}", value)
    with pytest.raises(InputError) as caught:
        load_settings()
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
