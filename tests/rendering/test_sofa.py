import io

import h5py
import numpy as np
import pytest

import roomprint
from roomprint.rendering.sofa import read_sofa
from support.sofa import SOFA_DELAY_SAMPLES, encode_sofa

CARTESIAN = {"position_type": "cartesian", "SourcePosition": [[2, 0, 0], [0, 2, 0], [-2, 0, 0], [0, -2, 0]]}


@pytest.mark.parametrize("overrides", [{}, CARTESIAN])
@pytest.mark.parametrize("rate_factor", [1, 3])
def test_sofa_delays_are_rendered_at_output_rate(tmp_path, overrides, rate_factor):
    (path := tmp_path / "head.sofa").write_bytes(encode_sofa(**overrides))
    scene = roomprint.Scene(source_m=(0, -3.43, 0), microphones_m=[(0, 0, 0)])
    wet, _ = roomprint.auralize(([0.5], 16_000 * rate_factor), scene, format="binaural", hrtf=path)
    expected = (160 + np.array([0.5, -0.5]) * SOFA_DELAY_SAMPLES) * rate_factor
    assert wet.argmax(axis=0).tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ({"convention": "SingleRoomDRIR"}, "SingleRoomDRIR"),
        ({"IR": None}, "Data.IR"),
        ({"IR": np.ones((4, 3, 8))}, "Data.IR must have shape"),
        ({"IR": np.zeros((4, 2, 8))}, "silent"),
        ({"IR": np.full((4, 2, 8), np.nan)}, "NaN"),
        ({"IR": "text"}, "no numbers"),
        ({"Delay": [1, 2, 3]}, "Data.Delay"),
        ({"Delay": [[0, 4000]]}, "onsets"),
        ({"SamplingRate": [48]}, "got 48"),
        ({"SourcePosition": [[0, 0, 1]]}, "SourcePosition"),
    ],
)
def test_read_sofa_rejects_invalid_variables(overrides, cause):
    with pytest.raises(roomprint.InputError, match=cause):
        read_sofa(io.BytesIO(encode_sofa(**overrides)))


@pytest.mark.parametrize("length", [0, 7, 1000])
def test_read_sofa_rejects_truncated_file(length):
    with pytest.raises(roomprint.InputError, match="not a readable SOFA file"):
        read_sofa(io.BytesIO(encode_sofa()[:length]))


def test_read_sofa_does_not_follow_external_link(tmp_path):
    (path := tmp_path / "other.sofa").write_bytes(encode_sofa())
    with pytest.raises(roomprint.InputError, match="does not contain"):
        read_sofa(io.BytesIO(encode_sofa(IR=h5py.ExternalLink(path, "Data.IR"))))


def test_read_sofa_does_not_read_external_storage(tmp_path):
    np.ones(64, np.float32).tofile(path := tmp_path / "samples")
    with h5py.File(file := io.BytesIO(encode_sofa(IR=None)), "r+") as sofa:
        sofa.create_dataset("Data.IR", (4, 2, 8), "f4", external=[(path, 0, 256)])
    with pytest.raises(roomprint.InputError, match="does not contain"):
        read_sofa(file)


def test_read_sofa_rejects_oversized_variable_before_reading():
    with h5py.File(file := io.BytesIO(encode_sofa(IR=None)), "r+") as sofa:
        sofa.create_dataset("Data.IR", (4, 2, 2**23), "f4", chunks=(1, 1, 64))
    with pytest.raises(roomprint.InputError, match="at most 33,554,432 values"):
        read_sofa(file)
