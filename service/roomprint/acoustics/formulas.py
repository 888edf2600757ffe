"""Sabine's and Eyring's reverberation formulas, in both directions.

All arguments broadcast against each other. Air absorption is not included: add `4 m V` to the
absorption area where it matters.
"""

from typing import TypeAlias

import numpy as np

from roomprint.acoustics.bands import SABINE_S_PER_M
from roomprint.array_types import Floats

FloatsLike: TypeAlias = Floats | float


def compute_sabine_rt60_s(volume_m3: FloatsLike, absorption_area_m2: FloatsLike) -> Floats:
    """Compute the reverberation time by Sabine's formula, `T = 0.161 V / A`.

    Args:
        volume_m3: Room volume.
        absorption_area_m2: Equivalent absorption area.

    Returns:
        RT60 in seconds.
    """
    return np.asarray(SABINE_S_PER_M * volume_m3 / absorption_area_m2)


def compute_sabine_absorption_area_m2(volume_m3: FloatsLike, rt60_s: FloatsLike) -> Floats:
    """Invert Sabine's formula, `A = 0.161 V / T`.

    Args:
        volume_m3: Room volume.
        rt60_s: Reverberation time.

    Returns:
        Equivalent absorption area in square meters.
    """
    return np.asarray(SABINE_S_PER_M * volume_m3 / rt60_s)


def compute_eyring_rt60_s(volume_m3: FloatsLike, surface_m2: FloatsLike, absorption: FloatsLike) -> Floats:
    """Compute the reverberation time by Eyring's formula, `T = 0.161 V / (-S ln(1 - a))`.

    Args:
        volume_m3: Room volume.
        surface_m2: Total surface area.
        absorption: Mean absorption coefficient, in (0, 1).

    Returns:
        RT60 in seconds.
    """
    return compute_sabine_rt60_s(volume_m3, -surface_m2 * np.log1p(-absorption))


def compute_eyring_absorption(volume_m3: FloatsLike, surface_m2: FloatsLike, rt60_s: FloatsLike) -> Floats:
    """Invert Eyring's formula, `a = 1 - exp(-0.161 V / (S T))`.

    Args:
        volume_m3: Room volume.
        surface_m2: Total surface area.
        rt60_s: Reverberation time.

    Returns:
        Mean absorption coefficient, in (0, 1).
    """
    return np.asarray(-np.expm1(-compute_sabine_absorption_area_m2(volume_m3, rt60_s) / surface_m2))
