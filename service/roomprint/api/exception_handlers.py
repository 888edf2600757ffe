"""Maps every exception to a response in the `application/problem+json` format of RFC 9457."""

import logging
from collections.abc import Mapping
from http import HTTPMethod, HTTPStatus
from typing import Any

import sqlalchemy as sa
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.routing import Match

from roomprint.api.schemas.system import Problem
from roomprint.cancellation import JobCancelledError
from roomprint.errors import (
    DatabaseError,
    InputError,
    LimitError,
    NotFoundError,
    OverloadError,
    PreconditionError,
    format_validation_errors,
)

PROBLEM_MEDIA_TYPE = "application/problem+json"
RETRY_AFTER_HEADERS = {"Retry-After": "2"}
CLIENT_CLOSED_REQUEST = 499  # nginx's status for an abandoned request; only the log and the metrics see it
logger = logging.getLogger("roomprint")

_STATUS_DESCRIPTIONS = {
    400: "The request cannot be parsed.",
    401: "The API key is missing or wrong.",
    403: "The request comes from another origin, host name or machine.",
    404: "There is no such room or observation.",
    408: "The request body stopped arriving.",
    413: "The input exceeds a limit on its size or duration.",
    422: "The input is invalid.",
    503: "The service is overloaded or its storage is unavailable. Retry after `Retry-After` seconds.",
}
ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {
        "description": description,
        "content": {PROBLEM_MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
    }
    for status, description in _STATUS_DESCRIPTIONS.items()
}
_STATUS_BY_ERROR: dict[type[Exception], int] = {  # subclasses first
    LimitError: 413,
    InputError: 422,
    NotFoundError: 404,
    PreconditionError: 412,
    OverloadError: 503,
}
_DATABASE_ERRORS = (
    DatabaseError,
    sa.exc.OperationalError,
    sa.exc.InterfaceError,
    sa.exc.InternalError,  # PostgreSQL's "read-only transaction" is one
    sa.exc.TimeoutError,
)


def build_problem_response(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    """Build an error response.

    Args:
        status: The HTTP status code. A 503 gets a `Retry-After` header.
        detail: The cause and the remedy. Unpaired surrogates from the input are replaced.
        headers: Additional response headers.

    Returns:
        The response.
    """
    detail = detail.encode(errors="replace").decode()
    problem = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)
    headers = {**(RETRY_AFTER_HEADERS if status == 503 else {}), **(headers or {})}
    return JSONResponse(problem.model_dump(), status, headers, PROBLEM_MEDIA_TYPE)


def _list_allowed_methods(request: Request) -> list[str]:
    # Starlette's own Allow header has only the methods of the first route with this path.
    scope = {key: request.scope.get(key, "") for key in ("type", "path", "root_path")}
    if "endpoint" not in request.scope or "app_root_path" in request.scope:  # static files
        return ["GET", "HEAD"]
    methods = {
        method.value
        for method in HTTPMethod
        if any(route.matches({**scope, "method": method})[0] is Match.FULL for route in request.app.routes)
    }
    return sorted(methods | {"HEAD"} if "GET" in methods else methods)


async def _handle_http_exception(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    if error.status_code == 405:
        allowed = ", ".join(_list_allowed_methods(request))
        detail = f"This path does not take the method {request.method}. It takes {allowed}."
        return build_problem_response(405, detail, {"Allow": allowed})
    if error.detail == HTTPStatus.NOT_FOUND.phrase:
        return build_problem_response(404, "There is no such path. /docs lists them.")
    return build_problem_response(error.status_code, error.detail, error.headers)


async def _handle_validation_error(_: Request, error: Exception) -> Response:
    assert isinstance(error, RequestValidationError)
    return build_problem_response(422, f"{format_validation_errors(error.errors())} See /docs.")


async def _handle_domain_error(_: Request, error: Exception) -> Response:
    status = next(status for error_type, status in _STATUS_BY_ERROR.items() if isinstance(error, error_type))
    return build_problem_response(status, str(error))


async def _handle_database_error(_: Request, error: Exception) -> Response:
    logger.error("the database is unavailable", extra={"cause": str(getattr(error, "orig", error))})
    return build_problem_response(503, "The database is down, locked, read-only or full. Retry the request.")


async def _handle_os_error(_: Request, error: Exception) -> Response:
    logger.error("temporary storage is unavailable", extra={"cause": str(error)})
    return build_problem_response(503, "The disk for temporary files is full or failed. Retry the request.")


async def _handle_disconnect(_request: Request, _error: Exception) -> Response:
    return Response(status_code=CLIENT_CLOSED_REQUEST)


async def _handle_unexpected_error(_request: Request, _error: Exception) -> Response:
    return build_problem_response(
        500, "The service failed. Report it with this response's X-Request-ID header."
    )


def register_exception_handlers(app: FastAPI) -> None:
    """Register a handler for each exception type.

    Args:
        app: The application.
    """
    handlers = {
        HTTPException: _handle_http_exception,
        RequestValidationError: _handle_validation_error,
        **dict.fromkeys(_STATUS_BY_ERROR, _handle_domain_error),
        **dict.fromkeys(_DATABASE_ERRORS, _handle_database_error),
        OSError: _handle_os_error,
        ClientDisconnect: _handle_disconnect,
        JobCancelledError: _handle_disconnect,
        Exception: _handle_unexpected_error,
    }
    for exception_type, handler in handlers.items():
        app.add_exception_handler(exception_type, handler)
