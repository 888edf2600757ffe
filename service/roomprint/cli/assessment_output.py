"""The options and the terminal output of an assessment, which several commands share."""

from typing import TYPE_CHECKING, Annotated

import typer

from roomprint.cli.output import format_interval, print_table

if TYPE_CHECKING:
    from roomprint.assessment.compliance import Assessment
    from roomprint.assessment.treatment import Treatment

BackgroundNoise = Annotated[
    float | None,
    typer.Option("--background-noise-dba", help="The unoccupied room's level, from a sound level meter."),
]

Rt60Limits = Annotated[
    tuple[float, float] | None,
    typer.Option("--rt60-limits-s", help="Lower and upper RT60 limit, in place of the standard's."),
]

DISPLAYED_BAND_INDEX = 3  # 1 kHz


def format_heading(assessment: "Assessment") -> str:
    """Format the verdict with its use and standard.

    Args:
        assessment: The result of `assess`.

    Returns:
        One line.
    """
    use = f" for {assessment.use} use" if assessment.use else ""
    return f"{assessment.verdict.upper()}{use} ({assessment.standard})"


def _print_bands(assessment: "Assessment") -> None:
    from roomprint.reporting.chart import describe_occupancy

    header = ["Band", f"RT60 {describe_occupancy(assessment)}, s", "Target, s", "Verdict"]
    rows = []
    for index, band in enumerate(assessment.bands):
        if band.verdict:
            target = f"{band.min_s or 0:.2f}-{band.max_s:.2f}"
            rows.append([f"{band.hz} Hz", format_interval(band.rt60_s, 2), target, str(band.verdict)])
            if assessment.treatment:
                rows[-1].append(format_interval(assessment.treatment.absorption_to_add_m2[index], 0))
    print_table([*header, "Absorption to add, m²"] if assessment.treatment else header, rows)


def _print_treatment(treatment: "Treatment") -> None:
    rows = [
        [
            option.summary,
            format_interval(option.area_m2, 0),
            format_interval(option.rt60_s[DISPLAYED_BAND_INDEX], 2),
            option.outcome,
        ]
        for option in treatment.options
    ]
    typer.echo()
    print_table(["Treatment, best first", "Total, m²", "RT60 at 1 kHz then, s", "Outcome"], rows)


def print_assessment(assessment: "Assessment") -> None:
    """Print the verdict, the bands and the treatment options, but not the notices.

    Args:
        assessment: The result of `assess`.
    """
    typer.echo(f"\n{format_heading(assessment)}\n{assessment.summary}")
    if assessment.next_step:
        typer.echo(assessment.next_step)
    typer.echo()
    _print_bands(assessment)
    if assessment.treatment:
        _print_treatment(assessment.treatment)
    typer.echo(f"\n{assessment.disclaimer}")
