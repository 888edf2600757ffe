"""Distributions of rooms: the paper's range, and a wider one that covers users' rooms."""

import numpy as np

from roomprint.acoustics.bands import AIR_LOSS_PER_M, SIMULATED_BANDS_HZ
from roomprint.acoustics.formulas import compute_sabine_absorption_area_m2, compute_sabine_rt60_s
from roomprint.acoustics.simulation.geometry import Furnishing, Shoebox
from roomprint.array_types import Floats

BAND_COUNT = len(SIMULATED_BANDS_HZ)

# Lowest and highest coefficients of absorbent walls, floors and ceilings, after the
# reflectivity-biased sampling that the paper uses (Foy, Deleforge and Di Carlo 2021).
PAPER_ABSORBERS = (
    (4, [0.01] * 6, [0.5, 0.5, 0.3, 0.12, 0.12, 0.12]),
    (1, [0.01, 0.01, 0.05, 0.15, 0.25, 0.3], [0.2, 0.3, 0.5, 0.6, 0.75, 0.8]),
    (1, [0.01, 0.15, 0.4, 0.4, 0.4, 0.3], [0.7, 1, 1, 1, 1, 1]),
)


def sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """Return a value in [low, high) whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sample_paper_room(rng: np.random.Generator) -> Shoebox:
    """Return an empty shoebox from the distribution in the authors' published code."""
    while True:
        rows = []
        for count, low, high in PAPER_ABSORBERS:
            reflective = np.full((count, 6), rng.uniform(0.01, 0.12))
            rows.append(reflective if rng.random() < 0.5 else rng.uniform(low, high, (count, 6)))
        absorption = np.pad(np.minimum(np.vstack(rows), 0.99), [(0, 0), (0, 1)], "edge")
        size_m = rng.uniform([3, 3, 2.5], [12, 12, 4.5])
        room = Shoebox(size_m, absorption, np.full(BAND_COUNT, rng.uniform(0.2, 1)))
        if compute_sabine_rt60_s(room.volume_m3, room.surface_m2 * room.mean_absorption).max() < 3.6:
            return room


def _sample_size_m(rng: np.random.Generator) -> Floats:
    """Mostly homes, offices and classrooms; some booths, corridors, stairwells and halls."""
    if rng.random() < 0.78:
        volume_m3 = float(np.clip(rng.lognormal(np.log(115), 0.95), 8, 25_000))
    else:
        volume_m3 = sample_log_uniform(rng, 8, 25_000)
    if rng.random() < 0.3 and volume_m3 < 2500:  # a single story of any floor area
        height_m = rng.uniform(2.3, 3.3)
    else:
        height_m = max(rng.uniform(2.2, 2.7), rng.lognormal(np.log(0.56 * volume_m3 ** (1 / 3)), 0.2))
    aspect = sample_log_uniform(rng, 3, 12) if rng.random() < 0.06 else np.exp(abs(rng.normal(0, 0.42)))
    width_m = max(1.3, (volume_m3 / height_m / aspect) ** 0.5)
    return np.array([volume_m3 / height_m / width_m, width_m, height_m])


def _sample_rt60_s(rng: np.random.Generator, volume_m3: float) -> Floats:
    """Return (bands,) RT60s that rise with the volume and have a random slope and curvature."""
    log_std = 0.45 if rng.random() < 0.65 else 0.8
    mid_s = np.clip(rng.lognormal(np.log(0.51 * (volume_m3 / 100) ** 0.25), log_std), 0.09, 6)
    if volume_m3 > 60 and rng.random() < 0.1:  # stairwells, churches and empty halls
        mid_s = sample_log_uniform(rng, 1.5, 6)
    octave = np.arange(BAND_COUNT) - 2.5
    slope, curvature = rng.normal(0.003, 0.095), rng.normal(-0.01, 0.025)
    deviation = rng.normal(0, [0.2, 0.15, 0.1, 0.08, 0.08, 0.07, 0.07]) * rng.lognormal(0, 0.45)
    return np.asarray(np.clip(mid_s * np.exp(slope * octave + curvature * octave**2 + deviation), 0.07, 9))


def sample_room(rng: np.random.Generator) -> Shoebox:
    """Return a shoebox of 8 to 25,000 m3 whose surfaces differ in absorption."""
    size_m = _sample_size_m(rng)
    volume_m3 = float(size_m.prod())
    areas_m2 = np.repeat(volume_m3 / size_m, 2)
    absorption_area_m2 = compute_sabine_absorption_area_m2(volume_m3, _sample_rt60_s(rng, volume_m3))
    absorption_area_m2 = np.maximum(
        absorption_area_m2 - 2 * volume_m3 * AIR_LOSS_PER_M, absorption_area_m2 / 3
    )
    mean = -np.expm1(-absorption_area_m2 / areas_m2.sum())

    log_weights = rng.normal(0, rng.uniform(0.2, 1), (6, 1)) + rng.normal(0, 0.2, (6, BAND_COUNT))
    log_weights[5] += rng.uniform(0.5, 2) * (rng.random() < 0.3)  # an acoustic ceiling
    log_weights[4] -= rng.uniform(0.5, 2) * (rng.random() < 0.5)  # a hard floor
    weights = np.exp(log_weights)
    absorption = np.clip(mean * weights / (areas_m2 @ weights / areas_m2.sum()), 0.004, 0.95)

    # Rough surfaces and furniture scatter short waves more than long ones.
    roughness = sample_log_uniform(rng, 0.12, 3.5) * 2 ** (rng.uniform(0, 0.45) * (np.arange(BAND_COUNT) - 3))
    return Shoebox(size_m, absorption, np.minimum(-np.expm1(-roughness), 0.97))


def sample_furnishing(rng: np.random.Generator) -> Furnishing:
    """Return random contents and irregularities, with the direct path unobstructed."""
    return Furnishing(
        unevenness_m=sample_log_uniform(rng, 0.006, 0.35),
        shadowing_db=rng.uniform(0.5, 6),
        clutter_per_m=sample_log_uniform(rng, 0.002, 0.12),
        scattered_echoes=int(sample_log_uniform(rng, 120, 1200)),
        near_echo_gain=0.7 * rng.random() ** 2 * (rng.random() < 0.8),
        tail_gain_db=rng.normal(-0.5, 1.4),
        coupled_room_gain=sample_log_uniform(rng, 0.01, 0.35) * (rng.random() < 0.5),
        coupled_room_decay_ratio=rng.uniform(1.2, 2.6),
        has_modes=rng.random() < 0.85,
        early_scatter_fraction=sample_log_uniform(rng, 0.005, 1),
        clearance_m=sample_log_uniform(rng, 0.1, 2.5),
    )
