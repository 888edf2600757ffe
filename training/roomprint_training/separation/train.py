"""Trains the power network through the Wiener filter that uses its output."""

import random
from collections import deque
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from roomprint.array_types import Floats
from roomprint.separation import power_model
from roomprint_training.data.corpus import Split
from roomprint_training.data.prefetch import Prefetcher
from roomprint_training.engine.checkpoint import resume_checkpoint
from roomprint_training.engine.loop import Schedule, TrainingTask, run_training_loop
from roomprint_training.engine.optimizers import build_muon_optimizers
from roomprint_training.engine.precision import run_with_autocast, select_device
from roomprint_training.separation.config import RunConfig
from roomprint_training.separation.dataset import Batch, build_example, concatenate_batches
from roomprint_training.separation.export import export_unet
from roomprint_training.separation.network import PowerNetwork

BUFFERED_EXAMPLE_COUNT = 700  # about 10 MB each; building one costs more than a step on it
CROPPED_BIN_FRACTION, CROPPED_FRAME_FRACTION = 0.5, 0.6
FULL_BAND_PROBABILITY = 0.25  # other steps see only the lowest bins
LEARNING_RATE, WEIGHT_DECAY = 1.5e-3, 0.02
FINE_TUNING_RATE_SCALE = 0.15


def _compute_loss(network: PowerNetwork, batch: Batch) -> Tensor:
    features = batch.features.transpose(1, 2).flatten(0, 1).contiguous(memory_format=torch.channels_last)
    return batch.compute_distortion_db(run_with_autocast(network, features).view_as(batch.powers))


def _sample_batch(examples: deque[Batch], size: int, rng: random.Random) -> Batch:
    shape = rng.choice(examples).powers.shape
    bin_count, frame_count = shape[2:]
    length = int(frame_count * CROPPED_FRAME_FRACTION)
    start = rng.randrange(frame_count - length)
    bins = slice(bin_count if rng.random() < FULL_BAND_PROBABILITY else int(bin_count * CROPPED_BIN_FRACTION))
    selected = rng.choices([example for example in examples if example.powers.shape == shape], k=size)
    return concatenate_batches(
        [example.crop_planes(bins, slice(start, start + length)) for example in selected]
    )


def train_separator(config: RunConfig, path: Path) -> float:
    """Train the power network, or resume its run, and export it.

    Args:
        config: The data and the schedule.
        path: The ONNX file.

    Returns:
        The reduction of the distortion relative to the classical separator, in dB, on held-out voices.
    """
    checkpoint = resume_checkpoint(
        config.checkpoint_path, config.build_recipe("separator"), config.start_from
    )
    torch.manual_seed(config.seed)
    rng, device = random.Random(config.seed + checkpoint.step), select_device()
    network = PowerNetwork().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if checkpoint.weights:
        network.load_state_dict(checkpoint.weights)

    def move_to_device(arrays: list[Floats]) -> Batch:
        return Batch(*(torch.from_numpy(array).to(device) for array in arrays))

    build_training_example = partial(build_example, config, Split.TRAIN)
    with closing(Prefetcher(build_training_example, checkpoint.next_lot, config.worker_count)) as prefetcher:
        examples = deque([move_to_device(prefetcher.take())], maxlen=BUFFERED_EXAMPLE_COUNT)

        def load_batch() -> Batch:
            if prefetcher.is_ready():
                examples.append(move_to_device(prefetcher.take()))
                checkpoint.next_lot += 1
            return _sample_batch(examples, config.batch_size, rng)

        optimizers = build_muon_optimizers(network, LEARNING_RATE, WEIGHT_DECAY)
        schedule = Schedule(
            minutes=config.minutes, rate_scale=FINE_TUNING_RATE_SCALE if config.start_from else 1
        )
        task = TrainingTask(network, optimizers, load_batch, partial(_compute_loss, network))
        run_training_loop(task, schedule, checkpoint, config.checkpoint_path)
    gains_db = []
    with torch.no_grad():
        for index in range(config.validation_size):
            example = move_to_device(build_example(config, Split.VALIDATION, index))
            gains_db.append(float(example.compute_distortion_db(0.0) - _compute_loss(network, example)))
    export_unet(
        network, power_model.INPUT_NAME, power_model.FEATURE_VERSION, examples[0].features[:1, :, 0], path
    )
    return float(np.mean(gains_db))
