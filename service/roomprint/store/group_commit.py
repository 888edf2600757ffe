"""Commits concurrent writes in one transaction, so that they share one wait for the disk."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import sqlalchemy as sa

from roomprint.errors import InputError, NotFoundError

Result = TypeVar("Result")


class _Write(NamedTuple):
    lock_order: tuple[str, ...]
    execute: Callable[[sa.Connection], Any]
    future: Future[Any]


class GroupCommitter:
    """One thread that executes all waiting writes, commits them, and only then completes their futures."""

    def __init__(self, engine: sa.Engine) -> None:
        self._engine = engine
        self._waiting: list[_Write] = []
        self._lock = threading.Lock()
        self._thread = ThreadPoolExecutor(1, "group-commit")

    def submit(
        self, lock_order: tuple[str, ...], execute: Callable[[sa.Connection], Result]
    ) -> Future[Result]:
        """Queue a write.

        Args:
            lock_order: Identifies the row that the write locks. Every process locks in this order, which
                prevents deadlocks.
            execute: Runs the statements. It may raise `NotFoundError` or `InputError` before it changes
                anything, which fails only this write. Any other exception fails the whole batch.

        Returns:
            The result of `execute`, once it is durable.
        """
        future: Future[Result] = Future()
        with self._lock:
            self._waiting.append(_Write(lock_order, execute, future))
            if len(self._waiting) == 1:
                self._thread.submit(self._commit_batch)
        return future

    def _commit_batch(self) -> None:
        with self._lock:
            waiting, self._waiting = self._waiting, []
        batch = [write for write in waiting if write.future.set_running_or_notify_cancel()]
        results = []
        try:
            with self._engine.begin() as connection:
                for write in sorted(batch, key=lambda write: write.lock_order):
                    try:
                        results.append((write.future, write.execute(connection)))
                    except (NotFoundError, InputError) as error:
                        write.future.set_exception(error)
        except Exception as error:
            for write in batch:
                if not write.future.done():
                    write.future.set_exception(error)
            return
        for future, result in results:
            future.set_result(result)
