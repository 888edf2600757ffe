"""The training loop that the estimator and the separator share."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic

import torch
from torch import Tensor, nn
from tqdm import tqdm

from roomprint_training.engine.checkpoint import Checkpoint, save_checkpoint
from roomprint_training.engine.cuda_graphs import Batch, GraphedStep
from roomprint_training.engine.optimizers import run_optimizer_step

SAVE_INTERVAL_S = 60
REPORT_COUNT = 10
WARM_UP_FRACTION, DECAY_FRACTION = 0.02, 0.7  # of a run, in which the learning rate rises and falls
# Once the learning rate's multiplier has decayed to this, batch normalization uses the statistics of
# inference, so that the network cannot depend on what one batch's examples have in common, such as length.
FROZEN_STATISTICS_RATE_FACTOR = 0.15


@dataclass(frozen=True)
class Schedule:
    """The length of a run and its learning rate.

    Attributes:
        steps: Number of steps, unless `minutes` is set.
        minutes: Training time, in place of `steps`.
        rate_scale: Multiplies the optimizers' learning rates.
    """

    steps: int = 1
    minutes: float | None = None
    rate_scale: float = 1

    def compute_progress(self, checkpoint: Checkpoint) -> float:
        """Return the completed fraction of the run."""
        return min(
            checkpoint.elapsed_s / 60 / self.minutes if self.minutes else checkpoint.step / self.steps, 1
        )

    def compute_rate_factor(self, progress: float) -> float:
        """Return the learning rate's multiplier at `progress`: linear warm-up, plateau, linear decay."""
        return self.rate_scale * min(0.05 + progress / WARM_UP_FRACTION, 1, (1 - progress) / DECAY_FRACTION)

    def has_frozen_statistics(self, progress: float) -> bool:
        """Return whether batch normalization is frozen. With a `rate_scale` up to 0.1, it always is."""
        return self.rate_scale * (1 - progress) / DECAY_FRACTION < FROZEN_STATISTICS_RATE_FACTOR


@dataclass(frozen=True)
class TrainingTask(Generic[Batch]):
    """What is trained, and on what.

    Attributes:
        network: The network, on its device and with its initial weights.
        optimizers: Its optimizers, each with one parameter group.
        load_batch: Returns the next batch. It may update the checkpoint's data counters.
        compute_loss: Returns a batch's scalar loss.
        format_report: Returns a line of validation metrics. It is called in evaluation mode.
        has_static_shapes: Whether batches are tuples of tensors with few distinct shapes and
            `compute_loss` never synchronizes with the host, so that a GPU can replay CUDA graphs.
    """

    network: nn.Module
    optimizers: Sequence[torch.optim.Optimizer]
    load_batch: Callable[[], Batch]
    compute_loss: Callable[[Batch], Tensor]
    format_report: Callable[[], str] | None = None
    has_static_shapes: bool = False


def _set_training_mode(network: nn.Module, has_frozen_statistics: bool) -> None:
    for module in network.modules():
        module.training = not (has_frozen_statistics and isinstance(module, nn.BatchNorm2d))


def _restore_optimizers(task: TrainingTask[Batch], checkpoint: Checkpoint, device: torch.device) -> None:
    """Load the saved state, and make each learning rate a tensor, which a CUDA graph reads at replay."""
    for optimizer, saved in zip(task.optimizers, checkpoint.optimisers, strict=False):
        # The current parameter groups are kept, because their options depend on the device.
        optimizer.load_state_dict(optimizer.state_dict() | {"state": saved["state"]})
    for optimizer in task.optimizers:
        optimizer.param_groups[0]["lr"] = torch.zeros((), device=device)


def run_training_loop(
    task: TrainingTask[Batch], schedule: Schedule, checkpoint: Checkpoint, path: Path
) -> None:
    """Train until `schedule` ends, saving every `SAVE_INTERVAL_S` and at the end.

    Args:
        task: The network, its data and its loss.
        schedule: The length of the run.
        checkpoint: The state to continue from. It is updated in place.
        path: Where the checkpoint is saved.
    """
    network, device = task.network, next(task.network.parameters()).device
    _restore_optimizers(task, checkpoint, device)
    progress = schedule.compute_progress(checkpoint)

    def has_frozen_statistics() -> bool:
        return schedule.has_frozen_statistics(progress)

    def run_eager_step(batch: Batch) -> None:
        _set_training_mode(network, has_frozen_statistics())
        run_optimizer_step(network, task.optimizers, task.compute_loss(batch))

    uses_graphs = task.has_static_shapes and device.type == "cuda"
    run_step = GraphedStep(run_eager_step, has_frozen_statistics) if uses_graphs else run_eager_step
    start_time, last_save_s = time.monotonic() - checkpoint.elapsed_s, checkpoint.elapsed_s
    bar_format = "{l_bar}{bar}| {elapsed}<{remaining}"
    with tqdm(desc="training", total=1, initial=progress, bar_format=bar_format, disable=None) as bar:
        while progress < 1:
            for optimizer in task.optimizers:
                learning_rate = optimizer.defaults["lr"] * schedule.compute_rate_factor(progress)
                optimizer.param_groups[0]["lr"].fill_(learning_rate)
            run_step(task.load_batch())

            checkpoint.step, checkpoint.elapsed_s = checkpoint.step + 1, time.monotonic() - start_time
            previous_progress, progress = progress, schedule.compute_progress(checkpoint)
            bar.update(progress - bar.n)
            if checkpoint.elapsed_s - last_save_s > SAVE_INTERVAL_S or progress == 1:
                last_save_s, checkpoint.weights = checkpoint.elapsed_s, network.state_dict()
                checkpoint.optimisers = [optimizer.state_dict() for optimizer in task.optimizers]
                save_checkpoint(checkpoint, path)
            if task.format_report and int(REPORT_COUNT * progress) > int(REPORT_COUNT * previous_progress):
                with torch.no_grad():
                    network.eval()
                    tqdm.write(f"step {checkpoint.step}: {task.format_report()}")
    network.eval()
