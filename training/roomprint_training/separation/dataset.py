"""The power network's training examples: the classical separator's state, and the true images."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from roomprint.array_types import Floats
from roomprint.audio.decoding import AudioBuffer
from roomprint.audio.stft import compute_power
from roomprint.estimation.features import SAMPLE_RATE_HZ
from roomprint.separation.pipeline import plan_separation
from roomprint.separation.separators import compute_spectra, fit_gaussian_model, get_frequencies_hz
from roomprint.separation.validation import parse_options
from roomprint.separation.wiener import apply_wiener_filter
from roomprint_training.data.corpus import Split
from roomprint_training.separation.config import RunConfig
from roomprint_training.separation.mixtures import load_signals, sample_mixture

SAMPLE_COUNT = 6 * SAMPLE_RATE_HZ
MAX_SDR_DB = 35  # the loss ignores distortion below this


class Batch(NamedTuple):
    """Mixtures of one shape. Every tensor ends in (mixtures, bins, frames)."""

    features: Tensor  # (sources, features, ...)
    powers: Tensor  # (sources, ...)
    spectra: Tensor  # (2, ...)
    targets: Tensor  # (sources, ...): each image at the first microphone
    covariances: Tensor  # (4, sources, mixtures, bins, 1), in float64 because they may be nearly singular

    def crop_planes(self, bins: slice, frames: slice) -> "Batch":
        """Return the given range of every tensor."""
        features, powers, spectra, targets = (tensor[..., bins, frames] for tensor in self[:-1])
        return Batch(features, powers, spectra, targets, self.covariances[..., bins, :])

    def filter_first_channel(self, log_gains: Tensor | float) -> Tensor:
        """Return the estimates of `targets` when the powers are multiplied by exp(`log_gains`)."""
        powers = (self.powers * torch.exp(torch.as_tensor(log_gains))).double()
        covariances = self.covariances.flatten(2).permute(2, 1, 0)  # the mixtures' bins, concatenated
        images = apply_wiener_filter(self.spectra.flatten(1, 2), covariances, powers.flatten(1, 2))
        return torch.stack([first for first, _ in images]).view(powers.shape)

    def compute_distortion_db(self, log_gains: Tensor | float) -> Tensor:
        """Return the loss: the mean ratio of error to target over the sources and mixtures."""
        errors = compute_power(self.filter_first_channel(log_gains) - self.targets).sum((2, 3))
        energies = compute_power(self.targets).sum((2, 3))
        ratios = errors / (energies + 0.01 * energies.mean(0) + 1e-9)
        return 10 * torch.log10(ratios + 10 ** (-MAX_SDR_DB / 10)).mean()


def concatenate_batches(batches: Sequence[Batch]) -> Batch:
    """Return one batch with the mixtures of all `batches`, which have equal shapes."""
    return Batch(*(torch.cat(tensors, -3) for tensors in zip(*batches, strict=True)))


def build_example(config: RunConfig, split: Split, index: int) -> list[Floats]:
    """Simulate a mixture and run the classical separator on it.

    Args:
        config: The data and the seed.
        split: The voices to use.
        index: Selects the mixture.

    Returns:
        The fields of a `Batch` of one mixture, as numpy arrays, which pass between processes as bytes.
    """
    rng = np.random.default_rng([config.seed, index, split is Split.TRAIN])
    voices, noises = load_signals(config.speech_directories, config.noise_directories, split)
    mixture = sample_mixture(rng, voices, noises, SAMPLE_COUNT)
    options = parse_options(sources=len(mixture.images))
    plan = plan_separation(AudioBuffer(mixture.audio, SAMPLE_RATE_HZ), options)
    spectra = compute_spectra(mixture.audio, SAMPLE_RATE_HZ, plan.config)
    frequencies_hz = get_frequencies_hz(SAMPLE_RATE_HZ, plan.config)
    guide = np.ones((len(plan.peaks), 1, spectra.shape[2]), np.float32)
    covariances, powers, features = fit_gaussian_model(
        spectra, frequencies_hz, plan.peaks, guide, plan.config
    )
    images = mixture.images[:, 0]
    targets = compute_spectra(images, SAMPLE_RATE_HZ, plan.config) * (images.std() / mixture.audio.std())
    low = slice(features.shape[2])
    arrays = (
        features.astype(np.float16),
        powers[:, low].astype(np.float32),
        spectra[:, low],
        targets[:, low],
        covariances[low].T[..., None].astype(np.float64),
    )
    example = Batch(*(torch.tensor(array).unsqueeze(-3) for array in arrays))
    errors = compute_power(example.filter_first_channel(0.0)[:, None] - example.targets).sum((2, 3, 4))
    aligned = example._replace(targets=example.targets[linear_sum_assignment(errors.numpy())[1]])
    return [tensor.numpy() for tensor in aligned]
