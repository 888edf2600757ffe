"""Trains an estimator on simulated rooms."""

import random
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from roomprint.errors import InputError
from roomprint_training.data.corpus import Split, load_non_test, load_split
from roomprint_training.data.prefetch import Prefetcher
from roomprint_training.data.random_sampler import RandomTensorSampler
from roomprint_training.data.recording_synthesis import RecordingSynthesizer
from roomprint_training.data.rir_buffer import RoomPool, load_rooms
from roomprint_training.data.room_simulation import POSITIONS_PER_ROOM, Family
from roomprint_training.data.shards import PRESETS, SHARD_DTYPE, Preset, ShardWriter
from roomprint_training.engine.checkpoint import Checkpoint, load_checkpoint, resume_checkpoint
from roomprint_training.engine.loop import Schedule, TrainingTask, run_training_loop
from roomprint_training.engine.precision import run_with_autocast, select_device
from roomprint_training.estimator.codec_adaptation import CodecBatchLoader, compute_distillation_loss
from roomprint_training.estimator.config import TrainingConfig
from roomprint_training.estimator.data_loader import Batch, BatchLoader
from roomprint_training.estimator.networks import Architecture
from roomprint_training.estimator.networks.base import Network
from roomprint_training.estimator.validation import compute_validation_errors

CLASSIFICATION_LOSS_WEIGHT = 0.3
VALIDATION_SHARD_COUNT, VALIDATION_BATCH_COUNT = 5, 8
INITIAL_SHARD_COUNT = 8
PRIOR_BATCH_COUNT = 32
BATCHES_PER_SHARD = 2  # minimum number of new batches between two shards
CACHE_FRACTION = 0.5  # memory for reused batches, relative to that of the room pool


@dataclass(frozen=True, kw_only=True)
class DataSources:
    """Where a run's data comes from.

    Attributes:
        speech: Directories of dry speech.
        noise: Directories of noise.
        worker_count: Number of simulation processes.
        cache_directory: Keeps ray-traced rooms for other runs with the same seed, preset and batch size.
    """

    speech: list[Path]
    noise: list[Path]
    worker_count: int
    cache_directory: Path | None = None


def build_network(checkpoint: Checkpoint) -> Network:
    """Build the checkpoint's architecture on the CPU.

    Args:
        checkpoint: An estimator's checkpoint.

    Returns:
        The network, with the checkpoint's weights if it has any.

    Raises:
        InputError: If the weights are not those of the architecture.
    """
    name = checkpoint.recipe.get("architecture")
    try:
        network = Architecture(str(name)).build_network()
        if checkpoint.weights:
            network.load_state_dict(checkpoint.weights)
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"The checkpoint's weights do not fit architecture={name!r}. "
            f"Use a checkpoint of `roomprint-train train` and its architecture: {', '.join(Architecture)}."
        ) from error
    return network


def _move_network(network: Network, device: torch.device) -> Network:
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


def compute_loss(network: Network, batch: Batch) -> Tensor:
    """Return the regression loss of the rooms with speech plus the classification loss."""
    outputs, classes = run_with_autocast(network, *batch.inputs), batch.labels.classes
    logits = outputs[1].unflatten(0, (-1, POSITIONS_PER_ROOM))
    classification = functional.binary_cross_entropy_with_logits(logits, classes[:, None].expand_as(logits))
    regression = network.compute_room_losses(outputs, batch.labels) * classes[:, 0]
    return regression.mean() + CLASSIFICATION_LOSS_WEIGHT * classification


@contextmanager
def _start_simulation(
    config: TrainingConfig, sources: DataSources, first_index: int
) -> Iterator[Prefetcher[dict[Family, Path]]]:
    families = PRESETS[Preset(config.preset)]
    room_counts = {family: part.count_shard_rooms(config.batch_rooms) for family, part in families.items()}
    if sources.cache_directory:
        sources.cache_directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="roomprint-shards-") as directory:
        writer = ShardWriter(room_counts, config.seed, Path(directory), sources.cache_directory)
        with closing(Prefetcher(writer.write_shard, first_index, sources.worker_count)) as shards:
            yield shards


def _create_room_pool(
    config: TrainingConfig, capacity: int, initial_shard_count: int, add_shard: Callable[[RoomPool], None]
) -> RoomPool:
    families = PRESETS[Preset(config.preset)]
    shard_capacity = max(
        capacity // sum(part.count_shard_rooms(config.batch_rooms) for part in families.values()), 1
    )
    pool = RoomPool(families, shard_capacity, config.batch_rooms)
    for _ in range(min(initial_shard_count, shard_capacity)):
        add_shard(pool)
    return pool


