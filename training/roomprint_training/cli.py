"""The `roomprint-train` command."""

import typer

from roomprint.cli.output import run_app
from roomprint_training.estimator import commands as estimator_commands
from roomprint_training.evaluation import commands as evaluation_commands
from roomprint_training.separation import commands as separation_commands

app = typer.Typer(
    help="Simulate, train, export, calibrate and evaluate.", no_args_is_help=True, add_completion=False
)
app.add_typer(estimator_commands.app)
app.add_typer(evaluation_commands.app)
app.add_typer(separation_commands.app)


def main() -> None:
    """Run the command line, and print an `InputError` without a traceback."""
    run_app(app)
