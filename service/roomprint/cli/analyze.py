"""The `roomprint analyze` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roomprint.assessment.enums import Use
from roomprint.cli.options import AsJson, Dimensions, Force, Occupants, Volume
from roomprint.cli.output import print_json, print_notices, print_table
from roomprint.file_io import prepare_output_path

if TYPE_CHECKING:
    from roomprint.acoustics.rir_analysis import ChannelAnalysis

app = typer.Typer()


def _format_metric(value: float | None, decimal_count: int = 2) -> str:
    return "-" if value is None else f"{value:.{decimal_count}f}"


def _print_channel(result: "ChannelAnalysis", bands_hz: list[int]) -> None:
    columns = result.t20_s, result.t30_s, result.edt_s, result.c50_db, result.c80_db, result.d50
    rows = [
        [f"{band_hz} Hz", *map(_format_metric, values)]
        for band_hz, *values in zip(bands_hz, *columns, strict=True)
    ]
    print_table(["Band", "T20, s", "T30, s", "EDT, s", "C50, dB", "C80, dB", "D50"], rows)
    typer.echo()
    if result.drr_db is not None:
        typer.echo(f"Direct-to-reverberant ratio: {result.drr_db:.1f} dB")
    if result.sti is not None:
        typer.echo(f"Speech transmission index, without noise: {result.sti:.2f}")


@app.command("analyze")
def analyze_file(
    file: Annotated[Path, typer.Argument(help="An impulse response, claps, a balloon or a recorded sweep.")],
    use: Annotated[Use | None, typer.Option("--use", help="Add a verdict for this use.")] = None,
    dimensions_m: Dimensions = None,
    volume_m3: Volume = None,
    occupants: Occupants = 0,
    plot_path: Annotated[
        Path | None, typer.Option("--plot", help="Save the decay curves as .png, .svg or .pdf.")
    ] = None,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Compute the ISO 3382 metrics and the STI of a measurement."""
    from roomprint.services.analysis import analyze

    if plot_path:
        prepare_output_path(plot_path, force, inputs=[file])
    result = analyze(
        file,
        use,
        dimensions_m=dimensions_m,
        volume_m3=volume_m3,
        occupants=occupants,
        decay_curves=bool(plot_path),
    )
    if plot_path:
        from roomprint.cli.decay_plot import plot_decay_curves
        from roomprint.cli.figure_io import save_figure

        save_figure(plot_decay_curves(result, file.name), plot_path)
    if as_json:
        print_json(result)
        return
    for index, channel in enumerate(result.channels):
        if len(result.channels) > 1 or channel.channel > 1:
            typer.echo("\n" * bool(index) + f"Channel {channel.channel}")
        _print_channel(channel, result.bands_hz)
    if result.assessment:
        from roomprint.cli.assessment_output import print_assessment

        typer.echo()
        print_assessment(result.assessment)
    printed_codes = {notice.code for notice in result.assessment.notices} if result.assessment else set()
    print_notices(notice for notice in result.notices if notice.code not in printed_codes)
