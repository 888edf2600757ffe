"""Head-related transfer functions, as a directional receiver."""

import numpy as np
from scipy import fft

from roomprint.array_types import Complexes, Floats, Integers
from roomprint.errors import InputError
from roomprint.rendering.receivers import compute_delay_spectrum, sample_sphere

ONSET_THRESHOLD = 0.1  # of an HRIR's peak
PRE_ONSET_S, POST_ONSET_S = 0.002, 0.012  # the part of each HRIR that is used
MAX_ONSET_SPREAD_S = 0.012  # a longer delay would wrap around in the FFT of an arrival
DIFFUSE_DIRECTION_COUNT = 400
# The equalizer's gain is constant outside this range, where measurement loudspeakers radiate little.
EQUALIZED_RANGE_HZ = (70, 16_000)
MAX_EQUALIZER_RANGE_DB = 40


def _compute_minimum_phase(magnitude: Floats, fft_length: int) -> Complexes:
    """Fold the real cepstrum onto positive quefrencies."""
    cepstrum = fft.irfft(np.log(magnitude), fft_length)
    cepstrum[1 : (fft_length + 1) // 2] *= 2
    cepstrum[fft_length // 2 + 1 :] = 0
    return np.exp(fft.rfft(cepstrum)).astype(np.complex64)


class Hrtf:
    """Measured HRIRs, selected by the nearest direction and diffuse-field equalized.

    The equalization removes what all directions share (the measurement loudspeaker and the ear
    canal resonance), which headphones would otherwise add a second time.

    Args:
        hrirs: (measurements, 2, samples), left ear first.
        positions_m: The source of each measurement in the receiver's frame, (measurements, 3).
        delay_samples: Added to each HRIR; broadcastable to (measurements, 2).
        sample_rate_hz: The sample rate of `hrirs`.

    Raises:
        InputError: If the onsets spread over more than `MAX_ONSET_SPREAD_S`.
    """

    def __init__(
        self, hrirs: Floats, positions_m: Floats, delay_samples: Floats, sample_rate_hz: float
    ) -> None:
        magnitudes = np.abs(hrirs)
        onsets = (magnitudes >= ONSET_THRESHOLD * magnitudes.max(axis=2, keepdims=True)).argmax(axis=2)
        starts = np.maximum(onsets - round(PRE_ONSET_S * sample_rate_hz), 0)
        indices = starts[..., None] + np.arange(round((PRE_ONSET_S + POST_ONSET_S) * sample_rate_hz))
        cropped = np.take_along_axis(hrirs, np.minimum(indices, hrirs.shape[2] - 1), axis=2)
        self._hrirs = (cropped * (indices < hrirs.shape[2]) / magnitudes.max()).astype(np.float32)
        if (onset_spread_s := np.ptp(onsets + delay_samples) / sample_rate_hz) > MAX_ONSET_SPREAD_S:
            raise InputError(
                f"The HRIRs' onsets must lie within {MAX_ONSET_SPREAD_S} s of each other, got "
                f"{onset_spread_s:.3g} s. Remove the loudspeakers' delays."
            )
        # The median onset is the travel time from the loudspeaker, which the room simulation replaces.
        self._delay_samples = starts + delay_samples - np.median(onsets + delay_samples)
        # Slightly longer vectors make the farthest of several measurements in one direction the nearest.
        radii_m = np.linalg.norm(positions_m, axis=1, keepdims=True)
        self._directions = positions_m / radii_m * (1 + 1e-6 * radii_m / radii_m.max())
        self._sample_rate_hz = sample_rate_hz
        self._equalizers: dict[int, Complexes] = {}

    def compute_transfer(self, offsets_m: Floats, fft_length: int, sample_rate_hz: int) -> Complexes:
        """See `DirectionalReceiver`."""
        # An FFT of equal duration has the same bin frequencies, so truncating it resamples.
        native_length = round(fft_length * self._sample_rate_hz / sample_rate_hz)
        bin_count = fft_length // 2 + 1
        indices = self._find_nearest(offsets_m)
        spectra = fft.rfft(self._hrirs[indices], native_length) * self._get_equalizer(native_length)
        spectra *= compute_delay_spectrum(self._delay_samples[indices], native_length)
        return np.pad(spectra[..., :bin_count], [(0, 0), (0, 0), (0, max(bin_count - spectra.shape[2], 0))])

    def _find_nearest(self, offsets_m: Floats) -> Integers:
        return (offsets_m @ self._directions.T).argmax(axis=1)

    def _get_equalizer(self, fft_length: int) -> Complexes:
        if fft_length not in self._equalizers:
            hrirs = self._hrirs[self._find_nearest(sample_sphere(DIFFUSE_DIRECTION_COUNT))]
            power = (np.abs(fft.rfft(hrirs, fft_length)) ** 2).mean(axis=(0, 1))
            frequencies_hz = np.fft.rfftfreq(fft_length, 1 / self._sample_rate_hz)
            power = np.interp(np.clip(frequencies_hz, *EQUALIZED_RANGE_HZ), frequencies_hz, power)
            power = np.maximum(power, power.max() * 10 ** (-MAX_EQUALIZER_RANGE_DB / 10))
            self._equalizers[fft_length] = _compute_minimum_phase(power**-0.5, fft_length)
        return self._equalizers[fft_length]
