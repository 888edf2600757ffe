"""Opens SQLite or PostgreSQL with durable commits and timeouts, and migrates the schema."""

import sqlite3
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock

from roomprint.errors import DatabaseError

DEFAULT_TIMEOUT_S = 5
DEFAULT_POOL_SIZE = 10
MIGRATION_LOCK_ID = 0x726F6F6D  # any number that no other program on the server locks


def _configure_sqlite_connection(connection: sqlite3.Connection, _: object) -> None:
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")


def _run_migrations(engine: sa.Engine, lock_statement: str) -> None:
    config = Config()
    config.set_main_option("script_location", "roomprint.store:migrations")
    with engine.begin() as connection:  # one transaction, so that a failure changes nothing
        connection.exec_driver_sql(lock_statement)
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


def _open_sqlite(url: sa.URL, timeout_s: float) -> sa.Engine:
    if url.database in (None, "", ":memory:"):
        raise ValueError("a SQLite database needs a file, or rooms would be lost")
    path = Path(str(url.database))
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    engine = sa.create_engine(
        url,
        connect_args={"timeout": timeout_s},
        pool_size=DEFAULT_POOL_SIZE,
        pool_timeout=timeout_s,
        hide_parameters=True,
    )
    sa.event.listen(engine, "connect", _configure_sqlite_connection)
    with FileLock(f"{path}.lock"):  # the switch to WAL does not wait for other processes
        _run_migrations(engine, "BEGIN IMMEDIATE")
    return engine


def _open_postgresql(url: sa.URL, timeout_s: float, pool_size: int) -> sa.Engine:
    from roomprint.store.postgresql import create_postgresql_engine  # psycopg is optional

    migration_engine = create_postgresql_engine(url, timeout_s, pool_size=1, limit_statements=False)
    try:
        _run_migrations(migration_engine, f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK_ID})")
    finally:
        migration_engine.dispose()
    return create_postgresql_engine(url, timeout_s, pool_size, limit_statements=True)


def open_database(
    url: str, timeout_s: float = DEFAULT_TIMEOUT_S, pool_size: int = DEFAULT_POOL_SIZE
) -> sa.Engine:
    """Connect to a database and migrate it to the current schema.

    Args:
        url: `sqlite:///PATH` or `postgresql://...`.
        timeout_s: The limit on waiting for a lock or a connection.
        pool_size: The maximum number of connections to PostgreSQL.

    Returns:
        The engine.

    Raises:
        DatabaseError: If the URL is invalid, the database cannot be opened, or a newer version wrote it.
            The message does not hold the password.
    """
    try:
        parsed_url = sa.make_url(url)
        if parsed_url.get_backend_name() == "sqlite":
            return _open_sqlite(parsed_url, timeout_s)
        if parsed_url.get_backend_name() in ("postgresql", "postgres"):
            return _open_postgresql(parsed_url, timeout_s, pool_size)
        cause = f"the scheme must be sqlite or postgresql, got {parsed_url.get_backend_name()}"
    except CommandError as error:
        cause = f"a newer roomprint wrote this database. Upgrade. ({error})"
    except ImportError:
        cause = "PostgreSQL needs the `postgres` extra. Install it."
    except (sa.exc.SQLAlchemyError, OSError, ValueError) as error:
        cause = str(getattr(error, "orig", error))
    raise DatabaseError(f"ROOMPRINT_DATABASE_URL: {cause}")
