"""uvicorn's HTTP protocol, with a timeout for clients that stop sending or reading."""

import asyncio
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

CHECKS_PER_TIMEOUT = 10


class TimeoutHttpProtocol(HttpToolsProtocol):
    """Aborts a connection whose client neither completes its headers nor reads its response.

    An ASGI application cannot do this: it does not see a request before its headers are complete,
    and uvicorn closes a connection only after flushing it. `StrictRequest` times out request bodies.
    """

    def __init__(self, *, client_timeout_s: float, **options: Any) -> None:
        super().__init__(**options)
        self._check_interval_s = client_timeout_s / CHECKS_PER_TIMEOUT
        self._idle_check_count = self._buffered_bytes = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        """Start the periodic check."""
        super().connection_made(transport)
        self._timer = self.loop.call_later(self._check_interval_s, self._check_progress)

    def connection_lost(self, exc: Exception | None) -> None:
        """Stop the periodic check."""
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        """Count received data as progress."""
        self._idle_check_count = 0
        super().data_received(data)

    def resume_writing(self) -> None:
        """Count a drained write buffer as progress."""
        self._idle_check_count = 0
        super().resume_writing()

    def _check_progress(self) -> None:
        buffered_bytes = self.transport.get_write_buffer_size()
        is_between_requests = self.cycle is None or self.cycle.response_complete
        is_waiting_for_client = is_between_requests or buffered_bytes or self.flow.write_paused
        is_idle = is_waiting_for_client and buffered_bytes == self._buffered_bytes
        self._idle_check_count = self._idle_check_count + 1 if is_idle else 0
        self._buffered_bytes = buffered_bytes
        if self._idle_check_count > CHECKS_PER_TIMEOUT:
            self.transport.abort()
        else:
            self._timer = self.loop.call_later(self._check_interval_s, self._check_progress)
