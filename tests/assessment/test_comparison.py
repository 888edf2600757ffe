import numpy as np
import pytest

from roomprint import InputError, compare
from roomprint.estimation.results import UNKNOWN_SIZE
from roomprint.estimation.room_estimate import build_fused_estimate, fuse_period
from support.factories import make_estimate, make_series, make_table


def estimate_series(model, rt60_s, **options):
    return build_fused_estimate(
        fuse_period(make_table(make_series(*[rt60_s] * 5, **options))), model, UNKNOWN_SIZE
    )


@pytest.mark.parametrize(("after_s", "is_real"), [(0.95, False), (0.9, True)])
def test_compare_is_real_when_interval_excludes_one(after_s, is_real):
    change = compare(make_estimate(1.0, 100), make_estimate(after_s, 100)).rt60_mid
    assert (change.ratio.value, change.is_real) == (after_s, is_real)
    assert np.log(change.ratio.high / after_s) == pytest.approx(2**0.5 * np.log(1.05), rel=0.01)


@pytest.mark.parametrize(("ratio", "min_count", "max_count"), [(0.85, 36, 40), (1, 0, 5)])
def test_paired_compare_finds_only_real_changes(model, ratio, min_count, max_count):
    pairs = [
        (
            estimate_series(model, 0.8, first_seed=seed),
            estimate_series(model, 0.8 * ratio, first_seed=seed + 5),
        )
        for seed in range(0, 400, 10)
    ]
    assert min_count <= sum(compare(*pair, paired=True).rt60_mid.is_real for pair in pairs) <= max_count


def test_paired_compare_keeps_shared_errors_of_different_methods(model):
    pair = estimate_series(model, 0.8, noise=0), estimate_series(model, 0.72, kind="sweep", noise=0)
    assert compare(*pair, paired=True).rt60[3].ratio.low == pytest.approx(
        compare(*pair).rt60[3].ratio.low, rel=0.01
    )


@pytest.mark.parametrize(
    ("second", "paired"), [("after.wav", False), (None, False), (make_estimate(1, 100), True)]
)
def test_compare_rejects_other_types(model, second, paired):
    with pytest.raises(InputError, match=r"^second"):
        compare(estimate_series(model, 0.8), second, paired=paired)
