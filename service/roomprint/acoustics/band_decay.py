"""The noise-compensated decay of a measured response in one band, and its ISO 3382-1 metrics."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from roomprint.acoustics import noise_floor
from roomprint.acoustics.decay import (
    FILTER_ORDER,
    T20_RANGE_DB,
    compute_octave_edges_hz,
    filter_band,
    fit_decay_time_s,
    integrate_schroeder,
)
from roomprint.acoustics.rir_extraction import MeasuredResponse
from roomprint.acoustics.sti import STI_BANDS_HZ, compute_modulation_transfer, compute_sti
from roomprint.array_types import Floats
from roomprint.cancellation import check_cancelled

SPEECH_BANDS = slice(2, 5)  # 500 Hz to 2 kHz
BLOCK_S = 0.001
MIN_BLOCK_COUNT = 50
MIN_RANGE_DB = 15  # below it, no metric is reliable
NOISE_CLEARANCE_DB = 10  # between the lowest level that a metric uses and the noise (ISO 3382-1)
DIRECT_SOUND_BLOCKS = 20  # long enough for a clap, or the ringing of a small loudspeaker
MAX_DIRECT_STEP_DB = 12  # a larger step at the start of the decay curve would dominate the regression
MIN_BROADBAND_STEP_DB = 8
RESUME_MARGIN_DB = 2  # how far below the end of a step, gap or clipping the regression starts
MIN_FIT_START_DB = -45  # below a larger step lies the ringing of the equipment, as in a loopback
MIN_DECAY_TIME_S = 0.03
MIN_BANDWIDTH_TIME = 4  # a shorter decay is that of the time-reversed filter
EXCITATION_WINDOW_S = 0.25
MIN_IN_BAND_FRACTION = 0.3  # of a filter's output; the rest leaks in from neighboring bands


def _measure_step_db(levels_db: Floats) -> float:
    """Given three equally spaced levels, compute by how much the first fall exceeds the second."""
    return float(np.diff(levels_db, 2)[0])


@dataclass(frozen=True)
class BandDecay:
    """One band of a `MeasuredResponse`, with the energies of its impulses and channels summed.

    Attributes:
        response: The unfiltered response.
        edges_hz: Edges of the band, or None for no filter.
        filtered: (impulses, channels, samples) filtered response.
        block_rate_hz: Rate of `energy` and `curve_db`.
        energy: (blocks,) energy from the first sample, without noise and with an extrapolated tail.
        curve_db: (blocks,) energy decay curve from the onset to the noise floor.
    """

    response: MeasuredResponse
    edges_hz: tuple[float, float] | None
    filtered: Floats
    block_rate_hz: float
    energy: Floats
    curve_db: Floats

    @property
    def bandwidth_hz(self) -> float:
        """Width of the band."""
        return self.edges_hz[1] - self.edges_hz[0] if self.edges_hz else self.response.sample_rate_hz / 2

    @property
    def range_db(self) -> float:
        """How far the decay curve falls before it meets the noise."""
        return -float(self.curve_db[-1])

    @cached_property
    def has_dominant_direct_sound(self) -> bool:
        """Whether the curve starts with a step of more than `MAX_DIRECT_STEP_DB`."""
        splits = DIRECT_SOUND_BLOCKS * np.arange(3)
        if _measure_step_db(self.curve_db.take(splits, mode="clip")) <= MAX_DIRECT_STEP_DB:
            return False
        # In a dry room a low octave has such a step by chance, which the unfiltered response lacks.
        sample_rate_hz = self.response.sample_rate_hz
        start = self.response.samples[..., : round(EXCITATION_WINDOW_S * sample_rate_hz)]
        indices = [0, *(self.response.onset + np.round(splits[1:] * BLOCK_S * sample_rate_hz).astype(int))]
        remaining_db = 10 * np.log10([np.sum(start[..., index:] ** 2) + 1e-30 for index in indices])
        return _measure_step_db(remaining_db) > MIN_BROADBAND_STEP_DB

    @cached_property
    def fit_start_db(self) -> float:
        """Upper end of the regression for T20 and T30: -5 dB, or below whatever distorts the curve."""
        start = round(self.response.decay_start_s * self.block_rate_hz)
        start = max(start, DIRECT_SOUND_BLOCKS * self.has_dominant_direct_sound)
        return min(T20_RANGE_DB[0], float(self.curve_db.take(start, mode="clip")) - RESUME_MARGIN_DB)

    def fit_decay_time_s(self, start_db: float, span_db: float) -> float:
        """Fit the decay time to part of the curve.

        Args:
            start_db: Upper level of the fitted part.
            span_db: Its extent.

        Returns:
            The time for 60 dB in seconds, or NaN if it is too short to be a room's.
        """
        time_s = float(fit_decay_time_s(self.curve_db, self.block_rate_hz, (start_db, start_db - span_db)))
        is_valid = time_s > max(MIN_DECAY_TIME_S, MIN_BANDWIDTH_TIME / self.bandwidth_hz)
        return time_s if is_valid and start_db > MIN_FIT_START_DB else np.nan

    def compute_energy_ratio_db(self, split: int) -> float:
        """Compute early over late energy, with the response split before it is filtered.

        Splitting after the filter would count the ringing of late reflections as early energy.

        Args:
            split: Index of the first late sample.

        Returns:
            The ratio in dB, or NaN if the late energy is within `NOISE_CLEARANCE_DB` of the noise.
        """
        early, filtered = self.response.samples[..., :split], self.filtered[..., :split]
        if self.edges_hz:
            early = filter_band(early, self.edges_hz, self.response.sample_rate_hz)
        # The filter is linear and anticausal: the late part is `filtered - early` before the split.
        late_energy = self.energy.sum() - np.sum(filtered**2) + np.sum((filtered - early) ** 2)
        extrapolated_energy = self.energy.sum() * 10 ** (-self.range_db / 10)
        if late_energy < extrapolated_energy * 10 ** (NOISE_CLEARANCE_DB / 10) or not early.any():
            return np.nan
        return float(10 * np.log10(np.sum(early**2) / late_energy))


def _is_excited(response: MeasuredResponse, edges_hz: tuple[float, float]) -> bool:
    """Tell whether the band's own frequencies, and not leakage, dominate the filter's output."""
    length = round(EXCITATION_WINDOW_S * response.sample_rate_hz)
    excerpt = response.samples[0, :, :length]
    taper = np.minimum(np.linspace(2, 0, excerpt.shape[1]), 1)
    power = (np.abs(np.fft.rfft(excerpt * taper, length)[:, 1:]) ** 2).sum(axis=0)
    frequencies_hz = np.arange(1, len(power) + 1) / EXCITATION_WINDOW_S
    low_hz, high_hz = edges_hz
    detuning = np.abs(frequencies_hz - low_hz * high_hz / frequencies_hz) / (high_hz - low_hz)
    output = power / (1 + detuning ** (2 * FILTER_ORDER))
    return bool(output[detuning <= 1].sum() > MIN_IN_BAND_FRACTION * output.sum())


def measure_band_decay(response: MeasuredResponse, edges_hz: tuple[float, float] | None) -> BandDecay | None:
    """Filter a response and compensate its decay for the noise.

    Args:
        response: The aligned response.
        edges_hz: Edges of the band, or None for no filter.

    Returns:
        The decay, or None if the band is not excited or its decay spans less than `MIN_RANGE_DB`.
    """
    check_cancelled()
    sample_rate_hz = response.sample_rate_hz
    low_hz, high_hz = edges_hz or (0, sample_rate_hz / 2)
    block_length = round(BLOCK_S * sample_rate_hz)
    block_rate_hz = sample_rate_hz / block_length
    block_count = int(response.get_recorded_duration_s(high_hz) * block_rate_hz)
    if block_count < MIN_BLOCK_COUNT or 2 * low_hz >= sample_rate_hz:
        return None
    if edges_hz and not _is_excited(response, edges_hz):
        return None
    filtered = filter_band(response.samples, edges_hz, sample_rate_hz) if edges_hz else response.samples
    lead_count, first = divmod(response.onset, block_length)
    power = np.einsum("ijk,ijk->k", filtered, filtered)[first : response.onset + block_count * block_length]
    lead, energy = np.split(power.reshape(-1, block_length).sum(axis=1), [lead_count])

    end = noise_floor.find_stationary_end(energy, (high_hz - low_hz) / block_rate_hz)
    if (background := response.background) is not None and 0 < end < len(energy):
        background = filter_band(background, edges_hz, sample_rate_hz) if edges_hz else background
        background_power = np.mean(background**2) * block_length * filtered[..., 0].size
        end = len(energy) if noise_floor.ends_in_background(energy, end, background_power) else end
    if end < DIRECT_SOUND_BLOCKS:
        return None
    energy = energy[:end]
    if not (crossing := noise_floor.find_crossing_lundeby(energy)):
        return None
    energy = np.concatenate(
        [lead, noise_floor.subtract_noise_chu(energy, crossing), noise_floor.extrapolate_tail(crossing)]
    )
    remaining = integrate_schroeder(energy)[lead_count : lead_count + crossing.index + 1]
    remaining[0] += lead.sum()
    remaining = np.maximum.accumulate(remaining[::-1])[::-1]  # subtraction may make single blocks negative
    curve_db = 10 * np.log10(remaining / remaining[0])
    decay = BandDecay(
        response, edges_hz, filtered[..., : sample_rate_hz // 2].copy(), block_rate_hz, energy, curve_db
    )
    return decay if decay.range_db >= MIN_RANGE_DB else None


def measure_octave_decays(response: MeasuredResponse) -> list[BandDecay | None]:
    """Measure the decay in each octave of `STI_BANDS_HZ`, whose first six are `BANDS_HZ`.

    Args:
        response: The aligned response.

    Returns:
        Seven results of `measure_band_decay`. An octave that is centered at the Nyquist frequency is
        measured, over its lower half, only for the STI.
    """
    return [
        measure_band_decay(response, compute_octave_edges_hz(center_hz))
        if 2 * center_hz < response.sample_rate_hz + (center_hz == STI_BANDS_HZ[-1])
        else None
        for center_hz in STI_BANDS_HZ
    ]


def measure_sti(decays: list[BandDecay | None]) -> float:
    """Compute the STI of the reverberation alone. A missing octave takes the values of its nearest neighbor.

    Args:
        decays: Result of `measure_octave_decays`.

    Returns:
        The STI, or NaN if an octave from 500 Hz to 2 kHz is missing.
    """
    if not all(decays[SPEECH_BANDS]):
        return np.nan
    measured = {band: decay for band, decay in enumerate(decays) if decay}
    energy = np.zeros((len(decays), max(len(decay.energy) for decay in measured.values())), np.float32)
    for band, row in enumerate(energy):
        nearest = measured[min(measured, key=lambda other: abs(other - band))]
        row[: len(nearest.energy)] = nearest.energy / nearest.energy.max()
    return float(compute_sti(compute_modulation_transfer(energy, nearest.block_rate_hz)))


def is_source_close(decays: list[BandDecay | None]) -> bool:
    """Tell whether the direct sound dominates the octaves from 500 Hz to 2 kHz.

    Args:
        decays: Result of `measure_octave_decays`.

    Returns:
        Whether it does in at least two of them.
    """
    return sum(decay.has_dominant_direct_sound for decay in decays[SPEECH_BANDS] if decay) >= 2
