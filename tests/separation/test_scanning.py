import numpy as np
import pytest

import roomprint
from roomprint.separation import scanning
from roomprint.separation.localization import get_time_block_length
from support.audio import SAMPLE_RATE_HZ
from support.talkers import simulate_images

CHUNK_LENGTH = scanning.CHUNK_BLOCK_COUNT * get_time_block_length(SAMPLE_RATE_HZ)


@pytest.mark.parametrize(
    ("sample_count", "expected"),
    [(CHUNK_LENGTH - 1, [True]), (CHUNK_LENGTH, [True]), (CHUNK_LENGTH * 3 // 2, [False, False])],
)
def test_scan_recording_identifies_only_chunk(sample_count, expected, monkeypatch):
    actual, find_positions = [], scanning.find_positions
    monkeypatch.setattr(
        scanning, "find_positions", lambda *args: actual.append(args[-1]) or find_positions(*args)
    )
    mixture = np.resize(simulate_images([125, 60]).sum(axis=0), (sample_count, 2))
    roomprint.separate((mixture, SAMPLE_RATE_HZ), method="duet")
    assert actual == expected
