"""The paper's SC and IC features, averaged over time and transformed to the lag domain.

The interchannel level difference (ILD, equation 2 of Srivastava et al. 2021) and phase difference
(IPD, equation 3) do not depend on the speech, and the speech's part of the log level averages out. The
time averages therefore describe the room's transfer function, and their inverse Fourier transforms
have peaks at the delays of the reflections. The output size does not depend on the recording's length.
"""

from typing import NamedTuple

import numpy as np

from roomprint.array_types import AnyArray, Floats, get_namespace
from roomprint.audio.stft import get_constant
from roomprint.estimation.spectral_features import (
    SAMPLE_RATE_HZ,
    build_band_pooling,
    compute_channel_spectra,
    compute_rise,
    sum_frames,
)

ECHO_FRAME_LENGTH = 2560  # 160 ms, several times the longest lag
LAG_STEP = 4  # samples per lag bin: 0.25 ms
LAG_COUNT = 192  # 48 ms
LAG_BANDS_HZ = ((60, 1000), (400, 2200), (1000, 4600), (3400, 7400))
MODAL_BIN_COUNT = 192  # the lowest bins, where single room modes are resolved
ACTIVITY_THRESHOLD = 0.05  # of a band's mean power, at which a frame has half weight
ONSET_THRESHOLD = 0.02  # the same for a bin's onset weight


class TimeAverages(NamedTuple):
    """Weighted means over frames, each (batch, bins).

    Attributes:
        power: Unweighted power.
        level: Log magnitude of active frames, minus its smooth spectral envelope.
        ilds: ILD in nepers, of active frames and of onsets.
        ipds: IPD as a complex phasor, of active frames, of onsets and of decays.
    """

    power: AnyArray
    level: AnyArray
    ilds: list[AnyArray]
    ipds: list[AnyArray]


def _build_lag_windows(frame_length: int) -> Floats:
    """Return (bands, frame_length / 2): a window of unit sum for each of `LAG_BANDS_HZ`."""
    frequencies_hz = np.fft.rfftfreq(frame_length, 1 / SAMPLE_RATE_HZ)[:-1]
    windows = np.sin([np.interp(frequencies_hz, edges_hz, [0, np.pi]) for edges_hz in LAG_BANDS_HZ])
    return np.asarray(windows / windows.sum(axis=1, keepdims=True))


def _build_wideband_window(frame_length: int) -> Floats:
    window = np.interp(np.fft.rfftfreq(frame_length, 1 / SAMPLE_RATE_HZ), [50, 500, 5500, 7400], [0, 1, 1, 0])
    return np.asarray(window / window.mean())


def _build_band_interpolation(frame_length: int) -> Floats:
    """Return (bands, bins), which interpolates the values of `build_band_pooling` back to bins."""
    filters = build_band_pooling(frame_length).T
    filters = filters / filters.max(axis=1, keepdims=True)
    return np.asarray(filters / np.maximum(filters.sum(axis=0), 1e-3))


def _compute_time_averages(audio: AnyArray, frame_length: int) -> TimeAverages:
    xp = get_namespace(audio)
    pooling = get_constant(audio, build_band_pooling, frame_length)
    interpolation = get_constant(audio, _build_band_interpolation, frame_length)
    powers, cross = compute_channel_spectra(audio, frame_length)
    power, geometric_power = powers[:, 0] + powers[:, 1], xp.sqrt(powers[:, 0] * powers[:, 1])
    ild = xp.log(powers[:, 0] / geometric_power)
    cosine, sine = xp.real(cross) / geometric_power, xp.imag(cross) / geometric_power

    mean_power, band_power, rise = xp.mean(power, axis=1), power @ pooling, compute_rise(power)
    band_activity = band_power / (
        band_power + ACTIVITY_THRESHOLD * xp.mean(band_power, axis=1, keepdims=True)
    )
    active = band_activity @ interpolation
    onset = (rise**2) ** 2 * power / (power + ONSET_THRESHOLD * mean_power[:, None])
    decay = ((1 - rise) ** 2) ** 2 * active

    active_sum = xp.sum(active, axis=1)
    epsilon = 1e-3 * xp.mean(active_sum, axis=1, keepdims=True)

    def compute_means(weights: AnyArray, *cues: AnyArray) -> list[AnyArray]:
        total = xp.sum(weights, axis=1) + epsilon
        return [sum_frames(cue, weights) / total for cue in cues]

    means = compute_means(active, cosine, sine, ild), compute_means(onset, cosine, sine, ild)
    ipds = [real + 1j * imaginary for real, imaginary, *_ in (*means, compute_means(decay, cosine, sine))]
    level = sum_frames(xp.log(geometric_power), active) / (2 * active_sum + 1e-6)
    return TimeAverages(mean_power, level - level @ pooling @ interpolation, [row[2] for row in means], ipds)


