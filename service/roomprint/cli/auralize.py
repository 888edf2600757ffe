"""The `roomprint auralize` command."""

import math
from pathlib import Path
from typing import Annotated

import typer

from roomprint.assessment.enums import Material, Use
from roomprint.cli.options import Dimensions, Force, ModelPath, Volume
from roomprint.cli.recordings import list_recordings
from roomprint.errors import InputError
from roomprint.file_io import open_atomic_writer, prepare_output_path
from roomprint.rendering.enums import SpatialFormat

app = typer.Typer()


@app.command("auralize")
def auralize(
    dry: Annotated[Path, typer.Argument(help="Audio without reverberation.")],
    out: Annotated[Path, typer.Argument(help="The WAV file to write.")],
    impulse_response: Annotated[
        Path | None, typer.Option(help="Convolve with this impulse response.")
    ] = None,
    scene: Annotated[Path | None, typer.Option(help="Simulate the scene in this JSON file.")] = None,
    room: Annotated[
        list[Path] | None, typer.Option(help="Estimate the room from this recording. Repeatable.")
    ] = None,
    distance_m: Annotated[
        float | None, typer.Option(help="With --room: from the talker to the listener.")
    ] = None,
    treatment: Annotated[
        Material | None, typer.Option(help="With --room and --use: after treatment.")
    ] = None,
    use: Annotated[Use | None, typer.Option(help="Selects the target of --treatment.")] = None,
    occupants: Annotated[
        int | None, typer.Option(min=0, help="With --use: people who were absent from the recordings.")
    ] = None,
    rt60_limits_s: Annotated[
        tuple[float, float] | None, typer.Option(help="Your own lower and upper limit, for --treatment.")
    ] = None,
    azimuth_deg: Annotated[float | None, typer.Option(help="Of the source: 0 is ahead, 90 is left.")] = None,
    elevation_deg: Annotated[float | None, typer.Option(help="Of the source: 90 is overhead.")] = None,
    spatial_format: Annotated[
        SpatialFormat, typer.Option("--format", help="Use binaural for headphones. Ambisonics is AmbiX.")
    ] = SpatialFormat.STEREO,
    hrtf: Annotated[Path | None, typer.Option(help="With --format binaural: your own SOFA file.")] = None,
    dimensions_m: Dimensions = None,
    volume_m3: Volume = None,
    force: Force = False,
    model: ModelPath = None,
) -> None:
    """Play dry audio through an impulse response, a scene or an estimated room."""
    from roomprint.rendering.scene import parse_scene
    from roomprint.services.auralization import RenderOptions, RoomInput, load_hrtf, write_auralization

    if (count := sum(map(bool, (impulse_response, scene, room)))) != 1:
        raise InputError(f"Pass exactly one of --impulse-response, --scene and --room, got {count}.")
    if not room and volume_m3 is not None:
        raise InputError("--volume-m3 applies only with --room. Omit it.")
    if out.suffix.lower() != ".wav":
        raise InputError(f"The output path must end in .wav, got {out}.")
    options = RenderOptions(
        distance_m=distance_m,
        dimensions_m=dimensions_m,
        treatment=treatment,
        use=use,
        occupants=occupants,
        rt60_limits_s=rt60_limits_s,
        azimuth_deg=azimuth_deg,
        elevation_deg=elevation_deg,
        format=spatial_format,
        hrtf=load_hrtf(hrtf),
    )
    room = list_recordings(room or ())
    inputs = [path for path in (dry, impulse_response, scene, hrtf, model, *room) if path]
    prepare_output_path(out, force, inputs=inputs)
    room_input: RoomInput
    if room:
        from roomprint.services.estimation import estimate

        room_input = estimate(*room, dimensions_m=dimensions_m, volume_m3=volume_m3, model=model)
    else:
        room_input = parse_scene(scene.read_bytes()) if scene else str(impulse_response)
    with open_atomic_writer(out) as file:
        gain = write_auralization(file, dry, room_input, options)
    attenuation = f", attenuated by {-20 * math.log10(gain):.1f} dB to prevent clipping" if gain < 1 else ""
    typer.echo(f"Wrote {out}{attenuation}.")
