"""The `roomprint sweep` command."""

from pathlib import Path
from typing import Annotated

import typer

from roomprint.cli.options import Force
from roomprint.errors import InputError
from roomprint.file_io import open_atomic_writer, prepare_output_path

app = typer.Typer()


@app.command("sweep")
def save_sweep(
    output_path: Annotated[Path, typer.Option("--out", help="The WAV file to write.")] = Path("sweep.wav"),
    sample_rate_hz: Annotated[int, typer.Option("--sample-rate-hz", help="The player's rate.")] = 48_000,
    force: Force = False,
) -> None:
    """Write the sweep to play in a room. `estimate` and `analyze` recognize recordings of it."""
    from roomprint.services.sweep import write_sweep

    if output_path.suffix.lower() != ".wav":
        raise InputError(f"--out must end with .wav, got {output_path}.")
    with open_atomic_writer(prepare_output_path(output_path, force)) as file:
        write_sweep(file, sample_rate_hz)
    typer.echo(f"Wrote {output_path}. Play it through a loudspeaker, and record all of it at least 2 m away.")
