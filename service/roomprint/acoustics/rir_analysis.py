"""The ISO 3382-1 metrics and the STI of each channel of a measured response."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from roomprint.acoustics.band_decay import (
    NOISE_CLEARANCE_DB,
    BandDecay,
    is_source_close,
    measure_band_decay,
    measure_octave_decays,
    measure_sti,
)
from roomprint.acoustics.bands import BANDS_HZ
from roomprint.acoustics.rir_extraction import MeasuredResponse
from roomprint.errors import InputError
from roomprint.notices import Notice

MAX_RECORDING_S = 120
DIRECT_SOUND_S = 0.0025  # on either side of the direct sound's peak
MIN_FITTED_FRACTION = 0.4  # of a span. A line that falls by less was fitted to the tread of a step.
CURVE_STEP_BLOCKS = 5
MAX_CHANNEL_ATTENUATION_DB = 40  # a weaker channel is crosstalk

CLIPPED = Notice(
    "clipped",
    "The impulse is clipped, so only its decay after the clipping was measured, and no clarity or STI. "
    "Lower the gain, or stand further from the microphone.",
)
CLOSE_SOURCE = Notice(
    "close_source",
    "The source is so close that its direct sound dominates. The decay was measured after that sound, "
    "but clarity and STI say nothing about a listener's seat. Put the source at least 2 m away.",
)
NOISE_FLOOR = Notice(
    "noise_floor",
    "Some octaves were not excited, or their decay meets the noise too soon. T20 needs a range of 35 dB and "
    "T30 of 45 dB: use a balloon or the sweep, louder, and keep recording until the room is quiet.",
)
NARROW_BAND = Notice(
    "narrow_band", "The sample rate is too low for the 4 kHz octave. Record at 16 kHz or more."
)
DEAD_CHANNEL = Notice("dead_channel", "A channel has no usable impulse response and is left out.")
NO_DECAY_MESSAGE = (
    "No decay rises far enough above the noise. Use a louder clap, a balloon or the sweep, and keep "
    "recording until the room is quiet."
)


@dataclass(frozen=True)
class DecayCurves:
    """Energy decay curves from the onset to the noise floor.

    Attributes:
        step_s: Time between two levels.
        levels_db: One list per octave, empty if the octave has no measurable decay.
    """

    step_s: float
    levels_db: list[list[float]]


@dataclass(frozen=True)
class ChannelAnalysis:
    """One channel's metrics. Lists have one entry per octave. None marks what cannot be measured.

    Attributes:
        channel: Number of the channel, from 1.
        t20_s: Reverberation time from 20 dB of the decay curve.
        t30_s: Reverberation time from 30 dB.
        edt_s: Early decay time, from the first 10 dB.
        c50_db: Energy before 50 ms over that after.
        c80_db: The same for 80 ms.
        d50: Energy before 50 ms over the total.
        drr_db: Broadband direct-to-reverberant ratio.
        sti: Speech transmission index of the reverberation alone.
        decay_curves: Present on request.
    """

    channel: int
    t20_s: list[float | None]
    t30_s: list[float | None]
    edt_s: list[float | None]
    c50_db: list[float | None]
    c80_db: list[float | None]
    d50: list[float | None]
    drr_db: float | None
    sti: float | None
    decay_curves: DecayCurves | None


def _round_metric(value: float, decimal_count: int) -> float | None:
    return round(float(value), decimal_count) if math.isfinite(value) else None


def _measure_decay_time_s(decay: BandDecay, start_db: float, span_db: float) -> float:
    if decay.range_db < span_db - start_db + NOISE_CLEARANCE_DB:
        return math.nan
    time_s = decay.fit_decay_time_s(start_db, span_db)
    block_count = np.count_nonzero((decay.curve_db <= start_db) & (decay.curve_db >= start_db - span_db))
    fitted_fall_db = 60 * block_count / decay.block_rate_hz / time_s
    return time_s if fitted_fall_db > MIN_FITTED_FRACTION * span_db else math.nan


def _measure_drr_db(response: MeasuredResponse) -> float:
    if response.is_clipped or not (decay := measure_band_decay(response, None)):
        return math.nan
    half_width = round(DIRECT_SOUND_S * response.sample_rate_hz)
    peak = response.onset + int(np.abs(response.samples[0, 0, response.onset :][:half_width]).argmax())
    return decay.compute_energy_ratio_db(peak + half_width)


def _analyze_channel(
    channel: int, response: MeasuredResponse, decays: list[BandDecay | None], include_curves: bool
) -> ChannelAnalysis:
    octaves = decays[: len(BANDS_HZ)]

    def measure_octaves(measure: Callable[[BandDecay], float], decimal_count: int) -> list[float | None]:
        return [_round_metric(measure(decay), decimal_count) if decay else None for decay in octaves]

    def measure_edt_s(decay: BandDecay) -> float:
        is_distorted = response.is_clipped or decay.has_dominant_direct_sound
        return math.nan if is_distorted else _measure_decay_time_s(decay, 0, 10)

    def measure_clarity_db(decay: BandDecay, split_s: float) -> float:
        split = response.onset + round(split_s * response.sample_rate_hz)
        return math.nan if response.is_clipped else decay.compute_energy_ratio_db(split)

    c50_db = measure_octaves(lambda decay: measure_clarity_db(decay, 0.05), 2)
    curves = None
    if include_curves:
        curves = DecayCurves(
            CURVE_STEP_BLOCKS / next(decay for decay in octaves if decay).block_rate_hz,
            [decay.curve_db[::CURVE_STEP_BLOCKS].round(2).tolist() if decay else [] for decay in octaves],
        )
    return ChannelAnalysis(
        channel=channel + 1,
        t20_s=measure_octaves(lambda decay: _measure_decay_time_s(decay, decay.fit_start_db, 20), 3),
        t30_s=measure_octaves(lambda decay: _measure_decay_time_s(decay, decay.fit_start_db, 30), 3),
        edt_s=measure_octaves(measure_edt_s, 3),
        c50_db=c50_db,
        c80_db=measure_octaves(lambda decay: measure_clarity_db(decay, 0.08), 2),
        d50=[None if value is None else round(1 / (1 + 10 ** (-value / 10)), 3) for value in c50_db],
        drr_db=_round_metric(_measure_drr_db(response), 2),
        sti=None if response.is_clipped else _round_metric(measure_sti(decays), 3),
        decay_curves=curves,
    )


def analyze_channels(
    response: MeasuredResponse, include_curves: bool = False
) -> tuple[list[ChannelAnalysis], list[Notice]]:
    """Analyze every channel that has a measurable decay.

    Args:
        response: The extracted response.
        include_curves: Whether to return the decay curves too.

    Returns:
        The channels in their order, and the notices.

    Raises:
        InputError: If no channel has any metric.
    """
    energy = np.einsum("ijk,ijk->j", response.samples, response.samples)
    channels, is_close = [], False
    for channel in np.flatnonzero(energy > energy.max() * 10 ** (-MAX_CHANNEL_ATTENUATION_DB / 10)).tolist():
        selected = response.select_channel(channel)
        if any((decays := measure_octave_decays(selected))[: len(BANDS_HZ)]):
            result = _analyze_channel(channel, selected, decays, include_curves)
            if any(value is not None for value in (*result.t20_s, *result.edt_s, *result.c50_db)):
                channels.append(result)
                is_close |= is_source_close(decays)
    if not channels:
        raise InputError(NO_DECAY_MESSAGE)
    band_count = sum(2 * center_hz < response.sample_rate_hz for center_hz in BANDS_HZ)
    conditions = {
        NOISE_FLOOR: any(None in result.t30_s[:band_count] for result in channels),
        NARROW_BAND: band_count < len(BANDS_HZ),
        CLIPPED: response.is_clipped,
        CLOSE_SOURCE: is_close,
        DEAD_CHANNEL: len(channels) < len(energy),
    }
    return channels, [notice for notice, applies in conditions.items() if applies]
