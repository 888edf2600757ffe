import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from roomprint.audio.blocks import rechunk_blocks


@given(st.lists(st.integers(0, 40), min_size=1), st.integers(1, 30))
def test_rechunk_blocks_preserves_samples(sizes, length):
    samples = np.arange(sum(sizes))[None]
    blocks = list(rechunk_blocks(np.split(samples, np.cumsum(sizes), axis=1), length))
    assert [value for block in blocks for value in block[0]] == list(samples[0])
    assert all(block.shape[1] == length for block in blocks[:-1])
