"""Server processes and HTTP helpers, for the tests and the benchmarks."""

import os
import shutil
import socket
import ssl
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx2
import psutil
import pytest

COMMAND = str(Path(sys.executable).with_name("roomprint"))
POLL_INTERVAL_S = 0.02


def post_observation(client, room_id, audio, **options):
    return client.post(f"/rooms/{room_id}/observations", files={"file": ("clip", audio)}, **options)


def assert_problem(response, status, cause):
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert cause in response.json()["detail"]


def require_executable(name, *extra_directories):
    """Return the executable's path. If it is missing, skip the test, or fail it in CI."""
    path = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, extra_directories)]))
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return path


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, timeout_s=30):
    deadline_s = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline_s, f"the condition was still false after {timeout_s} s"
        time.sleep(POLL_INTERVAL_S)


@contextmanager
def launch_server(command, directory, timeout_s=60, certificate_path=None, **settings):
    """Run `command --port PORT` with a database in `directory`, and yield its process and a client.

    `settings` become ROOMPRINT_* variables. Standard error is appended to `directory / "log"`.
    With `certificate_path`, the client uses HTTPS and trusts that certificate.
    """
    port, log_path = find_free_port(), Path(directory, "log")
    base_url = f"{'https' if certificate_path else 'http'}://127.0.0.1:{port}"
    verify = ssl.create_default_context(cafile=certificate_path) if certificate_path else True
    settings = {"database_url": f"sqlite:///{directory}/rooms.db"} | settings
    environment = os.environ | {f"ROOMPRINT_{name.upper()}": str(value) for name, value in settings.items()}
    with (
        log_path.open("a") as log,
        psutil.Popen(
            [*command, "--port", str(port)], env=environment, stderr=log, start_new_session=True
        ) as process,
        httpx2.Client(base_url=base_url, verify=verify, timeout=timeout_s, trust_env=False) as client,
    ):

        def is_responding():
            assert process.poll() is None, log_path.read_text()
            try:
                client.get("/health/live")
            except httpx2.TransportError:
                return False
            return True

        try:
            wait_until(is_responding, 120)
            yield process, client
        finally:
            if process.poll() is None:
                process.terminate()


def run_server(directory, workers=1, **settings):
    return launch_server([COMMAND, "serve", "--workers", str(workers)], directory, **settings)
