"""PostgreSQL connections that cannot hang, whether the server is locked, frozen or unreachable."""

import math
import time
from collections.abc import Generator
from typing import Any, TypeVar

import psycopg
import sqlalchemy as sa

Result = TypeVar("Result")

STATEMENT_TIMEOUT_FACTOR = 2  # a statement may wait for a lock, and then has as long again to run
RESPONSE_MARGIN_S = 1  # lets the server report its own timeout before the client gives up


class _TimeoutConnection(psycopg.Connection[Any]):
    """A connection that closes when the server stops responding.

    A frozen server enforces no `statement_timeout`, and its kernel still acknowledges TCP segments,
    so only the client can detect it.
    """

    response_timeout_s = math.inf

    def wait(self, gen: Generator[Any, Any, Result], *arguments: Any, **options: Any) -> Result:
        return super().wait(self._enforce_timeout(gen), *arguments, **options)

    def _enforce_timeout(self, operation: Generator[Any, Any, Result]) -> Generator[Any, Any, Result]:
        # psycopg resumes an operation with the socket's ready state, or with 0 every 0.1 s.
        ready_state, last_ready_time_s = None, time.monotonic()
        while True:
            try:
                awaited_state = operation.send(ready_state)
            except StopIteration as stop:
                return stop.value
            ready_state = yield awaited_state
            if ready_state:
                last_ready_time_s = time.monotonic()
            elif time.monotonic() - last_ready_time_s > self.response_timeout_s:
                self.pgconn.finish()
                raise psycopg.OperationalError(f"the server sent nothing for {self.response_timeout_s:g} s")


def _discard_read_only_connections(context: sa.engine.ExceptionContext) -> None:
    # After a failover, only a new connection reaches the primary.
    if isinstance(context.original_exception, psycopg.errors.ReadOnlySqlTransaction):
        context.is_disconnect = True


def create_postgresql_engine(
    url: sa.URL, timeout_s: float, pool_size: int, limit_statements: bool
) -> sa.Engine:
    """Create an engine that never holds more than `pool_size` connections.

    Args:
        url: The database.
        timeout_s: The limit on waiting for a connection or a lock.
        pool_size: The maximum number of connections.
        limit_statements: Whether locks and statements time out. A migration's must not.

    Returns:
        The engine. It has not connected yet.
    """
    timeout_ms = math.ceil(1000 * timeout_s)
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args={"connect_timeout": math.ceil(timeout_s)},
        pool_size=pool_size,
        max_overflow=0,
        pool_timeout=timeout_s,
        pool_pre_ping=True,
        hide_parameters=True,
    )

    def connect(_dialect: Any, _record: Any, arguments: Any, options: Any) -> _TimeoutConnection:
        connection = _TimeoutConnection.connect(*arguments, **options)
        connection.response_timeout_s = STATEMENT_TIMEOUT_FACTOR * timeout_s + RESPONSE_MARGIN_S
        # SET, because connection poolers reject these as start-up options.
        statement_timeout_ms = STATEMENT_TIMEOUT_FACTOR * timeout_ms
        connection.execute(
            f"SET lock_timeout = {timeout_ms}; SET statement_timeout = {statement_timeout_ms}; "
            f"SET idle_in_transaction_session_timeout = {3 * statement_timeout_ms}"
        )
        connection.commit()
        return connection

    if limit_statements:
        sa.event.listen(engine, "do_connect", connect)
    sa.event.listen(engine, "handle_error", _discard_read_only_connections)
    return engine
