import numpy as np
import pyroomacoustics as pra
import pytest
from scipy import signal

from roomprint.acoustics.bands import AIR_LOSS_PER_M
from roomprint.acoustics.decay import measure_rt60_s
from roomprint.acoustics.simulation.diffuse_field import compute_diffuse_coherence
from roomprint.acoustics.simulation.geometry import Furnishing, Receiver, Source, compute_heading
from roomprint.acoustics.simulation.simulator import RoomSimulator
from support.audio import SAMPLE_RATE_HZ, make_decaying_noise
from support.factories import make_shoebox

SOURCE = Source(np.array([1.7, 1.3, 1.6]))
PAIR = Receiver(np.array([[4.1, 3.0, 1.2], [4.1, 3.2, 1.2]]))


def simulate_rirs(room, count=1, source=SOURCE, receiver=PAIR, **furnishing):
    simulators = (
        RoomSimulator(room, SAMPLE_RATE_HZ, np.random.default_rng(k), Furnishing(**furnishing))
        for k in range(count)
    )
    return np.array([simulator.simulate_rir(source, receiver) for simulator in simulators])


def simulate_reference_rir(room, **options):
    material = pra.Material(room.absorption[0, 0], room.scattering[0])
    reference = pra.ShoeBox(
        room.size_m, fs=SAMPLE_RATE_HZ, materials=material, air_absorption=True, **options
    )
    reference.add_source(SOURCE.position_m).add_microphone(PAIR.positions_m[0]).compute_rir()
    return reference.rir[0][0][pra.constants.get("frac_delay_length") // 2 :]


@pytest.mark.parametrize("rt60_s", [0.2, 0.8, 3.0])
def test_measure_rt60_recovers_exponential_decay(rt60_s):
    noises = np.array([make_decaying_noise(rt60_s, 1.5 * rt60_s, seed=seed) for seed in range(40)])
    assert np.median(measure_rt60_s(noises, SAMPLE_RATE_HZ), axis=0) == pytest.approx(rt60_s, rel=0.06)


def test_simulator_matches_eyring_in_diffuse_room():
    room = make_shoebox([6, 5, 3], 0.2, 0.95)
    absorption_area_m2 = -room.surface_m2 * np.log(0.8) + 4 * AIR_LOSS_PER_M[:6] * room.volume_m3
    measured_s = np.median(measure_rt60_s(simulate_rirs(room, 12), SAMPLE_RATE_HZ), axis=(0, 1))
    assert measured_s == pytest.approx(0.161 * room.volume_m3 / absorption_area_m2, rel=0.06)


def test_simulator_matches_diffuse_field_energy():
    room = make_shoebox([6, 5, 3], 0.2, 0.95)
    start = int(0.03 * SAMPLE_RATE_HZ)
    rate_per_s = 343 * (-np.log(0.8) * room.surface_m2 / 4 / room.volume_m3 + 0.008)
    expected = 4 * np.pi * 343 / room.volume_m3 / rate_per_s * np.exp(-rate_per_s * 0.03)
    assert (simulate_rirs(room, 6)[..., start:] ** 2).sum(axis=2).mean() == pytest.approx(expected, rel=0.12)


def test_simulator_early_arrivals_match_pyroomacoustics():
    room, early = make_shoebox([6, 5, 3], 0.3, 0.0), slice(int(0.04 * SAMPLE_RATE_HZ))
    band = signal.butter(4, [200, 6000], "band", fs=SAMPLE_RATE_HZ, output="sos")
    actual = signal.sosfilt(band, simulate_rirs(room)[0, 0])[early]
    reference = signal.sosfilt(band, simulate_reference_rir(room, max_order=10))[early]
    assert np.linalg.norm(actual - reference) < 0.1 * np.linalg.norm(reference)


def test_simulator_decay_matches_pyroomacoustics():
    pra.random.seed(0)
    room = make_shoebox([6, 5, 3], 0.15, 0.5)
    reference_s = measure_rt60_s(simulate_reference_rir(room, max_order=10, ray_tracing=True), SAMPLE_RATE_HZ)
    actual_s = np.median(measure_rt60_s(simulate_rirs(room, 4), SAMPLE_RATE_HZ), axis=(0, 1))
    assert actual_s[2:] == pytest.approx(reference_s[2:], rel=0.12)


def test_simulator_decay_exceeds_eyring_with_one_absorbent_surface():
    room = make_shoebox([8, 7, 3], 0.03, 0.05)
    room.absorption[5] = 0.9
    eyring_s = 0.161 * room.volume_m3 / (-room.surface_m2 * np.log(1 - room.mean_absorption[3]))
    assert measure_rt60_s(simulate_rirs(room)[0, 0], SAMPLE_RATE_HZ)[3] > 1.5 * eyring_s


def test_simulator_tail_has_diffuse_coherence():
    tails = simulate_rirs(make_shoebox([6, 5, 3], 0.05, 0.9), 8)[..., 2000:10_000]
    frequencies_hz, cross = signal.csd(tails[:, 0], tails[:, 1], SAMPLE_RATE_HZ, nperseg=256)
    coherence = cross.real.sum(axis=0) / signal.welch(tails, SAMPLE_RATE_HZ, nperseg=256)[1].mean(axis=1).sum(
        axis=0
    )
    assert np.abs(coherence - np.sinc(2 * frequencies_hz * 0.2 / 343))[2:].mean() < 0.05


def test_diffuse_coherence_matches_monte_carlo_for_cardioids():
    receiver = Receiver(
        PAIR.positions_m, np.array([compute_heading(-0.6), compute_heading(1.1)]), np.full(7, 0.5)
    )
    directions = np.random.default_rng(0).standard_normal((40_000, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    first, second = receiver.compute_gain(directions)[..., 0]
    lead_s = directions @ (receiver.positions_m[1] - receiver.positions_m[0]) / 343
    frequencies_hz = np.fft.rfftfreq(32, 1 / SAMPLE_RATE_HZ)
    expected = (first * second) @ np.exp(2j * np.pi * lead_s[:, None] * frequencies_hz) / (first @ first)
    assert compute_diffuse_coherence(receiver, 32, SAMPLE_RATE_HZ) == pytest.approx(expected, abs=0.02)


def test_source_directivity_attenuates_high_frequencies_behind():
    room, toward = make_shoebox([6, 5, 3], 0.99, 0.0), PAIR.center_m - SOURCE.position_m
    beam, toward = np.array([0, 0, 0, 0.5, 1, 1, 1]), toward / np.linalg.norm(toward)
    ahead, behind = (
        simulate_rirs(room, source=Source(SOURCE.position_m, facing, beam))[0, 0, :150]
        for facing in (toward, -toward)
    )
    assert np.abs(np.fft.rfft(behind))[38] / np.abs(np.fft.rfft(ahead))[38] == pytest.approx(
        np.exp(-2), rel=0.1
    )


def test_room_modes_start_at_half_wavelength():
    corners = Source(np.array([0.2, 0.2, 0.2])), Receiver(np.array([[3.8, 2.3, 2.1]]))
    rir = simulate_rirs(make_shoebox([4, 2.5, 2.3], 0.05, 0.3), 1, *corners, has_modes=True)[0, 0]
    spectrum = np.abs(np.fft.rfft(rir, 10 * SAMPLE_RATE_HZ))
    assert 25 + spectrum[250:550].argmax() / 10 == pytest.approx(343 / 8, rel=0.05)


def test_obstruction_attenuates_direct_sound_only():
    room, direct = make_shoebox([6, 5, 3], 0.2, 0.5), slice(130, 150)
    clear, obstructed = (simulate_rirs(room, 4, obstruction_db=loss_db) ** 2 for loss_db in (0, 20))
    assert obstructed[..., direct].sum() < 0.1 * clear[..., direct].sum()
    assert obstructed[..., 800:].sum() == pytest.approx(clear[..., 800:].sum(), rel=0.1)


def test_early_scatter_fraction_sets_initial_time_delay_gap():
    room, gap = make_shoebox([12, 12, 12], 0.2, 0.9), slice(130, 480)
    scene = Source(np.array([5.0, 6, 6])), Receiver(np.array([[7.0, 6, 6]]))
    filled, empty = (simulate_rirs(room, 1, *scene, early_scatter_fraction=f) ** 2 for f in (1, 0))
    assert empty[..., gap].sum() < 0.05 * filled[..., gap].sum()
