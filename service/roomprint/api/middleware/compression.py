"""Compression of the responses to GET requests."""

from starlette.middleware.gzip import GZipMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

MIN_COMPRESSED_BYTES = 4096
COMPRESSION_LEVEL = 3


class CompressionMiddleware:
    """Compresses lists, reports and static files. A POST's response is small, or holds audio."""

    def __init__(self, app: ASGIApp) -> None:
        self._app, self._gzip_app = app, GZipMiddleware(app, MIN_COMPRESSED_BYTES, COMPRESSION_LEVEL)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Handle one ASGI connection scope."""
        await (self._gzip_app if scope.get("method") == "GET" else self._app)(scope, receive, send)
