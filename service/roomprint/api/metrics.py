"""Prometheus metrics. No label holds a room id, a file name or a key."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

import prometheus_client as prometheus
import psutil
from prometheus_client import multiprocess

from roomprint.settings import METRICS_DIRECTORY_ENV_VAR

TEMPORARY_BYTES_METRIC = "roomprint_temporary_bytes"
DURATION_BUCKETS_S = (0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60)


class _Notice(Protocol):
    @property
    def code(self) -> str: ...


class Metrics:
    """The metrics of one worker process."""

    def __init__(self) -> None:
        self._registry = prometheus.CollectorRegistry()
        self._requests = prometheus.Counter(
            "roomprint_requests", "Requests answered.", ["method", "route", "status"], registry=self._registry
        )
        self._durations = prometheus.Histogram(
            "roomprint_request_seconds",
            "Time from a request's headers to the end of its response.",
            ["method", "route"],
            registry=self._registry,
            buckets=DURATION_BUCKETS_S,
        )
        self._notices = prometheus.Counter(
            "roomprint_notices", "Notices about uploaded audio.", ["code"], registry=self._registry
        )
        self._queue_depths = prometheus.Gauge(
            "roomprint_queue_depth",
            "Jobs that are running or waiting.",
            ["queue"],
            registry=self._registry,
            multiprocess_mode="livesum",
        )
        self._temporary_bytes = prometheus.Gauge(
            TEMPORARY_BYTES_METRIC,
            "Temporary disk space reserved for uploads and responses.",
            registry=self._registry,
            multiprocess_mode="livesum",
        )
        self._shared_directory = os.environ.get(METRICS_DIRECTORY_ENV_VAR)
        for path in self._list_gauge_files():  # if this worker replaces one that crashed
            if not psutil.pid_exists(int(path.stem.rpartition("_")[2])):
                path.unlink(missing_ok=True)

    def _list_gauge_files(self) -> list[Path]:
        return list(Path(self._shared_directory).glob("gauge_livesum_*.db")) if self._shared_directory else []

    def get_queue_depth_gauge(self, queue_name: str) -> prometheus.Gauge:
        """Look up the gauge of an executor's job count.

        Args:
            queue_name: The executor's name.

        Returns:
            The gauge.
        """
        return self._queue_depths.labels(queue_name)

    def add_temporary_bytes(self, byte_count: int) -> None:
        """Record a change in this worker's temporary disk space.

        Args:
            byte_count: The change, which may be negative.
        """
        self._temporary_bytes.inc(byte_count)

    def sum_temporary_bytes(self) -> float:
        """Read the temporary disk space in use.

        Returns:
            The sum over all workers, in bytes.
        """
        families = (
            multiprocess.MultiProcessCollector.merge(self._list_gauge_files())  # type: ignore[no-untyped-call]
            if self._shared_directory
            else self._temporary_bytes.collect()
        )
        return sum(family.samples[0].value for family in families if family.name == TEMPORARY_BYTES_METRIC)

    def record_request(self, method: str, route: str, status: int, duration_s: float) -> None:
        """Count a completed request.

        Args:
            method: The HTTP method.
            route: The route's path template.
            status: The response's status code.
            duration_s: Time from the request's headers to the end of the response.
        """
        self._requests.labels(method, route, status).inc()
        self._durations.labels(method, route).observe(duration_s)

    def count_notices(self, notices: Iterable[_Notice]) -> None:
        """Count notices by their code.

        Args:
            notices: The notices about one upload.
        """
        for notice in notices:
            self._notices.labels(notice.code).inc()

    def render_exposition(self) -> bytes:
        """Render the metrics in Prometheus's text format.

        Returns:
            The sum over all workers, or this process's values if it was not started by `roomprint serve`.
        """
        if not self._shared_directory:
            return prometheus.generate_latest(self._registry)
        combined_registry = prometheus.CollectorRegistry()
        multiprocess.MultiProcessCollector(combined_registry)  # type: ignore[no-untyped-call]
        return prometheus.generate_latest(combined_registry)
