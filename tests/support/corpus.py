"""A small speech corpus, made from the dry example."""

import json

import numpy as np
import soundfile as sf

from support.audio import SAMPLE_RATE_HZ, load_example


def write_speech_corpus(directory, file_count=4, test_file="2.flac"):
    for index in range(file_count):
        samples = np.roll(load_example("dry.opus"), index * SAMPLE_RATE_HZ)
        sf.write(directory / f"{index}.flac", samples, SAMPLE_RATE_HZ + 2000 * index)
    if test_file:
        (directory / "index.json").write_text(json.dumps([{"file": test_file, "split": "test"}]))
    return directory
