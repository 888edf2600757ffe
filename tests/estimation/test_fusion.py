from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roomprint.estimation.dependence import SPEECH_POSITION_FRACTION, detect_dependence
from roomprint.estimation.fusion import fuse_observations
from roomprint.estimation.gaussian import DiagonalGaussian, GaussianLikelihood, compute_posterior
from roomprint.estimation.parameterization import DECAY, SIZE
from roomprint.estimation.results import Z_90
from support.factories import make_observation, make_series, make_table


def make_likelihoods(means, independent=0.01, shared=0.0):
    fields = (np.reshape(field, (-1, 1)) for field in (means, independent, shared))
    return GaussianLikelihood(*np.broadcast_arrays(*fields, np.zeros(14))[:3])


def fuse_series(observations):
    table = make_table(observations)
    return fuse_observations(table.likelihood, detect_dependence(table))


def get_rt60_s(fusion):
    return np.exp(fusion.likelihood.mean[DECAY])


def test_fusion_equals_equation_5_without_shared_error():
    fused = fuse_observations(make_likelihoods([0.1, 0.2], independent=[0.1, 0.3])).likelihood
    assert fused.mean == pytest.approx((0.1 / 0.1 + 0.2 / 0.3) / (1 / 0.1 + 1 / 0.3))
    assert fused.variance == pytest.approx(1 / (1 / 0.1 + 1 / 0.3))


def test_fusion_keeps_shared_variance_as_floor():
    fused = fuse_observations(make_likelihoods(np.zeros(100), 0.01, 0.004)).likelihood
    assert fused.variance == pytest.approx(0.004 + 0.01 / 100)


def test_posterior_equals_prior_for_uninformative_likelihood():
    fused = fuse_observations(make_likelihoods(np.full(50, 9.0), independent=1e9)).likelihood
    posterior = compute_posterior(DiagonalGaussian(0.5, 2.0), fused)
    assert (posterior.mean[0], posterior.variance[0]) == pytest.approx((0.5, 2.0), rel=1e-4)


@pytest.mark.parametrize(
    ("speech_count", "sweep_count", "position_count"), [(1, 0, 1), (8, 0, 8), (8, 0, 1), (5, 3, 2)]
)
def test_interval_coverage_is_90_percent(speech_count, sweep_count, position_count):
    kinds = ["speech"] * speech_count + ["sweep"] * sweep_count
    positions = np.arange(len(kinds)) % position_count
    table = make_table(
        [make_observation(seed, kind=kind, position_seed=positions[seed]) for seed, kind in enumerate(kinds)]
    )
    rng, room_count, methods = np.random.default_rng(0), 3000, (table.kinds != "speech").astype(int)
    rooms = table[np.tile(np.arange(len(kinds)), (room_count, 1))]
    _, independent, shared = rooms.likelihood
    fraction = np.where(methods, 1, SPEECH_POSITION_FRACTION)[:, None]
    position_errors = rng.normal(size=(room_count, 2, position_count, 14))[:, methods, positions]
    errors = np.sqrt(fraction) * position_errors + np.sqrt(1 - fraction) * rng.normal(size=shared.shape)
    mean = np.sqrt(independent) * errors + np.sqrt(shared) * rng.normal(size=(room_count, 2, 1))[:, methods]
    fused = fuse_observations(rooms.likelihood._replace(mean=mean), detect_dependence(rooms)).likelihood
    assert np.mean(abs(fused.mean) < Z_90 * np.sqrt(fused.variance)) == pytest.approx(0.9, abs=0.015)


@given(st.integers(0, 1000), st.integers(2, 9))
def test_fusion_is_independent_of_order(seed, count):
    rng = np.random.default_rng(seed)
    observations = [
        make_observation(
            seed + index, rng.uniform(0.5, 0.9), rng.choice(["speech", "sweep"]), position_seed=index % 3
        )
        for index in range(count)
    ]
    shuffled = [observations[index] for index in rng.permutation(count)]
    np.testing.assert_allclose(fuse_series(shuffled).likelihood, fuse_series(observations).likelihood)


