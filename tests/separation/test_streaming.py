import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from roomprint.separation.streaming import iter_chunks


@given(sample_count=st.integers(1, 100), block_count=st.integers(1, 12), margin=st.integers(0, 4))
def test_iter_chunks_covers_stream_once_with_margins(sample_count, block_count, margin):
    chunks = list(iter_chunks(np.array_split(np.arange(sample_count)[None], block_count, axis=1), 10, margin))
    assert np.concatenate([chunk[0, inner] for chunk, inner in chunks]).tolist() == list(range(sample_count))
    for chunk, inner in chunks:
        first, last = chunk[0, inner][[0, -1]]
        assert chunk[0].tolist() == list(range(max(first - margin, 0), min(last + margin + 1, sample_count)))
