"""Builds rooms with exactly known values, for the tests of the assessment."""

import math
from types import SimpleNamespace
from urllib.parse import quote

import numpy as np

from roomprint.estimation.gaussian import DiagonalGaussian, GaussianLikelihood
from roomprint.estimation.observation import ObservationKind
from roomprint.estimation.position import POSITION_PARAMETER_COUNT, STI, STI_WITH_NOISE
from roomprint.estimation.results import KnownSize, Quantity
from roomprint.estimation.room_estimate import FusedEstimate, Recording
from roomprint.settings import DEFAULT_OWNER
from roomprint.store.repository import RoomKey
from support.factories import make_estimate, make_series, make_time


def make_position(sti, sti_with_noise=np.nan):
    mean = np.full(POSITION_PARAMETER_COUNT, np.nan)
    mean[[STI, STI_WITH_NOISE]] = sti, sti_with_noise
    return DiagonalGaussian(mean, np.where(np.isnan(mean), np.nan, 0.03**2))


def make_recording(kind="speech", label=None, notices=(), is_outlier=False, sti=None, sti_with_noise=np.nan):
    return Recording(
        id="recording",
        kind=ObservationKind(kind),
        label=label,
        recorded_at=None,
        duration_s=10,
        model="test",
        notices=list(notices),
        likelihood=None,
        position=sti and make_position(sti, sti_with_noise),
        weight=1,
        is_outlier=is_outlier,
    )


def make_room(
    rt60_s, dimensions_m=(9, 7, 3), spread=1.05, recordings=None, acoustic_volume_m3=None, shared_fraction=0.5
):
    volume_m3, recordings = math.prod(dimensions_m), recordings or [make_recording()]
    acoustic_m3 = acoustic_volume_m3 or volume_m3
    bands = zip(np.broadcast_to(rt60_s, 6).tolist(), np.broadcast_to(spread, 6).tolist(), strict=True)
    rt60_bands = [Quantity(value, value / factor, value * factor) for value, factor in bands]
    variances = np.full(14, 1 - shared_fraction), np.full(14, shared_fraction)
    return FusedEstimate(
        **vars(make_estimate(rt60_s, volume_m3)) | {"rt60_s": rt60_bands},
        observations=len(recordings),
        outliers=[],
        notices=[],
        weights={},
        changed_at=None,
        sti=None,
        size=KnownSize(dimensions_m=dimensions_m),
        acoustic_volume_m3=Quantity(acoustic_m3, acoustic_m3 / 4.3, acoustic_m3 * 4.3),
        recordings=recordings,
        fusion=SimpleNamespace(likelihood=GaussianLikelihood(np.zeros(14), *variances)),
    )


def store_room(client, room_id, rt60_s=None, *, sti=None, label=None, kind="speech", **fields):
    """Stores three observations, if there is an RT60, and returns the room's path."""
    path = f"/rooms/{quote(room_id)}"
    client.put(path, json=fields).raise_for_status()
    app = client.app
    while not hasattr(app, "state"):  # unwraps the middleware
        app = app._app
    repository, key = app.state.context.repository, RoomKey(DEFAULT_OWNER, room_id)
    series = (
        make_series(*[rt60_s] * 3, kind=kind, noise=0, position=sti and make_position(sti)) if rt60_s else []
    )
    for index, observation in enumerate(series):
        repository.submit_observation(key, observation, label=label, recorded_at=make_time(index)).result()
    return path
