"""The service under load and under failure."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2
import numpy as np
import psutil
import pytest

from support.audio import encode_wav, make_clip
from support.server import COMMAND, post_observation, run_server

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="sets another process's limits")


def test_acknowledged_observations_survive_sigkill(tmp_path):
    acknowledged = []
    with run_server(tmp_path, workers=2) as (process, client), ThreadPoolExecutor(6) as pool:

        def upload_clip(index):
            with suppress(httpx2.TransportError):
                acknowledged.append(
                    post_observation(client, "a", make_clip(index)).raise_for_status().json()["id"]
                )
                if len(acknowledged) >= 40:
                    os.killpg(process.pid, signal.SIGKILL)

        list(pool.map(upload_clip, range(90)))
    with run_server(tmp_path) as (_, client):
        stored = {item["id"] for item in client.get("/rooms/a/observations").json()["items"]}
    assert 40 <= len(acknowledged) < 90
    assert stored >= set(acknowledged)


def test_telemetry_covers_all_workers_without_private_data(tmp_path):
    with run_server(tmp_path, workers=2, api_keys="secret-key") as (_, client), ThreadPoolExecutor(6) as pool:
        client.headers.update({"Authorization": "Bearer secret-key", "Connection": "close"})
        responses = list(
            pool.map(
                lambda k: client.post(
                    "/rooms/secret-room/observations", files={"file": ("secret-file", make_clip(k))}
                ),
                range(24),
            )
        )
        client.get("/secret-path")
        time.sleep(0.2)  # a request is counted just after its response
        metrics = client.get("/metrics").text
    assert re.search(
        r'roomprint_requests_total\{.*route="/rooms/\{room_id\}/observations".*"201"\} 24', metrics
    )
    log = (tmp_path / "log").read_text()
    assert "secret" not in log + metrics
    assert {response.headers["x-request-id"] for response in responses} <= {
        json.loads(line)["request_id"] for line in log.splitlines()
    }


def test_sigterm_completes_accepted_request(tmp_path):
    with run_server(tmp_path) as (process, client):

        def iter_body():
            yield b'--cut\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
            time.sleep(0.5)
            process.terminate()
            time.sleep(0.5)
            yield make_clip(0) + b"\r\n--cut--\r\n"

        headers = {"Content-Type": "multipart/form-data; boundary=cut"}
        assert client.post("/rooms/a/observations", content=iter_body(), headers=headers).status_code == 201
        process.wait(30)


@linux_only
def test_overlong_audio_is_rejected_within_memory_and_cpu_limits(tmp_path):
    silence = encode_wav(np.zeros((8000 * 7300, 1), np.int16), 8000, format="FLAC")
    with run_server(tmp_path) as (process, client):
        post_observation(client, "a", make_clip(0))
        server = psutil.Process(process.pid)
        server.rlimit(psutil.RLIMIT_DATA, (server.memory_info().data + 150 * 2**20,) * 2)
        server.rlimit(psutil.RLIMIT_CPU, (int(sum(server.cpu_times()[:2])) + 5,) * 2)
        for path in ("/estimate", "/separate", "/impulse-responses/analysis"):
            assert client.post(path, files={"file": silence}).status_code == 413


def test_concurrent_replicas_migrate_once(database_url):
    code = (
        f"from roomprint.store.database import *; print(flush=True); input(); open_database({database_url!r})"
    )
    replicas = [
        subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        for _ in range(4)
    ]
    for replica in replicas:
        replica.stdout.readline()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda replica: replica.communicate(b"\n"), replicas))
    assert [replica.returncode for replica in replicas] == [0] * 4


@pytest.mark.parametrize("workers", ["1", "2"])
def test_serve_exits_on_invalid_database_url(workers):
    environment = os.environ | {"ROOMPRINT_DATABASE_URL": "mysql://user:hunter2@localhost/rooms"}
    result = subprocess.run(
        [COMMAND, "serve", "--port", "0", "--workers", workers],
        env=environment,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert result.returncode
    assert "ROOMPRINT_DATABASE_URL" in result.stderr
    assert "hunter2" not in result.stderr
