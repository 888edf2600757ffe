"""The 14 room parameters, and the 14 latent parameters in which they are estimated, stored and fused.

The room parameters are RT60 and absorption in six octaves, surface and volume. They depend on each
other, so independent estimates can describe a room that cannot exist. The latent parameters are
nearly independent, and any values of them describe one consistent room:

    DECAY   ln RT60 per octave
    EYRING  ln of the absorption exponent divided by Eyring's for that size and RT60
    SHAPE   ln of the surface divided by that of a sphere of the same volume
    SIZE    ln volume, minus the part that the mid-frequency RT60 predicts

Stored observations contain latent parameters, so changing their definition requires a migration.
"""

from functools import cache

import numpy as np

from roomprint.acoustics.bands import MID_BANDS, SABINE_S_PER_M
from roomprint.array_types import Floats

PARAMETER_COUNT = 14
RT60, ABSORPTION, SURFACE, VOLUME = slice(0, 6), slice(6, 12), 12, 13
DECAY, EYRING, SHAPE, SIZE = RT60, ABSORPTION, SURFACE, VOLUME

VOLUME_PER_RT60 = 1.15  # regression slope of ln volume on ln RT60 across rooms
SPHERE_SURFACE = (36 * np.pi) ** (1 / 3)  # a sphere's surface divided by volume^(2/3)


@cache
def build_linear_map(volume_per_rt60: float = VOLUME_PER_RT60) -> tuple[Floats, Floats]:
    """Build the affine map from latent parameters to log room parameters.

    Args:
        volume_per_rt60: Slope of ln volume on ln RT60. With 0, `SIZE` is ln volume itself.

    Returns:
        A (14, 14) matrix and a (14,) offset: `log_parameters = matrix @ latent + offset`.
    """
    matrix, offset = np.eye(PARAMETER_COUNT), np.zeros(PARAMETER_COUNT)
    matrix[VOLUME, MID_BANDS] = volume_per_rt60 / 2
    matrix[SURFACE] += matrix[VOLUME] * 2 / 3
    offset[SURFACE] = np.log(SPHERE_SURFACE)
    matrix[ABSORPTION] += matrix[VOLUME] - matrix[SURFACE] - matrix[RT60]
    offset[ABSORPTION] = np.log(SABINE_S_PER_M) - offset[SURFACE]
    return matrix, offset


def to_log_parameters(parameters: Floats) -> Floats:
    """Return the logarithms of (..., 14) room parameters, with absorption a as -ln(1 - a)."""
    unbounded = np.array(parameters, dtype=float)
    unbounded[..., ABSORPTION] = -np.log1p(-unbounded[..., ABSORPTION])
    return np.log(unbounded)


def from_log_parameters(log_parameters: Floats) -> Floats:
    """Return the (..., 14) room parameters: the inverse of `to_log_parameters`."""
    parameters = np.exp(log_parameters)
    parameters[..., ABSORPTION] = -np.expm1(-parameters[..., ABSORPTION])
    return parameters


def to_latent_parameters(parameters: Floats) -> Floats:
    """Return the latent parameters of (..., 14) room parameters."""
    matrix, offset = build_linear_map()
    return np.asarray((to_log_parameters(parameters) - offset) @ np.linalg.inv(matrix).T)
