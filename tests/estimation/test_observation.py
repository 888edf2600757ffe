import io
import tracemalloc

import numpy as np
import pytest
from scipy import signal

import roomprint
from roomprint.audio.decoding import AudioBuffer, AudioFile
from roomprint.errors import InputError
from roomprint.estimation.intervals import build_estimate
from roomprint.estimation.position import SNR, STI
from roomprint.estimation.results import Z_90
from roomprint.estimation.speech import observe_speech
from support.audio import (
    EXAMPLES,
    GROUND_TRUTH,
    SAMPLE_RATE_HZ,
    encode_audio,
    encode_wav,
    load_example,
    make_decaying_noise,
)

SPEECH = load_example("classroom-1.opus")
SILENCE = np.zeros((30 * SAMPLE_RATE_HZ, 2))
HISS = np.random.default_rng(0).standard_normal(SPEECH.shape) / 10
TIME_S = np.arange(len(SPEECH)) / SAMPLE_RATE_HZ


def observe_bytes(model, data):
    return observe_speech(AudioFile(io.BytesIO(data), 600), model)


def estimate_from_bytes(model, data):
    return build_estimate(observe_bytes(model, data).likelihood, model)


def list_notice_codes(model, data):
    return [notice.code for notice in observe_bytes(model, data).notices]


def compute_log_width(quantity):
    return np.log(quantity.high / quantity.low)


def apply_noise_suppression(samples):
    """Add white noise, then remove it by spectral subtraction."""
    spectra, hiss = (signal.stft(part.T, nperseg=512)[2] for part in (samples + HISS / 30, HISS / 30))
    gain = np.maximum(1 - 4 * np.mean(np.abs(hiss) ** 2) / np.abs(spectra) ** 2, 0.1)
    return signal.istft(spectra * gain)[1].T


@pytest.mark.parametrize("room", ["classroom", "office"])
def test_estimate_matches_example_ground_truth(room):
    actual, expected = roomprint.estimate(*EXAMPLES.glob(f"{room}-*.opus")), GROUND_TRUTH[room]
    assert [band.value for band in actual.rt60_s[2:]] == pytest.approx(expected["rt60_s"][2:], rel=0.15)
    assert actual.volume_m3.low < expected["volume_m3"] < actual.volume_m3.high
    assert actual.notices == []


EQUIVALENT_ENCODINGS = {
    "quiet": (lambda: encode_wav(SPEECH / 100, subtype="PCM_24"), 0.005),
    "integer-scaled floats": (lambda: encode_wav(SPEECH * 2**15, subtype="FLOAT"), 0.005),
    "dc offset": (lambda: encode_wav(SPEECH + 0.2), 0.005),
    "swapped": (lambda: encode_wav(SPEECH[:, ::-1]), 0.005),
    "silence around": (lambda: encode_wav(np.vstack([SILENCE, SPEECH, SILENCE])), 0.005),
    "44.1 kHz": (lambda: encode_wav(signal.resample_poly(SPEECH, 441, 160), 44_100), 0.02),
    "in the middle of six channels": (lambda: encode_wav(np.pad(SPEECH, [(0, 0), (2, 2)])), 0.005),
    "mp3": (lambda: encode_audio(SPEECH, "mp3", "mp3"), 0.05),
    "m4a": (lambda: encode_audio(SPEECH, "mp4", "aac"), 0.05),
    "browser webm": (lambda: encode_audio(SPEECH, "webm", "libopus", options={"live": "1"}), 0.05),
}


@pytest.mark.parametrize("name", EQUIVALENT_ENCODINGS)
def test_observe_speech_is_invariant_to_encoding(model, name):
    encode, tolerance = EQUIVALENT_ENCODINGS[name]
    expected_s = estimate_from_bytes(model, encode_wav(SPEECH)).rt60_mid_s.value
    assert estimate_from_bytes(model, encode()).rt60_mid_s.value == pytest.approx(expected_s, rel=tolerance)


QUALITY_ISSUES = [
    ("mono", lambda: encode_wav(SPEECH[:, 0])),
    ("mono", lambda: encode_wav(SPEECH[:, [0, 0]] * [1, -0.5])),
    ("mono", lambda: encode_wav(SPEECH * [0, 1] + HISS / 1000)),
    ("extra_channels", lambda: encode_wav(np.tile(SPEECH, 2))),
    ("clipped", lambda: encode_wav(np.clip(SPEECH * 6, -1, 1))),
    ("narrow_band", lambda: encode_wav(signal.resample_poly(SPEECH, 1, 2), 8000)),
    ("noisy", lambda: encode_wav(SPEECH / 2 + signal.lfilter([0.15], [1, -0.7], HISS, axis=0))),
    ("short", lambda: encode_wav(SPEECH[: 2 * SAMPLE_RATE_HZ])),
]


@pytest.mark.parametrize(("code", "encode"), QUALITY_ISSUES)
def test_observe_speech_reports_quality_issue(model, code, encode):
    assert code in list_notice_codes(model, encode())


@pytest.mark.parametrize(("code", "encode"), QUALITY_ISSUES)
def test_interval_covers_ground_truth_despite_quality_issue(model, code, encode):
    actual = estimate_from_bytes(model, encode()).rt60_mid_s
    assert actual.low < np.mean(GROUND_TRUTH["classroom"]["rt60_s"][2:4]) < actual.high


def test_observe_speech_reports_noise_suppression(model):
    assert list_notice_codes(model, encode_wav(apply_noise_suppression(SPEECH))) == ["processed"]


