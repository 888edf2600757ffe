"""Directional receivers and their orientation.

A receiver's frame has x ahead, y to the left and z up, as in SOFA and AmbiX. Azimuth is
counterclockwise from ahead, so 90 degrees is left. Elevation is up from the horizontal plane.
"""

from typing import Protocol

import numpy as np

from roomprint.acoustics.bands import SOUND_SPEED_M_S
from roomprint.array_types import Complexes, Floats

MICROPHONE_SPACING_M = 0.17


class DirectionalReceiver(Protocol):
    """A set of channels whose response depends on where the sound comes from."""

    def compute_transfer(self, offsets_m: Floats, fft_length: int, sample_rate_hz: int) -> Complexes:
        """Compute the transfer functions relative to an omnidirectional microphone at the origin.

        Args:
            offsets_m: Source positions in the receiver's frame, (sources, 3).
            fft_length: Length of the real FFT whose bins are evaluated.
            sample_rate_hz: Sample rate of that FFT.

        Returns:
            (sources, channels, bins). The last axis has length 1 for a flat response.
        """
        ...


def compute_delay_spectrum(delay_samples: Floats, fft_length: int) -> Complexes:
    """Compute the spectra of fractional delays.

    Args:
        delay_samples: Delays of any shape.
        fft_length: Length of the real FFT.

    Returns:
        (..., bins), in single precision.
    """
    frequencies = np.fft.rfftfreq(fft_length).astype(np.float32)
    phase = (-2 * np.pi * delay_samples[..., None]).astype(np.float32) * frequencies
    return np.cos(phase) + np.complex64(1j) * np.sin(phase)  # vectorized, unlike the complex exponential


class MicrophonePair:
    """Two omnidirectional microphones `MICROPHONE_SPACING_M` apart, left first."""

    def compute_transfer(self, offsets_m: Floats, fft_length: int, sample_rate_hz: int) -> Complexes:
        """See `DirectionalReceiver`."""
        positions_m = np.outer([0.5, -0.5], [0, MICROPHONE_SPACING_M, 0])
        center_path_m = np.linalg.norm(offsets_m, axis=1, keepdims=True)
        path_m = np.linalg.norm(offsets_m[:, None] - positions_m, axis=2)
        delay_samples = (path_m - center_path_m) / SOUND_SPEED_M_S * sample_rate_hz
        gains = (center_path_m / path_m).astype(np.float32)
        return gains[..., None] * compute_delay_spectrum(delay_samples, fft_length)


class AmbisonicMicrophone:
    """First-order AmbiX: ACN channel order (W, Y, Z, X) with SN3D normalization."""

    def compute_transfer(self, offsets_m: Floats, fft_length: int, sample_rate_hz: int) -> Complexes:
        """See `DirectionalReceiver`."""
        x, y, z = offsets_m.T / np.linalg.norm(offsets_m, axis=1)
        return np.stack([np.ones_like(x), y, z, x], axis=1)[..., None].astype(np.complex64)


def compute_direction(azimuth_rad: Floats, elevation_rad: Floats) -> Floats:
    """Convert spherical angles to unit vectors.

    Args:
        azimuth_rad: Any shape.
        elevation_rad: The same shape.

    Returns:
        (..., 3).
    """
    radius = np.cos(elevation_rad)
    return np.stack([radius * np.cos(azimuth_rad), radius * np.sin(azimuth_rad), np.sin(elevation_rad)], -1)


def sample_sphere(count: int) -> Floats:
    """Distribute directions uniformly on a Fibonacci lattice.

    Args:
        count: Number of directions.

    Returns:
        Unit vectors, (count, 3).
    """
    index = np.arange(count) + 0.5
    return compute_direction(index * np.pi * (3 - 5**0.5), np.arcsin(1 - 2 * index / count))


def compute_axes(azimuth_rad: float, elevation_rad: float = 0.0) -> Floats:
    """Compute the axes of a frame that faces a direction, without roll.

    Args:
        azimuth_rad: Azimuth of the direction.
        elevation_rad: Elevation of the direction.

    Returns:
        (3, 3), whose rows point ahead, left and up.
    """
    azimuths_rad = azimuth_rad + np.array([0, np.pi / 2, 0])
    return compute_direction(azimuths_rad, np.array([elevation_rad, 0, elevation_rad + np.pi / 2]))


def orient_receiver(
    axes: Floats, source_offset_m: Floats, azimuth_deg: float | None, elevation_deg: float | None
) -> Floats:
    """Rotate a receiver so that the source lies in a given direction from it.

    Args:
        axes: The initial orientation, as from `compute_axes`.
        source_offset_m: From the receiver to the source in the room's frame, (3,).
        azimuth_deg: The source's azimuth afterwards. None leaves it unchanged.
        elevation_deg: The source's elevation afterwards. None leaves it unchanged.

    Returns:
        The new axes, (3, 3).
    """
    x, y, z = axes @ source_offset_m
    initial_rad = np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))
    azimuth_rad = initial_rad[0] if azimuth_deg is None else np.radians(azimuth_deg)
    elevation_rad = initial_rad[1] if elevation_deg is None else np.radians(elevation_deg)
    return compute_axes(azimuth_rad, elevation_rad).T @ compute_axes(*initial_rad) @ axes
