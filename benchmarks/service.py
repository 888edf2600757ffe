"""Speed and memory of the service and the commands: against a baseline, per job, and in a soak test."""

import argparse
import http.client
import os
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import httpx2
import numpy as np
import psutil
import soundfile as sf

from harness import (
    EXAMPLES,
    ROOMPRINT,
    encode_wav,
    get_peak_memory_mb,
    measure_duration_s,
    print_row,
    run_command,
    run_temporary_server,
)

RECORDING = EXAMPLES / "classroom-1.opus"
SPEECH, SAMPLE_RATE_HZ = sf.read(RECORDING)
CLIPS = [encode_wav(SPEECH[k : k + 3 * SAMPLE_RATE_HZ], SAMPLE_RATE_HZ) for k in range(0, 64_000, 4000)]
PART_HEADER = b'--cut\r\nContent-Disposition: form-data; name="file"; filename="clip"\r\n\r\n'
MULTIPART_BODIES = [PART_HEADER + clip + b"\r\n--cut--\r\n" for clip in CLIPS]
SINGLE_WORKER_COMMAND = (ROOMPRINT, "serve", "--workers", "1")
CLIENT_COUNT, UPLOADS_PER_CLIENT, LATENCY_UPLOAD_COUNT = 8, 30, 50
ROUND_COUNT = 6  # the first is a warm-up
JOB_INPUTS = [  # command and route, duration in seconds, sample rate in kHz, file extension
    ("estimate", 3, 16, "wav"),
    ("estimate", 3, 48, "wav"),
    ("estimate", 3, 48, "m4a"),
    ("estimate", 30, 48, "m4a"),
    ("estimate", 300, 16, "wav"),
    ("estimate", 7199, 16, "flac"),
    ("auralize", 6, 48, "wav"),
    ("auralize", 600, 48, "wav"),
]


def send_uploads(port: int, count: int) -> None:
    """Upload `count` clips to new rooms, with a minimal client because it shares the server's cores."""
    connection = http.client.HTTPConnection("127.0.0.1", port)
    headers = {"Content-Type": "multipart/form-data; boundary=cut"}
    for index in range(count):
        body = MULTIPART_BODIES[index % len(MULTIPART_BODIES)]
        connection.request("POST", f"/rooms/{uuid.uuid4()}/observations", body, headers)
        response = connection.getresponse()
        content = response.read()
        if response.status != 201:
            raise RuntimeError(f"Expected status 201, got {response.status}: {content!r}")


def measure_uploads(port: int) -> tuple[float, float]:
    """Return the uploads per second of concurrent clients, and one client's mean latency in ms."""
    with ThreadPoolExecutor(CLIENT_COUNT) as pool:
        concurrent_s = measure_duration_s(
            lambda: list(pool.map(partial(send_uploads, port), [UPLOADS_PER_CLIENT] * CLIENT_COUNT))
        )
    sequential_s = measure_duration_s(partial(send_uploads, port, LATENCY_UPLOAD_COUNT))
    return CLIENT_COUNT * UPLOADS_PER_CLIENT / concurrent_s, 1e3 * sequential_s / LATENCY_UPLOAD_COUNT


def compare_with_baseline() -> None:
    """Alternate between roomprint and the baseline, and print the medians and their ratios."""
    baseline_command = [sys.executable, "-m", "uvicorn", "baseline_service:app", "--no-access-log"]
    baseline_command += ["--app-dir", str(Path(__file__).parent), "--workers", str(os.cpu_count())]
    with (
        run_temporary_server(ROOMPRINT, "serve") as (_, client),
        run_temporary_server(*baseline_command) as (_, baseline_client),
    ):
        time.sleep(5)  # the first response does not show that every worker has started
        ports = client.base_url.port, baseline_client.base_url.port
        rounds = [[measure_uploads(port) for port in ports] for _ in range(ROUND_COUNT)]
    actual, baseline = np.median(rounds[1:], axis=0).tolist()
    print_row("Service", f"3 s uploads a second, {CLIENT_COUNT} clients", "Latency in ms, 1 client")
    print_row("roomprint", *actual)
    print_row("baseline", *baseline)
    print_row("speed-up", actual[0] / baseline[0], baseline[1] / actual[1])


def post_file(client: httpx2.Client, route: str, path: Path, **fields: str) -> None:
    with path.open("rb") as file:
        client.post(route, files={"file": file}, data=fields).raise_for_status()


