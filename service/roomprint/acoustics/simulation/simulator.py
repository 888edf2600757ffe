"""A hybrid room simulator: image sources for the early part and shaped noise for the tail."""

from dataclasses import replace

import numpy as np
from scipy import fft

from roomprint.acoustics.bands import SOUND_SPEED_M_S, compute_crossover_gains
from roomprint.acoustics.simulation.diffuse_field import (
    Exponentials,
    compute_diffuse_coherence,
    compute_energy_decay,
)
from roomprint.acoustics.simulation.geometry import Furnishing, Receiver, Shoebox, Source
from roomprint.acoustics.simulation.image_sources import (
    CROSSFADE_FRACTION,
    Arrivals,
    compute_image_fraction,
    compute_image_sources,
    render_arrivals,
    sample_object_echoes,
)
from roomprint.acoustics.simulation.room_modes import RoomModes
from roomprint.array_types import Floats

IMAGE_COUNT = 700  # approximate number of image sources
LEAD_S = 0.016  # time for the band filters to ring before the first arrival
ENVELOPE_STEP_S = 0.001
DECAY_RANGE_DB = 65  # of the slowest band at the end of an impulse response
MAX_LENGTH_S = 12.0
MIXING_TIME_S = 0.035  # time constant with which discrete scattered echoes merge into noise
SURFACE_BUILD_UP_M = 0.5  # path length over which a surface's scattering follows its first reflection
# Long waves diffract around objects, so they are scattered, obstructed and shadowed less.
CLUTTER_BY_BAND = np.array([0.25, 0.5, 0.8, 1, 1, 1, 1])
OBSTRUCTION_BY_BAND = np.array([0.45, 0.6, 0.75, 0.9, 1, 1.1, 1.2])
MISMATCH_BY_BAND = np.array([0.02, 0.05, 0.15, 0.3, 0.5, 0.8, 1])
EMPTY = Furnishing()


