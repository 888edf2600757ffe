"""`POST /separate`."""

import base64
import dataclasses
import json
import math
import shutil
import zipfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Annotated, BinaryIO

from fastapi import Form, Request
from fastapi.responses import StreamingResponse

from roomprint.api.dependencies import RENDERING_SAMPLES_PER_S, AppContextDep, AudioUpload
from roomprint.api.negotiation import select_media_type
from roomprint.api.responses import (
    CHUNK_BYTES,
    build_file_response,
    create_temporary_file,
    describe_binary_content,
    iter_file_chunks,
)
from roomprint.api.routing import create_router
from roomprint.api.schemas.separation import Separated
from roomprint.audio.decoding import AudioFile
from roomprint.separation.method import Method, Output
from roomprint.separation.results import SeparationReport
from roomprint.separation.source_counting import MAX_SOURCES
from roomprint.separation.validation import MAX_SPACING_M, MIN_SPACING_M, parse_options
from roomprint.services.separation import (
    MASKS_NAME,
    PLOT_NAME,
    RESIDUAL_NAME,
    SOURCE_NAMES,
    separate_to_files,
)

router = create_router("separation")


def _open_upload(file: BinaryIO, max_duration_s: float) -> AudioFile:
    """Limit the duration as for stereo at the file's sample rate, because two channels are processed."""
    channel_count = AudioFile(file, math.inf).channel_count
    return AudioFile(file, max_duration_s, RENDERING_SAMPLES_PER_S * max(channel_count / 2, 1))


def _iter_base64_field(name: str, file: BinaryIO) -> Iterator[bytes]:
    yield f', "{name}": "'.encode()
    yield from map(base64.b64encode, iter_file_chunks(file))
    yield b'"'


def _iter_json_chunks(report: SeparationReport, files: Mapping[str, BinaryIO]) -> Iterator[bytes]:
    """Stream a `Separated` body, which can be gigabytes long."""
    fields = dataclasses.asdict(report)
    sources = fields.pop("sources")
    yield f'{json.dumps(fields)[:-1]}, "sources": ['.encode()
    for index, source in enumerate(sources):
        yield f"{'}, ' if index else ''}{json.dumps(source)[:-1]}".encode()
        yield from _iter_base64_field("wav_base64", files[SOURCE_NAMES[index]])
    yield b"}]"
    for name in (RESIDUAL_NAME, MASKS_NAME, PLOT_NAME):
        if name in files:
            yield from _iter_base64_field(f"{name.replace('.', '_')}_base64", files[name])
    yield b"}"


def _build_archive(files: Mapping[str, BinaryIO]) -> BinaryIO:
    """Copy the files into an uncompressed ZIP, and close them."""
    archive_file = create_temporary_file()
    with zipfile.ZipFile(archive_file, "w") as archive:
        for name, file in files.items():
            needs_zip64 = file.seek(0, 2) > zipfile.ZIP64_LIMIT
            with file, archive.open(zipfile.ZipInfo(name), "w", force_zip64=needs_zip64) as entry:
                file.seek(0)
                shutil.copyfileobj(file, entry, CHUNK_BYTES)
    return archive_file


@router.post(
    "/separate",
    operation_id="separate",
    response_model=Separated,
    responses={200: {"content": describe_binary_content("application/zip")}},
)
async def separate_talkers(
    request: Request,
    context: AppContextDep,
    file: AudioUpload,
    sources: Annotated[int | None, Form(ge=1, le=MAX_SOURCES, description="Counted if omitted.")] = None,
    mic_spacing_m: Annotated[
        float | None, Form(ge=MIN_SPACING_M, le=MAX_SPACING_M, description="Gives directions.")
    ] = None,
    method: Annotated[Method, Form()] = Method.REFINED,
    output: Annotated[Output, Form()] = Output.IMAGES,
    channels: Annotated[
        str | None, Form(description="Two channels counted from 1, such as `1,3`. Selected if omitted.")
    ] = None,
    diagnostics: Annotated[bool, Form(description="Adds the histogram and the masks.")] = False,
) -> StreamingResponse:
    """Separate a recording into one track per talker, and find who spoke when.

    The response is a ZIP of `source-1.wav`, ..., `speakers.rttm` and `report.json`, or JSON with
    `Accept: application/json`.
    """
    options = parse_options(
        sources=sources,
        mic_spacing_m=mic_spacing_m,
        method=method,
        output=output,
        channels=channels,
        diagnostics=diagnostics,
    )
    media_type = select_media_type(request, "application/zip", "application/json")

    def run_job() -> StreamingResponse:
        audio = _open_upload(file.file, context.settings.max_rendering_s)
        files: dict[str, BinaryIO] = defaultdict(create_temporary_file)
        report, _ = separate_to_files(audio, PurePath(file.filename or "").stem, options, files.__getitem__)
        context.metrics.count_notices(report.notices)
        if media_type == "application/json":
            return StreamingResponse(_iter_json_chunks(report, files), media_type=media_type)
        return build_file_response(_build_archive(files), media_type, "sources.zip")

    return await context.executors.separation.run(run_job)
