"""`roomprint separate`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from roomprint.cli.options import AsJson, Force
from roomprint.cli.output import print_json, print_notices, print_table
from roomprint.file_io import open_atomic_writer, prepare_output_path
from roomprint.separation.method import Method, Output

app = typer.Typer()


@app.command("separate")
def separate_talkers(
    file: Annotated[Path, typer.Argument(help="A recording of 2 to 16 channels.")],
    output_directory: Annotated[
        Path | None, typer.Option("--out", help="The output directory. Default: ./NAME-sources.")
    ] = None,
    sources: Annotated[
        int | None, typer.Option("--sources", help="The number of talkers. Counted if omitted.")
    ] = None,
    mic_spacing_m: Annotated[
        float | None, typer.Option("--mic-spacing-m", help="Gives each talker's direction.")
    ] = None,
    method: Annotated[Method, typer.Option("--method")] = Method.REFINED,
    output: Annotated[
        Output, typer.Option("--output", help="`speech` is mono, without noise and late reverberation.")
    ] = Output.IMAGES,
    channels: Annotated[
        str | None, typer.Option("--channels", help="Two channels, such as 1,3. Selected if omitted.")
    ] = None,
    diagnostics: Annotated[
        bool, typer.Option("--diagnostics", help="Also write the histogram and the masks.")
    ] = False,
    plot_path: Annotated[
        Path | None, typer.Option("--plot", help="As --diagnostics, with a copy of the figure at this path.")
    ] = None,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Separate a recording into one file per talker, and find who spoke when."""
    from roomprint.separation.validation import parse_options
    from roomprint.services.audio_input import open_audio
    from roomprint.services.separation import OUTPUT_NAMES, SOURCE_NAMES, separate_to_files

    options = parse_options(
        sources=sources,
        mic_spacing_m=mic_spacing_m,
        method=method,
        output=output,
        channels=channels,
        diagnostics=diagnostics or plot_path is not None,
    )
    directory = output_directory or Path(f"{file.stem}-sources")
    # Every name is either replaced or deleted, so all are checked before any work.
    unwritten = {directory / name for name in OUTPUT_NAMES}
    for path in [*sorted(filter(Path.exists, unwritten)), *filter(None, [plot_path])]:
        prepare_output_path(path, force, inputs=[file])
    with open_audio(file) as audio, ExitStack() as stack:

        def open_output(name: str) -> BinaryIO:
            unwritten.remove(path := directory / name)
            return stack.enter_context(open_atomic_writer(prepare_output_path(path, force)))

        report, masks = separate_to_files(audio, file.stem, options, open_output)
    for path in unwritten if force else ():  # an earlier run's files would pass for this run's
        path.unlink(missing_ok=True)
    if plot_path and masks:
        from roomprint.cli.figure_io import save_figure
        from roomprint.services.separation_plot import build_diagnostics_figure

        save_figure(build_diagnostics_figure(report, masks), plot_path)
    if as_json:
        print_json(report)
        return
    rows = [
        [
            str(directory / name),
            f"{source.attenuation:.2f}",
            f"{1e3 * source.delay_s:+.3f}",
            "-" if source.doa_deg is None else f"{source.doa_deg:.0f}",
            f"{sum(segment.end_s - segment.start_s for segment in source.segments):.1f}",
        ]
        for name, source in zip(SOURCE_NAMES, report.sources, strict=False)
    ]
    print_table(["File", "Attenuation", "Delay, ms", "Direction, degrees", "Speech, s"], rows)
    print_notices(report.notices)
