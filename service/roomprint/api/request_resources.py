"""What one request holds while it runs: temporary files, disk space and its jobs' cancellation event."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, BinaryIO, cast

from starlette.types import Receive

from roomprint.api.metrics import Metrics
from roomprint.cancellation import cancellation_event
from roomprint.errors import LimitError, OverloadError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

RESERVATION_STEP_BYTES = 2**22  # each reservation reads every worker's total, so they are made in steps
MAX_IN_MEMORY_RESPONSE_BYTES = 2**23


class DiskQuota:
    """The limit on the temporary files of all workers together."""

    def __init__(self, max_bytes: int, metrics: Metrics) -> None:
        self.max_bytes, self._metrics = max_bytes, metrics

    def reserve(self, byte_count: int) -> None:
        """Reserve disk space.

        Args:
            byte_count: The size of the reservation.

        Raises:
            OverloadError: If the total would exceed `max_bytes`.
        """
        # Adding before reading means that two workers cannot both take the last of the space.
        self._metrics.add_temporary_bytes(byte_count)
        if self._metrics.sum_temporary_bytes() > self.max_bytes:
            self.release(byte_count)
            raise OverloadError(
                f"Other requests hold the {self.max_bytes:,} bytes of temporary disk space that "
                "ROOMPRINT_MAX_TEMPORARY_BYTES allows. Retry the request."
            )

    def release(self, byte_count: int) -> None:
        """Return disk space.

        Args:
            byte_count: The size of earlier reservations.
        """
        self._metrics.add_temporary_bytes(-byte_count)


class RequestResources:
    """Everything that is released when a request ends, however it ends."""

    def __init__(self, receive: Receive, quota: DiskQuota) -> None:
        self.cancellation_event = threading.Event()
        self._receive, self._quota = receive, quota
        self._files: list[BinaryIO] = []
        self._lock = threading.Lock()
        self._used_bytes = self._reserved_bytes = 0

    async def wait_for_disconnect(self) -> None:
        """Return once the client has disconnected. Any unread part of the request body is discarded."""
        while (await self._receive())["type"] != "http.disconnect":
            pass

    def add_disk_usage(self, byte_count: int) -> None:
        """Account for a change in the size of the request's temporary files, before it is made.

        Args:
            byte_count: The change. It is negative when a file is closed.

        Raises:
            LimitError: If this request alone exceeds the quota.
        """
        with self._lock:
            if self.cancellation_event.is_set():  # the reservation may already have been released
                return
            used_bytes, max_bytes = self._used_bytes + byte_count, self._quota.max_bytes
            if used_bytes > max_bytes:
                raise LimitError(
                    f"The request needs more than the {max_bytes:,} bytes of temporary disk space that "
                    "ROOMPRINT_MAX_TEMPORARY_BYTES allows. Send a shorter recording."
                )
            if used_bytes > self._reserved_bytes:
                reserved_bytes = min(used_bytes + RESERVATION_STEP_BYTES, max_bytes)
                self._quota.reserve(reserved_bytes - self._reserved_bytes)
                self._reserved_bytes = reserved_bytes
            self._used_bytes = used_bytes

    def create_temporary_file(self) -> BinaryIO:
        """Create a buffer for a response body.

        Returns:
            A file that moves from memory to an unlinked file in `TMPDIR` when it grows large.
        """
        self._files.append(file := cast(BinaryIO, _AccountedFile(self)))
        return file

    def close(self) -> None:
        """Cancel the request's jobs, close its files and release its disk space."""
        with self._lock:
            self.cancellation_event.set()
        for file in self._files:
            with suppress(OSError):  # on a full disk, flushing fails but the descriptor is still closed
                file.close()
        if self._reserved_bytes:
            self._quota.release(self._reserved_bytes)


class _AccountedFile(tempfile.SpooledTemporaryFile[bytes]):
    """A spooled file whose size on disk counts against the request's quota."""

    def __init__(self, resources: RequestResources) -> None:
        super().__init__(MAX_IN_MEMORY_RESPONSE_BYTES)
        self._resources, self._accounted_bytes = resources, 0

    def write(self, data: "ReadableBuffer") -> int:
        end = self.tell() + memoryview(data).nbytes
        if end > max(self._accounted_bytes, MAX_IN_MEMORY_RESPONSE_BYTES):
            self._resources.add_disk_usage(end - self._accounted_bytes)
            self._accounted_bytes = end
        return super().write(data)

    def close(self) -> None:
        self._resources.add_disk_usage(-self._accounted_bytes)
        self._accounted_bytes = 0
        super().close()

    def __exit__(self, *_: Any) -> None:
        self.close()


request_resources: ContextVar[RequestResources] = ContextVar("request_resources")


@contextmanager
def open_request_resources(receive: Receive, quota: DiskQuota) -> Iterator[None]:
    """Set `request_resources` and `cancellation_event` for the duration of a request.

    Args:
        receive: The request's ASGI channel.
        quota: The server's disk quota.

    Yields:
        Nothing. The resources are released when the block ends.
    """
    resources = RequestResources(receive, quota)
    resources_token = request_resources.set(resources)
    cancellation_token = cancellation_event.set(resources.cancellation_event)
    try:
        yield
    finally:
        resources.close()
        cancellation_event.reset(cancellation_token)
        request_resources.reset(resources_token)
