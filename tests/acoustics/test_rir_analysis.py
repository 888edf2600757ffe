import numpy as np
import pyfar
import pyrato
import pytest
from scipy import signal

import roomprint
from roomprint.acoustics.band_decay import measure_band_decay
from roomprint.acoustics.decay import compute_octave_energy
from roomprint.acoustics.rir_extraction import extract_impulse_response
from support.audio import SAMPLE_RATE_HZ, load_example, make_decaying_noise
from support.measurements import add_noise, make_rir, record_claps, record_rir
from support.transcoding import mux_tracks

RIR = make_decaying_noise(0.8, 2)


def analyze(samples, rate=SAMPLE_RATE_HZ, **options):
    return roomprint.analyze((samples, rate), **options)


def list_codes(result):
    return [notice.code for notice in result.notices]


def assert_decay_times(result, expected_s, tolerance=0.3):
    """T20 from 1 kHz up must be measured and close. Every other decay time is None or within `tolerance`."""
    assert result.t20_s[3:] == pytest.approx([expected_s] * 3, rel=0.08)
    measured_s = [value for value in result.t20_s + result.t30_s if value]
    assert measured_s == pytest.approx([expected_s] * len(measured_s), rel=tolerance)


@pytest.fixture(scope="module")
def exponential_results():
    return [analyze(record_rir(make_decaying_noise(1.0, 2, seed=seed))) for seed in range(12)]


@pytest.mark.parametrize(
    ("metric", "expected", "tolerance"),
    [
        ("t20_s", 1, 0.03),
        ("t30_s", 1, 0.03),
        ("edt_s", 1, 0.03),
        ("c50_db", 10 * np.log10(10**0.3 - 1), 0.4),
        ("c80_db", 10 * np.log10(10**0.48 - 1), 0.4),
        ("d50", 1 - 10**-0.3, 0.02),
    ],
)
def test_analyze_matches_closed_form_of_exponential_decay(exponential_results, metric, expected, tolerance):
    actual = np.mean([getattr(result, metric)[2:] for result in exponential_results])
    assert actual == pytest.approx(expected, abs=tolerance)


def test_analyze_sti_matches_closed_form_of_exponential_decay(exponential_results):
    modulation_hz = 0.63 * 2 ** (np.arange(14) / 3)
    transfer = (1 + (2 * np.pi * modulation_hz / 13.8) ** 2) ** -0.5
    expected = np.mean(10 * np.log10(transfer / (1 - transfer))) / 30 + 0.5
    assert np.mean([result.sti for result in exponential_results]) == pytest.approx(expected, abs=0.01)


def test_analyze_edt_uses_first_10_db():
    time_s = np.arange(2 * SAMPLE_RATE_HZ) / SAMPLE_RATE_HZ
    curve_db = np.interp(time_s, [0, 0.1, 2], [0, -10, -86])  # RT60 of 0.6 s, then of 1.5 s
    amplitude = np.sqrt(-np.diff(10 ** (curve_db / 10)))
    noises = np.random.default_rng(0).standard_normal((8, len(amplitude)))
    actual_s = [analyze(record_rir(amplitude * noise, -130)).edt_s[4:] for noise in noises]
    assert np.mean(actual_s) == pytest.approx(0.6, rel=0.05)


def test_analyze_measures_drr():
    assert analyze(record_rir(make_rir(0.5, drr_db=6))).drr_db == pytest.approx(6, abs=0.1)


def test_analyze_t20_is_unbiased_with_noise_just_below_its_range():
    rir = make_decaying_noise(2.0, 4)
    clean, noisy = (analyze(record_rir(rir, noise_db)) for noise_db in (-90, -37))
    assert noisy.t20_s[4:] == pytest.approx(clean.t20_s[4:], rel=0.012)


def test_analyze_omits_t30_when_noise_is_within_its_range():
    result = analyze(record_rir(RIR, -39))
    assert result.t30_s[2:] == [None] * 4
    assert list_codes(result) == ["noise_floor"]


def test_analyze_agrees_with_pyrato():
    samples = record_rir(load_example("clap.flac")[:, 0], -85, lead_s=0)
    band = pyfar.Signal(np.sqrt(compute_octave_energy(samples, 1000, SAMPLE_RATE_HZ)), SAMPLE_RATE_HZ)
    curve = pyrato.edc.energy_decay_curve_lundeby(band, 1000)
    expected_s = np.ravel(pyrato.parameters.reverberation_time_linear_regression(curve, "T20"))[0]
    assert analyze(samples).t20_s[3] == pytest.approx(expected_s, rel=0.03)


