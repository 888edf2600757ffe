from dataclasses import replace

import numpy as np
import pytest

from roomprint.estimation.change_detection import find_last_change
from roomprint.estimation.dependence import detect_dependence
from support.factories import make_observation, make_series, make_table, make_time


def find_change(observations):
    table = make_table(observations)
    return find_last_change(table, detect_dependence(table))


@pytest.mark.parametrize(("before_count", "after_count"), [(20, 16), (20, 5), (5, 5), (250, 5), (4, 100)])
def test_change_of_a_third_is_located(before_count, after_count):
    assert find_change(make_series(*[0.71] * before_count, *[0.48] * after_count)) == before_count


def test_latest_of_several_changes_is_found():
    assert find_change(make_series(*[0.9] * 20, *[0.5] * 20, *[0.9] * 20)) == 40


def test_change_in_high_bands_only_is_found():
    observations = make_series(*[0.8] * 20)
    for observation in observations[12:]:
        observation.likelihood.mean[3:6] -= 0.4
    assert find_change(observations) == 12


def test_two_sweeps_establish_change():
    sweeps = make_series(0.5, 0.5, kind="sweep", position_seed=0, content_seed=0, first_seed=10)
    assert find_change([*make_series(*[1.0] * 10), *sweeps]) == 10


def test_bias_between_methods_is_not_a_change():
    assert (
        find_change([*make_series(*[0.8] * 10), *make_series(*[0.7] * 5, kind="sweep", first_seed=10)]) == 0
    )


def test_unchanged_rooms_rarely_report_change():
    rooms = [make_series(*[0.7] * 25, first_seed=25 * index) for index in range(100)]
    assert np.count_nonzero([find_change(room) for room in rooms]) <= 1


@pytest.mark.parametrize("outlier_rt60s_s", [[0.1], [3.0], [0.3, 0.3], [0.2, 2.5, 0.2]])
def test_outliers_at_end_are_not_a_change(outlier_rt60s_s):
    assert find_change(make_series(*[0.7] * 15, *outlier_rt60s_s)) == 0


def test_earlier_outlier_does_not_hide_change():
    assert find_change(make_series(*[0.7] * 8, 3.0, *[0.7] * 8, *[0.48] * 5)) == 17


def test_copies_of_outlier_are_not_a_change():
    copies = make_series(*[0.3] * 10, position_seed=0, content_seed=0, noise=0.2, first_seed=10)
    assert find_change([*make_series(*[0.9] * 10), *copies]) == 0


def test_same_speech_after_treatment_is_not_a_copy():
    observations = [
        make_observation(seed, 0.9 if seed < 5 else 0.55, position_seed=seed % 5, content_seed=seed % 5)
        for seed in range(10)
    ]
    assert find_change(observations) == 5


def test_interleaved_rooms_are_not_a_change():
    rt60s_s = [0.4 if letter == "a" else 0.9 for letter in "abbabaaababbbabaabbb"]
    assert find_change(make_series(*rt60s_s)) == 0


def test_change_needs_distinct_times():
    table = make_table(make_series(*[0.9] * 5, *[0.5] * 5))
    table = replace(table, recorded_at=np.full(10, make_time(0)))
    assert find_last_change(table, detect_dependence(table)) == 0
