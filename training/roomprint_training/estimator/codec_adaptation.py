"""Adapts a trained network to lossy codecs, by distillation from a frozen copy of itself.

A codec at a low bit rate fills the notches of the room's transfer function with noise, so the talker seems
closer. Real encoders are too slow to supply a whole training run. But the teacher's output for the uncoded
audio is a far less noisy target than the labels, so some ten thousand recordings suffice, and the outputs
for uncoded audio change little.
"""

import random

import torch
from torch import Tensor
from torch.nn import functional

from roomprint.estimation.gaussian import DiagonalGaussian, GaussianLikelihood
from roomprint_training.data.codecs import sample_codec_settings, transcode_audio
from roomprint_training.data.room_simulation import POSITIONS_PER_ROOM
from roomprint_training.engine.precision import run_with_autocast
from roomprint_training.estimator.data_loader import USUAL_SAMPLE_COUNT, Batch, BatchLoader
from roomprint_training.estimator.networks.base import Network

CODED_MONO_FRACTION, CODED_STEREO_FRACTION = 0.65, 0.25
PEAK_RANGE = (0.2, 0.9)
ROOM_LOSS_WEIGHT, SHARED_FRACTION_LOSS_WEIGHT, CLASS_LOSS_WEIGHT = 2, 2, 0.02
POSITION_LOSS_WEIGHTS = (*[0.3] * 6, 2, 2, 1, 0.5)  # codecs move the DRR and the STI most
MAX_QUADRATIC_DIVERGENCE = 2  # the loss of a larger divergence grows logarithmically


class CodecBatchLoader(BatchLoader):
    """Loads partly coded recordings with a teacher's outputs for the same recordings uncoded.

    The loader's `network` is the teacher, in evaluation mode.
    """

    max_cropped_frame_count = 0  # the teacher's outputs are those of all frames

    def synthesize_batch(self, seed: int, sample_count: int = USUAL_SAMPLE_COUNT) -> Batch:
        """Return a new batch with `teacher_outputs`."""
        audio, labels = self._synthesize_audio(seed, sample_count)
        inputs, rng = self._compute_inputs(audio), random.Random(seed)
        with torch.no_grad():
            outputs = run_with_autocast(self._network, *inputs)[: len(self._network.output_names)]
        for index, recording in enumerate(audio.cpu()):
            is_mono = torch.equal(*recording)
            if rng.random() < (CODED_MONO_FRACTION if is_mono else CODED_STEREO_FRACTION):
                scaled = recording[: 1 if is_mono else 2] * rng.uniform(*PEAK_RANGE) / recording.abs().max()
                coded = torch.from_numpy(transcode_audio(scaled.numpy(), sample_codec_settings(rng)))
                coded_inputs = self._compute_inputs(coded.to(audio.device).expand(1, 2, -1))
                for part, coded_part in zip(inputs, coded_inputs, strict=True):
                    part[index] = coded_part[0]
        return Batch(inputs, labels, outputs)


def compute_divergence(teacher: DiagonalGaussian, student: DiagonalGaussian) -> Tensor:
    """Compute twice the Kullback-Leibler divergence, compressed so that outliers do not dominate.

    At its minimum, the student's variance is the teacher's plus the squared difference of their means. So the
    intervals widen by as much as a codec leaves in doubt.

    Args:
        teacher: The target.
        student: The prediction, of the same shape.

    Returns:
        The loss per element.
    """
    ratio = teacher.variance / student.variance
    divergence = (student.mean - teacher.mean) ** 2 / student.variance + ratio - ratio.log() - 1
    return MAX_QUADRATIC_DIVERGENCE * (divergence / MAX_QUADRATIC_DIVERGENCE).log1p()


def compute_distillation_loss(network: Network, batch: Batch) -> Tensor:
    """Return the difference between the outputs of `network` and `batch.teacher_outputs`."""
    outputs, targets = run_with_autocast(network, *batch.inputs), batch.teacher_outputs
    teacher, student = (GaussianLikelihood(*part[0].unbind(1)) for part in (targets, outputs))
    room_loss = compute_divergence(
        *(DiagonalGaussian(part.mean, part.variance) for part in (teacher, student))
    )
    shared_error = student.shared_variance / student.variance - teacher.shared_variance / teacher.variance
    loss = (ROOM_LOSS_WEIGHT * room_loss + SHARED_FRACTION_LOSS_WEIGHT * shared_error**2).mean(1)
    if "position" in network.output_names:
        position_loss = compute_divergence(
            *(DiagonalGaussian(*part[2].unbind(1)) for part in (targets, outputs))
        )
        loss = loss + (position_loss * position_loss.new_tensor(POSITION_LOSS_WEIGHTS)).mean(1)
    has_speech = batch.labels.classes[:, 0].repeat_interleave(POSITIONS_PER_ROOM)
    return (loss * has_speech).mean() + CLASS_LOSS_WEIGHT * functional.smooth_l1_loss(outputs[1], targets[1])