def write_looped_speech(path: Path, duration_s: int, sample_rate_khz: int) -> None:
    source_path = path.with_name("source.wav")
    source_path.write_bytes(encode_wav(SPEECH, SAMPLE_RATE_HZ))
    options = f"-t {duration_s} -ar {sample_rate_khz}k".split()
    subprocess.run(
        ["ffmpeg", "-v", "error", "-stream_loop", "-1", "-i", source_path, *options, path], check=True
    )


def print_job_row(job: str, label: str, http_s: float, worker: psutil.Process, *arguments: object) -> None:
    command_s, command_mb = run_command(job, *arguments)
    print_row(job, label, http_s, round(get_peak_memory_mb(worker)), command_s, round(command_mb))


def measure_jobs() -> None:
    """Time each job through HTTP and the command line. Needs ffmpeg."""
    start_time_s = time.perf_counter()
    with (
        run_temporary_server(*SINGLE_WORKER_COMMAND) as (worker, client),
        tempfile.TemporaryDirectory() as directory,
    ):
        print(f"Ready in {time.perf_counter() - start_time_s:.1f} s, at {get_peak_memory_mb(worker):.0f} MB.")
        post_file(client, "/rooms/a/observations", RECORDING)
        print_row("Job", "Input", "HTTP, s", "Worker's peak MB so far", "Command, s", "Its peak MB")
        for job, duration_s, sample_rate_khz, extension in JOB_INPUTS:
            path = Path(directory, f"{duration_s}-{sample_rate_khz}.{extension}")
            write_looped_speech(path, duration_s, sample_rate_khz)
            fields, options = {}, []
            if job == "auralize":
                fields, options = (
                    {"room_id": "a"},
                    [Path(directory, "wet.wav"), "--room", RECORDING, "--force"],
                )
            request = partial(post_file, client, f"/{job}", path, **fields)
            http_s = measure_duration_s(request, 9 if duration_s < 100 else 1)
            print_job_row(
                job, f"{duration_s} s, {sample_rate_khz} kHz {extension}", http_s, worker, path, *options
            )
        clap_path = EXAMPLES / "clap.flac"
        http_s = measure_duration_s(partial(post_file, client, "/impulse-responses/analysis", clap_path), 9)
        print_job_row("analyze", clap_path.name, http_s, worker, clap_path)


def run_soak_test() -> None:
    """Send 20,000 mixed requests, which also create 4,000 rooms and a room of 2,000 observations."""
    mixture = encode_wav(sf.read(EXAMPLES / "three-talkers.flac", 24_000)[0], SAMPLE_RATE_HZ)
    dry_audio, temporary_directory = (EXAMPLES / "dry.opus").read_bytes(), Path(tempfile.gettempdir())
    with run_temporary_server(*SINGLE_WORKER_COMMAND) as (worker, client):
        initial_entries = set(temporary_directory.iterdir())
        print_row(
            "Requests", "MB", "Open files", "New temporary entries", "Room's estimate, ms", "1,000 rooms, ms"
        )
        for index in range(2000):
            clip = encode_wav(SPEECH[index : index + 24_000], SAMPLE_RATE_HZ)
            responses = [
                client.post("/rooms/big/observations", files={"file": clip}),
                client.post("/estimate", files={"file": clip[: 40 + index]}),
                client.put(f"/rooms/a{index}", json={"use": "meeting"}),
                client.put(f"/rooms/b{index}", json={}),
                client.get(f"/rooms/a{index}"),
                client.get(f"/rooms/a{index}/estimate"),
                client.get("/rooms", params={"limit": 5}),
                client.get("/health/ready"),
                client.post("/separate", files={"file": mixture if index % 50 == 0 else b"text"}),
                client.post("/auralize", files={"file": dry_audio}, data={"room_id": "big"})
                if index % 100 == 0
                else client.get("/caller"),
            ]
            if any(response.is_server_error for response in responses):
                sys.exit(f"Server error in {responses}")
            if index % 400 == 399:
                read_times_ms = [
                    1e3 * measure_duration_s(partial(client.get, path), 3)
                    for path in ("/rooms/big/estimate", "/rooms?limit=1000")
                ]
                new_entry_count = len(set(temporary_directory.iterdir()) - initial_entries)
                memory_mb = worker.memory_info().rss >> 20
                print_row(10 * (index + 1), memory_mb, worker.num_fds(), new_entry_count, *read_times_ms)


if __name__ == "__main__":
    benchmarks = {"peer": compare_with_baseline, "jobs": measure_jobs, "soak": run_soak_test}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=benchmarks)
    benchmarks[parser.parse_args().part]()
