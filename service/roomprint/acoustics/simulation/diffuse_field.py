"""Statistics of the reverberant field: its energy decay and its coherence between microphones."""

from dataclasses import dataclass

import numpy as np

from roomprint.acoustics.bands import AIR_LOSS_PER_M, SOUND_SPEED_M_S, compute_crossover_gains
from roomprint.acoustics.simulation.geometry import Receiver, Shoebox
from roomprint.array_types import Complexes, Floats


@dataclass(frozen=True)
class Exponentials:
    """A sum of exponential decays per band. Both arrays are (bands, terms)."""

    weights: Floats
    rates_per_s: Floats

    def evaluate_at(self, time_s: Floats) -> Floats:
        """Return the (bands, times) values at (times,) `time_s`."""
        exponent = np.minimum(self.rates_per_s[..., None] * time_s, 60).astype(np.float32)
        return np.asarray((self.weights[:, None].astype(np.float32) @ np.exp(-exponent))[:, 0])


def _build_octant_quadrature(order: int) -> tuple[Floats, Floats]:
    """Return Gauss-Legendre directions on one octant of the sphere, and weights that sum to one."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    z, azimuth = (nodes[:, None] + 1) / 2, (nodes + 1) * np.pi / 4
    radius = np.sqrt(1 - z**2)
    parts = np.broadcast_arrays(radius * np.cos(azimuth), radius * np.sin(azimuth), z)
    return np.stack(parts, axis=-1).reshape(-1, 3), np.outer(weights, weights).ravel() / 4


_DIRECTIONS, _DIRECTION_WEIGHTS = _build_octant_quadrature(4)


def compute_energy_decay(room: Shoebox) -> tuple[Exponentials, Exponentials]:
    """Solve the linear system for the energy per propagation direction after an impulse.

    Sound that travels parallel to the absorbent surfaces decays more slowly, and scattering exchanges
    energy between directions. The solution is not a single exponential, except that it equals
    Eyring's for complete scattering.

    Args:
        room: The room.

    Returns:
        The total remaining energy and the part that was never scattered, both 1 at time zero.
    """
    hits_per_s = SOUND_SPEED_M_S * _DIRECTIONS / room.size_m  # (directions, axes)
    air_per_s = SOUND_SPEED_M_S * AIR_LOSS_PER_M[:, None]
    facing_pairs = room.absorption.reshape(3, 2, -1)
    absorbed = -(hits_per_s @ np.log1p(-facing_pairs.mean(axis=1))).T + air_per_s
    scattered = -np.log1p(-np.clip(room.scattering, 1e-6, 0.999))[:, None] * hits_per_s.sum(axis=1)

    exchange = np.sqrt(_DIRECTION_WEIGHTS) * scattered / np.sqrt(scattered @ _DIRECTION_WEIGHTS)[:, None]
    losses = (absorbed + scattered)[..., None] * np.eye(len(_DIRECTIONS))
    rates, eigenvectors = np.linalg.eigh(losses - exchange[:, :, None] * exchange[:, None, :])
    total = Exponentials((np.sqrt(_DIRECTION_WEIGHTS) @ eigenvectors) ** 2, rates)

    specular_rates = -(hits_per_s @ np.log1p(-facing_pairs).mean(axis=1)).T + air_per_s + scattered
    return total, Exponentials(np.broadcast_to(_DIRECTION_WEIGHTS, rates.shape), specular_rates)


def compute_diffuse_coherence(receiver: Receiver, length: int, sample_rate_hz: int) -> Complexes:
    """Compute the second microphone's coherence with the first in a diffuse field.

    It is the mean of `g1 g2 exp(j k d cos(angle))` over the sphere, which has a closed form for
    first-order patterns. For omnidirectional microphones it is `sin(kd) / kd`.

    Args:
        receiver: Two microphones.
        length: FFT length in samples.
        sample_rate_hz: Sample rate.

    Returns:
        (length / 2 + 1,) complex coherence.
    """
    baseline_m = receiver.positions_m[1] - receiver.positions_m[0]
    spacing_m = max(float(np.linalg.norm(baseline_m)), 1e-4)
    aims = np.zeros((2, 3)) if receiver.aims is None else receiver.aims
    cosines = aims @ baseline_m / spacing_m
    frequencies_hz = np.fft.rfftfreq(length, 1 / sample_rate_hz)
    kd = np.maximum(2 * np.pi * frequencies_hz * spacing_m / SOUND_SPEED_M_S, 1e-3)
    j0 = np.sin(kd) / kd  # spherical Bessel functions
    j1 = (j0 - np.cos(kd)) / kd
    j2 = 3 * j1 / kd - j0
    pattern = receiver.pattern @ compute_crossover_gains(length, sample_rate_hz)
    cross_power = (
        (1 - pattern) ** 2 * j0
        + 1j * pattern * (1 - pattern) * cosines.sum() * j1
        + pattern**2 * (aims[0] @ aims[1] * j1 / kd - cosines.prod() * j2)
    )
    return np.asarray(cross_power / ((1 - pattern) ** 2 + pattern**2 / 3), np.complex64)
