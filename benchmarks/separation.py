"""Time, memory and quality beside pyroomacoustics' separators, on two simultaneous talkers in a room."""

import argparse
import io
import zipfile
from pathlib import Path

import numpy as np
import pyroomacoustics as pra
import soundfile as sf
from scipy import signal

from harness import (
    ROOMPRINT,
    encode_wav,
    get_peak_memory_mb,
    measure_duration_s,
    print_row,
    run_temporary_server,
)
from roomprint.audio.stft import compute_istft, compute_padded_stft
from roomprint_training.data.corpus import Split, load_split, sample_excerpt
from simulated_talkers import SAMPLE_RATE_HZ, MeetingRoom, compute_gain_db, convolve_rir

MAX_PEER_DURATIONS_S = {"auxiva": 600, "ilrma": 6, "fastmnmf2": 6}  # the last two are slower still
PEER_FRAME_S, PEER_ITERATION_COUNT = 0.256, 50
ROOM, DIRECTIONS_DEG, DISTANCE_M = MeetingRoom(np.array([6.5, 5.5, 3]), 0.4), (55, 120), 1.6


def simulate_images(voices: list[np.ndarray], duration_s: int, sample_rate_hz: int) -> np.ndarray:
    """Return two talkers' images, shape (2, samples, 2)."""
    rng, images = np.random.default_rng(duration_s), []
    for index, direction_deg in zip(rng.choice(len(voices), 2, replace=False), DIRECTIONS_DEG, strict=True):
        excerpts = [
            sample_excerpt(rng, [voices[index]], 6 * SAMPLE_RATE_HZ) for _ in range(-(-duration_s // 6))
        ]
        image = convolve_rir(
            np.concatenate(excerpts), ROOM.simulate_rir(ROOM.locate_seat(direction_deg, DISTANCE_M))
        )
        images.append(
            signal.resample_poly(image[: duration_s * SAMPLE_RATE_HZ], sample_rate_hz, SAMPLE_RATE_HZ)
        )
    return np.array(images, np.float32)


def measure_peer(
    name: str, mixture: np.ndarray, sample_rate_hz: int, repeat_count: int
) -> tuple[float, list]:
    """Return the time in seconds, without HTTP, and the estimates at the first microphone."""
    estimates = []

    def run_peer() -> None:
        spectra = compute_padded_stft(
            mixture.T.astype(float), round(PEER_FRAME_S * sample_rate_hz / 4) * 4, 4
        )
        separated = getattr(pra.bss, name)(1e3 * spectra.transpose(1, 2, 0), n_iter=PEER_ITERATION_COUNT)
        estimates[:] = compute_istft(separated.transpose(2, 0, 1), 4, len(mixture))

    return measure_duration_s(run_peer, repeat_count), estimates


def measure_service(upload: bytes, method: str, repeat_count: int) -> tuple[float, list, float]:
    """Return the time in seconds through HTTP, the estimates, and the server's peak memory in MB."""
    with run_temporary_server(ROOMPRINT, "serve", "--workers", "1") as (process, client):
        responses, request = [], {"files": {"file": upload}, "data": {"sources": 2, "method": method}}
        duration_s = measure_duration_s(
            lambda: responses.append(client.post("/separate", **request)), repeat_count
        )
        archive = zipfile.ZipFile(io.BytesIO(responses[0].content))
        estimates = [sf.read(io.BytesIO(archive.read(f"source-{number}.wav")))[0][:, 0] for number in (1, 2)]
        return duration_s, estimates, get_peak_memory_mb(process)


def main() -> None:
    """Print one row per duration and method."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, help="a directory of dry speech")
    parser.add_argument("--seconds", type=int, nargs="+", default=[6, 60, 600])
    parser.add_argument("--sample-rate-hz", type=int, default=SAMPLE_RATE_HZ)
    arguments = parser.parse_args()
    voices, sample_rate_hz = load_split([arguments.speech], Split.TEST), arguments.sample_rate_hz
    print_row("Input, s", "Method", "Gain, dB", "Time, s", "Times AuxIVA's speed", "Peak MB")
    for duration_s in arguments.seconds:
        images, repeat_count = (
            simulate_images(voices, duration_s, sample_rate_hz),
            5 if duration_s < 10 else 1,
        )
        mixture, results = images.sum(axis=0), {}
        for name, max_duration_s in MAX_PEER_DURATIONS_S.items():
            if duration_s <= max_duration_s:
                results[name] = (
                    *measure_peer(name, mixture, sample_rate_hz, repeat_count if name == "auxiva" else 1),
                    "",
                )
        for method in ("refined", "duet"):
            results[method] = measure_service(encode_wav(mixture, sample_rate_hz), method, repeat_count)
        for name, (time_s, estimates, peak_mb) in results.items():
            gain_db = compute_gain_db(estimates, images[..., 0].astype(float), mixture[:, 0].astype(float))
            print_row(duration_s, name, gain_db, time_s, results.get("auxiva", [np.nan])[0] / time_s, peak_mb)


if __name__ == "__main__":
    main()
