import numpy as np
import pytest
from scipy import signal

import roomprint
from roomprint.separation import pipeline
from support.audio import GROUND_TRUTH, SAMPLE_RATE_HZ, load_example
from support.talkers import VOICES, compute_min_gain_db, get_notice_codes, separate_images, simulate_images


def pan_voices(*gains):
    return np.array([np.outer(voice, gain) for voice, gain in zip(VOICES, gains, strict=False)])


@pytest.mark.parametrize("spacing_m", [0.02, 0.2, 1.0])
@pytest.mark.parametrize(("method", "min_gain_db"), [("duet", 7), ("refined", 12)])
def test_separate_recovers_three_anechoic_talkers(spacing_m, method, min_gain_db):
    expected = simulate_images([135, 95, 60], spacing_m)
    actual = separate_images(expected, mic_spacing_m=spacing_m, method=method)
    assert [source.doa_deg for source in actual.sources] == pytest.approx([135, 95, 60], abs=2)
    assert compute_min_gain_db(actual.images, expected) > min_gain_db


@pytest.mark.parametrize(
    "gains",
    [([1, 0.4], [1, 2]), ([1, 0], [0, 1]), ([1, -0.4], [0.4, -1]), ([1, 0.5], [1, -1])],
    ids=["panned", "one talker per channel", "inverted channel", "one inverted talker"],
)
def test_separate_inverts_instantaneous_mix(gains):
    expected = pan_voices(*gains)
    actual = separate_images(expected)
    attenuations = [min(abs(second) / max(first, 1e-9), 1000) for first, second in gains]
    assert np.arctan([source.attenuation for source in actual.sources]) == pytest.approx(
        np.arctan(attenuations), abs=0.02
    )
    assert [source.delay_s * SAMPLE_RATE_HZ for source in actual.sources] == pytest.approx([0, 0], abs=0.02)
    assert compute_min_gain_db(actual.images, expected) > 25


def test_separate_handles_inverted_microphone_in_room():
    expected = simulate_images([125, 60], absorption=0.3) * [1, -1]
    actual = separate_images(expected, mic_spacing_m=0.15)
    assert [source.doa_deg for source in actual.sources] == pytest.approx([125, 60], abs=4)
    assert compute_min_gain_db(actual.images, expected) > 8


@pytest.mark.parametrize("sample_rate_hz", [8000, 16_000, 44_100])
def test_refined_method_outperforms_duet_in_room(sample_rate_hz):
    expected = signal.resample_poly(
        simulate_images([125, 60], absorption=0.3), sample_rate_hz, SAMPLE_RATE_HZ, axis=1
    )
    refined_db, duet_db = (
        compute_min_gain_db(
            roomprint.separate((expected.sum(axis=0), sample_rate_hz), 2, method=method).images, expected
        )
        for method in ("refined", "duet")
    )
    assert refined_db > max(8, duet_db + 3)


def test_separate_keeps_simultaneous_talkers_in_order_across_spans():
    expected = np.tile(simulate_images([125, 60], absorption=0.3), (1, 4, 1))
    assert compute_min_gain_db(separate_images(expected).images, expected) > 8


def test_separate_locates_example_talkers():
    actual = roomprint.separate((load_example("three-talkers.flac"), SAMPLE_RATE_HZ), mic_spacing_m=0.15)
    expected = GROUND_TRUTH["three-talkers"]["doa_deg"]
    assert sorted(source.doa_deg for source in actual.sources) == pytest.approx(expected, abs=3)


def test_separate_returns_input_for_single_source():
    recording = load_example("office-1.opus")
    actual = roomprint.separate((recording, SAMPLE_RATE_HZ))
    np.testing.assert_array_equal(actual.images, [recording])
    assert get_notice_codes(actual) == ["one_direction"]


def test_separate_reports_indistinct_for_equal_directions():
    actual = separate_images(simulate_images([70, 70], 0.1), 2)
    assert "indistinct" in get_notice_codes(actual)
    assert np.isfinite(actual.images).all()


def test_separate_reports_merged_talkers_if_too_few_are_requested():
    assert "merged_talkers" in get_notice_codes(separate_images(simulate_images([135, 95, 60]), 2))


def test_separate_inverts_anechoic_pair_at_2_cm_spacing():
    expected = simulate_images([110, 75], 0.02)
    assert compute_min_gain_db(separate_images(expected).images, expected) > 27


@pytest.mark.parametrize(
    ("absorption", "method", "is_reported"),
    [(0.3, "refined", False), (0.04, "refined", True), (0.3, "duet", True)],
)
def test_separate_reports_reverberant_if_gain_is_low(absorption, method, is_reported):
    expected = simulate_images([125, 60], absorption=absorption)
    actual = separate_images(expected, 2, method=method)
    assert ("reverberant" in get_notice_codes(actual)) == is_reported
    assert (compute_min_gain_db(actual.images, expected) < 8) == is_reported


@pytest.mark.parametrize("sample_count", [8000, 8193, 196_607, 196_609])
def test_separate_preserves_length(sample_count):
    expected = np.tile(simulate_images([125, 60]), (1, 3, 1))[:, :sample_count]
    assert separate_images(expected, 2).images.shape == expected.shape


def test_separate_handles_long_digital_silence():
    images = simulate_images([125, 60])
    expected = np.concatenate([images, np.zeros((2, 20 * SAMPLE_RATE_HZ, 2)), images], axis=1)
    assert compute_min_gain_db(separate_images(expected).images, expected) > 20


def test_separate_checks_for_cancellation_in_every_span(monkeypatch):
    calls = []
    monkeypatch.setattr(pipeline, "check_cancelled", lambda: calls.append(None))
    separate_images(np.tile(simulate_images([60]), (1, 4, 1)), 1)
    assert len(calls) == 3


def test_diagnostics_histogram_peaks_at_mixing_parameters():
    diagnostics = separate_images(simulate_images([60], 0.2), diagnostics=True).diagnostics
    delay, level = np.unravel_index(np.argmax(diagnostics.histogram), np.shape(diagnostics.histogram))
    assert diagnostics.delays_s[delay] == pytest.approx(0.2 * 0.5 / 343, abs=2e-5)
    assert diagnostics.attenuations_db[level] == pytest.approx(20 * np.log10(1.45 / 1.55), abs=0.4)


def test_diagnostics_masks_select_each_talkers_cells():
    images = pan_voices([1, 0.4], [0.4, 1])
    images[0, 3 * SAMPLE_RATE_HZ :] = images[1, : 3 * SAMPLE_RATE_HZ] = 0
    masks = separate_images(images, method="duet", diagnostics=True).masks
    assert np.median(masks.masks[0][:, masks.times_s < 2.9]) > 0.99
    assert np.median(masks.masks[0][:, masks.times_s > 3.1]) < 0.01
