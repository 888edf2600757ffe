"""The limits that standards set. docs/assessment.md lists the values and their sources."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from roomprint.array_types import Floats
from roomprint.assessment.enums import Use

# Lower and upper limit per band, as factors of a target. 0 and infinity mean no limit.
DIN_TOLERANCE = np.array([[0.65, 0.8, 0.8, 0.8, 0.8, 0.65], [1.45, 1.2, 1.2, 1.2, 1.2, 1.2]])
DIN_SPORT_TOLERANCE = np.array([[0, 0.8, 0.8, 0.8, 0.8, 0], [np.inf, 1.2, 1.2, 1.2, 1.2, np.inf]])
MID_BAND_TOLERANCE = np.array([np.zeros(6), [np.inf, np.inf, 1, 1, 1, np.inf]])

CONFERENCING_LIMITS_S = np.array([np.zeros(6), [0.6, 0.6, 0.5, 0.5, 0.5, 0.6]])
EBU_NOMINAL_RANGE_S = (0.2, 0.4)
EBU_TOLERANCE_S = np.array([[-np.inf, *[-0.05] * 5], [np.inf, *[0.05] * 5]])


@dataclass(frozen=True)
class Standard:
    """The limits for one use.

    Attributes:
        name: The document and its room class.
        limit_function: Maps volumes, shape (..., 1, 1), to RT60 limits that broadcast to (..., 2, bands).
        volume_range_m3: The volumes for which the standard sets a target.
        is_for_occupied_room: Whether the RT60 limits apply with the occupants present.
        max_noise_dba: Limit of the unoccupied room's background noise, if the standard has one in dB(A).
    """

    name: str
    limit_function: Callable[[Floats], Floats]
    volume_range_m3: tuple[float, float] = (0, np.inf)
    is_for_occupied_room: bool = False
    max_noise_dba: float | None = None

    def compute_limits_s(self, volume_m3: Floats) -> Floats:
        """Compute the RT60 limits. A volume outside the standard's range is clipped to it.

        Args:
            volume_m3: Volumes of any shape (...).

        Returns:
            The lower and upper limit, shape (..., 2, bands). A band that is not judged has 0 and infinity.
        """
        limits_s = self.limit_function(np.clip(volume_m3, *self.volume_range_m3)[..., None, None])
        return np.broadcast_to(limits_s, (*volume_m3.shape, *limits_s.shape[-2:]))


def _compute_din_limits_s(slope_s: float, offset_s: float, volume_m3: Floats) -> Floats:
    return (slope_s * np.log10(volume_m3) + offset_s) * DIN_TOLERANCE


def _compute_din_sport_limits_s(volume_m3: Floats) -> Floats:
    return (0.75 * np.log10(np.minimum(volume_m3, 10_000)) - 1) * DIN_SPORT_TOLERANCE


def _compute_ansi_limits_s(volume_m3: Floats) -> Floats:
    return np.where(volume_m3 <= 283, 0.6, 0.7) * MID_BAND_TOLERANCE


def _compute_ebu_limits_s(volume_m3: Floats) -> Floats:
    nominal_s = np.clip(0.25 * np.cbrt(volume_m3 / 100), *EBU_NOMINAL_RANGE_S)
    return np.maximum(nominal_s + EBU_TOLERANCE_S, 0)


def _build_din_standard(
    group: str, *, slope_s: float, offset_s: float, volume_range_m3: tuple[float, float]
) -> Standard:
    limit_function = partial(_compute_din_limits_s, slope_s, offset_s)
    return Standard(f"DIN 18041:2016, {group}", limit_function, volume_range_m3, is_for_occupied_room=True)


_DIN_A3 = _build_din_standard("A3", slope_s=0.32, offset_s=-0.17, volume_range_m3=(30, 5000))

STANDARDS: dict[Use | None, Standard] = {
    Use.CLASSROOM: Standard("ANSI/ASA S12.60", _compute_ansi_limits_s, (0, 566), max_noise_dba=35),
    Use.MEETING: _DIN_A3,
    Use.CONFERENCING: Standard(
        "Industry guidance for conferencing rooms", lambda _: CONFERENCING_LIMITS_S, max_noise_dba=30
    ),
    Use.TEACHING: _DIN_A3,
    Use.INCLUSIVE: _build_din_standard("A4", slope_s=0.26, offset_s=-0.14, volume_range_m3=(30, 500)),
    Use.LECTURE: _build_din_standard("A2", slope_s=0.37, offset_s=-0.14, volume_range_m3=(50, 5000)),
    Use.MUSIC: _build_din_standard("A1", slope_s=0.45, offset_s=0.07, volume_range_m3=(30, 1000)),
    Use.SPORT: Standard("DIN 18041:2016, A5", _compute_din_sport_limits_s, (200, np.inf)),
    Use.LISTENING: Standard("EBU Tech 3276 and ITU-R BS.1116", _compute_ebu_limits_s),
    # Without a use there are always custom limits. This entry selects the bands to which they apply.
    None: Standard("Custom RT60 limits", lambda _: MID_BAND_TOLERANCE, is_for_occupied_room=True),
}
