"""Speech and noise from directories that the user names."""

import json
import zlib
from concurrent.futures import ThreadPoolExecutor
from enum import StrEnum
from pathlib import Path

import numpy as np
from scipy import signal

from roomprint.array_types import Floats
from roomprint.audio.decoding import read_audio_file
from roomprint.errors import InputError
from roomprint.estimation.features import SAMPLE_RATE_HZ

AUDIO_SUFFIXES = {".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff"}
HELD_OUT_DIVISOR = 12  # one file in this many is held out for each of validation and test


class Split(StrEnum):
    """Disjoint parts of a corpus."""

    TRAIN = "train"
    VALIDATION = "validation"  # for progress reports and calibration
    TEST = "test"  # for evaluation only


def _find_marked_test_files(directory: Path) -> set[Path]:
    """Return the files that a JSON list of {"file", "split"} entries reserves for testing."""
    marked = set()
    for index_path in directory.rglob("*.json"):
        try:
            entries = json.loads(index_path.read_bytes())
        except ValueError as error:
            raise InputError(
                f"{index_path} may reserve files for testing, but is not JSON: {error}"
            ) from error
        for entry in entries if isinstance(entries, list) else []:
            if isinstance(entry, dict) and str(entry.get("split")).strip().lower() == Split.TEST:
                path = index_path.parent / str(entry.get("file"))
                if not path.is_file():
                    raise InputError(
                        f"{index_path} reserves {entry.get('file')!r} for testing, but there is no such file."
                    )
                marked.add(path)
    return marked


def list_files(directories: list[Path], split: Split) -> list[Path]:
    """List the audio files of one split.

    Args:
        directories: Searched recursively. Unless an index marks test files, some are held out.
        split: The split to list.

    Returns:
        Paths in an order that depends only on their names.

    Raises:
        InputError: If there are too few files to fill every split.
    """
    files = {p for d in directories for p in d.rglob("[!.]*") if p.suffix.lower() in AUDIO_SUFFIXES}
    test = sorted(set().union(*map(_find_marked_test_files, directories)))
    others = sorted(files - set(test), key=lambda path: (zlib.crc32(path.name.encode()), path))
    if len(others) < (min_count := 2 if test else 3):
        raise InputError(
            f"{', '.join(map(str, directories))} must contain at least {min_count} audio files that are not "
            f"marked as test, because some are held out of training, got {len(others)}."
        )
    count = max(len(others) // HELD_OUT_DIVISOR, 1)
    if not test:
        test, others = others[:count], others[count:]
    return {Split.TEST: test, Split.VALIDATION: others[:count], Split.TRAIN: others[count:]}[split]


def read_audio(path: Path) -> Floats:
    """Decode a file.

    Args:
        path: An audio file.

    Returns:
        (channels, samples) at `SAMPLE_RATE_HZ`.

    Raises:
        InputError: If the file cannot be decoded or is silent.
    """
    samples = read_audio_file(path, SAMPLE_RATE_HZ).samples
    if not samples.any():
        raise InputError(f"{path} is silent. Remove it.")
    return samples


def load_split(directories: list[Path], split: Split) -> list[Floats]:
    """Return the first channel of each file in `split`, at unit power."""
    with ThreadPoolExecutor() as executor:
        signals = executor.map(read_audio, list_files(directories, split) if directories else [])
        return [channels[0] / (channels[0].std() + 1e-9) for channels in signals]


def load_non_test(directories: list[Path]) -> list[Floats]:
    """Return the training and validation splits together."""
    return load_split(directories, Split.TRAIN) + load_split(directories, Split.VALIDATION)


def sample_excerpt(rng: np.random.Generator, signals: list[Floats], length: int) -> Floats:
    """Return `length` consecutive samples of a random signal, which is looped if it is too short."""
    selected = signals[rng.integers(len(signals))]
    start = rng.integers(max(len(selected) - length, 1))
    return np.resize(selected[start : start + length], length)


def measure_dryness_db(speech: Floats) -> float:
    """Return the 99th percentile of the level drop over 100 ms, which reverberation lowers."""
    band = signal.sosfilt(signal.butter(4, [500, 4000], "band", fs=SAMPLE_RATE_HZ, output="sos"), speech)
    power = np.add.reduceat(band**2, np.arange(0, len(band), SAMPLE_RATE_HZ // 100))
    level_db = 10 * np.log10(power[1:] + power[:-1] + 1e-9)
    return float(np.percentile(level_db[:-10] - level_db[10:], 99)) if len(level_db) > 10 else 0.0
