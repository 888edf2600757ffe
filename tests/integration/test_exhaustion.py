"""A real server under stalled clients, abandoned jobs and exhausted disks."""

import re
import socket
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import pytest

from support.audio import encode_wav, load_example, make_clip
from support.server import assert_problem, run_server, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="inspects and limits another process")

CLIENT_TIMEOUT_S = 2
MAX_TEMPORARY_BYTES = 40 * 2**20
MIB = 2**20
SCENE_QUERY = "scene=%7B%22source_m%22:[0,0,0],%22microphones_m%22:[[1,0,0],[2,0,0]]%7D"
AUDIO_HEADERS = {"Content-Type": "audio/wav"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    settings = {"client_timeout_s": CLIENT_TIMEOUT_S, "max_temporary_bytes": MAX_TEMPORARY_BYTES}
    with run_server(tmp_path_factory.mktemp("server"), queue_length=8, **settings) as server:
        yield server


def start_request(client, path, body, content_length=None):
    connection = socket.create_connection(("127.0.0.1", client.base_url.port), timeout=30)
    headers = f"Host: localhost\r\nContent-Type: audio/wav\r\nContent-Length: {content_length or len(body)}"
    connection.sendall(f"POST {path} HTTP/1.1\r\n{headers}\r\n\r\n".encode() + body)
    return connection


def read_until_closed(connection):
    with connection.makefile("rb") as file:
        return file.read()


def get_metric(client, series):
    match = re.search(rf"^{re.escape(series)} (.*)$", client.get("/metrics").text, re.MULTILINE)
    return float(match[1]) if match else 0


def get_temporary_bytes(client):
    return get_metric(client, "roomprint_temporary_bytes")


def get_separation_depth(client):
    return get_metric(client, 'roomprint_queue_depth{queue="separation"}')


def count_unlinked_files(process):
    paths = Path(f"/proc/{process.pid}/fd").iterdir()
    return sum(path.resolve().name.endswith("(deleted)") for path in paths if int(path.name) > 2)


def make_dry_audio(duration_s):
    """A mono WAV whose auralization through SCENE_QUERY has 128 kB per second."""
    return encode_wav(np.resize(load_example("dry.opus")[:, 0], 16_000 * duration_s))


def make_long_mixture():
    return encode_wav(np.tile(load_example("three-talkers.flac"), (20, 1)))


def test_stalled_upload_returns_408_and_releases_disk(server):
    process, client = server
    with start_request(client, "/estimate", bytes(3 * MIB), 9 * MIB) as connection:
        wait_until(lambda: get_temporary_bytes(client) >= 3 * MIB and count_unlinked_files(process) == 1)
        assert read_until_closed(connection).startswith(b"HTTP/1.1 408")
    assert (get_temporary_bytes(client), count_unlinked_files(process)) == (0, 0)


def test_slow_upload_outlasts_client_timeout(server):
    def iter_chunks():
        for chunk in np.array_split(np.frombuffer(make_clip(0), np.uint8), 6):
            time.sleep(CLIENT_TIMEOUT_S / 4)
            yield chunk.tobytes()

    assert server[1].post("/estimate", content=iter_chunks(), headers=AUDIO_HEADERS).status_code == 200


def test_incomplete_headers_time_out(server):
    with socket.create_connection(("127.0.0.1", server[1].base_url.port), timeout=30) as connection:
        connection.sendall(b"GET /rooms HTTP/1.1\r\n")
        assert read_until_closed(connection) == b""


def test_unread_response_times_out_and_releases_disk(server):
    process, client = server
    with start_request(client, f"/auralize?{SCENE_QUERY}", make_dry_audio(200)) as connection:
        assert connection.recv(12) == b"HTTP/1.1 200"
        assert get_temporary_bytes(client) > 200 * 128_000
        wait_until(lambda: get_temporary_bytes(client) == count_unlinked_files(process) == 0)


def test_disconnect_during_response_releases_disk(server):
    process, client = server
    with start_request(client, f"/auralize?{SCENE_QUERY}", make_dry_audio(200)) as connection:
        assert connection.recv(12) == b"HTTP/1.1 200"
    wait_until(lambda: get_temporary_bytes(client) == count_unlinked_files(process) == 0)


def test_disk_quota_rejects_response_that_can_never_fit(server):
    response = server[1].post(f"/auralize?{SCENE_QUERY}", content=make_dry_audio(400), headers=AUDIO_HEADERS)
    assert_problem(response, 413, "ROOMPRINT_MAX_TEMPORARY_BYTES")


def test_disk_quota_spans_workers_until_holder_crashes(tmp_path):
    with run_server(tmp_path, workers=2, max_temporary_bytes=8 * MIB) as (process, client):
        wait_until(lambda: (tmp_path / "log").read_text().count("startup complete") == 2, 120)
        client.headers.update(AUDIO_HEADERS | {"Connection": "close"})
        with start_request(client, "/estimate", bytes(7 * MIB), 8 * MIB):
            wait_until(lambda: get_temporary_bytes(client) >= 7 * MIB)
            [holder] = filter(count_unlinked_files, process.children())
            holder.suspend()  # so that the other worker takes the next request
            try:
                assert_problem(client.post("/estimate", content=bytes(2 * MIB)), 503, "temporary disk")
            finally:
                holder.kill()
        wait_until(lambda: get_temporary_bytes(client) == 0, 120)
        assert client.post("/estimate", content=bytes(2 * MIB)).status_code == 422


@pytest.mark.parametrize("failing_file", ["database", "upload", "response"])
def test_full_disk_returns_503_and_recovers(server, failing_file):
    process, client = server
    limit_bytes, path, audio = {
        "database": (20_000, "/rooms/full/observations", make_clip(0)),
        "upload": (MIB, "/estimate", make_dry_audio(40)),
        "response": (9 * MIB, f"/auralize?{SCENE_QUERY}", make_dry_audio(100)),
    }[failing_file]
    process.rlimit(psutil.RLIMIT_FSIZE, (limit_bytes, psutil.RLIM_INFINITY))
    try:
        response = client.post(path, content=audio, headers=AUDIO_HEADERS)
    finally:
        process.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)
    assert_problem(response, 503, "full")
    assert client.post(path, content=audio, headers=AUDIO_HEADERS).is_success