def _fit_prior(network: Network, pool: RoomPool, config: TrainingConfig) -> None:
    sampler = RandomTensorSampler.from_seed(config.seed, config.batch_rooms, network.prior_mean.device)
    samples = torch.cat([pool.sample_rooms(sampler)[0].latent_parameters for _ in range(PRIOR_BATCH_COUNT)])
    network.prior_variance, network.prior_mean = torch.var_mean(samples, dim=0)


def _format_report(network: Network, checkpoint: Checkpoint, batches: list[Batch]) -> str:
    errors = ", ".join(
        f"{name} {error:.3f}" for name, error in compute_validation_errors(network, batches).items()
    )
    return f"{checkpoint.recordings:,} recordings; held-out errors: {errors}"


def train_estimator(
    config: TrainingConfig,
    sources: DataSources,
    path: Path,
    start_from: Path | None = None,
    adapts_to_codecs: bool = False,
) -> None:
    """Train on the GPU if there is one, and otherwise on the CPU.

    Args:
        config: The options that determine the result.
        sources: The corpora and the simulation workers.
        path: The checkpoint, which is resumed if it exists.
        start_from: A checkpoint whose weights initialize a new run.
        adapts_to_codecs: Whether to learn the outputs of `start_from` from coded audio, and not the labels.

    Raises:
        InputError: If `adapts_to_codecs` is set without a `start_from` of `config.preset`.
    """
    initial = load_checkpoint(start_from) if start_from else Checkpoint({})
    # Another fit of the prior would shift every output, by its noise.
    keeps_prior = initial.recipe.get("preset") == config.preset
    if adapts_to_codecs and not keeps_prior:
        raise InputError(f"--adapt-to-codecs needs --start-from, trained with --preset {config.preset}.")
    device = select_device()
    torch.manual_seed(config.seed)
    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.matmul.allow_tf32 = True
    recipe = asdict(config) | ({"adapts_to_codecs": True} if adapts_to_codecs else {})
    checkpoint = resume_checkpoint(path, recipe, start_from)
    network = _move_network(build_network(checkpoint), device)
    teacher = _move_network(build_network(initial), device).eval() if adapts_to_codecs else None

    with _start_simulation(config, sources, checkpoint.next_lot) as shards:

        def add_shard(pool: RoomPool) -> None:
            for family, shard_path in shards.take().items():
                pool.add_rooms(family, load_rooms(shard_path, device))
                if shard_path.parent != sources.cache_directory:
                    shard_path.unlink()
            checkpoint.next_lot = shards.next_number

        noises = load_non_test(sources.noise)
        training_voices, validation_voices = (
            RecordingSynthesizer(load_split(sources.speech, split), noises, device)
            for split in (Split.TRAIN, Split.VALIDATION)
        )
        validation_pool = _create_room_pool(
            config, config.pool_rooms // 10, VALIDATION_SHARD_COUNT, add_shard
        )
        validation_loader = BatchLoader(network, validation_voices, validation_pool, config.batch_rooms)
        validation = [validation_loader.synthesize_batch(seed) for seed in range(VALIDATION_BATCH_COUNT)]
        del validation_loader, validation_pool

        pool = _create_room_pool(config, config.pool_rooms, INITIAL_SHARD_COUNT, add_shard)
        if not checkpoint.step and not keeps_prior:
            _fit_prior(network, pool, config)
        cache_bytes = int(CACHE_FRACTION * config.pool_rooms * SHARD_DTYPE.itemsize) * (config.reuse > 1)
        loader_class = BatchLoader if teacher is None else CodecBatchLoader
        loader = loader_class(teacher or network, training_voices, pool, config.batch_rooms, cache_bytes)
        loader.recording_count = checkpoint.recordings

        def load_batch() -> Batch:
            # With --minutes, add a shard only if one is ready. With --steps, block on it so that the run
            # is deterministic.
            is_due = (checkpoint.step + 1) % (BATCHES_PER_SHARD * config.reuse) == 0
            if is_due and (not config.minutes or shards.is_ready()):
                add_shard(pool)
            rng = random.Random(f"{config.seed} {checkpoint.step}")
            batch = loader.load_batch(rng, may_reuse=checkpoint.step % config.reuse > 0)
            checkpoint.recordings = loader.recording_count
            return batch

        task = TrainingTask(
            network=network,
            optimizers=network.build_optimizers(),
            load_batch=load_batch,
            compute_loss=partial(compute_distillation_loss if adapts_to_codecs else compute_loss, network),
            format_report=partial(_format_report, network, checkpoint, validation),
            has_static_shapes=not adapts_to_codecs,
        )
        run_training_loop(task, Schedule(config.steps, config.minutes, config.rate_scale), checkpoint, path)
