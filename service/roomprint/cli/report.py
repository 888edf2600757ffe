"""`roomprint report`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from roomprint.assessment.enums import Use
from roomprint.cli.assessment_output import BackgroundNoise, Rt60Limits
from roomprint.cli.options import Dimensions, Force, ModelPath, Occupants, Volume
from roomprint.cli.recordings import list_recordings
from roomprint.errors import InputError
from roomprint.file_io import open_atomic_writer, prepare_output_path

app = typer.Typer()


@app.command("report")
def write_report(
    files: Annotated[list[Path], typer.Argument(help="Recordings of one room, or their directory.")],
    output_path: Annotated[Path, typer.Option("--out", help="The .html file to write.")],
    name: Annotated[
        str | None, typer.Option("--name", help="The room's name. Default: the recordings' directory.")
    ] = None,
    use: Annotated[
        Use | None, typer.Option("--use", help="Judge the room against the target for this use.")
    ] = None,
    occupants: Occupants = 0,
    background_noise_dba: BackgroundNoise = None,
    rt60_limits_s: Rt60Limits = None,
    dimensions_m: Dimensions = None,
    volume_m3: Volume = None,
    force: Force = False,
    model: ModelPath = None,
) -> None:
    """Write a room's report as one self-contained HTML file, to print or send."""
    from roomprint.assessment.requirements import Requirements
    from roomprint.services.estimation import estimate
    from roomprint.services.report import build_report

    if output_path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out must end in .html, got {output_path}. For a PDF, print it from a browser.")
    requirements = Requirements(use, occupants, background_noise_dba, rt60_limits_s)
    files = list_recordings(files)
    prepare_output_path(output_path, force, files)
    room = estimate(*files, dimensions_m=dimensions_m, volume_m3=volume_m3, model=model)
    # The report is sent to others, so it names the files without their directories.
    recordings = [replace(recording, label=Path(recording.id).name) for recording in room.recordings]
    room = replace(room, recordings=recordings)
    document = build_report(name or files[0].absolute().parent.name, room, requirements)
    with open_atomic_writer(output_path) as file:
        file.write(document.encode(errors="replace"))  # a file name need not be valid Unicode
    typer.echo(f"Wrote {output_path}")