def test_analyze_sti_agrees_with_pyrato():
    samples = np.pad(make_rir(1.2, rate=32_000), (100, 0))
    expected = pyrato.parameters.speech_transmission_index_indirect(
        pyfar.Signal(samples, 32_000), "electrical"
    )
    assert analyze(samples, 32_000).sti == pytest.approx(expected[0], abs=0.01)


def test_band_decay_does_not_take_fluctuation_in_dry_room_for_close_source():
    for seed in range(60):
        response = extract_impulse_response(make_rir(0.15, drr_db=0, seed=seed)[None], SAMPLE_RATE_HZ)
        assert measure_band_decay(response, (88.0, 177.0)).fit_start_db == -5


def deconvolve_without_cutting(samples):
    sweep = signal.chirp(np.arange(3 * SAMPLE_RATE_HZ) / SAMPLE_RATE_HZ, 20, 3, 7800, "logarithmic")
    recording = signal.fftconvolve(sweep, samples)
    inverse = sweep[::-1] * np.geomspace(1, 20 / 7800, len(sweep))
    return signal.fftconvolve(add_noise(recording / recording.std(), -25), inverse)


HIDDEN_NOISE_FLOORS = {
    "faded end": lambda x: x * np.minimum(np.linspace(4, 0, len(x)), 1) ** 2,
    "long linear fade": lambda x: x * np.minimum(np.linspace(1.4, 0, len(x)), 1),
    "exponential fade": lambda x: x * 10 ** np.minimum(np.linspace(3, -4, len(x)), 0),
    "dithered padding": lambda x: add_noise(np.pad(x, (0, 5 * SAMPLE_RATE_HZ)), -96, seed=3),
    "dithered padding after a short floor": lambda x: add_noise(
        x * (np.arange(len(x)) < 19_000), -96, seed=3
    ),
    "later noise": lambda x: x * np.where(np.arange(len(x)) > 2 * SAMPLE_RATE_HZ, 3, 1),
    "uncut deconvolution": deconvolve_without_cutting,
}


@pytest.mark.parametrize("name", HIDDEN_NOISE_FLOORS)
def test_analyze_finds_hidden_noise_floor(name):
    expected, actual = analyze(record_rir(RIR)), analyze(HIDDEN_NOISE_FLOORS[name](record_rir(RIR, -42)))
    assert actual.t20_s[:4] == pytest.approx(expected.t20_s[:4], rel=0.04)
    for actual_s, expected_s in zip(actual.t30_s, expected.t30_s, strict=True):
        assert actual_s in (None, pytest.approx(expected_s, rel=0.06))


def test_analyze_omits_t30_of_gated_decay():
    result = analyze(record_rir(RIR[:8800], -100))  # cut 41 dB below the start
    assert_decay_times(result, 0.8)
    assert result.t30_s[3:] == [None] * 3


def test_analyze_keeps_second_slope_of_coupled_room():
    rir = make_decaying_noise(0.3, 3) + 0.07 * make_decaying_noise(1.4, 3, seed=1)
    assert min(analyze(record_rir(rir, -100)).t30_s[3:]) > 0.9


def test_analyze_keeps_slow_tail_just_above_background():
    rir = make_decaying_noise(0.35, 3) + 0.03 * make_decaying_noise(1.5, 3, seed=1)
    clean, noisy = (analyze(record_rir(rir, noise_db)) for noise_db in (-100, -44))
    assert noisy.t20_s[4:] == pytest.approx(clean.t20_s[4:], rel=0.1)


def make_late_peak():
    rir = make_decaying_noise(3, 4)
    rir[2400] = 8
    return record_rir(rir, -70), 3


UNUSUAL_RESPONSES = {
    "late peak": make_late_peak(),
    "slow build-up": (
        record_rir(make_decaying_noise(3, 4) * np.minimum(np.arange(64_000) / 1500, 1), -70),
        3,
    ),
    "gap before the tail": (record_rir(np.concatenate([[50], np.zeros(1900), RIR])), 0.8),
    "rumble": (record_rir(RIR, -70) + 3 * np.sin(np.arange(52_800) * 20 * np.pi / SAMPLE_RATE_HZ), 0.8),
    "offset": (record_rir(RIR, -70) + 5, 0.8),
    "close source": (record_rir(make_rir(drr_db=30)), 0.8),
    "no lead": (RIR, 0.8),
    "series": (record_claps(make_rir()), 0.8),
}


