"""Worker processes that produce training data ahead of its use."""

import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Generic, TypeVar

Item = TypeVar("Item")
PREFETCH_FACTOR = 3  # pending items per worker


def _initialize_worker() -> None:
    """Exit with the parent, which cannot close its workers if it is killed, and yield the CPU to it."""

    def wait_for_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    threading.Thread(target=wait_for_parent, daemon=True).start()
    if hasattr(os, "nice"):
        os.nice(5)


class Prefetcher(Generic[Item]):
    """Yields `make_item(first_index)`, `make_item(first_index + 1)` and so on, in that order.

    Attributes:
        next_number: Index of the item that `take` returns next.
    """

    def __init__(self, make_item: Callable[[int], Item], first_index: int, worker_count: int) -> None:
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # inherited by the workers
        context = multiprocessing.get_context("spawn")
        self._executor = ProcessPoolExecutor(worker_count, context, _initialize_worker)
        self._make_item, self.next_number = make_item, first_index
        indices = range(first_index, first_index + PREFETCH_FACTOR * worker_count)
        self._pending = deque(self._executor.submit(make_item, index) for index in indices)

    def is_ready(self) -> bool:
        """Return whether `take` would return without blocking."""
        return self._pending[0].done()

    def take(self) -> Item:
        """Return the next item, and submit another."""
        self._pending.append(self._executor.submit(self._make_item, self.next_number + len(self._pending)))
        self.next_number += 1
        return self._pending.popleft().result()

    def close(self) -> None:
        """Cancel the pending items and wait for the workers to exit."""
        self._executor.shutdown(cancel_futures=True)