def test_interval_widens_under_noise_suppression(model):
    clean, processed = (
        estimate_from_bytes(model, encode_wav(samples)).rt60_mid_s
        for samples in (SPEECH, apply_noise_suppression(SPEECH))
    )
    assert compute_log_width(processed) > 1.3 * compute_log_width(clean)


def test_observe_speech_has_position_of_clean_recording(model):
    position = observe_bytes(model, encode_wav(SPEECH)).position
    assert 0.4 < position.mean[STI] < 0.75  # the range for the example's RT60 of about 1.2 s
    assert position.mean[SNR] > 20


@pytest.mark.parametrize("snr_db", [5, 15, 25])
def test_position_interval_covers_snr(model, snr_db):
    noise = HISS * SPEECH.std() / HISS.std() * 10 ** (-snr_db / 20)
    position = observe_bytes(model, encode_wav((SPEECH + noise) / 2)).position
    assert abs(position.mean[SNR] - snr_db) < Z_90 * np.sqrt(position.variance[SNR])


UNUSABLE_AUDIO = [
    ("silent", SILENCE),
    ("silent", SILENCE + 0.3),
    ("lasts only", SPEECH[SAMPLE_RATE_HZ : SAMPLE_RATE_HZ + 3000]),
    ("No speech", HISS),
    ("No speech", signal.lfilter([0.05], [1, -0.98], HISS, axis=0)),
    ("No speech", 0.5 * np.sin(2 * np.pi * 440 * TIME_S)),
    ("No speech", 0.3 * signal.sawtooth(2 * np.pi * 50 * TIME_S)[:, None] + HISS / 100),
    ("No speech", 0.3 * signal.square(2 * np.pi * 60 * TIME_S)[:, None] + HISS / 100),
]


@pytest.mark.parametrize(("message", "samples"), UNUSABLE_AUDIO)
def test_observe_speech_rejects_audio_without_speech(model, message, samples):
    with pytest.raises(InputError, match=message):
        observe_bytes(model, encode_wav(samples))


def test_interval_narrows_with_duration(model):
    short, long = (
        estimate_from_bytes(model, encode_wav(SPEECH[: duration_s * SAMPLE_RATE_HZ])).rt60_mid_s
        for duration_s in (2, 8)
    )
    assert compute_log_width(long) < 0.95 * compute_log_width(short)


def test_interval_widens_for_missing_octave(model):
    high_pass = signal.butter(12, 800, "high", fs=SAMPLE_RATE_HZ, output="sos")
    full, filtered = (
        estimate_from_bytes(model, encode_wav(samples)).rt60_s[1]
        for samples in (SPEECH, signal.sosfilt(high_pass, SPEECH, axis=0))
    )
    assert compute_log_width(filtered) > 1.3 * compute_log_width(full)


def test_observe_speech_memory_is_independent_of_duration(model, monkeypatch):
    monkeypatch.setattr("roomprint.estimation.speech.MAX_THREAD_COUNT", 1)
    peak_bytes = []
    for repeat_count in (12, 48):
        source = AudioBuffer(np.tile(SPEECH.T, repeat_count), SAMPLE_RATE_HZ)
        tracemalloc.start()
        observe_speech(source, model)
        peak_bytes.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peak_bytes[1] < 1.3 * peak_bytes[0]


def test_observe_speech_is_independent_of_thread_count(model, monkeypatch):
    source = AudioBuffer(np.tile(SPEECH.T, 6), SAMPLE_RATE_HZ)
    expected = observe_speech(source, model).likelihood
    monkeypatch.setattr("roomprint.estimation.speech.MAX_THREAD_COUNT", 1)
    np.testing.assert_array_equal(observe_speech(source, model).likelihood, expected)


def test_observe_speech_ignores_digital_silence_between_speech(model):
    gap = np.zeros((9 * SAMPLE_RATE_HZ, 2))
    actual = estimate_from_bytes(model, encode_wav(np.vstack([SPEECH, gap, SPEECH]))).rt60_mid_s
    assert actual.low < np.mean(GROUND_TRUTH["classroom"]["rt60_s"][2:4]) < actual.high


def test_likelihood_mean_is_invariant_to_repetition(model):
    clip = SPEECH[SAMPLE_RATE_HZ : 5 * SAMPLE_RATE_HZ]
    expected, actual = (observe_bytes(model, encode_wav(np.tile(clip, (count, 1)))) for count in (1, 3))
    assert actual.likelihood.mean[:6] == pytest.approx(expected.likelihood.mean[:6], abs=0.01)


def test_estimate_error_falls_with_duration(model):
    dry, errors = load_example("dry.opus")[:, 0], {1: [], 4: []}
    for seed, rt60_s in enumerate([0.3, 0.45, 0.6, 0.8, 1.0, 1.3]):
        rir = make_decaying_noise(rt60_s, rt60_s, seed=seed)
        rir[0] = np.linalg.norm(rir)
        wet = signal.fftconvolve(dry, rir)[: len(dry)]
        wet = wet / wet.std() / 20 + np.resize(HISS[:, 0], len(wet)) / 100
        for part_count, part_errors in errors.items():
            for part in np.array_split(wet, part_count):
                bands = estimate_from_bytes(model, encode_wav(part)).rt60_s
                part_errors += [abs(np.log(band.value / rt60_s)) for band in bands]
    assert np.mean(errors[1]) < 0.85 * np.mean(errors[4])
