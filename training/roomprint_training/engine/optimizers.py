"""Optimizers whose steps can be captured in a CUDA graph. Their learning rates are tensors."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn

from roomprint_training.engine.precision import select_compute_dtype

MIN_MUON_ROW_COUNT = 24  # smaller matrices, such as attention scores, are left to Adam
MUON_MOMENTUM = 0.95
NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
NEWTON_SCHULZ_STEP_COUNT = 5
ADAM_UPDATE_RMS = 0.2  # Muon's updates are scaled to it, so that one learning rate suits both
MAX_GRADIENT_NORM = 1.0


def _orthogonalize_matrix(matrix: Tensor) -> Tensor:
    """Bring the singular values of `matrix` near 1 by Newton-Schulz iteration."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalize_matrix(matrix.T).T
    matrix = (matrix / (matrix.norm() + 1e-7)).to(select_compute_dtype(matrix.device))
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(NEWTON_SCHULZ_STEP_COUNT):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix


class Muon(torch.optim.Optimizer):
    """Muon (Jordan et al. 2024). `torch.optim.Muon` rejects convolutions and always uses bfloat16."""

    def __init__(self, weights: list[nn.Parameter], learning_rate: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": learning_rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Update every weight from its gradient."""
        [group] = self.param_groups
        for weight in group["params"]:
            gradient, state = weight.grad.flatten(1), self.state[weight]
            if "momentum" not in state:
                state["momentum"] = torch.zeros_like(gradient)
            momentum = state["momentum"].lerp_(gradient, 1 - MUON_MOMENTUM)
            update = _orthogonalize_matrix(gradient.lerp(momentum, MUON_MOMENTUM))
            scale = ADAM_UPDATE_RMS * max(update.shape) ** 0.5
            decayed = torch.add(weight * group["weight_decay"], update.reshape(weight.shape), alpha=scale)
            weight.sub_(decayed * group["lr"])


def build_adam_optimizer(
    parameters: Iterable[nn.Parameter], learning_rate: float, betas: tuple[float, float] = (0.9, 0.98)
) -> torch.optim.Optimizer:
    """Return a fused Adam optimizer for `parameters`, which are already on their device."""
    listed = list(parameters)
    return torch.optim.Adam(listed, learning_rate, betas, fused=True, capturable=listed[0].is_cuda)


def build_muon_optimizers(
    network: nn.Module, learning_rate: float, weight_decay: float
) -> list[torch.optim.Optimizer]:
    """Return Muon for the hidden matrices and convolutions of `network`, and Adam for the rest."""
    is_hidden = {p: p.ndim in (2, 4) and len(p) >= MIN_MUON_ROW_COUNT for p in network.parameters()}
    return [
        Muon([p for p in is_hidden if is_hidden[p]], learning_rate, weight_decay),
        build_adam_optimizer((p for p in is_hidden if not is_hidden[p]), learning_rate),
    ]


def run_optimizer_step(network: nn.Module, optimizers: Sequence[torch.optim.Optimizer], loss: Tensor) -> None:
    """Backpropagate `loss` and update `network`, with non-finite gradients zeroed and the norm clipped."""
    network.zero_grad()
    loss.backward()
    for parameter in network.parameters():
        if parameter.grad is not None:
            parameter.grad.nan_to_num_(0, 0, 0)
    nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM)
    for optimizer in optimizers:
        optimizer.step()
