"""`roomprint rank`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roomprint.assessment.enums import Use
from roomprint.cli.assessment_output import Rt60Limits
from roomprint.cli.options import AsJson, Dimensions, ModelPath, Occupants, Volume
from roomprint.cli.output import format_interval, print_json, print_notices, print_table
from roomprint.cli.recordings import list_recordings
from roomprint.errors import InputError

if TYPE_CHECKING:
    from roomprint.assessment.compliance import Assessment
    from roomprint.assessment.survey import SurveyRow
    from roomprint.estimation.results import KnownSize
    from roomprint.estimation.room_estimate import FusedEstimate

app = typer.Typer()

_NUMBER = r"\s*(\d+(?:\.\d+)?)\s*"
_ROOM_DIMENSIONS = re.compile(rf"(.+)={_NUMBER}[x×]{_NUMBER}[x×]{_NUMBER}m?", re.IGNORECASE)  # noqa: RUF001


def _parse_room_dimensions(arguments: Iterable[str], room_ids: Iterable[str]) -> dict[str, "KnownSize"]:
    """Maps `ROOM=9x7x3` arguments to room ids. ROOM is a directory's path, or its name if that is unique."""
    from roomprint.estimation.results import KnownSize

    sizes = {}
    for argument in arguments:
        if not (match := _ROOM_DIMENSIONS.fullmatch(argument)):
            raise InputError(f"--room-dimensions-m must look like b204=9x7.5x3, got {argument!r}.")
        directory, length_m, width_m, height_m = match.groups()
        matches = [room_id for room_id in room_ids if Path(room_id).resolve() == Path(directory).resolve()]
        matches = matches or [room_id for room_id in room_ids if Path(room_id).name == directory]
        if len(matches) != 1:
            raise InputError(
                f"--room-dimensions-m must name one of {', '.join(room_ids)}, got {directory!r}."
            )
        sizes[matches[0]] = KnownSize(dimensions_m=(float(length_m), float(width_m), float(height_m)))
    return sizes


def _print_rows(rows: list["SurveyRow"]) -> None:
    cells = [
        [
            row.id,
            str(row.verdict),
            format_interval(row.rt60_mid_s, 2) if row.rt60_mid_s else "-",
            format_interval(row.sti, 2) if row.sti else "-",
            f"{row.limit_ratio - 1:+.0%}" if row.limit_ratio else "-",
            row.treatment or "-",
        ]
        for row in rows
    ]
    print_table(
        ["Room", "Verdict", "RT60 as recorded, s", "STI", "Worst band against its limit", "Treatment"], cells
    )


def _print_grouped_notices(
    assessments: Mapping[str, "Assessment"], estimates: Mapping[str, "FusedEstimate"]
) -> None:
    """Prints each distinct notice once, with the rooms that have it."""
    room_ids = defaultdict(list)
    for room_id, assessment in assessments.items():
        # The assessment prefixes a recording's notice with a count, which differs between rooms.
        originals = {notice.code: notice for each in estimates[room_id].recordings for notice in each.notices}
        for notice in assessment.notices:
            room_ids[originals.get(notice.code, notice)].append(room_id)
    for notice, ids in room_ids.items():
        print_notices([notice], "All rooms: " if len(ids) == len(assessments) > 1 else f"{', '.join(ids)}: ")


@app.command("rank")
def rank_rooms(
    files: Annotated[list[Path], typer.Argument(help="One directory per room, or the recordings in them.")],
    use: Annotated[
        Use | None, typer.Option("--use", help="Judge the rooms against the target for this use.")
    ] = None,
    occupants: Occupants = 0,
    rt60_limits_s: Rt60Limits = None,
    dimensions_m: Dimensions = None,
    volume_m3: Volume = None,
    room_dimensions: Annotated[
        list[str] | None,
        typer.Option(
            "--room-dimensions-m",
            metavar="ROOM=LxWxH",
            help="One room's own dimensions, such as b204=9x7x3. Repeat it for each room.",
        ),
    ] = None,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV in place of a table.")] = False,
    model: ModelPath = None,
) -> None:
    """List rooms by how much they need treatment, the worst first."""
    from roomprint.assessment.compliance import DISCLAIMER
    from roomprint.assessment.requirements import Requirements
    from roomprint.estimation.results import KnownSize
    from roomprint.reporting import survey_csv
    from roomprint.services.survey import survey_files

    if as_json and as_csv:
        raise InputError("Pass only one of --json and --csv.")
    requirements = Requirements(use, occupants, rt60_limits_s=rt60_limits_s)
    paths = defaultdict(list)
    for file in list_recordings(files):
        paths[str(file.parent)].append(file)
    sizes = dict.fromkeys(paths, KnownSize(volume_m3, dimensions_m))
    sizes |= _parse_room_dimensions(room_dimensions or [], list(paths))
    rows, estimates, assessments = survey_files(paths, sizes, requirements, model)
    if as_json:
        print_json(
            [
                {"room": row.id, **estimates[row.id].to_dict(), "assessment": assessments[row.id]}
                for row in rows
            ]
        )
        return
    if as_csv:
        typer.echo(survey_csv.format_survey_csv(rows), nl=False)
    else:
        _print_rows(rows)
        typer.echo(f"\nOnly the reverberation was judged. {DISCLAIMER}")
    _print_grouped_notices({row.id: assessments[row.id] for row in rows}, estimates)
