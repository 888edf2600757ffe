"""The sound field at one point as discrete arrivals plus a diffuse tail, and its rendering to channels."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from roomprint.acoustics.bands import SIMULATED_BANDS_HZ, SOUND_SPEED_M_S, compute_crossover_gains
from roomprint.acoustics.simulation.diffuse_field import compute_energy_decay
from roomprint.acoustics.simulation.geometry import Furnishing, Shoebox, Source
from roomprint.acoustics.simulation.image_sources import (
    CROSSFADE_FRACTION,
    compute_image_fraction,
    compute_image_sources,
)
from roomprint.array_types import Complexes, Floats
from roomprint.rendering.receivers import DirectionalReceiver, compute_delay_spectrum, sample_sphere

IMAGE_SOURCE_COUNT = 200  # approximate; later reflections are part of the tail
MAX_ARRIVAL_COUNT = 400  # a distant source in a corridor has far more; the latest join the tail
ENVELOPE_STEP_S = 0.001
TAIL_DEPTH_DB = 65  # decay of the slowest band at which the tail ends
MAX_TAIL_DURATION_S = 12
FILTER_DURATION_S = 0.04  # of one arrival, including the receiver's impulse response
FILTER_LEAD_S = 0.016  # pre-ringing of the zero-phase crossovers
TAPER_FRACTION = 0.05  # of the spectrum, below Nyquist; it shortens the ringing of fractional delays
DIFFUSE_DIRECTION_COUNT = 300
DIFFUSE_RADIUS_M = 100
DIRECT_WINDOW_S = 0.003
# Hertz of each band from 300 Hz to 6 kHz, the range of an observation's DRR.
DRR_BAND_WEIGHTS = np.array([0, 54, 354, 707, 1414, 2828, 343])


@dataclass(frozen=True)
class SoundField:
    """What arrives at a point after the source emits an impulse.

    Attributes:
        offsets_m: From the point to each apparent source, (arrivals, 3).
        amplitudes: Of each arrival at the point, (arrivals, bands).
        tail_energy: Diffuse energy in each `ENVELOPE_STEP_S` since the emission, (bands, steps).
    """

    offsets_m: Floats
    amplitudes: Floats
    tail_energy: Floats

    @property
    def delays_s(self) -> Floats:
        """Travel time of each arrival, (arrivals,)."""
        return np.linalg.norm(self.offsets_m, axis=1) / SOUND_SPEED_M_S

    @property
    def energy(self) -> Floats:
        """Total energy per band, (bands,)."""
        return (self.amplitudes**2).sum(axis=0) + self.tail_energy.sum(axis=1)

    @property
    def is_direct(self) -> NDArray[np.bool_]:
        """Whether each arrival is within `DIRECT_WINDOW_S` of the first, (arrivals,)."""
        return self.delays_s < self.delays_s.min() + DIRECT_WINDOW_S

    @property
    def drr_db(self) -> float:
        """Direct-to-reverberant ratio at an omnidirectional microphone."""
        direct = (self.amplitudes[self.is_direct] ** 2).sum(axis=0) @ DRR_BAND_WEIGHTS
        return float(10 * np.log10(direct / (self.energy @ DRR_BAND_WEIGHTS - direct)))

    def split_direct_sound(self) -> tuple["SoundField", "SoundField"]:
        """Separate the direct arrivals from the reverberation.

        Returns:
            The direct and the reverberant field.
        """
        is_direct = self.is_direct
        return (
            SoundField(self.offsets_m[is_direct], self.amplitudes[is_direct], self.tail_energy[:, :0]),
            SoundField(self.offsets_m[~is_direct], self.amplitudes[~is_direct], self.tail_energy),
        )

    def scale_direct_sound(self, gain_db: float) -> "SoundField":
        """Change the DRR without changing the reverberation.

        Args:
            gain_db: Applied to the direct arrivals.

        Returns:
            The new field.
        """
        return replace(self, amplitudes=self.amplitudes * 10 ** (gain_db / 20 * self.is_direct[:, None]))


def simulate_sound_field(
    room: Shoebox | None, furnishing: Furnishing, source: Source, listener_m: Floats, rng: np.random.Generator
) -> SoundField:
    """Trace image sources, and assign the energy that they do not carry to the tail.

    Args:
        room: None is a free field, in which the source is omnidirectional.
        furnishing: Perturbs the image sources.
        source: Its direct sound has amplitude 1 at one meter.
        listener_m: The point, (3,).
        rng: For the perturbations.

    Returns:
        The field at `listener_m`.
    """
    offset_m = source.position_m - listener_m
    distance_m, band_count = float(np.linalg.norm(offset_m)), len(SIMULATED_BANDS_HZ)
    if room is None:
        return SoundField(offset_m[None], np.full((1, band_count), 1 / distance_m), np.zeros((band_count, 0)))
    horizon_m = (3 * IMAGE_SOURCE_COUNT * room.volume_m3 / (4 * np.pi)) ** (1 / 3)
    image_horizon_m = max(horizon_m, distance_m / (1 - CROSSFADE_FRACTION))
    images = compute_image_sources(room, furnishing, source, listener_m, image_horizon_m, rng)
    offsets_m = images.positions_m - listener_m
    paths_m = np.linalg.norm(offsets_m, axis=1, keepdims=True)
    is_causal = paths_m[:, 0] > distance_m - 1e-9  # a perturbed reflection can precede the direct sound

    total, specular = compute_energy_decay(room)
    probe_s, direct_s = np.geomspace(0.02, MAX_TAIL_DURATION_S, 96), distance_m / SOUND_SPEED_M_S
    duration_s = (
        np.interp(TAIL_DEPTH_DB, -10 * np.log10(total.evaluate_at(probe_s).max(axis=0)), probe_s) + direct_s
    )
    time_s = np.arange(0, duration_s, ENVELOPE_STEP_S)
    traced = compute_image_fraction(time_s * SOUND_SPEED_M_S, image_horizon_m) * specular.evaluate_at(time_s)
    density = np.maximum(total.evaluate_at(time_s) - traced, 0) * (time_s > direct_s + DIRECT_WINDOW_S)
    energy_per_step = 4 * np.pi * SOUND_SPEED_M_S / room.volume_m3 * ENVELOPE_STEP_S
    tail_energy = density * energy_per_step * source.radiated_fraction[:, None]
    order = np.flatnonzero(is_causal)[np.argsort(paths_m[is_causal, 0])]
    amplitudes, (kept, merged) = images.amplitudes / paths_m, np.split(order, [MAX_ARRIVAL_COUNT])
    steps = np.minimum(paths_m[merged, 0] / SOUND_SPEED_M_S / ENVELOPE_STEP_S, len(time_s) - 1).astype(int)
    np.add.at(tail_energy.T, steps, amplitudes[merged] ** 2)
    return SoundField(offsets_m[kept], amplitudes[kept], tail_energy)


def _compute_diffuse_mixing(receiver: DirectionalReceiver, fft_length: int, sample_rate_hz: int) -> Complexes:
    """Factor the channels' diffuse-field covariance: (bins, channels, channels)."""
    offsets_m = sample_sphere(DIFFUSE_DIRECTION_COUNT) * DIFFUSE_RADIUS_M
    transfer = receiver.compute_transfer(offsets_m, fft_length, sample_rate_hz).T
    covariance = np.einsum("fcd,fed->fce", transfer, transfer.conj()).astype(complex) / len(offsets_m)
    loading = 1e-5 * np.trace(covariance, axis1=1, axis2=2).real[:, None, None] + 1e-20
    return np.linalg.cholesky(covariance + loading * np.eye(transfer.shape[1])).astype(np.complex64)


