"""The state of a training run on disk."""

import pickle
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from roomprint.errors import InputError
from roomprint.file_io import open_atomic_writer


@dataclass
class Checkpoint:
    """Everything needed to resume a run. The field names are the keys in the file.

    Attributes:
        recipe: The options that determine the result.
        weights: The network's state dict. Empty before the first step.
        optimisers: The optimizers' state dicts.
        step: Number of completed steps.
        elapsed_s: Training time so far.
        recordings: Number of training examples synthesized so far.
        next_lot: Index of the next item to request from the worker processes.
    """

    recipe: dict[str, Any]
    weights: dict[str, torch.Tensor] = field(default_factory=dict)
    optimisers: list[dict[str, Any]] = field(default_factory=list)
    step: int = 0
    elapsed_s: float = 0.0
    recordings: int = 0
    next_lot: int = 0


def save_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    """Write `checkpoint` to `path` atomically."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open_atomic_writer(path) as file:
        torch.save(vars(checkpoint), file)


def save_weights(checkpoint: Checkpoint, path: Path) -> None:
    """Write `checkpoint` at a quarter of its size: without the optimizers, and with float16 matrices."""
    weights = {name: part.half() if part.ndim > 1 else part for name, part in checkpoint.weights.items()}
    save_checkpoint(replace(checkpoint, weights=weights, optimisers=[]), path)


def load_checkpoint(path: Path) -> Checkpoint:
    """Read a checkpoint onto the CPU.

    Args:
        path: A file written by `save_checkpoint`.

    Returns:
        The checkpoint.

    Raises:
        InputError: If `path` is not a checkpoint.
    """
    try:
        return Checkpoint(**torch.load(path, "cpu", weights_only=True))
    except (OSError, EOFError, LookupError, RuntimeError, TypeError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is not a checkpoint of roomprint-train.") from error


def resume_checkpoint(path: Path, recipe: dict[str, Any], start_from: Path | None = None) -> Checkpoint:
    """Load the run at `path`, or start a new one if there is none.

    Args:
        path: The run's checkpoint file.
        recipe: The options that determine the result.
        start_from: A checkpoint whose weights initialize a new run.

    Returns:
        The state to continue from.

    Raises:
        InputError: If the run at `path` has another recipe.
    """
    if not path.exists():
        return Checkpoint(recipe, load_checkpoint(start_from).weights if start_from else {})
    checkpoint = load_checkpoint(path)
    if checkpoint.recipe != recipe:
        raise InputError(
            f"{path} was trained with {checkpoint.recipe}, got {recipe}. "
            "Repeat those options to resume it, or name a new file."
        )
    return checkpoint
