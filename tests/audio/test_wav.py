import errno
import io

import numpy as np
import pytest
import soundfile as sf

from roomprint.audio.wav import NORMALIZED_PEAK, write_wav


@pytest.mark.parametrize(("peak", "expected_gain"), [(1, 1), (4, NORMALIZED_PEAK / 4)])
def test_write_wav_round_trips_with_unclipping_gain(peak, expected_gain):
    samples, file = np.linspace(0, peak, 3 * 50_000).reshape(3, -1), io.BytesIO()
    assert write_wav(file, np.split(samples, 2, axis=1), 44_100) == expected_gain
    actual, sample_rate_hz = sf.read(io.BytesIO(file.getvalue()))
    assert sample_rate_hz == 44_100
    np.testing.assert_allclose(actual.T, samples * expected_gain, atol=1e-6)


def test_write_wav_propagates_write_error():
    class SmallFile(io.BytesIO):
        def write(self, data):
            if self.tell() + len(data) > 1000:
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().write(data)

    with pytest.raises(OSError, match="No space"):
        write_wav(SmallFile(), [np.zeros((1, 1000))], 16_000)
