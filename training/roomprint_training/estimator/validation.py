"""Errors on held-out rooms, for progress reports."""

import torch

from roomprint.acoustics.bands import MID_BANDS
from roomprint.estimation.gaussian import combine_likelihoods, compute_posterior
from roomprint.estimation.parameterization import SIZE
from roomprint.estimation.position import DRR, SNR, STI
from roomprint_training.engine.precision import run_with_autocast
from roomprint_training.estimator.data_loader import Batch
from roomprint_training.estimator.networks.base import Network, unpack_likelihood


def compute_validation_errors(network: Network, batches: list[Batch]) -> dict[str, float]:
    """Measure mean absolute errors on the recordings that contain speech.

    Args:
        network: The network, in evaluation mode.
        batches: Held-out batches.

    Returns:
        By name: the log errors of RT60 and size from one recording and from a room's four, and the
        errors of the position parameters if the network predicts them.
    """
    rows = []
    for inputs, labels, _ in batches:
        outputs = run_with_autocast(network, *inputs)
        likelihood, target = unpack_likelihood(outputs[0]), labels.latent_parameters
        single = (compute_posterior(network.prior, likelihood).mean - target[:, None]).abs().mean(1)
        fused = (compute_posterior(network.prior, combine_likelihoods(likelihood)).mean - target).abs()
        errors = {
            "RT60": single[:, MID_BANDS].mean(1),
            "fused RT60": fused[:, MID_BANDS].mean(1),
            "size": single[:, SIZE],
            "fused size": fused[:, SIZE],
        }
        if "position" in network.output_names:
            position = (outputs[2][:, 0].view_as(labels.position) - labels.position).abs().mean(1)
            errors |= {"C50": position[:, MID_BANDS].mean(1), "DRR": position[:, DRR]}
            errors |= {"STI": position[:, STI], "SNR": position[:, SNR]}
        rows.append(torch.stack(list(errors.values()), 1)[labels.classes[:, 0] > 0])
    return dict(zip(errors, torch.cat(rows).mean(0).tolist(), strict=True))
