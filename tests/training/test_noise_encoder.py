import numpy as np
import pytest
import torch

from roomprint.estimation.features import SAMPLE_RATE_HZ, compute_echo_features
from roomprint.estimation.spectral_features import MAP_BAND_COUNT
from roomprint_training.estimator.networks.noise_encoder import RUMBLE_BIN_COUNT, NoiseEncoder

TIME_S = np.arange(3 * SAMPLE_RATE_HZ) / SAMPLE_RATE_HZ
TOTAL_POWER_INDEX = RUMBLE_BIN_COUNT + MAP_BAND_COUNT - 1


def measure_noise_level_db(noise):
    """The encoder's total noise power, for `noise` under bursts of unit mean power and no rumble."""
    bursts = np.diff(np.random.default_rng(0).standard_normal((1, 2, len(TIME_S) + 1))) * (TIME_S % 1 < 0.5)
    features = compute_echo_features(torch.tensor(bursts + noise, dtype=torch.float32))
    encoder = NoiseEncoder()
    encoder.embedding = torch.nn.Identity()
    return 30 / np.log(10) * float(encoder(features["maps"], features["modes"])[0, TOTAL_POWER_INDEX])


@pytest.mark.parametrize("level_db", [-40, -20])
def test_noise_encoder_gives_hiss_and_rumble_of_one_power_the_same_level(level_db):
    hiss = np.random.default_rng(1).standard_normal((1, 2, len(TIME_S)))
    rumble = 2**0.5 * np.sin(2 * np.pi * 25 * TIME_S)
    full_scale_db = 10 * np.log10(1280 * 3 / 8)  # unit power, summed over the bins of a Hann window
    actual_db = [measure_noise_level_db(noise * 10 ** (level_db / 20)) for noise in (hiss, rumble)]
    assert actual_db == pytest.approx([full_scale_db + level_db] * 2, abs=2)