def _render_tail(energy: Floats, mixing: Complexes, sample_rate_hz: int, rng: np.random.Generator) -> Floats:
    """Multiply each band of noise with the covariance of `mixing` by its envelope: (channels, samples)."""
    steps = (
        np.arange(int(energy.shape[1] * ENVELOPE_STEP_S * sample_rate_hz)) / sample_rate_hz
    ) / ENVELOPE_STEP_S
    envelopes = np.sqrt(energy / (ENVELOPE_STEP_S * sample_rate_hz), dtype=np.float32)[:, steps.astype(int)]
    fft_length = fft.next_fast_len(len(steps), real=True)
    white = fft.rfft(rng.standard_normal((mixing.shape[1], fft_length), dtype=np.float32))
    mixing_bins = np.rint(np.linspace(0, len(mixing) - 1, white.shape[1])).astype(int)
    noise = np.einsum("fce,ef->cf", mixing[mixing_bins], white)
    tail = np.zeros((len(noise), len(steps)), np.float32)
    for gains, envelope in zip(compute_crossover_gains(fft_length, sample_rate_hz), envelopes, strict=True):
        tail += fft.irfft(noise * gains, fft_length)[:, : len(steps)] * envelope
    return tail


def render_sound_field(
    field: SoundField,
    receiver: DirectionalReceiver,
    axes: Floats,
    sample_rate_hz: int,
    rng: np.random.Generator,
) -> Floats:
    """Render the impulse response of a receiver in a sound field.

    Args:
        field: The arrivals and the tail.
        receiver: Filters each arrival by its direction, and sets the tail's interchannel coherence.
        axes: The receiver's orientation, (3, 3): rows that point ahead, left and up.
        sample_rate_hz: The sample rate of the result.
        rng: For the tail's noise.

    Returns:
        (channels, samples), starting at the emission time.
    """
    fft_length = fft.next_fast_len(round(FILTER_DURATION_S * sample_rate_hz), real=True)
    lead = round(FILTER_LEAD_S * sample_rate_hz)
    starts, fractions = np.divmod(field.delays_s * sample_rate_hz, 1)
    taper = np.sin(np.pi / 2 * np.minimum((1 - 2 * np.fft.rfftfreq(fft_length)) / TAPER_FRACTION, 1)) ** 2
    gains = (field.amplitudes @ compute_crossover_gains(fft_length, sample_rate_hz) * taper).astype(
        np.float32
    )
    spectra = (gains * compute_delay_spectrum(fractions + lead, fft_length))[:, None]
    transfer = receiver.compute_transfer(field.offsets_m @ axes.T, fft_length, sample_rate_hz)
    filters = fft.irfft(spectra * transfer, fft_length)

    tail = np.zeros((filters.shape[1], 0), np.float32)
    if field.tail_energy.size:
        mixing = _compute_diffuse_mixing(receiver, fft_length // 2, sample_rate_hz)
        tail = _render_tail(field.tail_energy, mixing, sample_rate_hz, rng)
    rir = np.pad(
        tail, [(0, 0), (lead, max(int(starts.max(initial=0)) + fft_length - lead - tail.shape[1], 0))]
    )
    for start, arrival in zip(starts.astype(int), filters, strict=True):
        rir[:, start : start + fft_length] += arrival
    return rir[:, lead:]
