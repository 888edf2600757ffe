"""Observations from claps, a balloon, a measured impulse response or a recording of the sweep."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from roomprint.acoustics import rir_analysis
from roomprint.acoustics.band_decay import (
    SPEECH_BANDS,
    BandDecay,
    is_source_close,
    measure_band_decay,
    measure_octave_decays,
    measure_sti,
)
from roomprint.acoustics.bands import BANDS_HZ
from roomprint.acoustics.impulse_detection import may_contain_impulse
from roomprint.acoustics.rir_extraction import (
    MeasuredResponse,
    extract_impulse_response,
    extract_sweep_response,
    find_onset,
)
from roomprint.array_types import Floats
from roomprint.audio.decoding import AudioSource, read_short_audio
from roomprint.audio.formats import TOO_LONG_MESSAGE
from roomprint.errors import InputError, LimitError
from roomprint.estimation import position
from roomprint.estimation.features import SAMPLE_RATE_HZ
from roomprint.estimation.gaussian import DiagonalGaussian, GaussianLikelihood
from roomprint.estimation.observation import Observation, ObservationKind
from roomprint.estimation.parameterization import DECAY, PARAMETER_COUNT
from roomprint.notices import Notice

METHOD_VERSION = "schroeder-1"
UNINFORMATIVE_VARIANCE = 1e6
MAX_RATE_HZ = 48_000
MAX_CHANNEL_SECONDS = 960  # bounds the memory: more than 8 channels shorten `MAX_RECORDING_S`
CENTERS_HZ = np.array(BANDS_HZ, float)

# The range of a decay is measured from the start of the regression to the noise.
MIN_RANGE_DB = 15
MIN_DETECTION_RANGE_DB = 20  # in one speech octave, before unlabeled audio counts as a measurement
REFERENCE_RANGE_DB = 25
FIT_CLEARANCE_DB = 5  # less than for a reported T20, because the variance accounts for the range
MAX_FIT_SPAN_DB = 20
TYPICAL_CURVATURE, MAX_CURVATURE = 0.12, 1.5
MIN_ROOM_RT60_S = 0.05  # a shorter decay is that of the object that was struck

# The definitions of `position`, which match the labels of the speech model.
POSITION_ONSET_FRACTION = 0.3
C50_SPLIT_S, DRR_SPLIT_S = 0.05, 0.003
DRR_EDGES_HZ = (300.0, 6000.0)

NO_IMPULSE_MESSAGE = (
    "The recording has no single impulse that decays into quiet. Record claps 2 s apart or a balloon, "
    "without talking."
)
NO_SWEEP_MESSAGE = (
    "The recording does not contain roomprint's sweep. Play all of the file from `roomprint sweep` or "
    "GET /sweep, louder than the background, with noise suppression switched off."
)
UNEXCITED_BAND = Notice(
    "noise_floor",
    "Some octaves were not excited above the noise, so this recording says nothing about them. "
    "Add speech, a balloon, or the sweep from a larger loudspeaker.",
)


class DecayTimes(NamedTuple):
    """T20 and its quality per octave, as (..., 6) arrays.

    Attributes:
        rt60_s: NaN for an unexcited octave.
        range_db: From the start of the regression to the noise.
        curvature: Magnitude of the log ratio between the decay time of the span's second half and its first.
    """

    rt60_s: Floats
    range_db: Floats
    curvature: Floats


@dataclass(frozen=True)
class DecayErrorModel:
    """Standard deviations of ln T20 around the room's mean. `benchmarks/measurement.py` fits them.

    Attributes:
        position_modal: Variation between positions at 500 Hz, times the root of bandwidth times RT60, which
            counts a decay's independent fluctuations. Lower octaves have fewer modes and vary more.
        position_floor: The part of that variation which bandwidth does not reduce, at an RT60 of 1 s.
        position_curvature: Further variation per unit of curvature, which marks a field that is not diffuse.
        excitation: Error from the source's uneven spectrum, at 125 Hz.
        excitation_exponent: Power of the frequency by which that error falls.
        noise: Error from noise, at a range of `REFERENCE_RANGE_DB`.
        noise_decade_db: Additional range that divides `noise` by ten.
        method_floor: Error that all measurements share. Not fitted: it allows for the instruments.
    """

    position_modal: float
    position_floor: float
    position_curvature: float
    excitation: float
    excitation_exponent: float
    noise: float
    noise_decade_db: float
    method_floor: float = 0.015

    def compute_variances(
        self, rt60_s: Floats, range_db: Floats, curvature: Floats | float = TYPICAL_CURVATURE
    ) -> tuple[Floats, Floats]:
        """Compute the variance of ln T20.

        Args:
            rt60_s: (..., 6), as in `DecayTimes`.
            range_db: (..., 6), as in `DecayTimes`.
            curvature: (..., 6), as in `DecayTimes`.

        Returns:
            The (..., 6) independent and shared variances.
        """
        modal = self.position_modal**2 / (CENTERS_HZ / 2**0.5) * (500 / CENTERS_HZ) ** 0.5
        spatial = (modal + self.position_floor**2) / rt60_s + (self.position_curvature * curvature) ** 2
        excitation = (self.excitation * (CENTERS_HZ[0] / CENTERS_HZ) ** self.excitation_exponent) ** 2
        noise = (self.noise * 10 ** ((REFERENCE_RANGE_DB - range_db) / self.noise_decade_db)) ** 2
        # A short fit sees only the start of a curved decay, which is the same at every position.
        return spatial + excitation + noise / 2, self.method_floor**2 + noise / 2


_SPATIAL_TERMS = {"position_modal": 0.624, "position_floor": 0.028, "position_curvature": 0.18}
DECAY_ERROR_MODELS = {
    ObservationKind.IMPULSE: DecayErrorModel(
        **_SPATIAL_TERMS, excitation=0.062, excitation_exponent=0.29, noise=0.042, noise_decade_db=9.0
    ),
    ObservationKind.SWEEP: DecayErrorModel(
        **_SPATIAL_TERMS, excitation=0.098, excitation_exponent=1.39, noise=0.039, noise_decade_db=14.7
    ),
}
# Standard deviations of C50 per octave and DRR in dB, and of STI. They come from the same benchmark, but are
# at least 0.3 dB, 0.5 dB and 0.005, because the simulated loudspeakers are flat above their cutoff.
POSITION_DEVIATIONS = {
    ObservationKind.IMPULSE: (1.6, 1.1, 0.6, 0.5, 0.5, 0.5, 1.9, 0.005),
    ObservationKind.SWEEP: (1.4, 0.8, 0.3, 0.3, 0.3, 0.3, 0.5, 0.005),
}


def measure_decay_times(decays: list[BandDecay | None]) -> DecayTimes:
    """Measure T20 per octave, over a shorter span where the noise requires it.

    Args:
        decays: Result of `measure_octave_decays`.

    Returns:
        The (6,) decay times.
    """
    table = np.tile([np.nan, 0, 0], (len(BANDS_HZ), 1))
    for band, decay in enumerate(decays[: len(BANDS_HZ)]):
        if decay and (range_db := decay.range_db + decay.fit_start_db) >= MIN_RANGE_DB:
            start_db, span_db = decay.fit_start_db, min(range_db - FIT_CLEARANCE_DB, MAX_FIT_SPAN_DB)
            early_s, late_s = (
                decay.fit_decay_time_s(start_db - offset, span_db / 2) for offset in (0, span_db / 2)
            )
            curvature = np.fmin(abs(np.log(late_s / early_s)), MAX_CURVATURE)
            table[band] = decay.fit_decay_time_s(start_db, span_db), range_db, curvature
    return DecayTimes(*table.T)


def measure_position(response: MeasuredResponse, decays: list[BandDecay | None]) -> Floats:
    """Measure C50, DRR and STI, with the energies of the channels summed.

    Args:
        response: The extracted response.
        decays: Its `measure_octave_decays`.

    Returns:
        The (10,) parameters of `estimation.position`. Those that need a speech level are NaN.
    """
    onset = find_onset(response.samples[0], response.sample_rate_hz, POSITION_ONSET_FRACTION)

    def measure_ratio_db(decay: BandDecay | None, split_s: float) -> float:
        return (
            decay.compute_energy_ratio_db(onset + round(split_s * response.sample_rate_hz))
            if decay
            else np.nan
        )

    values = np.full(position.POSITION_PARAMETER_COUNT, np.nan)
    values[position.C50] = [measure_ratio_db(decay, C50_SPLIT_S) for decay in decays[: len(BANDS_HZ)]]
    values[position.DRR] = measure_ratio_db(measure_band_decay(response, DRR_EDGES_HZ), DRR_SPLIT_S)
    values[position.STI] = measure_sti(decays)
    return values


def _build_likelihood(times: DecayTimes, kind: ObservationKind) -> GaussianLikelihood:
    is_measured = np.isfinite(times.rt60_s)
    mean = np.zeros(PARAMETER_COUNT)
    mean[DECAY] = np.log(np.where(is_measured, times.rt60_s, np.nanmedian(times.rt60_s)))
    variances = np.full((2, PARAMETER_COUNT), UNINFORMATIVE_VARIANCE / 2)
    measured_variances = DECAY_ERROR_MODELS[kind].compute_variances(*times)
    variances[:, DECAY] = np.where(is_measured, measured_variances, variances[:, DECAY])
    return GaussianLikelihood(mean, *variances)


def observe_response(
    response: MeasuredResponse, duration_s: float, min_range_db: float = MIN_RANGE_DB
) -> Observation | None:
    """Turn an extracted response into an observation, whose `id` is empty.

    Args:
        response: The extracted response.
        duration_s: Duration of the recording.
        min_range_db: Range that one of the octaves from 500 Hz to 2 kHz must have.

    Returns:
        The observation, or None if the response has no room's decay with that range.
    """
    decays = measure_octave_decays(response)
    times = measure_decay_times(decays)
    if not ((times.range_db >= min_range_db) & (times.rt60_s > MIN_ROOM_RT60_S))[SPEECH_BANDS].any():
        return None
    kind = ObservationKind.IMPULSE if response.sweep_recording_s is None else ObservationKind.SWEEP
    conditions = {
        rir_analysis.CLIPPED: response.is_clipped,
        rir_analysis.CLOSE_SOURCE: is_source_close(decays),
    }
    notices = [notice for notice, applies in conditions.items() if applies]
    posterior = None
    if not notices:
        values = measure_position(response, decays)
        deviations = np.append(POSITION_DEVIATIONS[kind], [np.nan, np.nan])
        posterior = DiagonalGaussian(values, np.where(np.isfinite(values), deviations**2, np.nan))
    return Observation(
        id="",
        likelihood=_build_likelihood(times, kind),
        duration_s=duration_s,
        model=METHOD_VERSION,
        notices=notices + [UNEXCITED_BAND] * bool(np.isnan(times.rt60_s).any()),
        kind=kind,
        position=posterior,
    )


def read_measurement(source: AudioSource) -> tuple[Floats, int]:
    """Read a measurement without resampling where possible, because resampling hides clipping.

    Args:
        source: The recording.

    Returns:
        The (channels, samples) audio, and its sample rate of at most `MAX_RATE_HZ`.

    Raises:
        LimitError: If the recording is too long.
    """
    sample_rate_hz = min(source.sample_rate_hz, MAX_RATE_HZ)
    max_duration_s = min(rir_analysis.MAX_RECORDING_S, MAX_CHANNEL_SECONDS // source.channel_count)
    if (samples := read_short_audio(source, max_duration_s, sample_rate_hz)) is None:
        raise LimitError(TOO_LONG_MESSAGE.format(max_duration_s))
    return samples, sample_rate_hz


def extract_response(samples: Floats, kind: ObservationKind | None) -> MeasuredResponse | None:
    """Extract the impulse response from a recording.

    Args:
        samples: (channels, samples) at `SAMPLE_RATE_HZ`.
        kind: What to look for, or None for a sweep or a recording that consists of impulses.

    Returns:
        The response, or None if there is none.
    """
    if kind is not ObservationKind.IMPULSE and (response := extract_sweep_response(samples, SAMPLE_RATE_HZ)):
        return response
    if kind is ObservationKind.IMPULSE or (kind is None and may_contain_impulse(samples, SAMPLE_RATE_HZ)):
        return extract_impulse_response(samples, SAMPLE_RATE_HZ, allow_other_sound=kind is not None)
    return None


def observe_impulse(source: AudioSource, kind: ObservationKind | None) -> Observation | None:
    """Observe claps, a balloon, a measured impulse response or a recording of the sweep.

    Args:
        source: The recording. It is read at `SAMPLE_RATE_HZ`, and impulses again at their own rate.
        kind: What the recording contains, or None to detect it.

    Returns:
        The observation, whose `id` is empty. None if `kind` is speech, or if it is None and the recording is
        none of the above.

    Raises:
        InputError: If the recording is not of the given `kind`, or its decay is not measurable.
        LimitError: If `kind` is given and the recording is longer than `MAX_RECORDING_S`.
    """
    max_duration_s = rir_analysis.MAX_RECORDING_S
    if kind is ObservationKind.SPEECH or (
        kind is None and (source.expected_duration_s or 0) > 2 * max_duration_s
    ):
        return None
    if (samples := read_short_audio(source, max_duration_s, SAMPLE_RATE_HZ)) is None:
        if kind is None:
            return None
        raise LimitError(TOO_LONG_MESSAGE.format(max_duration_s))
    if not (response := extract_response(samples, kind)):
        if kind is None:
            return None
        raise InputError(NO_SWEEP_MESSAGE if kind is ObservationKind.SWEEP else NO_IMPULSE_MESSAGE)
    if response.sweep_recording_s is None and source.sample_rate_hz > SAMPLE_RATE_HZ:
        response = extract_impulse_response(*read_measurement(source)) or response
    is_certain = kind is not None or response.sweep_recording_s is not None
    min_range_db = MIN_RANGE_DB if is_certain else MIN_DETECTION_RANGE_DB
    observation = observe_response(response, samples.shape[1] / SAMPLE_RATE_HZ, min_range_db)
    if is_certain and not observation:
        raise InputError(rir_analysis.NO_DECAY_MESSAGE)
    return observation
