import numpy as np
import pytest

from roomprint.errors import InputError
from roomprint.estimation import parameterization, position
from roomprint.estimation.calibration import Calibration
from roomprint.estimation.gaussian import DiagonalGaussian, GaussianLikelihood
from roomprint.estimation.intervals import MEASUREMENT_BAND_CORRELATION, build_estimate, compute_intervals
from roomprint.estimation.parameterization import build_linear_map, from_log_parameters, to_latent_parameters
from roomprint.estimation.results import KnownSize, Quantity, build_position

PARAMETERS = np.array([0.9, 0.8, 0.7, 0.7, 0.6, 0.5, 0.15, 0.17, 0.19, 0.19, 0.2, 0.22, 180, 144])
LIKELIHOOD = GaussianLikelihood(
    to_latent_parameters(PARAMETERS), np.array([0.003] * 13 + [0.3]), np.zeros(14)
)


def compute_log_width(quantity):
    return np.log(quantity.high / quantity.low)


def compute_medians(latent_parameters):
    return compute_intervals(DiagonalGaussian(latent_parameters, np.zeros(14)), Calibration())[:, 0]


def test_intervals_match_quantiles_of_posterior_samples():
    posterior, spread = DiagonalGaussian(to_latent_parameters(PARAMETERS), np.linspace(0.05, 0.001, 14)), 1.5
    samples = np.random.default_rng(0).normal(
        posterior.mean, spread * np.sqrt(posterior.variance), (50_000, 14)
    )
    matrix, offset = build_linear_map()
    expected = np.quantile(from_log_parameters(samples @ matrix.T + offset), [0.5, 0.05, 0.95], axis=0)
    assert compute_intervals(posterior, Calibration(spread=[spread] * 14)) == pytest.approx(
        expected.T, rel=0.015
    )


def test_latent_parameters_round_trip():
    assert compute_medians(to_latent_parameters(PARAMETERS)) == pytest.approx(PARAMETERS)


def test_parameters_obey_eyring_without_correction():
    latent_parameters = to_latent_parameters(PARAMETERS)
    latent_parameters[parameterization.EYRING] = 0
    medians = compute_medians(latent_parameters)
    assert medians[:6] == pytest.approx(0.161 * medians[13] / (-medians[12] * np.log(1 - medians[6:12])))


def test_known_dimensions_replace_size_but_not_rt60(model):
    estimate = build_estimate(LIKELIHOOD, model, KnownSize(dimensions_m=(8, 6, 3)))
    assert (estimate.volume_m3, estimate.surface_m2) == (Quantity(144, 144, 144), Quantity(180, 180, 180))
    assert estimate.rt60_s == build_estimate(LIKELIHOOD, model).rt60_s


def test_known_dimensions_narrow_absorption(model):
    absorption = build_estimate(LIKELIHOOD, model, KnownSize(dimensions_m=(8, 6, 3))).absorption[3]
    assert absorption.value == pytest.approx(0.19, rel=0.05)
    assert (
        compute_log_width(absorption)
        < compute_log_width(build_estimate(LIKELIHOOD, model).absorption[3]) - 0.16
    )


def test_volume_follows_rt60_for_uninformative_size(model):
    variance = np.array([1e-4] * 6 + [1e9] * 8)
    short, long = (
        build_estimate(
            GaussianLikelihood(np.full(14, np.log(rt60_s)), variance, np.zeros(14)), model
        ).volume_m3
        for rt60_s in (0.5, 2)
    )
    assert long.value / short.value == pytest.approx(4**parameterization.VOLUME_PER_RT60, rel=0.01)
    assert short.high / short.low > 15


def test_mid_interval_averages_uncorrelated_measurement_errors(model):
    speech = build_estimate(LIKELIHOOD, model)
    measured = build_estimate(LIKELIHOOD, model, measurement_variance=LIKELIHOOD.independent_variance)
    ratio = compute_log_width(measured.rt60_mid_s) / compute_log_width(speech.rt60_mid_s)
    assert ratio == pytest.approx(np.sqrt((1 + MEASUREMENT_BAND_CORRELATION) / 2), rel=0.05)


def test_position_clips_sti_and_omits_unknown_metrics():
    mean = np.full(position.POSITION_PARAMETER_COUNT, 0.95)
    mean[position.SNR] = np.nan
    metrics = build_position(DiagonalGaussian(mean, np.full_like(mean, 0.01)))
    assert (metrics.sti, metrics.drr_db) == (Quantity(0.95, 0.7855, 1), Quantity(0.95, 0.7855, 1.114))
    assert metrics.snr_db is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"volume_m3": "60"}, "volume_m3"),
        ({"volume_m3": np.nan}, "volume_m3"),
        ({"dimensions_m": (5, 4)}, "length, width and height"),
        ({"dimensions_m": 5}, "length, width and height"),
        ({"dimensions_m": (5, 4, None)}, "dimensions_m"),
        ({"dimensions_m": (5, 4, 3), "volume_m3": 9}, "which is 60"),
    ],
)
def test_known_size_rejects_invalid_values(arguments, message):
    with pytest.raises(InputError, match=message):
        KnownSize(**arguments)


def test_known_size_accepts_array_of_dimensions():
    assert KnownSize(dimensions_m=np.array([5, 4, 3])) == KnownSize(dimensions_m=(5, 4, 3))


def test_size_floor_widens_size_and_absorption_without_moving_them():
    posterior = DiagonalGaussian(to_latent_parameters(PARAMETERS), np.full(14, 0.01))
    before, after = (compute_intervals(posterior, Calibration(size_floor=floor)) for floor in (0, 1))
    assert after[:, 0] == pytest.approx(before[:, 0])
    assert after[:6] == pytest.approx(before[:6])
    assert (after[6:, 2] > 1.2 * before[6:, 2]).all()


def test_size_floor_has_no_effect_on_known_size():
    posterior = DiagonalGaussian(to_latent_parameters(PARAMETERS), np.full(14, 0.01))
    before, after = (
        compute_intervals(posterior, Calibration(size_floor=floor), KnownSize(144)) for floor in (0, 1)
    )
    assert after == pytest.approx(before)
