import numpy as np
import pytest
import torch

from roomprint.acoustics import formulas, sti


def test_sabine_formula_in_both_directions():
    assert formulas.compute_sabine_rt60_s(200, 40) == pytest.approx(0.805)
    assert formulas.compute_sabine_absorption_area_m2(200, 0.805) == pytest.approx(40)


def test_eyring_formula_in_both_directions():
    rt60_s = 0.161 * 200 / (220 * np.log(2))
    assert formulas.compute_eyring_rt60_s(200, 220, 0.5) == pytest.approx(rt60_s)
    assert formulas.compute_eyring_absorption(200, 220, rt60_s) == pytest.approx(0.5)


@pytest.mark.parametrize("convert", [np.asarray, torch.as_tensor])
@pytest.mark.parametrize(("snr_db", "expected"), [(-20, 0), (0, 0.5), (6, 0.7), (20, 1)])
def test_sti_is_linear_in_snr_without_reverberation(convert, snr_db, expected):
    transfer = sti.compute_modulation_transfer(convert(np.ones((7, 1)) * np.eye(1, 100)), 1000)
    noisy_transfer = sti.apply_noise_to_modulation_transfer(transfer, convert(np.full(7, float(snr_db))))
    assert float(sti.compute_sti(noisy_transfer)) == pytest.approx(expected)
