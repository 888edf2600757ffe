"""The `roomprint estimate` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roomprint.assessment.enums import Use
from roomprint.cli.assessment_output import BackgroundNoise, Rt60Limits, print_assessment
from roomprint.cli.options import AsJson, Dimensions, Force, ModelPath, Occupants, Volume
from roomprint.cli.output import format_interval, print_json, print_notices, print_table
from roomprint.cli.recordings import list_recordings
from roomprint.estimation.observation import ObservationKind
from roomprint.file_io import prepare_output_path

if TYPE_CHECKING:
    from roomprint.estimation.room_estimate import FusedEstimate

app = typer.Typer()


def _print_estimate(estimate: "FusedEstimate") -> None:
    bands = zip(estimate.bands_hz, estimate.rt60_s, estimate.absorption, strict=True)
    print_table(
        ["Band", "RT60, s", "Absorption"],
        [[f"{hz} Hz", format_interval(rt60, 2), format_interval(alpha, 2)] for hz, rt60, alpha in bands],
    )
    typer.echo(f"\nRT60     {format_interval(estimate.rt60_mid_s, 2)} s at 500 Hz-1 kHz")
    typer.echo(f"Volume   {format_interval(estimate.volume_m3, 0)} m3")
    typer.echo(f"Surface  {format_interval(estimate.surface_m2, 0)} m2")
    count = estimate.observations - len(estimate.outliers)
    typer.echo(f"From {count} recording{'s' * (count != 1)}. Parentheses give 90% intervals.")
    for name in estimate.outliers:
        typer.echo(f"Left out: {name}")


def _print_recordings(estimate: "FusedEstimate") -> None:
    rows = []
    for recording in estimate.recordings:
        cells = ["-"] * 4
        if metrics := recording.metrics:
            columns = [
                (metrics.sti, 2),
                (metrics.sti_with_noise, 2),
                (metrics.c50_db[3], 1),
                (metrics.drr_db, 1),
            ]
            cells = [
                format_interval(quantity, decimals) if quantity else "-" for quantity, decimals in columns
            ]
        rows.append([recording.id, recording.kind, f"{recording.weight:.0%}", *cells])
    typer.echo()
    print_table(["Recording", "Kind", "Weight", "STI", "STI with noise", "C50 at 1 kHz, dB", "DRR, dB"], rows)


@app.command("estimate")
def run_estimate(
    files: Annotated[
        list[Path],
        typer.Argument(help="Recordings of speech, claps or the sweep in one room, or their directory."),
    ],
    use: Annotated[
        Use | None, typer.Option("--use", help="Judge the room against the target for this use.")
    ] = None,
    occupants: Occupants = 0,
    background_noise_dba: BackgroundNoise = None,
    rt60_limits_s: Rt60Limits = None,
    dimensions_m: Dimensions = None,
    volume_m3: Volume = None,
    kind: Annotated[
        ObservationKind | None, typer.Option("--kind", help="What the recordings hold. Default: detected.")
    ] = None,
    as_json: AsJson = False,
    plot: Annotated[
        Path | None, typer.Option("--plot", help="Write a one-page report: .png, .pdf or .svg.")
    ] = None,
    force: Force = False,
    model: ModelPath = None,
) -> None:
    """Estimate a room from recordings of speech, claps or the sweep in it."""
    from roomprint.assessment.requirements import Requirements
    from roomprint.services import estimation as estimation_service

    requirements = Requirements(use, occupants, background_noise_dba, rt60_limits_s)
    if background_noise_dba is not None:
        requirements.validate_target()
    files = list_recordings(files)
    plot_path = plot and prepare_output_path(plot, force, files)
    estimate = estimation_service.estimate(
        *files, dimensions_m=dimensions_m, volume_m3=volume_m3, kind=kind, model=model
    )
    assessment = None
    if requirements.has_target:
        from roomprint.assessment.compliance import assess_estimate

        assessment = assess_estimate(estimate, requirements)
    if plot_path:
        from roomprint.cli import plots

        plots.save_report(estimate, assessment, plot_path)
    if as_json:
        print_json(estimate.to_dict() | ({"assessment": assessment} if assessment else {}))
        return
    _print_estimate(estimate)
    _print_recordings(estimate)
    if assessment:
        print_assessment(assessment)
    print_notices(assessment.notices if assessment else estimate.notices)