class RoomSimulator:
    """Simulates impulse responses of one room. The direct sound has amplitude 1 at one meter."""

    def __init__(
        self, room: Shoebox, sample_rate_hz: int, rng: np.random.Generator, furnishing: Furnishing = EMPTY
    ) -> None:
        self._room, self._furnishing, self._sample_rate_hz, self._rng = room, furnishing, sample_rate_hz, rng
        self._lead = round(LEAD_S * sample_rate_hz)
        self._step = round(ENVELOPE_STEP_S * sample_rate_hz)
        self._horizon_m = (3 * IMAGE_COUNT * room.volume_m3 / (4 * np.pi)) ** (1 / 3)

        total, specular = compute_energy_decay(room)
        probe_s = np.geomspace(0.02, MAX_LENGTH_S, 96)
        level_db = 10 * np.log10(self._add_coupled_room_decay(total, probe_s))
        diagonal_s = np.linalg.norm(room.size_m) / SOUND_SPEED_M_S
        length_s = np.interp(DECAY_RANGE_DB, -level_db.max(axis=0), probe_s) + diagonal_s + 2 * LEAD_S
        self._length = fft.next_fast_len(-(-int(length_s * sample_rate_hz) // 1024) * 1024, real=True)

        self._time_s = (np.arange(-(-self._length // self._step)) * self._step - self._lead) / sample_rate_hz
        elapsed_s = np.maximum(self._time_s, 0)
        self._total_energy = self._add_coupled_room_decay(total, elapsed_s)
        image_fraction = compute_image_fraction(elapsed_s * SOUND_SPEED_M_S, self._horizon_m)
        is_early = image_fraction > 0
        self._diffuse_energy = self._total_energy.copy()
        self._diffuse_energy[:, is_early] -= image_fraction[is_early] * specular.evaluate_at(
            elapsed_s[is_early]
        )

        white = fft.rfft(rng.standard_normal((2, 1, self._length), dtype=np.float32))
        self._noise = fft.irfft(white * compute_crossover_gains(self._length, sample_rate_hz), self._length)
        self._modes = None
        if furnishing.has_modes:
            decay_20_db_s = np.array([np.interp(20, -band_db, probe_s) for band_db in level_db])
            frequencies_hz = np.fft.rfftfreq(self._length, 1 / sample_rate_hz)
            self._modes = RoomModes(room, np.log(100) / decay_20_db_s, frequencies_hz, rng)

    def simulate_rir(self, source: Source, receiver: Receiver) -> Floats:
        """Simulate one impulse response.

        Args:
            source: The source, inside the room.
            receiver: One or two microphones, inside the room.

        Returns:
            (microphones, samples), starting when the source emits.
        """
        listener_m = receiver.center_m
        distance_m = float(np.linalg.norm(source.position_m - listener_m))
        horizon_m = max(self._horizon_m, distance_m / (1 - CROSSFADE_FRACTION))
        power_per_s = self._compute_scattered_power_per_s(source, listener_m, distance_m)
        since_direct_s = np.maximum(self._time_s - distance_m / SOUND_SPEED_M_S, 0)
        discrete_fraction = np.exp(-since_direct_s / MIXING_TIME_S) * (self._furnishing.scattered_echoes > 0)

        images = compute_image_sources(self._room, self._furnishing, source, listener_m, horizon_m, self._rng)
        scattered = self._sample_scattered_echoes(source, listener_m, distance_m, power_per_s)
        near = self._sample_near_echoes(source, listener_m, distance_m)
        arrivals = self._apply_obstruction(images + near, listener_m, distance_m) + scattered
        mismatch = self._sample_mismatch_gains(receiver, arrivals)
        early = render_arrivals(arrivals, receiver, self._sample_rate_hz, self._lead, mismatch)
        spectrum = fft.rfft(early, self._length)
        spectrum += self._sample_tail_spectrum(receiver, power_per_s * (1 - discrete_fraction))
        if self._modes is not None:
            crossfade = self._modes.crossfade
            delay = np.exp(-2j * np.pi * np.arange(len(crossfade)) * self._lead / self._length)
            gain = np.sqrt(source.radiated_fraction[0] * receiver.diffuse_fraction[0])
            modal = self._modes.compute_spectrum(source, receiver) * gain * delay
            spectrum[:, : len(crossfade)] += crossfade * (modal - spectrum[:, : len(crossfade)])
        # Filter ringing before time zero wraps around to the end, so both ends are trimmed.
        return np.asarray(fft.irfft(spectrum, self._length)[:, self._lead : -self._lead])

    def _add_coupled_room_decay(self, decay: Exponentials, time_s: Floats) -> Floats:
        energy = decay.evaluate_at(time_s)
        if not self._furnishing.coupled_room_gain:
            return energy
        returned = decay.evaluate_at(time_s / self._furnishing.coupled_room_decay_ratio) - energy
        return energy + self._furnishing.coupled_room_gain * returned

    def _compute_surface_build_up(self, source: Source, listener_m: Floats) -> Floats:
        """Return, per envelope step, the fraction of the surface whose first reflection has arrived."""
        images_m = np.tile(source.position_m, (6, 1))
        surfaces, axes = np.arange(6), np.arange(6) // 2
        images_m[surfaces, axes] = 2 * self._room.size_m[axes] * (surfaces % 2) - source.position_m[axes]
        excess_m = self._time_s * SOUND_SPEED_M_S - np.linalg.norm(images_m - listener_m, axis=1)[:, None]
        return self._room.areas_m2 @ np.clip(excess_m / SURFACE_BUILD_UP_M, 0, 1) / self._room.surface_m2

    def _compute_scattered_power_per_s(self, source: Source, listener_m: Floats, distance_m: float) -> Floats:
        """Return the (bands, steps) energy per second that image sources do not carry."""
        furnishing, path_m = self._furnishing, self._time_s * SOUND_SPEED_M_S
        object_build_up = np.clip((path_m - distance_m) / max(furnishing.clearance_m, 1e-3), 0, 1) ** 2
        build_up = self._compute_surface_build_up(source, listener_m)
        build_up += (1 - build_up) * furnishing.early_scatter_fraction * object_build_up
        diffuse_per_s = 4 * np.pi * SOUND_SPEED_M_S / self._room.volume_m3
        diffuse_per_s *= 10 ** (furnishing.tail_gain_db / 10)
        power = np.maximum(self._diffuse_energy, 0) * diffuse_per_s * build_up
        # Single scattering by objects near the direct path, whatever the room's size (Sato 1977).
        path_ratio = np.maximum(path_m / distance_m, 1.02)
        kernel = np.log((path_ratio + 1) / (path_ratio - 1)) / path_ratio
        clutter_per_s = furnishing.clutter_per_m * SOUND_SPEED_M_S / distance_m**2 * kernel * object_build_up
        power = power + CLUTTER_BY_BAND[:, None] * clutter_per_s * self._total_energy
        has_arrived = self._time_s > distance_m / SOUND_SPEED_M_S + ENVELOPE_STEP_S / 2
        return np.asarray(power * has_arrived * source.radiated_fraction[:, None])

    def _apply_obstruction(self, arrivals: Arrivals, listener_m: Floats, distance_m: float) -> Arrivals:
        """Attenuate the direct sound, and each reflection less the longer its excess path is."""
        if not self._furnishing.obstruction_db:
            return arrivals
        loss_db = self._furnishing.obstruction_db * self._rng.uniform(0.6, 1.2) * OBSTRUCTION_BY_BAND
        excess_m = np.linalg.norm(arrivals.positions_m - listener_m, axis=1, keepdims=True) - distance_m
        obstructed_fraction = np.clip(1 - excess_m / np.exp(self._rng.uniform(np.log(0.2), np.log(6))), 0, 1)
        return replace(arrivals, amplitudes=arrivals.amplitudes * 10 ** (-loss_db * obstructed_fraction / 20))

    def _sample_mismatch_gains(self, receiver: Receiver, arrivals: Arrivals) -> Floats | float:
        if not self._furnishing.channel_mismatch_db:
            return 1.0
        log_std = self._furnishing.channel_mismatch_db * np.log(10) / 20 * MISMATCH_BY_BAND
        deviates = self._rng.standard_normal((len(receiver.positions_m), *arrivals.amplitudes.shape))
        return np.exp(log_std * deviates - log_std**2)  # preserves the mean energy

    def _sample_scattered_echoes(
        self, source: Source, listener_m: Floats, distance_m: float, power_per_s: Floats
    ) -> Arrivals:
        count = self._furnishing.scattered_echoes
        time_s = distance_m / SOUND_SPEED_M_S + np.minimum(self._rng.exponential(MIXING_TIME_S, count), 0.15)
        step = np.minimum(np.searchsorted(self._time_s, time_s), len(self._time_s) - 1)
        amplitudes = np.sqrt(power_per_s[:, step].T * MIXING_TIME_S / max(count, 1))
        amplitudes *= self._sample_band_gains(count)
        return sample_object_echoes(source, listener_m, time_s * SOUND_SPEED_M_S, amplitudes, self._rng)

    def _sample_near_echoes(self, source: Source, listener_m: Floats, distance_m: float) -> Arrivals:
        gain = self._furnishing.near_echo_gain
        count = int(self._rng.integers(1, 7)) if gain else 0
        path_m = distance_m + np.exp(self._rng.uniform(np.log(0.05), np.log(3), count))
        amplitudes = gain * self._sample_band_gains(count) * CLUTTER_BY_BAND / path_m[:, None]
        amplitudes *= source.radiated_fraction**0.25
        return sample_object_echoes(source, listener_m, path_m, amplitudes, self._rng)

    def _sample_band_gains(self, count: int) -> Floats:
        """Return (count, bands) random gains of unit power that are correlated between bands."""
        per_edge = self._rng.normal(size=(count, len(CLUTTER_BY_BAND) + 1))
        return 0.8 * self._rng.normal(size=(count, 1)) + 0.6 * (per_edge[:, 1:] + per_edge[:, :-1]) / 2**0.5

    def _sample_tail_spectrum(self, receiver: Receiver, power_per_s: Floats) -> Floats:
        """Return the spectrum of noise with the envelope `power_per_s` and diffuse-field coherence."""
        power = power_per_s * receiver.diffuse_fraction[:, None] / self._sample_rate_hz
        envelope = np.repeat(np.sqrt(power, dtype=np.float32), self._step, axis=1)[:, : self._length]
        noise = np.roll(self._noise[: len(receiver.positions_m)], self._rng.integers(self._length), 2)
        spectrum = fft.rfft(np.einsum("mbt,bt->mt", noise, envelope))
        if len(spectrum) == 2:
            coherence = compute_diffuse_coherence(receiver, self._length, self._sample_rate_hz)
            spectrum[1] = (
                coherence * spectrum[0] + np.sqrt(np.maximum(1 - abs(coherence) ** 2, 0)) * spectrum[1]
            )
        return np.asarray(spectrum)
