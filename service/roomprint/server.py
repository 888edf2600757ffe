"""Runs the service in worker processes. The parent imports little, so that they start soon."""

import functools
import gc
import logging
import os
import signal
import ssl
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

import uvicorn
from joblib import cpu_count
from starlette.types import ASGIApp
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from roomprint.api.http_protocol import TimeoutHttpProtocol
from roomprint.errors import DatabaseError, InputError
from roomprint.logging_config import build_log_config
from roomprint.settings import METRICS_DIRECTORY_ENV_VAR, Settings

STARTUP_FAILURE_MARKER = "failed"
THREAD_EXIT_TIMEOUT_S = 2  # for cancelled jobs, once the server has stopped
ALLOCATOR_WARM_UP_BYTES = 30 * 2**20


def create_worker_app(settings: Settings, worker_count: int) -> ASGIApp:
    """Create one worker's application, or end the server if that fails.

    Args:
        settings: The service's settings.
        worker_count: The number of workers, which share the database connections.

    Returns:
        The application.
    """
    from roomprint.api.app import create_app

    try:
        app = create_app(settings, worker_count)
    except (InputError, DatabaseError) as error:
        logging.getLogger("roomprint").error(str(error))
        Path(os.environ[METRICS_DIRECTORY_ENV_VAR], STARTUP_FAILURE_MARKER).touch()
        sys.exit(STARTUP_FAILURE)  # on this code the parent exits instead of starting another worker
    # glibc raises its mmap and trim thresholds to the largest block freed so far, up to 32 MiB.
    # Requests then reuse their arrays' memory instead of page-faulting it in again.
    bytes(ALLOCATOR_WARM_UP_BYTES)
    gc.freeze()  # garbage collections skip the libraries' objects
    return app


def _validate_certificate(certificate_path: Path, private_key_path: Path | None) -> None:
    try:
        # The empty password makes an encrypted key an error instead of a prompt in every worker.
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate_path, private_key_path, "")
    except OSError as error:
        raise InputError(
            f"--certificate {certificate_path} and --private-key {private_key_path or '(omitted)'} must be "
            f"a PEM certificate chain and its unencrypted key: {error}"
        ) from None


def _exit_on_signal(*_: Any) -> None:
    sys.exit()


def run_server(
    settings: Settings,
    *,
    host: str,
    port: int,
    worker_count: int | None = None,
    certificate_path: Path | None = None,
    private_key_path: Path | None = None,
) -> None:
    """Serve until SIGTERM or SIGINT.

    Args:
        settings: The service's settings.
        host: The address to listen on.
        port: The TCP port.
        worker_count: The number of processes. By default, one per core that this process may use.
        certificate_path: A PEM certificate chain. With it, the server speaks HTTPS only.
        private_key_path: The certificate's key, unless the same file holds it.
    """
    if certificate_path:
        _validate_certificate(certificate_path, private_key_path)
    worker_count = worker_count or cpu_count()  # joblib's count follows the container's CPU limit
    protocol: Any = functools.partial(TimeoutHttpProtocol, client_timeout_s=settings.client_timeout_s)
    # uvicorn raises the signal again after its shutdown. The default handler would skip the cleanup below.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, _exit_on_signal)
    with tempfile.TemporaryDirectory(prefix="roomprint-metrics-") as metrics_directory:
        os.environ[METRICS_DIRECTORY_ENV_VAR] = metrics_directory
        config = uvicorn.Config(
            functools.partial(create_worker_app, settings, worker_count),
            factory=True,
            host=host,
            port=port,
            workers=worker_count,
            http=protocol,
            ws="none",
            ssl_certfile=certificate_path,
            ssl_keyfile=private_key_path,
            timeout_graceful_shutdown=settings.shutdown_timeout_s,
            log_config=build_log_config(settings.log_level),
            access_log=False,  # its lines hold room ids
            server_header=False,
        )
        try:
            if worker_count > 1:
                Multiprocess(config, [config.bind_socket()]).run()
            else:
                uvicorn.Server(config).run()
        finally:
            # The interpreter joins every thread at exit, and one may be blocked in the database driver.
            exit_timer = threading.Timer(THREAD_EXIT_TIMEOUT_S, os._exit, [1])
            exit_timer.daemon = True
            exit_timer.start()
        if Path(metrics_directory, STARTUP_FAILURE_MARKER).exists():  # uvicorn's supervisor exits with 0
            sys.exit(STARTUP_FAILURE)
