"""The route class that every API route uses."""

import asyncio
import functools
import inspect
from collections.abc import Callable, Coroutine
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from starlette.types import Receive, Scope, Send

from roomprint.api.dependencies import AppContext
from roomprint.api.request_parsing import RouteInputs, StrictRequest
from roomprint.api.request_resources import open_request_resources
from roomprint.errors import OverloadError

_app_context: ContextVar[AppContext] = ContextVar("app_context")


def _wrap_endpoint(endpoint: Callable[..., Any], is_post: bool) -> Callable[..., Any]:
    is_async = inspect.iscoroutinefunction(endpoint)

    @functools.wraps(endpoint)
    async def call_endpoint(**arguments: Any) -> Any:
        context, call = _app_context.get(), functools.partial(endpoint, **arguments)
        result = await (call() if is_async else context.executors.database.run(call))
        if is_post:
            context.metrics.count_notices(getattr(result, "notices", ()))
        return result

    return call_endpoint


class StrictRoute(APIRoute):
    """A route that parses its request with `StrictRequest`, and releases its resources when it ends.

    An endpoint declared with `def` runs on the database executor. Starlette's shared thread pool also
    spools uploads, so a database that hangs must not be able to exhaust it.
    """

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        super().__init__(path, _wrap_endpoint(endpoint, "POST" in (options.get("methods") or ())), **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        """Wrap FastAPI's handler.

        Returns:
            A handler that parses the request first, and closes its uploads if it fails.
        """
        handle_request, inputs = super().get_route_handler(), RouteInputs.from_dependant(self.dependant)

        async def handle_strict_request(request: Request) -> Response:
            request = StrictRequest(request.scope, request.receive)
            try:
                await request.parse(inputs, self.body_field is not None, _app_context.get().settings)
                return await handle_request(request)
            except asyncio.CancelledError:  # only the server's shutdown deadline cancels a request's task
                raise OverloadError("The service is shutting down. Retry the request.") from None
            except Exception:
                with suppress(OSError):  # on a full disk, flushing fails but the descriptor is still closed
                    await request.close()
                raise

        return handle_strict_request

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Handle a request, up to the last byte of its response."""
        context = scope["app"].state.context
        _app_context.set(context)
        with open_request_resources(receive, context.disk_quota):
            await super().handle(scope, receive, send)


def create_router(tag: str) -> APIRouter:
    """Create the router of a route module.

    Args:
        tag: The OpenAPI tag of its operations.

    Returns:
        A router whose routes are `StrictRoute`s.
    """
    return APIRouter(tags=[tag], route_class=StrictRoute)
