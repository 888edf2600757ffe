"""Measures the accuracy and CPU time of rendering: python benchmarks/rendering.py [SEED]."""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pyroomacoustics
from scipy import signal

import roomprint
from roomprint.array_types import Floats
from roomprint.rendering.enums import SpatialFormat
from roomprint.rendering.options import SpatialOptions
from roomprint.rendering.rir_synthesis import choose_placement, compute_default_dimensions_m, synthesize_rir

SAMPLE_RATE_HZ = 48_000
ROOM_COUNT = 100
SCENE = roomprint.Scene(
    room={"dimensions_m": (9, 7, 3), "absorption": 0.15, "scattering": 0.4},
    source_m=(2, 2, 1.5),
    microphones_m=[(5, 4, 1.3), (5, 4.17, 1.3)],
)


def measure_cpu_time_s(function: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    start_s = time.process_time()
    result = function(*arguments, **options)
    return time.process_time() - start_s, result


def measure_drr_db(rir: Floats, distance_m: float) -> float:
    band_pass = signal.butter(2, [300, 6000], "band", fs=SAMPLE_RATE_HZ, output="sos")
    energy, split = signal.sosfilt(band_pass, rir) ** 2, int((distance_m / 343 + 0.003) * SAMPLE_RATE_HZ)
    return float(10 * np.log10(energy[:split].sum() / energy[split:].sum()))


def report_estimated_rooms(rng: np.random.Generator) -> None:
    results: dict[SpatialFormat, list[tuple[float, float]]] = {name: [] for name in SpatialFormat}
    drr_errors_db = []
    for _ in range(ROOM_COUNT):
        volume_m3, drr_db = np.exp(rng.uniform(np.log(20), np.log(5000))), rng.uniform(-10, 6)
        log_rt60 = rng.normal(0, 0.4) + np.linspace(0.2, -0.2, 6) + rng.normal(0, 0.12, 6)
        rt60_s = np.clip(0.12 * volume_m3 ** (1 / 3) * np.exp(log_rt60), 0.15, 6)
        size_m = compute_default_dimensions_m(volume_m3)
        direction = {"azimuth_deg": rng.uniform(-180, 180), "elevation_deg": rng.uniform(-20, 20)}
        placement = choose_placement(size_m, rt60_s, None, direction["elevation_deg"], drr_db)
        for name in SpatialFormat:
            options = SpatialOptions(format=name, **direction)
            time_s, rir = measure_cpu_time_s(
                synthesize_rir, size_m, rt60_s, placement, options, SAMPLE_RATE_HZ
            )
            channels = rir[:1] if name is SpatialFormat.AMBISONICS else rir
            t20_s = np.array([roomprint.analyze((one, SAMPLE_RATE_HZ)).t20_s for one in channels], float)
            results[name].append((np.nan_to_num(np.abs(t20_s / rt60_s - 1), nan=1).max(), time_s))
        distance_m = float(np.linalg.norm(placement.source_offset_m))
        drr_errors_db.append(abs(measure_drr_db(rir[0], distance_m) - drr_db))
    print("| Format | Worst T20 error of a room, median | Rooms within 5% | Maximum | CPU time, median |")
    print("| --- | --- | --- | --- | --- |")
    for name, rows in results.items():
        errors, times_s = np.array(rows).T
        accuracy = f"{np.median(errors):.1%} | {np.mean(errors <= 0.05):.0%} | {errors.max():.1%}"
        print(f"| `{name}` | {accuracy} | {1000 * np.median(times_s):.0f} ms |")
    median_db, percentile_db = np.percentile(drr_errors_db, [50, 95])
    print(f"DRR error: median {median_db:.1f} dB, 95th percentile {percentile_db:.1f} dB")


def auralize_with_pyroomacoustics(dry: Floats) -> list[Floats]:
    assert SCENE.room
    material = pyroomacoustics.Material(SCENE.room.absorption, SCENE.room.scattering)
    room = pyroomacoustics.ShoeBox(
        SCENE.room.dimensions_m,
        SAMPLE_RATE_HZ,
        materials=material,
        max_order=3,
        ray_tracing=True,
        air_absorption=True,
    )
    room.add_source(SCENE.source_m).add_microphone_array(np.array(SCENE.microphones_m).T).compute_rir()
    return [signal.oaconvolve(dry, rirs[0].astype(np.float32)) for rirs in room.rir]


def report_scene_speed(rng: np.random.Generator) -> None:
    print("| Dry audio | pyroomacoustics | roomprint | Ratio |\n| --- | --- | --- | --- |")
    for duration_s in (6, 60, 600):
        dry = rng.standard_normal(duration_s * SAMPLE_RATE_HZ, np.float32) / 100
        peer_s, own_s = (
            min(measure_cpu_time_s(*call)[0] for _ in range(2))
            for call in (
                (auralize_with_pyroomacoustics, dry),
                (roomprint.auralize, (dry, SAMPLE_RATE_HZ), SCENE),
            )
        )
        print(f"| {duration_s} s | {peer_s:.2f} s | {own_s:.2f} s | {peer_s / own_s:.1f} |")


if __name__ == "__main__":
    generator = np.random.default_rng(int(sys.argv[1]) if sys.argv[1:] else 0)
    report_estimated_rooms(generator)
    report_scene_speed(generator)
