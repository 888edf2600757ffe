"""Talker separation into arrays or files."""

import dataclasses
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from roomprint.array_types import Floats
from roomprint.audio.decoding import AudioSource
from roomprint.audio.wav import append_block, open_wav_writer
from roomprint.separation.method import Method, Output
from roomprint.separation.pipeline import SeparationPlan, SeparationRun, iter_speech, plan_separation
from roomprint.separation.results import Masks, SeparationReport
from roomprint.separation.source_counting import MAX_SOURCES
from roomprint.separation.validation import SeparationOptions, parse_options
from roomprint.services.audio_input import AudioInput, open_audio

SOURCE_NAMES = [f"source-{index + 1}.wav" for index in range(MAX_SOURCES)]
RESIDUAL_NAME, REPORT_NAME, RTTM_NAME = "residual.wav", "report.json", "speakers.rttm"
MASKS_NAME, PLOT_NAME = "masks.npz", "diagnostics.png"
OUTPUT_NAMES = [*SOURCE_NAMES, RESIDUAL_NAME, RTTM_NAME, MASKS_NAME, PLOT_NAME, REPORT_NAME]


@dataclass(frozen=True)
class SeparationResult(SeparationReport):
    """A report with its audio.

    Attributes:
        images: Shape (sources, samples, 2). They sum to the recording's two channels.
        speech: With `output="speech"`, each talker's clean track, shape (sources, samples).
        residual: With `output="speech"`, the noise and late reverberation, shape (samples,).
        masks: With `diagnostics=True`, each source's share of each time-frequency cell.
    """

    images: Floats
    speech: Floats | None
    residual: Floats | None
    masks: Masks | None


def separate(
    recording: AudioInput,
    sources: int | None = None,
    mic_spacing_m: float | None = None,
    method: Method = Method.REFINED,
    *,
    output: Output = Output.IMAGES,
    channels: Sequence[int] | None = None,
    diagnostics: bool = False,
) -> SeparationResult:
    """Separate a recording into one track per talker, and find each talker's turns.

    Args:
        recording: A file path, or `(samples, sample_rate_hz)` with samples of shape (samples, channels).
        sources: The number of talkers. None estimates it.
        mic_spacing_m: The distance between the microphones, which gives each source's `doa_deg`.
        method: `refined` or `duet`.
        output: `speech` adds mono tracks without noise and late reverberation.
        channels: The two channels to use, counted from 1. None selects them.
        diagnostics: Whether to add the attenuation-delay histogram and the masks.

    Returns:
        The audio, each source's mixing parameters and turns, and the notices.

    Raises:
        InputError: If an option is invalid or the recording cannot be separated.
    """
    options = parse_options(
        sources=sources,
        mic_spacing_m=mic_spacing_m,
        method=method,
        output=output,
        channels=channels,
        diagnostics=diagnostics,
    )
    with open_audio(recording) as audio:
        plan = plan_separation(audio, options)
        run = SeparationRun(plan)
        image_blocks = list(run.iter_images())
    speech = residual = None
    if options.output is Output.SPEECH:
        tracks = np.concatenate(list(iter_speech(plan, image_blocks)), axis=2)[:, 0]
        speech, residual = tracks[:-1], tracks[-1]
    images = np.concatenate(image_blocks, axis=2).swapaxes(1, 2)
    report = vars(run.build_report())
    return SeparationResult(
        **report, images=images, speech=speech, residual=residual, masks=run.build_masks()
    )


def format_rttm(report: SeparationReport, recording_name: str) -> str:
    """Format the turns as RTTM, in time order.

    Args:
        report: A separation's report.
        recording_name: The file identifier. Whitespace, which separates the fields, is replaced.

    Returns:
        One `SPEAKER` line per turn. The speaker names are the source files' stems.
    """
    identifier = "_".join("".join(filter(str.isprintable, recording_name)).split()) or "recording"
    turns = sorted(
        (segment.start_s, segment.end_s - segment.start_s, name.removesuffix(".wav"))
        for source, name in zip(report.sources, SOURCE_NAMES, strict=False)
        for segment in source.segments
    )
    return "".join(
        f"SPEAKER {identifier} 1 {start_s:.3f} {duration_s:.3f} <NA> <NA> {speaker} <NA> <NA>\n"
        for start_s, duration_s, speaker in turns
    )


def _select_tracks(plan: SeparationPlan, run: SeparationRun) -> tuple[list[str], int, Iterator[Floats]]:
    """Return the WAV files' names, their channel count and their (files, channels, samples) blocks."""
    names = SOURCE_NAMES[: len(plan.peaks)]
    if plan.options.output is Output.SPEECH:
        return [*names, RESIDUAL_NAME], 1, iter_speech(plan, run.iter_images())
    return names, 2, run.iter_images()


def separate_to_files(
    audio: AudioSource,
    recording_name: str,
    options: SeparationOptions,
    open_output: Callable[[str], BinaryIO],
) -> tuple[SeparationReport, Masks | None]:
    """Separate a recording in bounded memory, and write the tracks, the turns and the report.

    Args:
        audio: The recording.
        recording_name: Its identifier in the RTTM file.
        options: The request's parameters.
        open_output: Returns a seekable file for one of `OUTPUT_NAMES`. The caller closes it.

    Returns:
        The report, and the masks if diagnostics were requested.

    Raises:
        InputError: If the recording cannot be separated.
    """
    plan = plan_separation(audio, options)
    run = SeparationRun(plan)
    names, channel_count, blocks = _select_tracks(plan, run)
    with ExitStack() as stack:
        files = map(open_output, names)
        writers = [
            stack.enter_context(open_wav_writer(file, audio.sample_rate_hz, channel_count)) for file in files
        ]
        for tracks in blocks:
            for writer, track in zip(writers, tracks, strict=True):
                append_block(writer, track)
    report, masks = run.build_report(), run.build_masks()
    open_output(RTTM_NAME).write(format_rttm(report, recording_name).encode())
    if masks:
        from roomprint.services.separation_plot import build_diagnostics_figure  # Matplotlib loads slowly

        np.savez_compressed(open_output(MASKS_NAME), **vars(masks))
        build_diagnostics_figure(report, masks).savefig(open_output(PLOT_NAME), format="png")
    open_output(REPORT_NAME).write(json.dumps(dataclasses.asdict(report), indent=2).encode())
    return report, masks
