import subprocess
import sys

import numpy as np
import pytest
from scipy import signal

from roomprint.acoustics.sweep import synthesize_sweep
from roomprint.audio.decoding import AudioBuffer
from roomprint.errors import InputError, LimitError
from roomprint.estimation import position
from roomprint.estimation.impulse import observe_impulse
from roomprint.estimation.observation import ObservationKind
from roomprint.estimation.results import Z_90
from support.audio import EXAMPLES, SAMPLE_RATE_HZ, load_example, make_decaying_noise
from support.measurements import make_rir, record_claps, record_rir, record_sweep

RIR = make_rir()
SPEECH = load_example("classroom-1.opus")[:, 0]


def observe(samples, kind=None):
    return observe_impulse(AudioBuffer(samples, SAMPLE_RATE_HZ), kind)


@pytest.mark.parametrize(
    ("record", "expected_kind"), [(record_rir, "impulse"), (record_claps, "impulse"), (record_sweep, "sweep")]
)
def test_observe_impulse_detects_kind_and_measures_rt60(record, expected_kind):
    observation = observe(record(RIR))
    assert observation.kind == expected_kind
    assert np.exp(observation.likelihood.mean[2:6]) == pytest.approx([0.8] * 4, rel=0.1)


def test_observe_impulse_intervals_cover_variation_between_positions():
    likelihoods = [observe(record_rir(make_rir(seed=seed))).likelihood for seed in range(20)]
    z_scores = np.array([(one.mean[:6] - np.log(0.8)) / np.sqrt(one.variance[:6]) for one in likelihoods])
    assert np.mean(np.abs(z_scores) < Z_90) > 0.85
    assert z_scores.std() > 0.4


def test_observe_impulse_variance_grows_with_noise():
    quiet, noisy = (observe(record_rir(RIR, noise_db)).likelihood for noise_db in (-80, -26))
    assert (noisy.variance[3:6] > 2 * quiet.variance[3:6]).all()


def test_observe_impulse_says_nothing_about_size_or_unexcited_octave():
    observation = observe(record_claps(RIR, noise_db=-100, high_pass_order=10))
    assert observation.likelihood.variance[[0, *range(6, 14)]] == pytest.approx(1e6)
    assert np.isfinite(observation.likelihood.mean).all()
    assert [notice.code for notice in observation.notices] == ["noise_floor"]


def test_observe_impulse_measures_position():
    mean = observe(record_sweep(make_rir(drr_db=0))).position.mean
    early_fraction = 1 - 10 ** (-6 * 0.046 / 0.8) / 2
    assert mean[4:6] == pytest.approx([10 * np.log10(early_fraction / (1 - early_fraction))] * 2, abs=0.7)
    assert mean[position.DRR] == pytest.approx(0, abs=0.5)
    assert np.isnan(mean[[position.STI_WITH_NOISE, position.SNR]]).all()


def test_observe_impulse_gives_rt60_but_no_position_for_close_source():
    observation = observe(record_sweep(make_rir(drr_db=30), snr_db=55))
    assert np.exp(observation.likelihood.mean[3:6]) == pytest.approx([0.8] * 3, rel=0.08)
    assert observation.position is None
    assert "close_source" in [notice.code for notice in observation.notices]


def test_observe_impulse_detects_clipping_before_resampling():
    samples = np.clip(2 * record_rir(make_decaying_noise(0.8, 1.5, 48_000)), -1, 1)
    observation = observe_impulse(AudioBuffer(samples, 48_000), None)
    assert ([notice.code for notice in observation.notices], observation.position) == (["clipped"], None)


@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_observe_impulse_rejects_sweep_that_was_not_played_in_room(rate):
    with pytest.raises(InputError, match="No decay"):
        observe_impulse(AudioBuffer(np.round(synthesize_sweep(rate) * 2**15), rate), None)


def make_typing():
    dry = np.zeros(5 * SAMPLE_RATE_HZ)
    dry[np.cumsum(np.random.default_rng(0).integers(1200, 4500, 24))] = 1
    return record_rir(signal.fftconvolve(dry, make_rir(0.4)), -50)


NON_MEASUREMENTS = {
    "speech": SPEECH,
    "speech with a door slam": np.concatenate([SPEECH, record_rir(RIR, -60)]),
    "typing": make_typing(),
    "knock without a room": record_rir(make_decaying_noise(0.03, 0.1)),
    "silence": np.zeros(6 * SAMPLE_RATE_HZ),
    "one sample": np.ones(1),
    "long recording": np.resize(record_rir(RIR), 121 * SAMPLE_RATE_HZ),
}


@pytest.mark.parametrize("name", NON_MEASUREMENTS)
def test_observe_impulse_returns_none_for_other_audio(name):
    assert observe(NON_MEASUREMENTS[name]) is None


@pytest.mark.parametrize("kind", [ObservationKind.IMPULSE, ObservationKind.SWEEP])
@pytest.mark.parametrize("name", ["speech", "silence", "one sample"])
def test_observe_impulse_rejects_audio_that_is_not_of_given_kind(kind, name):
    with pytest.raises(InputError, match=kind):
        observe(NON_MEASUREMENTS[name], kind)


def test_observe_impulse_rejects_long_recording_of_given_kind():
    with pytest.raises(LimitError, match="120 s"):
        observe(NON_MEASUREMENTS["long recording"], ObservationKind.IMPULSE)


def test_observe_impulse_imports_no_scipy_for_speech():
    code = (
        "import sys; from roomprint.audio.decoding import read_audio_file as read\n"
        "from roomprint.estimation.impulse import observe_impulse\n"
        "exit(bool(observe_impulse(read('classroom-1.opus'), None)) or 'scipy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=EXAMPLES, check=True)