def _select_lags(sequences: AnyArray, count: int) -> AnyArray:
    """Keep positive lags of all five cues, and negative lags of the two IPD cues, which are asymmetric."""
    xp = get_namespace(sequences)
    return xp.concat([sequences[..., :count], xp.flip(sequences[:, 3:, ..., -count:], axis=-1)], axis=1)


def _compute_lag_channels(averages: TimeAverages, frame_length: int) -> AnyArray:
    """Return (batch, 56, LAG_COUNT): each band's envelope and the wideband waveform, for 7 sequences."""
    xp, batch_size = get_namespace(averages.level), averages.level.shape[0]
    spectra = xp.stack([*(cue + 0j for cue in (averages.level, *averages.ilds)), *averages.ipds[:2]], axis=1)
    # Folding a band's spectrum decimates its analytic signal by LAG_STEP.
    bands = spectra[:, :, None, :-1] * get_constant(spectra, _build_lag_windows, frame_length)
    folded = bands[..., : frame_length // LAG_STEP] + bands[..., frame_length // LAG_STEP :]
    analytic = xp.fft.ifft(folded, norm="ortho") * folded.shape[-1] ** 0.5
    envelopes = xp.log(xp.abs(_select_lags(analytic, LAG_COUNT)) + 0.008) + 3.7

    # The signed waveform keeps each reflection's exact delay. Its polyphase components are channels.
    waveforms = xp.fft.irfft(spectra * get_constant(spectra, _build_wideband_window, frame_length))
    waveforms = 100 * _select_lags(waveforms, LAG_COUNT * LAG_STEP)
    waveforms = waveforms / xp.sqrt(1 + xp.abs(waveforms))
    phases = xp.matrix_transpose(xp.reshape(waveforms, (batch_size, -1, LAG_COUNT, LAG_STEP)))
    return xp.concat([xp.reshape(part, (batch_size, -1, LAG_COUNT)) for part in (envelopes, phases)], axis=1)


def compute_lag_features(audio: AnyArray) -> dict[str, AnyArray]:
    """Compute the inputs of the network's echo branch. Offsets and gains bring each near unit variance.

    Args:
        audio: Standardized (batch, 2, samples) audio.

    Returns:
        `lags` (batch, 56, LAG_COUNT); `modes` (batch, 5, MODAL_BIN_COUNT), the lowest bins of the level,
        ILD, IPD and power; and `coherence` (batch, 6, MAP_BAND_COUNT), the band means of the IPDs'
        magnitudes and real parts.
    """
    xp, averages = get_namespace(audio), _compute_time_averages(audio, ECHO_FRAME_LENGTH)
    ipd = averages.ipds[0]
    modes = [
        1.5 * averages.level,
        1.5 * averages.ilds[0],
        xp.real(ipd),
        xp.imag(ipd),
        xp.log(averages.power) / 3,
    ]
    coherence = xp.stack([part(ipd) for ipd in averages.ipds for part in (xp.abs, xp.real)], axis=1)
    return {
        "lags": _compute_lag_channels(averages, ECHO_FRAME_LENGTH),
        "modes": xp.stack([cue[:, :MODAL_BIN_COUNT] for cue in modes], axis=1),
        "coherence": 2 * coherence @ get_constant(audio, build_band_pooling, ECHO_FRAME_LENGTH),
    }
