"""Builds domain objects for the tests."""

from datetime import UTC, datetime, timedelta

import numpy as np

from roomprint.acoustics.bands import BANDS_HZ
from roomprint.acoustics.simulation.geometry import Shoebox
from roomprint.estimation.fingerprint import FINGERPRINT_SIZE, POSITION_BIT_COUNT
from roomprint.estimation.gaussian import GaussianLikelihood
from roomprint.estimation.observation import Observation, ObservationKind
from roomprint.estimation.observation_table import build_observation_table
from roomprint.estimation.results import Estimate, Quantity

START_TIME = datetime(2024, 1, 1, tzinfo=UTC)


def make_shoebox(size_m, absorption, scattering):
    return Shoebox(np.array(size_m, float), np.full((6, 7), absorption), np.full(7, scattering))


def make_estimate(rt60_s, volume_m3, spread=1.05, size_spread=1.0):
    def make_quantity(value, factor):
        return Quantity(value, value / factor, value * factor)

    bands = [make_quantity(value, spread) for value in np.broadcast_to(rt60_s, 6).tolist()]
    surface_m2 = make_quantity(6.6 * volume_m3 ** (2 / 3), size_spread)
    absorption = [make_quantity(0.2, 1.1)] * 6
    return Estimate(
        list(BANDS_HZ), bands, bands[2], absorption, surface_m2, make_quantity(volume_m3, size_spread)
    )


def make_observation(
    seed, rt60_s=0.7, kind="speech", *, position_seed=None, content_seed=None, noise=1.0, **fields
):
    """Errors are the stated independent ones, times `noise`. Equal seeds give equal fingerprint parts."""
    rng, kind = np.random.default_rng(seed), ObservationKind(kind)
    deviations = (0.06, 0.07, 0.5) if kind is ObservationKind.SPEECH else (0.04, 0.02, 700)
    independent, shared = (np.array([each] * 6 + [deviations[2]] * 8) ** 2 for each in deviations[:2])
    errors = noise * deviations[0] * (0.8 * rng.normal() + 0.6 * rng.normal(size=6))
    mean = np.array(
        [*(np.log(rt60_s) + errors), *[0.1] * 6, 0.3, 5.5 if kind is ObservationKind.SPEECH else 0]
    )
    position_size = POSITION_BIT_COUNT // 8
    position = np.random.default_rng([1, seed] if position_seed is None else [2, position_seed]).bytes(
        position_size
    )
    content = np.random.default_rng([3, seed] if content_seed is None else [4, content_seed]).bytes(
        FINGERPRINT_SIZE - position_size
    )
    defaults = {"duration_s": 10.0, "model": "test", "notices": [], "fingerprint": position + content}
    return Observation(
        f"{seed:032x}", GaussianLikelihood(mean, independent, shared), kind=kind, **defaults | fields
    )


def make_series(*rt60s_s, **options):
    """One observation per RT60, each with its own seed."""
    first_seed = options.pop("first_seed", 0)
    return [make_observation(seed, rt60_s, **options) for seed, rt60_s in enumerate(rt60s_s, first_seed)]


def make_time(index):
    return START_TIME + timedelta(hours=index)


def make_table(observations):
    """The observations are an hour apart."""
    table = build_observation_table([each.id for each in observations], observations)
    table.recorded_at[:] = [make_time(index) for index in range(len(table))]
    return table


def store_observations(repository, key, observations):
    """The observations are an hour apart."""
    futures = [
        repository.submit_observation(key, each, recorded_at=make_time(index))
        for index, each in enumerate(observations)
    ]
    return [future.result() for future in futures]
