"""Thread pools with bounded queues, which keep blocking work off the event loop."""

import asyncio
import contextvars
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from roomprint.api.metrics import Metrics
from roomprint.api.request_resources import request_resources
from roomprint.cancellation import JobCancelledError
from roomprint.errors import DatabaseError, OverloadError
from roomprint.settings import Settings

Result = TypeVar("Result")

DISCONNECT_CHECK_DELAY_S = 0.05  # jobs that finish sooner do not pay for a task that watches the client
LONG_QUEUE_DIVISOR = 8  # long jobs get this fraction of `queue_length`
ESTIMATION_THREAD_COUNT = 2  # so that one recording does not hold up all that follow it
DATABASE_THREAD_COUNT = 8


async def _wait_for_any(futures: list[Future[Any] | asyncio.Task[None]], timeout_s: float | None) -> None:
    # `asyncio.wait` on `asyncio.wrap_future` would take two more iterations of the event loop.
    loop, wake_event = asyncio.get_running_loop(), asyncio.Event()

    def set_wake_event(_: object) -> None:
        with suppress(RuntimeError):  # a job may outlive the loop
            loop.call_soon_threadsafe(wake_event.set)

    for future in futures:
        future.add_done_callback(set_wake_event)
    timer = loop.call_later(timeout_s, wake_event.set) if timeout_s else None
    await wake_event.wait()
    if timer:
        timer.cancel()


class BoundedExecutor:
    """A thread pool that rejects jobs while its queue is full, and cancels them when their client leaves."""

    def __init__(
        self,
        name: str,
        metrics: Metrics,
        *,
        thread_count: int,
        queue_length: int,
        queue_timeout_s: float | None = None,
    ) -> None:
        self._name, self._queue_timeout_s = name, queue_timeout_s
        self._pool = ThreadPoolExecutor(thread_count, name)
        self._capacity, self._job_count = thread_count + queue_length, 0
        self._depth_gauge = metrics.get_queue_depth_gauge(name)

    async def run(self, job: Callable[[], Result]) -> Result:
        """Run `job` on a pool thread, in a copy of the request's context.

        Args:
            job: The blocking function. If it is long, it should call `check_cancelled`.

        Returns:
            Its result.
        """
        with self._occupy_slot():
            future = self._pool.submit(contextvars.copy_context().run, job)
            try:
                await _wait_for_any([future], DISCONNECT_CHECK_DELAY_S)
                if not future.done():
                    await self._supervise_job(future)
                return future.result()
            finally:
                future.cancel()  # has an effect only on a job that is still queued

    async def _supervise_job(self, future: Future[Any]) -> None:
        resources = request_resources.get()
        disconnect = asyncio.create_task(resources.wait_for_disconnect())
        try:
            await _wait_for_any([future, disconnect], self._queue_timeout_s)
            if not disconnect.done() and future.cancel():
                raise OverloadError(
                    f"The request waited {self._queue_timeout_s} s in the {self._name} queue. Retry it."
                )
            await _wait_for_any([future, disconnect], None)
            if not future.done():
                resources.cancellation_event.set()
                if future.cancel():
                    raise JobCancelledError
                await _wait_for_any([future], None)  # it keeps its slot and its files until it stops
        finally:
            disconnect.cancel()

    @contextmanager
    def _occupy_slot(self) -> Iterator[None]:
        if self._job_count >= self._capacity:
            raise OverloadError(f"The {self._name} queue is full ({self._capacity} jobs). Retry the request.")
        self._job_count += 1
        self._depth_gauge.set(self._job_count)
        try:
            yield
        finally:
            self._job_count -= 1
            self._depth_gauge.set(self._job_count)

    def close(self) -> None:
        """Drop the queued jobs. Running jobs end at their next `check_cancelled`."""
        self._pool.shutdown(wait=False, cancel_futures=True)


class DatabaseExecutor(BoundedExecutor):
    """The executor of everything that waits for the database."""

    def __init__(self, metrics: Metrics, *, queue_length: int, timeout_s: float) -> None:
        super().__init__(
            "database",
            metrics,
            thread_count=DATABASE_THREAD_COUNT,
            queue_length=queue_length,
            queue_timeout_s=timeout_s,
        )
        self._result_timeout_s = 2 * timeout_s  # the transaction ahead of this one, then its own

    async def wait_for(self, future: Future[Result]) -> Result:
        """Wait for a transaction that runs on another thread, such as a group commit.

        Args:
            future: The transaction's result. On a timeout it is cancelled, unless it has started.

        Returns:
            Its result.

        Raises:
            DatabaseError: If it does not complete in time.
        """
        with self._occupy_slot():
            await _wait_for_any([future], self._result_timeout_s)
            if not future.done():
                future.cancel()
                raise DatabaseError(f"The transaction did not complete in {self._result_timeout_s:g} s.")
            return future.result()


@dataclass(frozen=True)
class Executors:
    """One executor per kind of job, so that no kind waits behind another.

    Attributes:
        short_estimation: Observations of short recordings.
        long_estimation: Observations of long recordings, and impulse response analysis.
        separation: Source separation.
        rendering: Auralization, impulse response synthesis and reports.
        database: Everything that waits for the database.
    """

    short_estimation: BoundedExecutor
    long_estimation: BoundedExecutor
    separation: BoundedExecutor
    rendering: BoundedExecutor
    database: DatabaseExecutor

    def close(self) -> None:
        """Close every executor."""
        for executor in vars(self).values():
            executor.close()


def create_executors(settings: Settings, metrics: Metrics) -> Executors:
    """Create a worker's executors.

    Args:
        settings: The queue length and the database timeout.
        metrics: Receives the queue depths.

    Returns:
        The executors. Their threads start on first use.
    """
    queue_length = settings.queue_length
    long_queue_length = max(queue_length // LONG_QUEUE_DIVISOR, 1)
    return Executors(
        short_estimation=BoundedExecutor(
            "short_estimation", metrics, thread_count=ESTIMATION_THREAD_COUNT, queue_length=queue_length
        ),
        long_estimation=BoundedExecutor(
            "long_estimation", metrics, thread_count=ESTIMATION_THREAD_COUNT, queue_length=long_queue_length
        ),
        separation=BoundedExecutor("separation", metrics, thread_count=1, queue_length=long_queue_length),
        rendering=BoundedExecutor("rendering", metrics, thread_count=1, queue_length=long_queue_length),
        database=DatabaseExecutor(metrics, queue_length=queue_length, timeout_s=settings.database_timeout_s),
    )
