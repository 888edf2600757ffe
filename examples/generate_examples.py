"""Generates example recordings from three files, each with at least 16 s of dry speech.

python examples/generate_examples.py OUTPUT_DIRECTORY VOICE_1 VOICE_2 VOICE_3
"""

import json
import sys
from pathlib import Path

import numpy as np
import soundfile as sf
from scipy import signal

from roomprint.acoustics.decay import measure_rt60_s
from roomprint.acoustics.simulation.geometry import TALKER_BEAM, Furnishing, Shoebox, Source, compute_heading
from roomprint.acoustics.simulation.simulator import RoomSimulator
from roomprint.array_types import Floats
from roomprint.audio.decoding import read_audio_file
from roomprint.estimation.features import SAMPLE_RATE_HZ
from roomprint_training.data.microphone_sampling import Equipment
from roomprint_training.data.position_sampling import sample_positions

FURNISHING = Furnishing(
    unevenness_m=0.05,
    shadowing_db=2.5,
    clutter_per_m=0.02,
    scattered_echoes=300,
    near_echo_gain=0.1,
    has_modes=True,
)
MICROPHONES = Equipment(spacing_m=0.15, beam=TALKER_BEAM)
ROOMS = {  # size in meters, absorption per octave, recording count
    "classroom": ([9, 7, 3], [0.10, 0.10, 0.10, 0.11, 0.12, 0.13, 0.13], 3),
    "office": ([5, 4, 2.7], [0.18, 0.21, 0.24, 0.26, 0.27, 0.27, 0.27], 1),
}
POSITION_COUNT = 5  # over which the true RT60 is the median
RECORDING_LENGTH, MIXTURE_LENGTH = 8 * SAMPLE_RATE_HZ, 6 * SAMPLE_RATE_HZ
DIRECTIONS_DEG = (45, 90, 130)
NOISE_GAIN, PEAK = 0.005, 0.7


def convolve_with_rir(rir: Floats, dry: Floats) -> Floats:
    return signal.oaconvolve(rir, dry[None], axes=1)[:, : len(dry)]


def write_recording(path: Path, audio: Floats, rng: np.random.Generator) -> None:
    noisy = audio + rng.standard_normal(audio.shape) * audio.std() * NOISE_GAIN
    opus_options = {"format": "OGG", "subtype": "OPUS", "compression_level": 0.85}
    options = opus_options if path.suffix == ".opus" else {}
    sf.write(path, PEAK * noisy.T / np.abs(noisy).max(), SAMPLE_RATE_HZ, **options)


def simulate_mixture(simulator: RoomSimulator, voices: list[Floats]) -> Floats:
    center_m, images = np.array([2.4, 1.5, 1.2]), []
    receiver = MICROPHONES.build_receiver(center_m, -np.pi / 2)
    for voice, angle_rad in zip(voices, np.radians(DIRECTIONS_DEG), strict=True):
        heading = compute_heading(angle_rad)
        rir = simulator.simulate_rir(Source(center_m + 1.2 * heading, -heading, TALKER_BEAM), receiver)
        image = convolve_with_rir(rir, voice[:MIXTURE_LENGTH])
        images.append(image / image.std())
    return np.sum(images, axis=0)


def generate_examples(output_directory: Path, voice_paths: list[str]) -> None:
    voices = [read_audio_file(path, SAMPLE_RATE_HZ).samples[0] for path in voice_paths]
    rng, ground_truth = np.random.default_rng(0), {}
    for name, (size_m, absorption, recording_count) in ROOMS.items():
        room = Shoebox(np.array(size_m, float), np.tile(absorption, (6, 1)), np.full(7, 0.5))
        simulator = RoomSimulator(room, SAMPLE_RATE_HZ, rng, FURNISHING)
        positions = sample_positions(rng, room, MICROPHONES, POSITION_COUNT, far_count=POSITION_COUNT)
        rirs = [simulator.simulate_rir(*position) for position in positions]
        for index in range(recording_count):
            dry = voices[index % 2][index // 2 * RECORDING_LENGTH :][:RECORDING_LENGTH]
            write_recording(
                output_directory / f"{name}-{index + 1}.opus", convolve_with_rir(rirs[index], dry), rng
            )
        rt60_s = np.median(measure_rt60_s(np.vstack(rirs), SAMPLE_RATE_HZ), axis=0).round(2).tolist()
        ground_truth[name] = {
            "rt60_s": rt60_s,
            "volume_m3": room.volume_m3,
            "surface_m2": round(room.surface_m2, 1),
        }

    # Both are in the last room, the office.
    sf.write(
        output_directory / "clap.flac", PEAK * rirs[0][0] / np.abs(rirs[0]).max(), SAMPLE_RATE_HZ, "PCM_24"
    )
    write_recording(output_directory / "three-talkers.flac", simulate_mixture(simulator, voices), rng)
    ground_truth["three-talkers"] = {"mic_spacing_m": MICROPHONES.spacing_m, "doa_deg": DIRECTIONS_DEG}
    lines = ",\n".join(f'  "{name}": {json.dumps(values)}' for name, values in ground_truth.items())
    (output_directory / "ground_truth.json").write_text(f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    generate_examples(Path(sys.argv[1]), sys.argv[2:])
