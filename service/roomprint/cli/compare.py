"""The `roomprint compare` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roomprint.cli.options import AsJson, ModelPath
from roomprint.cli.output import format_interval, print_json, print_notices, print_table
from roomprint.cli.recordings import list_recordings

if TYPE_CHECKING:
    from roomprint.assessment.comparison import Change

app = typer.Typer()


def _format_change(change: "Change") -> list[str]:
    value, low, high = (round(100 * (ratio - 1)) for ratio in vars(change.ratio).values())
    return [f"{value:+d} ({low:+d} to {high:+d})", "yes" if change.is_real else "no"]


@app.command("compare")
def run_compare(
    before: Annotated[Path, typer.Argument(help="A recording, or a directory of one room's recordings.")],
    after: Annotated[Path, typer.Argument(help="The same after a treatment, or of another room.")],
    paired: Annotated[
        bool, typer.Option("--paired", help="Both were recorded with one device from the same positions.")
    ] = False,
    as_json: AsJson = False,
    model: ModelPath = None,
) -> None:
    """Test whether the RT60 differs between two sets of recordings."""
    from roomprint.assessment.comparison import compare
    from roomprint.services.estimation import estimate

    file_lists = [list_recordings([path]) for path in (before, after)]
    first, second = (estimate(*files, model=model) for files in file_lists)
    comparison = compare(first, second, paired=paired)
    if as_json:
        print_json(comparison)
    else:
        rows = zip(
            [*(f"{hz} Hz" for hz in comparison.bands_hz), "500 Hz-1 kHz"],
            [*first.rt60_s, first.rt60_mid_s],
            [*second.rt60_s, second.rt60_mid_s],
            [*comparison.rt60, comparison.rt60_mid],
            strict=True,
        )
        print_table(
            ["Band", "RT60 before, s", "RT60 after, s", "Change, %", "Significant"],
            [
                [band, format_interval(old, 2), format_interval(new, 2), *_format_change(change)]
                for band, old, new, change in rows
            ],
        )
    for prefix, side in (("before: ", first), ("after: ", second)):
        print_notices(side.notices, prefix)
        for name in side.outliers:
            typer.echo(f"Left out: {name}", err=True)
