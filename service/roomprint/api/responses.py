"""Responses that may be too large for memory."""

import os
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

from fastapi.responses import StreamingResponse

from roomprint.api.request_resources import request_resources

CHUNK_BYTES = 3 * 2**19  # a multiple of 3, so that the chunks' base64 encodings can be concatenated


def create_temporary_file() -> BinaryIO:
    """Create a buffer for a response body.

    Returns:
        A file that counts against the disk quota, and is closed when the current request ends.
    """
    return request_resources.get().create_temporary_file()


def iter_file_chunks(file: BinaryIO) -> Iterator[bytes]:
    """Read a file from its start, then close it.

    Args:
        file: A seekable binary file.

    Yields:
        Chunks of up to `CHUNK_BYTES`.
    """
    with file:
        file.seek(0)
        while chunk := file.read(CHUNK_BYTES):
            yield chunk


def build_file_response(
    file: BinaryIO, media_type: str, name: str, headers: Mapping[str, str] | None = None
) -> StreamingResponse:
    """Stream a file as a download.

    Args:
        file: The body. It is closed once it has been sent.
        media_type: The `Content-Type`.
        name: The file name that the client should save it under.
        headers: Additional response headers.

    Returns:
        The response.
    """
    file_headers = {
        "Content-Length": str(file.seek(0, os.SEEK_END)),
        "Content-Disposition": f'attachment; filename="{name}"',
    }
    return StreamingResponse(
        iter_file_chunks(file), headers={**file_headers, **(headers or {})}, media_type=media_type
    )


def describe_binary_content(media_type: str) -> dict[str, Any]:
    """Describe a binary body in OpenAPI.

    Args:
        media_type: The body's media type.

    Returns:
        The value of the `content` key.
    """
    return {media_type: {"schema": {"type": "string", "format": "binary"}}}
