import numpy as np
import pytest
import torch

from roomprint.audio.stft import compute_padded_stft
from roomprint_training.data import augmentation, recording_synthesis
from roomprint_training.data.random_sampler import RandomTensorSampler
from roomprint_training.data.recording_synthesis import RecordingSynthesizer, SynthesisConfig
from roomprint_training.data.rir_buffer import load_rooms
from roomprint_training.data.room_simulation import Family
from roomprint_training.data.shards import ShardWriter
from support.room_pool import CPU, build_synthesizer

ROOM_COUNT = 12
LOUD, QUIET = slice(2000, 6000), slice(24_000, 30_000)
NO_INTERFERENCE = {"noise_only": 0, "events": 0, "far_end": 0, "overlap": 0, "mono": 0}


@pytest.fixture
def sampler():
    return RandomTensorSampler.from_seed(0, ROOM_COUNT, CPU)


@pytest.fixture(scope="module")
def rooms(tmp_path_factory):
    paths = ShardWriter({Family.FURNISHED: ROOM_COUNT}, 0, tmp_path_factory.mktemp("shards")).write_shard(0)
    loaded = load_rooms(paths[Family.FURNISHED], CPU)
    return loaded._replace(rirs=loaded.rirs.float())


def make_burst(sampler, floor_db):
    """Half a second of noise, followed by noise at `floor_db`."""
    gain = torch.where(torch.arange(32_768) < 8000, 1, 10 ** (floor_db / 20))
    return sampler.sample_normal(1, 2, len(gain)) * gain


def measure_range_db(audio):
    return 20 * (audio[..., LOUD].std((1, 2, 3)) / audio[..., QUIET].std((1, 2, 3))).log10()


def synthesize_batch(rooms, sampler, monkeypatch, **fractions):
    monkeypatch.setattr(recording_synthesis, "FRACTIONS", SynthesisConfig(**NO_INTERFERENCE | fractions))
    monkeypatch.setattr(augmentation, "EFFECTS", ())
    synthesizer = build_synthesizer()
    return synthesizer.synthesize_batch(rooms, torch.ones(ROOM_COUNT, 1, 1, 1, dtype=bool), 49_152, sampler)


def test_noise_suppression_lowers_noise_floor(sampler):
    assert (
        measure_range_db(augmentation.apply_noise_suppression(make_burst(sampler, -20), sampler)) > 22
    ).all()


def test_gain_control_reduces_dynamic_range(sampler):
    range_db = measure_range_db(augmentation.apply_gain_control(make_burst(sampler, -30), sampler))
    assert ((range_db > 0) & (range_db < 28.5)).all()


def test_noise_gate_mutes_only_quiet_part(sampler):
    audio = make_burst(sampler, -60)
    gated = augmentation.apply_noise_gate(audio, sampler)
    assert not gated[..., QUIET].any()
    torch.testing.assert_close(gated[..., LOUD], audio[..., LOUD])


def test_lossy_coding_adds_error_proportional_to_level(sampler):
    audio = make_burst(sampler, -40)
    error = augmentation.apply_lossy_coding(audio, sampler) - audio
    assert measure_range_db(error).numpy() == pytest.approx(40, abs=1)
    assert 0.01 < error.std() / audio.std() < 0.5


def test_lossy_coding_correlates_high_frequencies_of_some_rooms(sampler):
    coded = augmentation.apply_lossy_coding(make_burst(sampler, 0), sampler)
    left, right = torch.fft.rfft(coded)[:, 0, :, -2000:].unbind(1)
    correlation = (left * right.conj()).real.sum(-1) / (left.norm(dim=-1) * right.norm(dim=-1))
    assert correlation.max() > 0.5
    assert correlation.abs().median() < 0.1


def test_intensity_stereo_keeps_levels_and_makes_channels_coherent(sampler):
    spectra = compute_padded_stft(make_burst(sampler, 0) * torch.tensor([[1], [0.5]]), 640)
    coded = augmentation._apply_intensity_stereo(spectra, sampler)
    torch.testing.assert_close(coded.norm(dim=(3, 4)), spectra.norm(dim=(3, 4)), rtol=0.05, atol=0)
    left, right = coded[:, 0, :, 2:-2, -50:].unbind(1)
    is_coherent = ((left * right.conj()).imag.abs() < 1e-5).flatten(1).all(1)
    assert 0 < is_coherent.sum() < ROOM_COUNT
    assert torch.equal(coded[..., :40], spectra[..., :40])


def test_clipping_flattens_peaks(sampler):
    audio = make_burst(sampler, 0)
    peak_ratio = augmentation.apply_clipping(audio, sampler).amax((1, 2, 3)) / audio.abs().amax((1, 2, 3))
    assert ((peak_ratio > 0.07) & (peak_ratio < 0.8)).all()


def test_apply_effects_changes_and_labels_only_augmented_rooms(sampler, monkeypatch):
    monkeypatch.setattr(augmentation, "EFFECTS", [augmentation.Effect(lambda audio, _: 2 * audio, 1, True)])
    audio, is_augmented = torch.ones(ROOM_COUNT, 1, 1, 1), sampler.sample_bool(0.5)
    assert torch.equal(augmentation.apply_effects(audio, sampler, is_augmented), is_augmented)
    assert torch.equal(audio, 1.0 + is_augmented)


def test_synthesize_batch_labels_snr_of_its_audio(rooms, sampler, monkeypatch):
    noises, sample_noise = [], RecordingSynthesizer._sample_noise
    monkeypatch.setattr(
        RecordingSynthesizer, "_sample_noise", lambda *args: noises.append(sample_noise(*args)) or noises[0]
    )
    audio, labels = synthesize_batch(rooms, sampler, monkeypatch)
    actual_db = 20 * ((audio - noises[0]).std((2, 3)) / noises[0].std((2, 3))).log10().clamp(max=2.75)
    assert np.median((labels.position[..., -1] - actual_db).abs()) < 0.1


def test_synthesize_batch_labels_events_as_non_speech(rooms, sampler, monkeypatch):
    audio, labels = synthesize_batch(rooms, sampler, monkeypatch, events=1, events_only=1)
    assert not labels.classes[:, 0].any()
    assert audio.std((2, 3)).median() > 0.5


def test_synthesize_batch_duplicates_mono_channel(rooms, sampler, monkeypatch):
    audio, labels = synthesize_batch(rooms, sampler, monkeypatch, mono=1)
    assert torch.equal(audio[:, :, 0], audio[:, :, 1])
    assert torch.equal(labels.position[..., :7], rooms.rir_labels[:, :, 1, :7])
