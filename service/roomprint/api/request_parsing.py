"""Strict parsing of requests, under limits on their size and on client inactivity."""

import asyncio
import json
from collections import Counter
from collections.abc import AsyncGenerator, Iterable, Iterator, Mapping
from contextlib import aclosing
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, cast, get_args, get_origin
from urllib.parse import unquote_to_bytes

from fastapi import Request, params
from fastapi.dependencies.models import Dependant
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser

from roomprint.api.request_resources import request_resources
from roomprint.errors import InputError, LimitError
from roomprint.settings import Settings

AUDIO_FIELD = "file"
MAX_JSON_BYTES = 65_536
MAX_FORM_FIELD_COUNT = 32
MAX_IN_MEMORY_UPLOAD_BYTES = MultiPartParser.spool_max_size
RAW_AUDIO_MEDIA_TYPES = ("audio/", "video/", "application/octet-stream", "application/ogg")


def _accepts_type(annotation: Any, base: type | tuple[type, ...]) -> bool:
    origin = get_origin(annotation) or annotation
    is_match = isinstance(origin, type) and issubclass(origin, base)
    return is_match or any(_accepts_type(argument, base) for argument in get_args(annotation))


def _iter_fields(dependant: Dependant, location: str) -> Iterator[tuple[str, FieldInfo]]:
    for parameter in getattr(dependant, location):
        annotation = parameter.field_info.annotation
        if location == "body_params" and not isinstance(parameter.field_info, params.Form):
            continue
        if isinstance(annotation, type) and issubclass(annotation, BaseModel):
            yield from ((field.alias or name, field) for name, field in annotation.model_fields.items())
        else:
            yield parameter.alias, parameter.field_info
    for dependency in dependant.dependencies:
        yield from _iter_fields(dependency, location)


@dataclass(frozen=True)
class RouteInputs:
    """The inputs that a route declares.

    Attributes:
        query: The names of the query parameters, each with whether it is a list and so may be repeated.
        form: The same for the form fields, files included.
        files: The names of the form fields that are files.
    """

    query: dict[str, bool]
    form: dict[str, bool]
    files: list[str]

    @classmethod
    def from_dependant(cls, dependant: Dependant) -> "RouteInputs":
        """Collect the inputs of an endpoint and of its dependencies.

        Args:
            dependant: FastAPI's description of the endpoint.

        Returns:
            The inputs.
        """
        query, form = (
            dict(_iter_fields(dependant, location)) for location in ("query_params", "body_params")
        )
        return cls(
            query={name: _accepts_type(field.annotation, (list, tuple)) for name, field in query.items()},
            form={name: _accepts_type(field.annotation, (list, tuple)) for name, field in form.items()},
            files=[name for name, field in form.items() if _accepts_type(field.annotation, UploadFile)],
        )


def _validate_names(items: Iterable[tuple[str, Any]], declared: Mapping[str, bool], kind: str) -> None:
    for name, count in Counter(name for name, _ in items).items():
        if name not in declared:
            expected = f"It takes {', '.join(declared)}" if declared else f"It takes no {kind}s"
            raise InputError(f"This call has no {kind} {name!r:.60}. {expected}; see /docs.")
        if count > 1 and not declared[name]:
            raise InputError(f"The {kind} {name!r:.60} was sent {count} times. Send it once.")


