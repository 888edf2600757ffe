import numpy as np
import pytest
from scipy import signal

import roomprint
from roomprint.acoustics.decay import measure_rt60_s
from roomprint.acoustics.simulation.geometry import Furnishing, Source
from roomprint.rendering import sound_field
from roomprint.rendering.options import SpatialOptions
from roomprint.rendering.rir_synthesis import choose_placement, synthesize_rir
from support.factories import make_estimate, make_shoebox

RATE_HZ = 32_000
CLICK = ([0.5], RATE_HZ)
RT60_S = np.array([0.9, 0.7, 0.6, 0.6, 0.5, 0.4])
ESTIMATE = make_estimate(RT60_S, 200)
ROOM = {"dimensions_m": [8, 6, 3], "absorption": 0.2, "scattering": 0.9}


def render_estimate(estimate=ESTIMATE, distance_m=1.5, **options):
    return roomprint.estimated_response(estimate, RATE_HZ, distance_m, **options).samples


def render_scene(microphones_m=((3, 3, 1.5),), room=ROOM, **options):
    scene = roomprint.Scene(room=room, source_m=(4.2, 3.9, 1.5), microphones_m=microphones_m)
    return roomprint.auralize(CLICK, scene, **options)[0].T


def render_pair_scene(**options):
    return render_scene([(2.915, 3, 1.5), (3.085, 3, 1.5)], **options)


def crop_direct_sound(rir, distance_m=1.5):
    return rir[:, : int((distance_m / 343 + 0.002) * RATE_HZ)]


def measure_itd_s(rir):
    """Measure how much later the right channel is than the left, below 1.5 kHz."""
    lowpass = signal.butter(4, 1500, fs=RATE_HZ, output="sos")
    left, right = signal.sosfilt(lowpass, np.pad(crop_direct_sound(rir), [(0, 0), (0, 200)]))
    correlation = signal.resample_poly(signal.correlate(right, left), 16, 1)
    return (correlation.argmax() / 16 - len(left) + 1) / RATE_HZ


def measure_intensity_direction_deg(rir):
    w, y, z, x = crop_direct_sound(rir)
    return np.degrees([np.arctan2(w @ y, w @ x), np.arctan2(w @ z, np.hypot(w @ x, w @ y))])


def measure_drr_db(channel, distance_m):
    energy = signal.sosfilt(signal.butter(2, [300, 6000], "band", fs=RATE_HZ, output="sos"), channel) ** 2
    split = int((distance_m / 343 + 0.003) * RATE_HZ)
    return 10 * np.log10(energy[:split].sum() / energy[split:].sum())


