"""The `roomprint` command."""

# ruff: noqa: E402

import gc
import os
from typing import Annotated

# Both must precede the imports. The matrices are small, and OpenBLAS would start a spinning thread for
# each of the host's cores. At the default threshold of 700, garbage collections slow the imports down.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(20_000)

import typer

from roomprint.cli import analyze, auralize, compare, estimate, rank, report, separate, serve, sweep
from roomprint.cli.output import run_app

app = typer.Typer(
    help="Tells how a room sounds from a few seconds of ordinary speech.",
    no_args_is_help=True,
    add_completion=False,
)
for module in (serve, estimate, compare, rank, report, separate, auralize, analyze, sweep):
    app.add_typer(module.app)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        typer.echo(f"roomprint {version('roomprint')}")
        raise typer.Exit


@app.callback()
def _parse_global_options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run the command that `sys.argv` names."""
    try:
        run_app(app)
    finally:
        gc.freeze()  # the collections at exit then skip the libraries' objects
