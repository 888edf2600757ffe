"""Room modes, which dominate the lowest octaves of a small room."""

import numpy as np

from roomprint.acoustics.bands import SIMULATED_BANDS_HZ, SOUND_SPEED_M_S
from roomprint.acoustics.simulation.geometry import Receiver, Shoebox, Source
from roomprint.array_types import Complexes, Floats

MODE_COUNT = 150  # approximate; higher modes overlap enough to be modeled as noise
FREQUENCY_LOG_STD = 0.015  # of each mode, because no real room is a rigid box
DAMPING_LOG_STD = 0.25  # of each mode's decay rate around that of its band


class RoomModes:
    """The room's Green's function as a sum of damped modes (Kuttruff, Room Acoustics, chapter 3).

    Attributes:
        crossfade: (low bins,) weight of the modal spectrum, which falls from 1 to 0.
    """

    def __init__(
        self, room: Shoebox, decay_per_s: Floats, frequencies_hz: Floats, rng: np.random.Generator
    ) -> None:
        """Sample the modes of `room`, given its (bands,) energy decay rates and the FFT's frequencies."""
        max_hz = SOUND_SPEED_M_S * (3 * MODE_COUNT / (4 * np.pi * room.volume_m3)) ** (1 / 3)
        counts = (2 * max_hz * room.size_m / SOUND_SPEED_M_S).astype(int) + 1
        orders = np.indices(counts).reshape(3, -1).T[1:]
        wavenumbers = np.pi * orders / room.size_m
        omega = SOUND_SPEED_M_S * np.linalg.norm(wavenumbers, axis=1)
        is_included = omega < 2 * np.pi * max_hz
        self._wavenumbers = wavenumbers[is_included]
        omega = omega[is_included] * np.exp(rng.normal(0, FREQUENCY_LOG_STD, is_included.sum()))
        damping = np.interp(omega / (2 * np.pi), SIMULATED_BANDS_HZ, decay_per_s)
        damping *= np.exp(rng.normal(0, DAMPING_LOG_STD, len(omega)))

        # The crossfade ends well below the highest mode, where truncating the sum has no effect yet.
        low_hz = frequencies_hz[frequencies_hz < 0.85 * max_hz]
        self.crossfade: Floats = np.sin(np.pi / 2 * np.clip((0.85 - low_hz / max_hz) / 0.25, 0, 1)) ** 2
        driving_omega = 2 * np.pi * low_hz[:, None]
        strength = 4 * np.pi * SOUND_SPEED_M_S**2 / room.volume_m3 * 2.0 ** (orders[is_included] > 0).sum(1)
        self._resonances = strength / (omega**2 - driving_omega**2 + 1j * damping * driving_omega)

    def compute_spectrum(self, source: Source, receiver: Receiver) -> Complexes:
        """Return the (microphones, low bins) transfer function from `source` to `receiver`."""
        points_m = np.vstack([source.position_m, receiver.positions_m])
        shapes = np.cos(points_m[:, None] * self._wavenumbers).prod(axis=2)
        return np.asarray((shapes[1:] * shapes[0]) @ self._resonances.T)
