import numpy as np
import pytest
import torch

from roomprint.acoustics.decay import measure_rt60_s
from roomprint.estimation.position import C50, DRR, SNR, STI, STI_WITH_NOISE
from roomprint_training.data.labels import compute_position_labels, compute_rir_labels
from roomprint_training.data.room_simulation import Family, simulate_room
from roomprint_training.data.shards import ShardWriter
from support.audio import SAMPLE_RATE_HZ


def compute_labels(rir, noise_gain=1e-3):
    noise = torch.randn(1, 32_000, generator=torch.Generator().manual_seed(0))
    rir_labels = compute_rir_labels(torch.tensor(rir, dtype=torch.float32)[None])
    return compute_position_labels(rir_labels, noise, noise_gain * noise).numpy()


def make_echo_rir(delay_s, gain):
    rir = np.zeros(8000)
    rir[[100, 100 + round(delay_s * SAMPLE_RATE_HZ)]] = 1, gain
    return rir


@pytest.mark.parametrize("family", Family)
def test_simulate_room_is_deterministic(family):
    first, second = (simulate_room(family, np.random.default_rng(3)) for _ in range(2))
    np.testing.assert_array_equal(first.rirs, second.rirs)


@pytest.mark.parametrize("family", Family)
def test_simulate_room_labels_match_stored_rirs(family):
    room = simulate_room(family, np.random.default_rng(3))
    measured_s = measure_rt60_s(room.rirs[:2, 0].astype(float), SAMPLE_RATE_HZ)[:, 4]
    assert measured_s.mean() == pytest.approx(room.parameters[4], rel=0.15)


def test_write_shard_reuses_cached_rooms(tmp_path):
    writer = ShardWriter({Family.TRACED: 1}, 0, tmp_path / "unused", tmp_path)
    path = writer.write_shard(7)[Family.TRACED]
    path.write_bytes(b"cached")
    assert writer.write_shard(7)[Family.TRACED].read_bytes() == b"cached"


def test_labels_split_clarity_before_filtering():
    assert compute_labels(make_echo_rir(0.055, 0.5))[C50] == pytest.approx(6.02, abs=0.05)


def test_labels_count_echo_after_3_ms_as_reverberation():
    assert compute_labels(make_echo_rir(0.004, 0.25))[DRR] == pytest.approx(12.04, abs=0.05)


def test_labels_give_sti_of_one_half_at_0_db_snr():
    labels = compute_labels(make_echo_rir(0.001, 0), noise_gain=1)
    assert labels[[STI, STI_WITH_NOISE, SNR]] == pytest.approx([1, 0.5, 0], abs=0.01)
