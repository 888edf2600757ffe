import random

import numpy as np
import pytest
import torch
from scipy import signal

from roomprint.estimation.gaussian import DiagonalGaussian
from roomprint.estimation.position import DRR
from roomprint_training.data.codecs import sample_codec_settings, transcode_audio
from roomprint_training.data.room_simulation import Family, simulate_room
from roomprint_training.estimator import codec_adaptation
from roomprint_training.estimator.codec_adaptation import (
    CodecBatchLoader,
    compute_distillation_loss,
    compute_divergence,
)
from roomprint_training.estimator.networks import Architecture
from roomprint_training.evaluation.effects import OPUS
from support.audio import load_example
from support.room_pool import build_bare_room_pool, build_synthesizer


@pytest.mark.parametrize("channel_count", [1, 2])
def test_sampled_codecs_change_audio_and_keep_its_shape(channel_count):
    audio, rng = load_example("office-1.opus")[:20_480, :channel_count].T, random.Random(0)
    audio = 0.5 * audio / np.abs(audio).max()
    all_settings = [sample_codec_settings(rng) for _ in range(20)]
    assert {settings.encoder for settings in all_settings} == {"libopus", "aac", "libmp3lame"}
    for settings in all_settings:
        coded = transcode_audio(audio, settings)
        assert coded.shape == audio.shape
        correlation = (
            signal.correlate(coded[0], audio[0]).max() / np.linalg.norm([coded[0], audio[0]], axis=1).prod()
        )
        assert 0.7 < correlation < 0.9999, settings


def test_divergence_is_lowest_at_variance_that_includes_the_difference():
    teacher, variances = DiagonalGaussian(torch.tensor(0.0), torch.tensor(2.0)), torch.arange(1.0, 30)
    losses = compute_divergence(teacher, DiagonalGaussian(torch.tensor(3.0), variances))
    assert variances[losses.argmin()] == 2 + 3**2
    assert compute_divergence(teacher, teacher) == 0


@pytest.mark.parametrize("architecture", [Architecture.ECHO, Architecture.PAPER_MONO])
def test_teacher_has_loss_only_on_coded_recordings(architecture, tmp_path, monkeypatch):
    torch.manual_seed(0)
    teacher = architecture.build_network().eval()
    pool = build_bare_room_pool(2, tmp_path)
    loader, batches = CodecBatchLoader(teacher, build_synthesizer(), pool, 2), []
    for fraction in (0, 1):
        monkeypatch.setattr(codec_adaptation, "CODED_STEREO_FRACTION", fraction)
        batches.append(loader.load_batch(random.Random(0), may_reuse=False))
    uncoded, coded = batches
    assert all(map(torch.equal, uncoded.teacher_outputs, coded.teacher_outputs))
    assert compute_distillation_loss(teacher, uncoded) == 0
    assert compute_distillation_loss(teacher, coded) > 0


def test_bundled_model_keeps_drr_of_voice_messages(model):
    dry, rng, shifts_db = load_example("dry.opus")[:64_000, 0], np.random.default_rng(0), []
    for _ in range(12):
        wet = signal.fftconvolve(dry, simulate_room(Family.BARE, rng).rirs[0, 0].astype(np.float32))[
            None, :64_000
        ]
        wet *= 0.7 / np.abs(wet).max()
        uncoded, coded = (
            model.predict_segment(audio[[0, 0]]).position.mean[DRR]
            for audio in (wet, transcode_audio(wet, OPUS))
        )
        shifts_db.append(coded - uncoded)
    assert abs(np.mean(shifts_db)) < 1.5  # 2.9 dB without the adaptation
