"""The `simulate`, `calibrate` and `evaluate` commands."""

from pathlib import Path
from typing import Annotated

import typer

from roomprint.cli.options import Force
from roomprint.file_io import prepare_output_path
from roomprint_training.data.room_simulation import Family
from roomprint_training.evaluation.conditions import CONDITIONS, DEFAULT_CONDITIONS
from roomprint_training.evaluation.pipeline import DataConfig, calibrate_model, evaluate_model
from roomprint_training.evaluation.plots import save_plots
from roomprint_training.evaluation.report import format_report
from roomprint_training.evaluation.rir_dataset import write_simulated_rooms
from roomprint_training.options import ExistingFile, NoiseDirectories, RoomsDirectory, Seed, SpeechDirectories

app = typer.Typer()


@app.command("simulate", help="Write simulated rooms to a directory, in the format that --rooms takes.")
def _run_simulation(
    output_directory: Annotated[Path, typer.Argument(metavar="FOLDER", file_okay=False)],
    room_count: Annotated[int, typer.Option("--count", min=1)] = 20,
    family: Annotated[Family, typer.Option("--family")] = Family.FURNISHED,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    write_simulated_rooms(output_directory, room_count, family, seed, force)


@app.command(
    "calibrate", help="Fit the model's intervals on new rooms and voices, and store them in its file."
)
def _run_calibration(
    model: ExistingFile,
    speech: SpeechDirectories,
    noise: NoiseDirectories = None,
    rooms: RoomsDirectory = None,
    simulated_room_count: Annotated[int, typer.Option("--simulated-rooms", min=1)] = 150,
    seed: Seed = 0,
) -> None:
    config = DataConfig(
        speech_directories=speech,
        noise_directories=noise or [],
        rooms_directory=rooms,
        simulated_room_count=simulated_room_count,
        seed=seed,
    )
    typer.echo(calibrate_model(model, config).model_dump_json())


@app.command(
    "evaluate", help="Report errors and coverage on data that training and calibration have not seen."
)
def _run_evaluation(
    model: ExistingFile,
    speech: SpeechDirectories,
    output_directory: Annotated[
        Path, typer.Option("--out", file_okay=False, help="A directory for report.md and plots.png.")
    ],
    noise: NoiseDirectories = None,
    rooms: RoomsDirectory = None,
    simulated_room_count: Annotated[
        int, typer.Option("--simulated-rooms", min=1, help="Used if --rooms is not given.")
    ] = 150,
    conditions: Annotated[
        list[str] | None,
        typer.Option("--condition", help=f"Repeatable: {', '.join(CONDITIONS)}. Default: all but 600s."),
    ] = None,
    seed: Seed = 1,
    force: Force = False,
) -> None:
    report_path = prepare_output_path(output_directory / "report.md", force)
    plots_path = prepare_output_path(output_directory / "plots.png", force)
    config = DataConfig(
        speech_directories=speech,
        noise_directories=noise or [],
        rooms_directory=rooms,
        simulated_room_count=simulated_room_count,
        seed=seed,
    )
    results = evaluate_model(model, config, list(dict.fromkeys(conditions or DEFAULT_CONDITIONS)))
    report = format_report(results)
    report_path.write_text(report, "utf-8")
    save_plots(results, plots_path)
    typer.echo(report)
