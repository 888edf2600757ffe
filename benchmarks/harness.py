"""Servers, commands, timing and peak memory for the benchmarks. Linux only."""

import io
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import numpy as np
import psutil
import soundfile as sf

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.server import COMMAND, launch_server

ROOMPRINT = COMMAND
EXAMPLES = Path(__file__).parents[1] / "examples"


def encode_wav(samples: np.ndarray, sample_rate_hz: int) -> bytes:
    """Encode `samples` as 16-bit WAV with a peak of 0.7."""
    file = io.BytesIO()
    sf.write(file, 0.7 * samples / np.abs(samples).max(), sample_rate_hz, "PCM_16", format="WAV")
    return file.getvalue()


def measure_duration_s(function: Callable[[], object], repeat_count: int = 1) -> float:
    """Return the median wall time of `repeat_count` calls."""
    durations_s = []
    for _ in range(repeat_count):
        start_time_s = time.perf_counter()
        function()
        durations_s.append(time.perf_counter() - start_time_s)
    return float(np.median(durations_s))


def get_peak_memory_mb(process: psutil.Process) -> float:
    """Return the peak resident set size of a running process."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def run_command(*arguments: object) -> tuple[float, float]:
    """Run `roomprint`, and return its wall time in seconds and its peak memory in MB."""
    start_time_s, peak_mb = time.perf_counter(), 0.0
    with psutil.Popen(
        [ROOMPRINT, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    ) as process:
        while process.poll() is None:
            with suppress(OSError, IndexError):  # the process may have exited since the poll
                peak_mb = get_peak_memory_mb(process)
            time.sleep(0.01)
        if process.returncode:
            sys.exit(process.stderr.read().decode())
    return time.perf_counter() - start_time_s, peak_mb


@contextmanager
def run_temporary_server(*command: str) -> Iterator[tuple[psutil.Process, httpx2.Client]]:
    """Run `command --port PORT` with an empty database."""
    with tempfile.TemporaryDirectory() as directory, launch_server(command, directory, 900) as server:
        yield server


def print_row(*cells: object) -> None:
    """Print one row of a Markdown table, with floats rounded to three significant digits."""
    texts = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)
