"""A request id, a log line and metrics for each request. They name the route, never a room, file or key."""

import logging
import re
import secrets
import time
from http import HTTPMethod

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from roomprint import logging_config
from roomprint.api.metrics import Metrics

_REQUEST_ID_PATTERN = re.compile(r"[\w.-]{1,64}", re.ASCII)
logger = logging.getLogger("roomprint")


class TelemetryMiddleware:
    """Adds `X-Request-ID` to each response, and records the request in the log and the metrics."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Handle one ASGI connection scope."""
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request_id = Headers(scope=scope).get("x-request-id", "")
        if not _REQUEST_ID_PATTERN.fullmatch(request_id):
            request_id = secrets.token_hex(16)
        logging_config.request_id.set(request_id)
        start_time_s, status = time.perf_counter(), 500

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [
                    *message.get("headers", []),
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
            await send(message)

        try:
            await self._app(scope, receive, send_with_headers)
        finally:
            self._record_request(scope, status, time.perf_counter() - start_time_s)

    def _record_request(self, scope: Scope, status: int, duration_s: float) -> None:
        route = getattr(scope.get("route"), "path", "none")
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        self._metrics.record_request(method, route, status, duration_s)
        fields = {"method": method, "route": route, "status": status, "seconds": round(duration_s, 4)}
        logger.log(logging.DEBUG if route.startswith("/health/") else logging.INFO, "request", extra=fields)