def test_full_separation_queue_does_not_block_estimates(server):
    client, mixture = server[1], make_long_mixture()
    with ExitStack() as stack:
        for _ in range(2):
            stack.enter_context(start_request(client, "/separate", mixture))
        wait_until(lambda: get_separation_depth(client) == 2)
        rejected = client.post("/separate", files={"file": make_clip(0)})
        assert client.post("/estimate", files={"file": make_dry_audio(40)}).status_code == 200
        assert get_separation_depth(client) == 2
    assert_problem(rejected, 503, "separation queue is full")
    assert rejected.headers["retry-after"] == "2"
    wait_until(lambda: get_separation_depth(client) == 0)


def test_disconnect_cancels_running_and_queued_jobs(server):
    client, mixture = server[1], make_long_mixture()
    series = 'roomprint_requests_total{method="POST",route="/separate",status="499"}'
    initial_count = get_metric(client, series)
    with start_request(client, "/separate", mixture), start_request(client, "/separate", mixture):
        wait_until(lambda: get_separation_depth(client) == 2)
    wait_until(lambda: get_metric(client, series) == initial_count + 2)  # a completed job would count as 200


def test_sigterm_ends_stalled_upload_at_deadline(tmp_path, monkeypatch):
    (temporary_directory := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary_directory))
    with (
        run_server(tmp_path, shutdown_timeout_s=1, client_timeout_s=3600) as (process, client),
        start_request(client, "/estimate", bytes(2 * MIB), 9 * MIB) as connection,
    ):
        wait_until(lambda: get_temporary_bytes(client) > 0)
        process.terminate()
        assert read_until_closed(connection).startswith(b"HTTP/1.1 503")
        assert process.wait(30) == 0
    assert list(temporary_directory.iterdir()) == []