def test_fusion_keeps_observations_that_scatter_as_stated():
    assert fuse_series(make_series(*[0.7] * 300)).is_outlier.mean() < 0.01


def test_fusion_excludes_confident_outlier():
    fusion = fuse_observations(make_likelihoods([0.0, 0.05, -0.05, 0.9], [0.01, 0.01, 0.01, 0.001]))
    assert fusion.is_outlier.tolist() == [False, False, False, True]
    assert fusion.likelihood.mean == pytest.approx(0)


def test_fusion_spans_both_rooms_without_majority():
    fusion = fuse_observations(make_likelihoods([0.0] * 20 + [0.9] * 20))
    assert fusion.has_disagreement
    assert (abs(fusion.likelihood.mean - [[0.0], [0.9]]) < Z_90 * np.sqrt(fusion.likelihood.variance)).all()


def test_copies_count_as_one_observation():
    copies, other = make_series(*[0.7] * 50, position_seed=0, content_seed=0, noise=0), make_observation(99)
    np.testing.assert_allclose(
        fuse_series([*copies, other]).likelihood, fuse_series([copies[0], other]).likelihood
    )


def test_copies_of_outlier_do_not_form_majority():
    copies = make_series(*[0.3] * 10, position_seed=0, content_seed=0, noise=0.2, first_seed=2)
    assert fuse_series([*make_series(0.9, 0.9), *copies]).is_outlier.tolist() == [False] * 2 + [True] * 10


def test_repeats_from_one_position_keep_position_variance():
    observations = make_series(*[0.7] * 50, position_seed=0, noise=0)
    ratio = (
        fuse_series(observations).likelihood.independent_variance
        / observations[0].likelihood.independent_variance
    )
    assert ratio == pytest.approx(SPEECH_POSITION_FRACTION + (1 - SPEECH_POSITION_FRACTION) / 50)


def test_observations_without_fingerprint_are_independent():
    assert fuse_series(make_series(0.7, 0.7, 0.7, fingerprint=None)).position_counts.tolist() == [1, 1, 1]


def test_one_sweep_dominates_any_amount_of_speech():
    fusion = fuse_series([*make_series(*[0.84] * 100), make_observation(100, 0.7, "sweep", noise=0)])
    assert not fusion.is_outlier[-1]
    assert get_rt60_s(fusion) == pytest.approx(0.7, rel=0.04)


def test_two_sweeps_outvote_speech():
    fusion = fuse_series(
        [*make_series(*[1.4] * 20), *make_series(0.7, 0.7, kind="sweep", noise=0, first_seed=20)]
    )
    assert get_rt60_s(fusion) == pytest.approx(0.7)


def test_sweep_from_other_room_is_outlier():
    fusion = fuse_series([*make_series(*[1.4] * 4), make_observation(4, 0.5, "sweep")])
    assert fusion.is_outlier.tolist() == [False] * 4 + [True]


def test_speech_and_sweeps_together_are_more_precise_than_either():
    speech, sweeps = make_series(*[0.7] * 5), make_series(0.7, 0.7, kind="sweep", first_seed=5)
    both, *alone = (
        fuse_series(each).likelihood.variance[DECAY] for each in (speech + sweeps, speech, sweeps)
    )
    assert (both < np.minimum(*alone)).all()


def test_unexcited_band_and_size_of_impulse_add_nothing():
    speech, clap = make_series(0.7, 0.7, 0.7), make_observation(3, 0.7, "impulse")
    likelihood = np.array(clap.likelihood)
    likelihood[:, 0] = 3.0, 5e5, 5e5
    fusion = fuse_series([*speech, replace(clap, likelihood=GaussianLikelihood(*likelihood))])
    assert not fusion.is_outlier.any()
    actual, expected = np.array(fusion.likelihood), np.array(fuse_series(speech).likelihood)
    np.testing.assert_allclose(actual[:, [0, SIZE]], expected[:, [0, SIZE]], rtol=1e-4)
