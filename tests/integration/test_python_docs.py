import inspect
import re

import pytest

import roomprint
from support.audio import EXAMPLES

REFERENCE = (EXAMPLES.parent / "docs" / "python.md").read_text("utf-8")


def test_python_reference_examples_run(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", REFERENCE, re.DOTALL)), {})
    assert {path.name for path in tmp_path.glob("*.wav")} >= {"left.wav", "talker-1.wav"}


@pytest.mark.parametrize("name", [name for name in roomprint.__all__ if name.islower()])
def test_python_reference_lists_every_parameter(name):
    [signature] = re.findall(rf"^`{name}\((.*?)\)`", REFERENCE, re.MULTILINE)
    documented = [
        parameter.partition("=")[0].lstrip("*") for parameter in signature.split(", ") if parameter != "*"
    ]
    assert documented == list(inspect.signature(getattr(roomprint, name)).parameters)
