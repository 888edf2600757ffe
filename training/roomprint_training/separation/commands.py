"""The commands that make the separation's networks."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from roomprint.cli.options import Force
from roomprint.file_io import prepare_output_path
from roomprint_training.data.corpus import read_audio
from roomprint_training.options import (
    DEFAULT_WORKER_COUNT,
    NoiseDirectories,
    Seed,
    SpeechDirectories,
    WorkerCount,
)
from roomprint_training.separation.config import RunConfig
from roomprint_training.separation.enhancer import train_enhancer
from roomprint_training.separation.speaker_encoder import convert_speaker_encoder
from roomprint_training.separation.train import train_separator

app = typer.Typer()


def _add_training_command(name: str, train: Callable[[RunConfig, Path], float], summary: str) -> None:
    @app.command(name, help=f"{summary} An interrupted run resumes from MODEL.checkpoint.")
    def run_training(
        model: Path,
        speech: SpeechDirectories,
        noise: NoiseDirectories = None,
        minutes: Annotated[float, typer.Option("--minutes", min=0.001, help="The training time.")] = 30,
        batch_size: Annotated[
            int, typer.Option("--batch-mixtures", min=1, help="Recordings per step. About 8 suit a GPU.")
        ] = 1,
        validation_size: Annotated[
            int, typer.Option("--scored-mixtures", min=1, help="Held-out recordings to score the result on.")
        ] = 30,
        start_from: Annotated[
            Path | None, typer.Option("--start-from", help="A checkpoint whose weights are fine-tuned.")
        ] = None,
        workers: WorkerCount = None,
        seed: Seed = 0,
        force: Force = False,
    ) -> None:
        config = RunConfig(
            speech_directories=tuple(speech),
            noise_directories=tuple(noise or ()),
            checkpoint_path=model.with_name(f"{model.name}.checkpoint"),
            start_from=start_from,
            minutes=minutes,
            batch_size=batch_size,
            validation_size=validation_size,
            worker_count=workers or DEFAULT_WORKER_COUNT,
            seed=seed,
        )
        gain_db = train(config, prepare_output_path(model, force))
        # A finished run must not be resumed by the next one, which may have other options or data.
        config.checkpoint_path.replace(model.with_name(f"{model.name}.weights"))
        typer.echo(
            f"Wrote {model}. The network lowers the distortion by {gain_db:.2f} dB on held-out voices."
        )


_add_training_command(
    "separator", train_separator, "Train the separator's power network and write it as ONNX."
)
_add_training_command("enhancer", train_enhancer, "Train the network of output=speech and write it as ONNX.")


@app.command("speaker-encoder")
def export_speaker_encoder(
    weights: Annotated[Path, typer.Argument(help="pretrained.pt from the Resemblyzer package.")],
    model: Path,
    sample: Annotated[Path, typer.Option("--sample", help="A speech file for the parity check.")],
    force: Force = False,
) -> None:
    """Convert Resemblyzer's voice encoder to ONNX."""
    convert_speaker_encoder(
        weights, read_audio(sample)[0], prepare_output_path(model, force, [weights, sample])
    )
    typer.echo(f"Wrote {model}.")