@pytest.mark.parametrize("name", UNUSUAL_RESPONSES)
def test_analyze_accepts_unusual_response(name):
    samples, expected_s = UNUSUAL_RESPONSES[name]
    assert_decay_times(analyze(samples), expected_s)


@pytest.mark.parametrize("hiss_level", [0, 1e-4, 0.05])
def test_analyze_skips_dead_first_channel(hiss_level):
    live = record_rir(RIR)
    result = analyze(np.c_[hiss_level * add_noise(0 * live, 0, seed=2), live])
    assert (result.channel, len(result.channels), list_codes(result)) == (2, 1, ["dead_channel"])
    assert_decay_times(result, 0.8)


def test_analyze_reports_each_channel_from_its_own_onset():
    first, second = record_rir(RIR), np.roll(record_rir(make_decaying_noise(0.4, 2, seed=1)), 500)
    result = analyze(np.c_[first, second])
    assert result.t20_s == result.channels[0].t20_s
    assert result.channels[1].c50_db == pytest.approx(analyze(second).c50_db, abs=0.1)


@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_analyze_counts_echo_after_50_ms_as_late_in_every_octave(rate):
    rir = 0.003 * make_decaying_noise(0.8, 2, rate)
    rir[[0, round(0.055 * rate)]] = 1
    assert analyze(rir, rate).c50_db == pytest.approx([0] * 6, abs=0.5)


@pytest.mark.parametrize(("container", "codec"), [("flac", "flac"), ("mp4", "aac")])
def test_analyze_measures_only_decay_of_clipped_balloon(tmp_path, container, codec):
    balloon = signal.lfilter([0.4], [1, -0.8], record_rir(RIR, -70))
    clipped = np.clip(5 * balloon, -1, 1)[:, None]
    (tmp_path / "balloon").write_bytes(mux_tracks([clipped], container, codec, SAMPLE_RATE_HZ))
    result = roomprint.analyze(tmp_path / "balloon")
    assert "clipped" in list_codes(result)
    assert {*result.c50_db, *result.edt_s, result.drr_db, result.sti} == {None}
    assert_decay_times(result, 0.8)


def test_analyze_ignores_speech_before_louder_clap():
    samples = np.concatenate([load_example("office-1.opus")[:48_000, 0], record_rir(RIR, -70)])
    assert_decay_times(analyze(samples), 0.8)


def test_analyze_omits_octave_above_nyquist_frequency():
    result = analyze(make_decaying_noise(0.5, 1, 8000), 8000)
    assert result.t20_s[4:] == [pytest.approx(0.5, rel=0.1), None]
    assert "narrow_band" in list_codes(result)


def test_analyze_returns_decay_curves_on_request():
    curves = analyze(record_rir(RIR), decay_curves=True).decay_curves
    assert curves.levels_db[5][round(0.4 / curves.step_s)] == pytest.approx(-30, abs=1)


@pytest.mark.parametrize(("rt60_s", "expected"), [(0.4, "pass"), (0.9, "fail")])
def test_analyze_gives_verdict_for_use(rt60_s, expected):
    result = analyze(record_rir(make_rir(rt60_s)), use="classroom", volume_m3=200)
    assert result.assessment.verdict == expected


@pytest.mark.parametrize(
    "options", [{"use": "attic"}, {"volume_m3": 50}, {"use": "classroom", "occupants": -1}]
)
def test_analyze_rejects_invalid_option_without_blaming_audio(options):
    with pytest.raises(roomprint.InputError, match=r"^(?!response).*(use|occupants)"):
        analyze(RIR, **options)


TIME_S = np.arange(4 * SAMPLE_RATE_HZ) / SAMPLE_RATE_HZ
NON_IMPULSES = {
    "silence": np.zeros(SAMPLE_RATE_HZ),
    "three samples": np.array([0, 1, 0.5]),
    "one click": np.eye(1, SAMPLE_RATE_HZ, 4000)[0],
    "hiss": make_decaying_noise(1e9, 2),
    "noise burst": record_rir(make_decaying_noise(1e9, 0.2), -60),
    "plucked notes": signal.sawtooth(2 * np.pi * 220 * TIME_S) * np.exp(-8 * (TIME_S % 1)),
    **{name: load_example(f"{name}.opus") for name in ("dry", "office-1", "classroom-1", "classroom-2")},
}


@pytest.mark.parametrize("name", NON_IMPULSES)
def test_analyze_rejects_non_impulsive_audio(name):
    with pytest.raises(roomprint.InputError):
        analyze(NON_IMPULSES[name])