def _build_json_object(items: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(result := dict(items)) < len(items):
        _validate_names(items, dict.fromkeys(result, False), "JSON key")
    return result


class StrictRequest(Request):
    """A request that rejects every input that its route would otherwise ignore or alter."""

    _settings: Settings
    _is_upload = False

    async def parse(self, inputs: RouteInputs, has_body: bool, settings: Settings) -> None:
        """Validate the URL, then read the body for `form` and `json` to return.

        Args:
            inputs: The inputs that the route declares.
            has_body: Whether the route takes a body.
            settings: The limits on the body.
        """
        self._settings, self._is_upload = settings, bool(inputs.files)
        self._validate_url()
        if inputs.form:
            await self._parse_form(inputs)
            return
        _validate_names(self.query_params.multi_items(), inputs.query, "query parameter")
        if has_body:
            await self.body()

    async def json(self) -> Any:
        """Decode the body as JSON.

        Returns:
            The decoded value.

        Raises:
            HTTPException: 422 if an object repeats a key.
        """
        try:
            return json.loads(await self.body(), object_pairs_hook=_build_json_object)
        except InputError as error:  # FastAPI replaces any other exception type with a generic 400
            raise HTTPException(422, str(error)) from None

    async def stream(self) -> AsyncGenerator[bytes, None]:
        """Read the body under the size limit, the disk quota and the inactivity timeout.

        Yields:
            The body's chunks.

        Raises:
            HTTPException: 408 if the client sends nothing for `client_timeout_s`.
        """
        self._validate_body_size(int(self.headers.get("content-length", 0)))
        timeout_s, received_bytes, accounted_bytes = self._settings.client_timeout_s, 0, 0
        async with aclosing(super().stream()) as chunks:
            while True:
                try:
                    async with asyncio.timeout(timeout_s):
                        chunk = await anext(chunks, None)
                except TimeoutError:
                    detail = f"No part of the request body arrived for {timeout_s:g} s. Retry the request."
                    raise HTTPException(408, detail, {"Connection": "close"}) from None
                if chunk is None:
                    return
                received_bytes += len(chunk)
                self._validate_body_size(received_bytes)
                if received_bytes > MAX_IN_MEMORY_UPLOAD_BYTES:
                    request_resources.get().add_disk_usage(received_bytes - accounted_bytes)
                    accounted_bytes = received_bytes
                yield chunk

    def _validate_url(self) -> None:
        path, query = self.scope.get("raw_path") or b"", self.scope["query_string"]
        if b"%2f" in path.lower():  # routing sees the decoded path, so the request would reach another route
            raise InputError("An id in the path contains a slash (%2F). Choose an id without one.")
        try:
            unquote_to_bytes(path + b"?" + query).decode()
        except UnicodeDecodeError as error:
            raise InputError(
                f"The URL contains the byte %{error.object[error.start]:02X}, which is invalid UTF-8. "
                "Encode ids and parameters as UTF-8 before percent-encoding them."
            ) from None

    def _validate_body_size(self, size_bytes: int) -> None:
        limit_bytes = self._settings.max_upload_bytes if self._is_upload else MAX_JSON_BYTES
        if size_bytes > limit_bytes:
            advice = "Compress the audio, or send a part." if self._is_upload else "This call takes no audio."
            raise LimitError(f"The request body is larger than the limit of {limit_bytes:,} bytes. {advice}")

    async def _parse_form(self, inputs: RouteInputs) -> None:
        media_type = self.headers.get("content-type", "").partition(";")[0].strip().lower()
        query_items = self.query_params.multi_items()
        if media_type == "multipart/form-data":
            if misplaced := [name for name, _ in query_items if name in inputs.form]:
                raise InputError(f"{misplaced[0]!r} is a form field. Move it from the query to the form.")
            _validate_names(query_items, inputs.query, "query parameter")
            self._form = await self._parse_multipart(inputs)
            _validate_names(self._form.multi_items(), inputs.form, "form field")
            for name in inputs.files:
                if isinstance(value := self._form.get(name), str) and value:
                    raise InputError(
                        f"The form field {name!r} must be a file, got the text {value!r:.60}. "
                        f"Give the part a filename; with curl, write -F {name}=@PATH."
                    )
        elif media_type.startswith(RAW_AUDIO_MEDIA_TYPES):
            text_fields = {name: is_list for name, is_list in inputs.form.items() if name not in inputs.files}
            _validate_names(query_items, inputs.query | text_fields, "query parameter")
            file = SpooledTemporaryFile(MAX_IN_MEMORY_UPLOAD_BYTES)  # noqa: SIM115 (`close` closes it)
            upload = UploadFile(cast(BinaryIO, file), size=0, filename=AUDIO_FIELD)
            self._form = FormData([(AUDIO_FIELD, upload), *(x for x in query_items if x[0] in text_fields)])
            async with aclosing(self.stream()) as chunks:
                async for chunk in chunks:
                    await upload.write(chunk)
            await upload.seek(0)
        else:
            raise InputError(
                f"Content-Type is {media_type!r:.60}. Send the audio as the multipart/form-data field "
                f"`{AUDIO_FIELD}`, or as the whole body with Content-Type: application/octet-stream."
            )

    async def _parse_multipart(self, inputs: RouteInputs) -> FormData:
        async with aclosing(self.stream()) as chunks:
            parser = MultiPartParser(
                self.headers, chunks, max_files=len(inputs.files), max_fields=MAX_FORM_FIELD_COUNT
            )
            try:
                return await parser.parse()
            except MultiPartException as error:
                if not error.message.startswith("Too many files"):
                    raise HTTPException(400, error.message) from None
                raise InputError(
                    f"The request has more files than the {len(inputs.files)} that this call takes "
                    f"({', '.join(inputs.files)}). Send each recording in a request of its own."
                ) from None
