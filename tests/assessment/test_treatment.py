import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from roomprint import InputError, Use, assess
from roomprint.assessment.absorbers import ABSORBERS
from roomprint.services.assessment import predict_treated_rt60_s
from support.assessment import make_room
from support.factories import make_estimate

COEFFICIENTS = {absorber.name: np.array(absorber.coefficients) for absorber in ABSORBERS}
CLASSROOM_RT60_S = [1.25, 1.1, 0.95, 0.9, 0.85, 0.7]


def get_medians(quantities):
    return np.array([quantity.value for quantity in quantities])


def apply_sabine(rt60_s, volume_m3, areas_m2):
    added_m2 = sum(area_m2 * COEFFICIENTS[name] for name, area_m2 in areas_m2.items())
    return 0.161 * volume_m3 / (0.161 * volume_m3 / np.array(rt60_s) + added_m2)


def get_areas_m2(option):
    return {component.absorber: component.area_m2.value for component in option.components}


def test_absorption_deficit_follows_sabine():
    deficits = assess(make_estimate(1.2, 200), Use.CLASSROOM).treatment.absorption_to_add_m2
    expected_m2 = 0.161 * 200 * (1.15 / 0.6 - 1 / 1.2)
    assert get_medians(deficits) == pytest.approx(expected_m2 * np.array([0, 0, 1, 1, 1, 0]), rel=0.01)


def test_option_rt60_follows_from_its_components():
    for option in assess(make_room(CLASSROOM_RT60_S, (9, 7, 3)), Use.TEACHING).treatment.options:
        expected_s = apply_sabine(CLASSROOM_RT60_S, 189, get_areas_m2(option))
        assert get_medians(option.rt60_s) == pytest.approx(expected_s, rel=0.002)


def test_first_option_passes_both_limits_with_a_low_frequency_absorber():
    option = assess(make_room(CLASSROOM_RT60_S, (9, 7, 3)), Use.TEACHING).treatment.options[0]
    assert list(get_areas_m2(option)) == ["ceiling", "low_frequency_panels"]
    assert assess(make_estimate(get_medians(option.rt60_s), 189), Use.TEACHING).verdict == "pass"


@given(
    mid_s=st.floats(0.5, 3),
    tilt=st.floats(-0.2, 0.1),
    ripple=st.lists(st.floats(-0.1, 0.1), min_size=6, max_size=6),
    volume_m3=st.floats(30, 3000),
    use=st.sampled_from(Use),
)
def test_first_option_meets_the_target_whenever_a_linear_program_can(mid_s, tilt, ripple, volume_m3, use):
    rt60_s = mid_s * np.exp(tilt * (np.arange(6) - 2.5) + ripple)
    assessment = assess(make_estimate(rt60_s, volume_m3), use)
    min_s, max_s = np.array([(band.min_s or 1e-3, band.max_s or 1e3) for band in assessment.bands]).T
    slopes = np.array(list(COEFFICIENTS.values())).T / (0.161 * volume_m3)
    bounds = np.r_[1 / rt60_s - 1.03 / max_s, 1 / (1.03 * min_s) - 1 / rt60_s]
    if assessment.treatment and linprog(np.ones(len(ABSORBERS)), np.r_[-slopes, slopes], bounds).success:
        option = assessment.treatment.options[0]
        treated_s = apply_sabine(rt60_s, volume_m3, get_areas_m2(option))
        assert option.meets_target
        assert ((min_s <= treated_s) & (treated_s <= max_s)).all()


def test_combination_removes_absorption_where_the_treble_is_below_the_limit():
    option = assess(make_room([1.3, 0.9, 0.6, 0.45, 0.38, 0.33], (9, 7, 3)), Use.TEACHING).treatment.options[
        0
    ]
    assert (option.material, option.meets_target) == ("combination", True)
    assert "carpet_removal" in get_areas_m2(option)


def test_option_that_exceeds_its_surface_is_marked_and_last():
    options = assess(make_room(1.2, (9, 7, 3)), Use.CLASSROOM).treatment.options
    assert [option.fits for option in options] == [True, True, True, False]
    assert (options[-1].material, options[-1].outcome) == ("carpet", "does not fit")


def test_unreachable_target_is_marked_and_not_promised():
    assessment = assess(make_room([0.6, 2, 0.25, 2, 0.25, 0.6], (9, 7, 3)), Use.TEACHING)
    assert not any(option.meets_target for option in assessment.treatment.options)
    assert "leaves a band outside" in assessment.next_step


@pytest.mark.parametrize("dimensions_m", [(5, 4, 2.6), (9, 7, 3), (10, 8, 3.3), (14, 10, 3.6)])
@pytest.mark.parametrize("volume_error", [1 / 2.6, 2.6])
def test_floor_fraction_treats_the_room_despite_a_wrong_volume(dimensions_m, volume_error):
    length_m, width_m, height_m = dimensions_m
    volume_m3 = length_m * width_m * height_m
    assessment = assess(make_estimate(1.1, volume_error * volume_m3, size_spread=4), Use.CLASSROOM)
    option = assessment.treatment.options[0]
    treated_s = apply_sabine(1.1, volume_m3, {"ceiling": option.floor_fraction.value * length_m * width_m})
    assert assess(make_estimate(treated_s, volume_m3), Use.CLASSROOM).verdict != "fail"


def test_unknown_size_is_treated_for_the_strictest_plausible_limit():
    assessment = assess(make_estimate(1.1, 300, size_spread=4), Use.CLASSROOM)
    assert assessment.bands[3].max_s == 0.7
    assert assessment.treatment.options[0].rt60_s[3].value == pytest.approx(0.6 / 1.15, rel=0.01)


def test_unknown_size_leads_with_the_floor_fraction_and_asks_for_dimensions():
    assessment = assess(make_estimate(1.1, 200, size_spread=4), Use.CLASSROOM)
    assert "% of the floor area" in assessment.next_step
    assert "dimensions" in assessment.next_step


def test_area_interval_scales_with_the_volume_interval():
    option = assess(make_estimate(1.1, 60, 1.0001, size_spread=3), Use.CLASSROOM).treatment.options[0]
    assert option.area_m2.high / option.area_m2.low == pytest.approx(9, rel=0.01)
    assert option.floor_fraction.high / option.floor_fraction.low < 2


def test_occupants_reduce_the_treatment():
    room = make_room(1.4, (9, 7, 3))
    empty, occupied = (assess(room, Use.TEACHING, count).treatment for count in (0, 25))
    difference_m2 = empty.absorption_to_add_m2[3].value - occupied.absorption_to_add_m2[3].value
    assert difference_m2 == pytest.approx(25 * 0.69, rel=0.01)


@pytest.mark.parametrize(("material", "index"), [("panels", 1), ("combination", 0)])
def test_predict_treated_rt60_equals_the_option_with_occupants(material, index):
    room = make_room(1.4, (9, 7, 3))
    option = assess(room, Use.TEACHING, 25).treatment.options[index]
    assert predict_treated_rt60_s(room, "teaching", material, 25) == option.rt60_s


@pytest.mark.parametrize(
    ("rt60_s", "use", "material", "message"),
    [
        (0.4, "classroom", "ceiling", "not above"),
        (1, None, "ceiling", "no use"),
        (1, "classroom", "foam", "foam"),
    ],
)
def test_predict_treated_rt60_rejects_inapplicable_treatment(rt60_s, use, material, message):
    with pytest.raises(InputError, match=message):
        predict_treated_rt60_s(make_estimate(rt60_s, 200), use, material)