def render_flat_tail(spatial_format):
    """Render two seconds of tail and undo its decay, so that every frame has equal weight."""
    tail = render_estimate(make_estimate(3, 300), format=spatial_format)[:, RATE_HZ // 5 :][:, : 2 * RATE_HZ]
    return tail * 10 ** (np.arange(tail.shape[1]) / RATE_HZ)


def measure_real_coherence(first, second):
    frequencies_hz, cross = signal.csd(first, second, RATE_HZ, nperseg=512)
    return frequencies_hz, cross.real / np.sqrt(
        signal.welch(np.stack([first, second]), nperseg=512, fs=RATE_HZ)[1].prod(0)
    )


@pytest.mark.parametrize("render", [render_estimate, render_scene, render_pair_scene])
@pytest.mark.parametrize("direction_deg", [(0, 0), (90, 0), (-135, 20), (30, -60), (170, 85)])
def test_ambisonic_intensity_vector_points_at_source(render, direction_deg):
    rir = render(format="ambisonics", azimuth_deg=direction_deg[0], elevation_deg=direction_deg[1])
    assert measure_intensity_direction_deg(rir) == pytest.approx(direction_deg, abs=2)


@pytest.mark.parametrize(("render", "azimuth_deg"), [(render_scene, 36.87), (render_pair_scene, -53.13)])
def test_scene_geometry_sets_default_direction(render, azimuth_deg):
    assert measure_intensity_direction_deg(render(format="ambisonics")) == pytest.approx(
        [azimuth_deg, 0], abs=1
    )


@pytest.mark.parametrize("render", [render_estimate, render_scene])
@pytest.mark.parametrize("azimuth_deg", [-90, -30, 0, 45, 90])
def test_binaural_itd_matches_spherical_head(render, azimuth_deg):
    azimuth_rad = np.radians(azimuth_deg)
    # A sphere's ITD lies between its high-frequency (Woodworth) and its low-frequency (Kuhn) limit.
    limits_s = 0.09 / 343 * np.array([azimuth_rad + np.sin(azimuth_rad), 3 * np.sin(azimuth_rad)])
    itd_s = measure_itd_s(render(format="binaural", azimuth_deg=azimuth_deg))
    assert limits_s.min() - 1e-5 <= itd_s <= limits_s.max() + 1e-5


def test_binaural_head_shadows_far_ear():
    left, right = (crop_direct_sound(render_estimate(format="binaural", azimuth_deg=90)) ** 2).sum(axis=1)
    assert 10 * np.log10(left / right) > 10


@pytest.mark.parametrize("render", [render_estimate, render_pair_scene])
@pytest.mark.parametrize("azimuth_deg", [-90, 0, 40])
def test_stereo_delay_matches_microphone_spacing(render, azimuth_deg):
    expected_s = 0.17 / 343 * np.sin(np.radians(azimuth_deg))
    assert measure_itd_s(render(azimuth_deg=azimuth_deg)) == pytest.approx(expected_s, abs=1e-5)


def test_stereo_tail_has_sinc_coherence():
    frequencies_hz, coherence = measure_real_coherence(*render_flat_tail("stereo"))
    np.testing.assert_allclose(coherence[2:64], np.sinc(2 * frequencies_hz[2:64] * 0.17 / 343), atol=0.15)


def test_binaural_tail_decorrelates_faster_than_microphone_pair():
    frequencies_hz, coherence = measure_real_coherence(*render_flat_tail("binaural"))
    assert coherence[frequencies_hz == 125] > 0.8
    assert coherence[frequencies_hz == 500] < 0.3  # 0.64 for the pair
    assert np.abs(coherence[(frequencies_hz > 1500) & (frequencies_hz < 8000)]).mean() < 0.1


def test_ambisonic_tail_is_isotropic():
    covariance = np.cov(render_flat_tail("ambisonics"))
    np.testing.assert_allclose(covariance / covariance[0, 0], np.diag([1, 1 / 3, 1 / 3, 1 / 3]), atol=0.04)


def test_binaural_tail_has_spectrum_of_omnidirectional_tail():
    binaural, omnidirectional = (
        signal.welch(render_flat_tail(name)[0], nperseg=128)[1][1:24] for name in ("binaural", "ambisonics")
    )
    np.testing.assert_allclose(10 * np.log10(binaural / omnidirectional), 0, atol=1.5)


@pytest.mark.parametrize(
    ("spatial_format", "channel_count"), [("stereo", 2), ("binaural", 2), ("ambisonics", 1)]
)
@pytest.mark.parametrize(("azimuth_deg", "distance_m"), [(0, 0.7), (90, 2), (-150, 7)])
def test_estimated_response_t20_is_within_5_percent(spatial_format, channel_count, azimuth_deg, distance_m):
    rir = render_estimate(distance_m=distance_m, format=spatial_format, azimuth_deg=azimuth_deg)
    np.testing.assert_allclose(
        measure_rt60_s(rir[:channel_count], RATE_HZ), [RT60_S] * channel_count, rtol=0.05
    )


def test_scene_formats_have_equal_level_and_decay():
    microphone, ambisonic_w = render_scene()[0], render_scene(format="ambisonics")[0]
    assert measure_drr_db(ambisonic_w, 1.5) == pytest.approx(measure_drr_db(microphone, 1.5), abs=1)
    assert np.linalg.norm(ambisonic_w) == pytest.approx(np.linalg.norm(microphone), rel=0.1)
    assert measure_rt60_s(ambisonic_w, RATE_HZ)[3:] == pytest.approx(
        measure_rt60_s(microphone, RATE_HZ)[3:], rel=0.1
    )


def test_drr_falls_6_db_per_doubled_distance():
    near_db, far_db = (
        measure_drr_db(render_estimate(distance_m=d, format="ambisonics")[0], d) for d in (0.5, 2)
    )
    assert near_db - far_db == pytest.approx(12, abs=1.5)


@pytest.mark.parametrize("drr_db", [-14, -5, 0, 6])
def test_default_placement_reproduces_observed_drr(drr_db):
    size_m = np.array([9, 7, 3.0])
    placement = choose_placement(size_m, RT60_S, None, 0, drr_db)
    rir = synthesize_rir(size_m, RT60_S, placement, SpatialOptions(format="ambisonics"), RATE_HZ)
    assert measure_drr_db(rir[0], np.linalg.norm(placement.source_offset_m)) == pytest.approx(drr_db, abs=1.5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"azimuth_deg": 30}, "one omnidirectional microphone"),
        ({"format": "binaural", "microphones_m": [(1, 1, 1)] * 3}, "got 3 positions"),
    ],
)
def test_scene_rejects_direction_without_listener(arguments, cause):
    with pytest.raises(roomprint.InputError, match=cause):
        render_scene(**arguments)


def test_sound_field_bounds_arrival_count_and_preserves_energy(monkeypatch):
    def simulate_corridor():
        room, source = make_shoebox([60, 2, 2.5], 0.05, 0.05), Source(np.array([1, 1.1, 1.5]))
        listener_m, rng = np.array([58, 0.8, 1.2]), np.random.default_rng(0)
        return sound_field.simulate_sound_field(room, Furnishing(), source, listener_m, rng)

    bounded = simulate_corridor()
    monkeypatch.setattr(sound_field, "MAX_ARRIVAL_COUNT", 10**6)
    complete = simulate_corridor()
    assert len(bounded.offsets_m) <= 400 < len(complete.offsets_m) / 10
    np.testing.assert_allclose(bounded.energy, complete.energy, rtol=1e-4)


@pytest.mark.parametrize("source_x_m", [2.8, 4, 7])
def test_estimated_response_reproduces_drr_of_recording(source_x_m):
    scene = roomprint.Scene(room=ROOM, source_m=(source_x_m, 2.3, 1.5), microphones_m=[(2, 2.2, 1.4)])
    recording, _ = roomprint.auralize(CLICK, scene)
    estimate = roomprint.estimate((recording, RATE_HZ), dimensions_m=ROOM["dimensions_m"])
    rir = render_estimate(estimate, distance_m=None, format="ambisonics")[0]
    distance_m = 343 * (np.abs(rir) > 0.3 * np.abs(rir).max()).argmax() / RATE_HZ
    assert measure_drr_db(rir, distance_m) == pytest.approx(
        measure_drr_db(recording[:, 0], source_x_m - 2), abs=1.5
    )
