"""Discrete arrivals: image sources, reflections from objects, and their sum as a signal."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import fft, sparse

from roomprint.acoustics.bands import AIR_LOSS_PER_M, SOUND_SPEED_M_S, compute_crossover_gains
from roomprint.acoustics.simulation.geometry import Furnishing, Receiver, Shoebox, Source
from roomprint.array_types import Floats

SINC_TAPS = 16
SINC_PHASES = 512
CROSSFADE_FRACTION = 0.3  # of the horizon, over which image sources fade into the diffuse tail


@dataclass(frozen=True)
class Arrivals:
    """Apparent point sources.

    Attributes:
        positions_m: (arrivals, 3) positions.
        amplitudes: (arrivals, bands) amplitudes at a distance of one meter.
    """

    positions_m: Floats
    amplitudes: Floats

    def __add__(self, other: "Arrivals") -> "Arrivals":
        return Arrivals(
            np.concatenate([self.positions_m, other.positions_m]),
            np.concatenate([self.amplitudes, other.amplitudes]),
        )


def compute_image_fraction(path_m: Floats, horizon_m: float) -> Floats:
    """Return the fraction of the specular energy at `path_m` that image sources carry."""
    return np.clip((1 - path_m / horizon_m) / CROSSFADE_FRACTION, 0, 1)


def compute_image_sources(
    room: Shoebox,
    furnishing: Furnishing,
    source: Source,
    listener_m: Floats,
    horizon_m: float,
    rng: np.random.Generator,
) -> Arrivals:
    """Compute the direct sound and the specular reflections (Allen and Berkley 1979).

    Args:
        room: The room.
        furnishing: Randomizes the reflections' positions and levels.
        source: The source.
        listener_m: (3,) position of the receiver.
        horizon_m: Maximum path length.
        rng: Random generator for `furnishing`.

    Returns:
        The image sources within `horizon_m` of the listener.
    """
    reflection = np.sqrt((1 - room.absorption) * (1 - room.scattering))
    cells, offsets_m, gains = [], [], []
    for axis, side_m in enumerate(room.size_m):
        max_order = int(horizon_m / side_m) + 1
        cell = np.arange(-max_order, max_order + 1)
        within_cell_m = np.where(cell % 2, side_m - source.position_m[axis], source.position_m[axis])
        near_hits, far_hits = np.abs(cell // 2)[:, None], np.abs((cell + 1) // 2)[:, None]
        cells.append(cell)
        offsets_m.append(cell * side_m + within_cell_m - listener_m[axis])
        gains.append(reflection[2 * axis] ** near_hits * reflection[2 * axis + 1] ** far_hits)

    x_m, y_m, z_m = np.ix_(*offsets_m)
    index = np.nonzero(x_m**2 + y_m**2 + z_m**2 < horizon_m**2)
    cell = np.stack([c[i] for c, i in zip(cells, index, strict=True)], axis=1)
    offset_m = np.stack([o[i] for o, i in zip(offsets_m, index, strict=True)], axis=1)
    amplitudes = gains[0][index[0]] * gains[1][index[1]] * gains[2][index[2]]

    order = np.abs(cell).sum(axis=1, keepdims=True)
    offset_m += rng.normal(0, furnishing.unevenness_m, offset_m.shape) * np.sqrt(order)
    path_m = np.linalg.norm(offset_m, axis=1)
    emission_direction = np.where(cell % 2, offset_m, -offset_m) / path_m[:, None]
    shadow_std = furnishing.shadowing_db * np.log(10) / 20 * (order > 0)
    shadow = rng.normal(size=order.shape) * 0.8 + rng.normal(size=amplitudes.shape) * 0.6
    amplitudes *= np.exp(shadow_std * shadow - shadow_std**2)  # preserves the mean energy
    amplitudes *= source.compute_gain(emission_direction @ source.facing)
    amplitudes *= np.exp(-path_m[:, None] * AIR_LOSS_PER_M / 2)
    amplitudes *= np.sqrt(compute_image_fraction(path_m, horizon_m))[:, None]
    return Arrivals(listener_m + offset_m, amplitudes)


def sample_object_echoes(
    source: Source, listener_m: Floats, path_m: Floats, amplitudes: Floats, rng: np.random.Generator
) -> Arrivals:
    """Give reflections from objects random directions, biased toward the source for short paths.

    Args:
        source: The source.
        listener_m: (3,) position of the receiver.
        path_m: (echoes,) path lengths.
        amplitudes: (echoes, bands) amplitudes at the listener.
        rng: Random generator.

    Returns:
        One apparent source per echo.
    """
    to_source_m = source.position_m - listener_m
    direction = rng.normal(size=(len(path_m), 3)) * [1, 1, 0.7] + 1.5 * to_source_m / path_m[:, None]
    direction /= np.linalg.norm(direction, axis=1, keepdims=True)
    return Arrivals(listener_m + direction * path_m[:, None], amplitudes * path_m[:, None])


@cache
def _build_sinc_table() -> Floats:
    offset = np.arange(SINC_TAPS) - SINC_TAPS // 2 + 1 - np.linspace(0, 1, SINC_PHASES + 1)[:, None]
    return (np.sinc(offset) * np.cos(np.pi * offset / SINC_TAPS) ** 2).astype(np.float32)


def render_arrivals(
    arrivals: Arrivals, receiver: Receiver, sample_rate_hz: int, lead: int, extra_gains: Floats | float = 1.0
) -> Floats:
    """Sum arrivals at each microphone, with fractional delays and 1/r attenuation.

    Args:
        arrivals: The apparent sources.
        receiver: The microphones.
        sample_rate_hz: Sample rate of the result.
        lead: Index of the sample at which the source emits. The band filters ring before it.
        extra_gains: Multiplies the microphones' gains, which are (microphones, arrivals, bands).

    Returns:
        (microphones, samples).
    """
    offset_m = arrivals.positions_m - receiver.center_m
    gains = receiver.compute_gain(offset_m / np.linalg.norm(offset_m, axis=1, keepdims=True)) * extra_gains
    path_m = np.linalg.norm(arrivals.positions_m - receiver.positions_m[:, None], axis=2)
    amplitudes = (arrivals.amplitudes * gains / path_m[..., None]).astype(np.float32)

    delay, fraction = np.divmod(path_m / SOUND_SPEED_M_S * sample_rate_hz + lead, 1)
    length = fft.next_fast_len(-(-int(delay.max() + lead) // 512) * 512, real=True)
    first_row = delay.astype(int) + np.arange(len(delay))[:, None] * length - SINC_TAPS // 2 + 1
    rows = first_row[..., None] + np.arange(SINC_TAPS)
    taps = _build_sinc_table()[np.rint(fraction * SINC_PHASES).astype(int)]
    columns = np.arange(delay.size + 1) * SINC_TAPS
    delay_matrix = sparse.csc_array((taps.ravel(), rows.ravel(), columns), (len(delay) * length, delay.size))
    bands = (delay_matrix @ amplitudes.reshape(delay.size, -1)).reshape(len(delay), length, -1)
    spectrum = (fft.rfft(bands.swapaxes(1, 2)) * compute_crossover_gains(length, sample_rate_hz)).sum(axis=1)
    return np.asarray(fft.irfft(spectrum, length))
