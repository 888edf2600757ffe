"""Reads HRTFs from SOFA files (AES69) of the SimpleFreeFieldHRIR convention."""

from functools import cache
from importlib import resources
from typing import Any, BinaryIO, cast

import h5py
import numpy as np

from roomprint.array_types import Floats
from roomprint.errors import InputError, LimitError
from roomprint.rendering.hrtf import Hrtf
from roomprint.rendering.receivers import compute_direction

CONVENTION = "SimpleFreeFieldHRIR"
MAX_VALUE_COUNT = 2**25  # per variable: 16,384 directions of 1,024 samples
MAX_MEASUREMENT_COUNT = 20_000
SAMPLE_RATE_LIMITS_HZ = (16_000, 192_000)


def _read_text(node: Any, name: str) -> str:
    return str(np.asarray(node.attrs.get(name, "")).astype(str))


def _read_variable(sofa: h5py.File, name: str) -> Floats:
    # HDF5 links, virtual datasets and external storage can refer to other files, so none is followed.
    variable = sofa[name] if isinstance(sofa.get(name, getlink=True), h5py.HardLink) else None
    if not isinstance(variable, h5py.Dataset) or variable.is_virtual or variable.external:
        raise InputError(f"The SOFA file does not contain the variable {name}. Export it again.")
    if variable.dtype.kind not in "fiu" or not variable.size:
        raise InputError(f"The SOFA variable {name} holds no numbers. Export the file again.")
    if (value_count := max(variable.size, np.prod(variable.chunks or 1))) > MAX_VALUE_COUNT:
        raise LimitError(
            f"The SOFA variable {name} must have at most {MAX_VALUE_COUNT:,} values, got {value_count:,}. "
            "Shorten the impulse responses, or use fewer directions."
        )
    if not np.isfinite(values := variable.astype(np.float32)[()]).all():
        raise InputError(f"The SOFA variable {name} holds NaN or infinite values. Export the file again.")
    return values


def _read_source_positions_m(sofa: h5py.File, measurement_count: int) -> Floats:
    positions = _read_variable(sofa, "SourcePosition").astype(float)
    if positions.shape != (measurement_count, 3):
        raise InputError(f"SourcePosition must have shape ({measurement_count}, 3), got {positions.shape}.")
    if _read_text(sofa["SourcePosition"], "Type").lower() != "cartesian":
        radii_m = np.where(positions[:, 2:] > 0, positions[:, 2:], 1)
        positions = compute_direction(*np.radians(positions[:, :2].T)) * radii_m
    if not positions.any(axis=1).all():
        raise InputError("SourcePosition contains the origin, which has no direction. Export the file again.")
    return positions


def _build_hrtf(sofa: h5py.File) -> Hrtf:
    if (convention := _read_text(sofa, "SOFAConventions")) != CONVENTION:
        raise InputError(f"SOFAConventions must be {CONVENTION}, got {convention!r:.60}. Convert the file.")
    hrirs = _read_variable(sofa, "Data.IR")
    if hrirs.ndim != 3 or hrirs.shape[1] != 2 or len(hrirs) > MAX_MEASUREMENT_COUNT:
        raise InputError(
            f"Data.IR must have shape (at most {MAX_MEASUREMENT_COUNT:,}, 2, samples), got {hrirs.shape}."
        )
    if (silent_count := (~hrirs.any(axis=2)).sum()) > 0:
        raise InputError(f"Data.IR has {silent_count} silent impulse responses. Remove those directions.")
    delay_samples = _read_variable(sofa, "Data.Delay")
    if delay_samples.shape not in ((1, 2), hrirs.shape[:2]):
        raise InputError(
            f"Data.Delay must have shape (1, 2) or {hrirs.shape[:2]}, got {delay_samples.shape}."
        )
    sample_rate_hz = float(_read_variable(sofa, "Data.SamplingRate").flat[0])
    low_hz, high_hz = SAMPLE_RATE_LIMITS_HZ
    if not low_hz <= sample_rate_hz <= high_hz:
        raise InputError(f"Data.SamplingRate must be between {low_hz} and {high_hz}, got {sample_rate_hz:g}.")
    return Hrtf(hrirs, _read_source_positions_m(sofa, len(hrirs)), delay_samples, sample_rate_hz)


def read_sofa(file: BinaryIO) -> Hrtf:
    """Read an HRTF.

    Args:
        file: A seekable SOFA file.

    Returns:
        The HRTF.

    Raises:
        InputError: If the file is not a valid SimpleFreeFieldHRIR file, or is too large.
    """
    try:
        with h5py.File(file, "r") as sofa:
            return _build_hrtf(sofa)
    except InputError:
        raise
    except (OSError, KeyError, RuntimeError, TypeError, ValueError, OverflowError) as error:  # h5py's types
        raise InputError(f"The HRTF is not a readable SOFA file. Use one of {CONVENTION}.") from error


@cache
def load_bundled_hrtf() -> Hrtf:
    """Load the MIT KEMAR measurements of Bill Gardner and Keith Martin; data/README.md has their terms.

    Returns:
        The HRTF, which is cached.
    """
    with (resources.files("roomprint.rendering") / "data" / "mit_kemar.sofa").open("rb") as file:
        return read_sofa(cast(BinaryIO, file))
