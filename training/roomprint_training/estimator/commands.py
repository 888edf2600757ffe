"""The `train` and `export` commands."""

from pathlib import Path
from typing import Annotated

import typer

from roomprint.cli.options import Force
from roomprint.errors import InputError
from roomprint.file_io import prepare_output_path
from roomprint_training.data.shards import Preset
from roomprint_training.engine.checkpoint import load_checkpoint, save_weights
from roomprint_training.estimator.config import TrainingConfig
from roomprint_training.estimator.export import export_model
from roomprint_training.estimator.networks import Architecture
from roomprint_training.estimator.train import DataSources, train_estimator
from roomprint_training.options import (
    DEFAULT_WORKER_COUNT,
    ExistingFile,
    NoiseDirectories,
    PositiveCount,
    Seed,
    SpeechDirectories,
    WorkerCount,
)

app = typer.Typer()


@app.command("train")
def train(
    checkpoint: Annotated[
        Path, typer.Argument(dir_okay=False, help="Saved every minute, and resumed if it exists.")
    ],
    speech: SpeechDirectories,
    noise: NoiseDirectories = None,
    architecture: Architecture = Architecture.ECHO,
    preset: Preset = Preset.WIDE,
    steps: PositiveCount = 2000,
    minutes: Annotated[
        float | None, typer.Option(min=0.01, help="Train this long, in place of --steps.")
    ] = None,
    batch_rooms: Annotated[int, typer.Option(min=2, help="Rooms per step, each with four recordings.")] = 24,
    pool_rooms: Annotated[int, typer.Option(min=1, help="Rooms kept in memory, at about 1 MB each.")] = 3000,
    reuse: Annotated[int, typer.Option(min=1, help="Steps per new batch of recordings.")] = 5,
    start_from: Annotated[
        Path | None, typer.Option(exists=True, help="A checkpoint whose weights to start with.")
    ] = None,
    rate_scale: Annotated[
        float, typer.Option(min=0.001, help="Scales the learning rate. About 0.1 refines --start-from.")
    ] = 1,
    adapt_to_codecs: Annotated[
        bool,
        typer.Option(
            "--adapt-to-codecs", help="Learn to answer as --start-from does, also after Opus, AAC or MP3."
        ),
    ] = False,
    cache: Annotated[
        Path | None,
        typer.Option(
            file_okay=False, help="Keeps ray-traced rooms for runs with the same seed, preset and batch size."
        ),
    ] = None,
    workers: WorkerCount = None,
    seed: Seed = 0,
) -> None:
    """Train a network on simulated rooms, on the GPU if there is one."""
    config = TrainingConfig(
        architecture=architecture.value,
        preset=preset.value,
        steps=steps,
        minutes=minutes,
        batch_rooms=batch_rooms,
        pool_rooms=pool_rooms,
        reuse=reuse,
        seed=seed,
        rate_scale=rate_scale,
    )
    sources = DataSources(
        speech=speech, noise=noise or [], worker_count=workers or DEFAULT_WORKER_COUNT, cache_directory=cache
    )
    train_estimator(config, sources, checkpoint, start_from, adapt_to_codecs)


@app.command("export")
def export(
    checkpoint: ExistingFile,
    model: Path,
    weights: Annotated[
        Path | None, typer.Option("--weights", help="Also write a small checkpoint for --start-from.")
    ] = None,
    force: Force = False,
) -> None:
    """Write a checkpoint as an ONNX model, and check it against torch."""
    if weights and prepare_output_path(weights, force, [checkpoint]).resolve() == model.resolve():
        raise InputError(f"--weights must differ from the model's path, got {weights}.")
    prepare_output_path(model, force, [checkpoint])
    state = load_checkpoint(checkpoint)
    error = export_model(state, model)
    if weights:
        save_weights(state, weights)
    typer.echo(
        f"Wrote {model}. It is within {error:.1e} of torch. Calibrate it before you rely on its intervals."
    )
