import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from roomprint.audio.stft import compute_istft, compute_padded_stft


@given(st.integers(1, 3000), st.sampled_from([2, 4]))
def test_istft_inverts_padded_stft(length, hops_per_frame):
    audio = np.random.default_rng(0).uniform(-1, 1, (2, length)).astype(np.float32)
    spectrum = compute_padded_stft(audio, 256, hops_per_frame)
    np.testing.assert_allclose(compute_istft(spectrum, hops_per_frame, length), audio, atol=1e-5)
