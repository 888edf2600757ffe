"""Terminal output: tables, JSON, notices and error messages."""

import dataclasses
import json
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import typer

from roomprint.cli.progress import show_progress_bar
from roomprint.errors import DatabaseError, InputError
from roomprint.notices import Notice
from roomprint.services.progress import progress_callback

if TYPE_CHECKING:
    from roomprint.estimation.results import Quantity

COLUMN_SEPARATOR = "   "


def run_app(app: typer.Typer) -> None:
    """Run a command line application, with progress bars and one-line error messages.

    Args:
        app: The application. An expected error ends the process with exit code 1.
    """
    if sys.stderr.isatty():
        progress_callback.set(show_progress_bar)
    try:
        app()
    except (InputError, DatabaseError, OSError) as error:
        sys.exit(f"Error: {error}")


def format_interval(quantity: "Quantity", decimal_count: int) -> str:
    """Format a quantity as `value (low-high)`, or `value (low to high)` if `low` is negative.

    Args:
        quantity: The median and its interval.
        decimal_count: Digits after the decimal point.

    Returns:
        The text. It has no interval if both bounds round to the same number.
    """
    value, low, high = (f"{x:,.{decimal_count}f}" for x in (quantity.value, quantity.low, quantity.high))
    separator = " to " if low.startswith("-") else "-"
    return value if low == high else f"{value} ({low}{separator}{high})"


def print_table(header: list[str], rows: list[list[str]]) -> None:
    """Print left-aligned columns. Lines are never wrapped or truncated, so that scripts can parse them.

    Args:
        header: The column titles.
        rows: The cells, one list per row.
    """
    from rich.cells import cell_len, set_cell_size  # terminal width: a CJK character takes two cells

    widths = [max(map(cell_len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        typer.echo(COLUMN_SEPARATOR.join(map(set_cell_size, row, widths)).rstrip())


def print_json(result: Any) -> None:
    """Print a result as indented JSON.

    Args:
        result: JSON types and dataclasses, nested to any depth.
    """
    typer.echo(json.dumps(result, indent=2, default=dataclasses.asdict))


def print_notices(notices: Iterable[Notice], prefix: str = "") -> None:
    """Print notices on standard error, one per line.

    Args:
        notices: The notices.
        prefix: Text before each message, such as a room's name.
    """
    for notice in notices:
        typer.echo(f"Note: {prefix}{notice.message}", err=True)
