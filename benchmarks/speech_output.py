"""`output=speech` beside nara_wpe and noisereduce, on one talker, against the direct and early sound."""

import time
from functools import partial

import noisereduce
import numpy as np
from nara_wpe.utils import istft, stft
from nara_wpe.wpe import wpe
from pystoi import stoi

import roomprint
from harness import print_row
from roomprint_training.data.corpus import sample_excerpt
from simulated_talkers import (
    SAMPLE_RATE_HZ,
    add_noise,
    compute_si_sdr_db,
    convolve_rir,
    load_test_signals,
    sample_room,
)

SAMPLE_COUNT, EARLY_SAMPLE_COUNT = 10 * SAMPLE_RATE_HZ, SAMPLE_RATE_HZ // 20
RT60S_S, SNRS_DB, REPEAT_COUNT = (0.35, 0.55, 0.8), (5, 15, 30), 2


def run_nara_wpe(audio: np.ndarray, delay: int, taps: int) -> np.ndarray:
    """Dereverberate both channels with 32 ms frames, and return the first."""
    spectra = stft(audio.T, size=512, shift=128).transpose(2, 0, 1)
    return istft(wpe(spectra, taps=taps, delay=delay)[:, 0].T, size=512, shift=128)[: len(audio)]


METHODS = {
    "unprocessed": lambda audio: audio[:, 0],
    "noisereduce": lambda audio: noisereduce.reduce_noise(audio[:, 0], SAMPLE_RATE_HZ),
    "nara_wpe, defaults": partial(run_nara_wpe, delay=3, taps=10),
    "nara_wpe, delay 6 and 20 taps": partial(run_nara_wpe, delay=6, taps=20),  # suits a target of 50 ms
    "roomprint": lambda audio: roomprint.separate((audio, SAMPLE_RATE_HZ), 1, output="speech").speech[0],
}


def simulate_recording(
    rng: np.random.Generator, voices: list[np.ndarray], noises: list[np.ndarray], rt60_s: float, snr_db: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return a stereo recording with noise from two directions, and its first channel's early speech."""
    room, dry = sample_room(rng, rt60_s), sample_excerpt(rng, voices, SAMPLE_COUNT)
    rir = room.simulate_rir(room.locate_seat(rng.uniform(30, 150), rng.uniform(1, 2.2)))
    noise = [noises[rng.integers(len(noises))]]
    noise_rirs = (room.simulate_rir(room.locate_seat(angle_deg, 1.8)) for angle_deg in rng.uniform(0, 360, 2))
    background = sum(
        convolve_rir(sample_excerpt(rng, noise, SAMPLE_COUNT), noise_rir) for noise_rir in noise_rirs
    )
    onset = np.argmax(np.abs(rir[:, 0]) > 0.3 * np.abs(rir[:, 0]).max())
    return add_noise(convolve_rir(dry, rir), background, snr_db), convolve_rir(
        dry, rir[: onset + EARLY_SAMPLE_COUNT]
    )[:, 0]


def main() -> None:
    """Print one row per method."""
    voices, noises, rng = load_test_signals(__doc__)
    conditions = [(rt60_s, snr_db) for snr_db in SNRS_DB for rt60_s in RT60S_S * REPEAT_COUNT]
    recordings = [simulate_recording(rng, voices, noises, *condition) for condition in conditions]
    print_row(
        "Method", "SI-SDR gain, dB", *(f"At {snr_db} dB SNR" for snr_db in SNRS_DB), "ESTOI", "CPU s per 10 s"
    )
    for name, method in METHODS.items():
        start_s = time.process_time()
        outputs = [method(audio) for audio, _ in recordings]
        duration_s = (time.process_time() - start_s) / len(recordings)
        pairs = list(zip(outputs, recordings, strict=True))
        gains_db = [
            compute_si_sdr_db(y, early) - compute_si_sdr_db(audio[:, 0], early) for y, (audio, early) in pairs
        ]
        estoi = np.mean([stoi(early, y, SAMPLE_RATE_HZ, extended=True) for y, (_, early) in pairs])
        by_snr = np.reshape(gains_db, (len(SNRS_DB), -1)).mean(axis=1)
        print_row(name, np.mean(gains_db), *by_snr, estoi, round(duration_s, 2))


if __name__ == "__main__":
    main()
