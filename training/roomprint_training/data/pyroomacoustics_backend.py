"""Impulse responses from pyroomacoustics: a second simulator, against overfitting to our own."""

import numpy as np
import pyroomacoustics as pra

from roomprint.acoustics.bands import SIMULATED_BANDS_HZ
from roomprint.acoustics.simulation.geometry import Receiver, Shoebox, Source
from roomprint.array_types import Floats
from roomprint_training.data.room_sampling import sample_log_uniform

SURFACES = ("west", "east", "south", "north", "floor", "ceiling")
IMAGE_ORDER = 10  # as in the paper
RAY_COUNT_RANGE = (400, 1600)  # every reflection scatters energy to the microphones, so few rays suffice


def trace_rirs(
    room: Shoebox, positions: list[tuple[Source, Receiver]], sample_rate_hz: int, rng: np.random.Generator
) -> list[Floats]:
    """Simulate by image sources and ray tracing, with omnidirectional transducers.

    Args:
        room: The room.
        positions: A source and a receiver per impulse response.
        sample_rate_hz: Sample rate of the result.
        rng: Seeds pyroomacoustics.

    Returns:
        One (microphones, samples) impulse response per position.
    """
    pra.random.seed(numpy=int(rng.integers(2**31)), libroom=int(rng.integers(2**31)))
    pra.constants.set("num_threads", 1)
    scattering, ray_count = float(room.scattering.mean()), int(sample_log_uniform(rng, *RAY_COUNT_RANGE))
    materials = {
        name: pra.Material({"coeffs": list(row), "center_freqs": list(SIMULATED_BANDS_HZ)}, scattering)
        for name, row in zip(SURFACES, room.absorption, strict=True)
    }
    rirs = []
    for source, receiver in positions:
        shoebox = pra.ShoeBox(
            room.size_m, fs=sample_rate_hz, materials=materials, max_order=IMAGE_ORDER, air_absorption=True
        )
        shoebox.set_ray_tracing(n_rays=ray_count, receiver_radius=0.5)
        shoebox.add_source(source.position_m)
        shoebox.add_microphone_array(receiver.positions_m.T)
        shoebox.compute_rir()
        length = min(len(channel[0]) for channel in shoebox.rir)
        rirs.append(np.array([channel[0][:length] for channel in shoebox.rir], np.float32))
    return rirs
