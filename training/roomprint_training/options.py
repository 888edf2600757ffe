"""Options that several `roomprint-train` commands share."""

from pathlib import Path
from typing import Annotated

import typer
from joblib import cpu_count

DEFAULT_WORKER_COUNT = max(cpu_count() - 1, 1)

SpeechDirectories = Annotated[
    list[Path],
    typer.Option("--speech", exists=True, file_okay=False, help="A directory of dry speech. Repeatable."),
]
NoiseDirectories = Annotated[
    list[Path] | None,
    typer.Option("--noise", exists=True, file_okay=False, help="A directory of noise. Repeatable."),
]
RoomsDirectory = Annotated[
    Path | None,
    typer.Option(
        "--rooms", exists=True, file_okay=False, help="A directory of impulse responses with a rooms.json."
    ),
]
ExistingFile = Annotated[Path, typer.Argument(exists=True, dir_okay=False)]
PositiveCount = Annotated[int, typer.Option(min=1)]
WorkerCount = Annotated[
    int | None, typer.Option("--workers", min=1, help="Simulation processes. Default: all cores but one.")
]
Seed = Annotated[int, typer.Option("--seed", min=0)]
