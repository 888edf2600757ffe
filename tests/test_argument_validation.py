import pickle

import numpy as np
import pytest

import roomprint
from support.audio import EXAMPLES

RECORDING = EXAMPLES / "office-1.opus"


@pytest.fixture(scope="module")
def estimate():
    return roomprint.estimate(RECORDING)


@pytest.mark.parametrize(
    ("parameter", "call"),
    [
        ("use", lambda estimate: roomprint.assess(estimate, "kitchen")),
        ("occupants", lambda estimate: roomprint.assess(estimate, "classroom", occupants=2.5)),
        ("estimate", lambda _: roomprint.assess(RECORDING, "classroom")),
        ("second", lambda estimate: roomprint.compare(estimate, None)),
        ("dimensions_m", lambda _: roomprint.estimate(RECORDING, dimensions_m=(9, 7))),
        ("volume_m3", lambda _: roomprint.estimate(RECORDING, volume_m3=float("nan"))),
        ("method", lambda _: roomprint.separate(RECORDING, method="best")),
        ("sources", lambda _: roomprint.separate(RECORDING, sources="two")),
        ("treatment", lambda estimate: roomprint.estimated_response(estimate, 16_000, treatment="foam")),
    ],
)
def test_public_function_names_invalid_argument(estimate, parameter, call):
    with pytest.raises(roomprint.InputError, match=f"^{parameter}"):
        call(estimate)


def test_public_function_converts_string_to_enumeration(estimate):
    assert roomprint.assess(estimate, "classroom").use is roomprint.Use.CLASSROOM


def test_public_function_accepts_numpy_values():
    assert roomprint.estimate(RECORDING, dimensions_m=np.array([5, 4, 3])).volume_m3.value == 60


def test_every_public_name_can_be_pickled():
    for name in roomprint.__all__:
        assert pickle.loads(pickle.dumps(getattr(roomprint, name))) is getattr(roomprint, name)
