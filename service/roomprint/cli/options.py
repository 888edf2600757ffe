"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON in place of a table.")]

Force = Annotated[bool, typer.Option("--force", help="Overwrite files that exist.")]

Dimensions = Annotated[
    tuple[float, float, float] | None,
    typer.Option("--dimensions-m", help="Length, width and height, if you know them."),
]

Volume = Annotated[float | None, typer.Option("--volume-m3", help="The volume, if you know it.")]

Occupants = Annotated[
    int, typer.Option("--occupants", min=0, help="People who use the room and were not in it.")
]

ModelPath = Annotated[
    Path | None,
    typer.Option("--model", envvar="ROOMPRINT_MODEL", help="An ONNX file in place of the bundled one."),
]
