"""Cooperative cancellation of long computations."""

import threading
from contextvars import ContextVar

# The server sets one event per request. A thread sees it only if it runs in a copy of the context.
cancellation_event: ContextVar[threading.Event | None] = ContextVar("cancellation_event", default=None)


class JobCancelledError(Exception):
    """Nobody is waiting for the result any more."""


def check_cancelled() -> None:
    """End the current job if its client has disconnected. Outside the server this does nothing.

    Raises:
        JobCancelledError: If the current context's `cancellation_event` is set.
    """
    if (event := cancellation_event.get()) is not None and event.is_set():
        raise JobCancelledError
