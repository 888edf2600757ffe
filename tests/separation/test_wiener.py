import numpy as np
import pytest
import torch

from roomprint.separation.hermitian import compute_outer_products
from roomprint.separation.wiener import apply_wiener_filter

RNG = np.random.default_rng(0)
SPECTRA = RNG.standard_normal((2, 5, 7, 2)) @ [1, 1j]
POWERS = RNG.uniform(0.01, 1, (3, 5, 7))
VECTORS = RNG.standard_normal((2, 3, 5, 4, 2)) @ [1, 1j]  # (channels, sources, bins, terms)
COVARIANCES = compute_outer_products(VECTORS).sum(axis=-1).T


def filter_spectra(convert=np.asarray):
    images = apply_wiener_filter(*map(convert, (SPECTRA, COVARIANCES, POWERS)))
    return np.array([[np.asarray(channel) for channel in image] for image in images])


def test_wiener_filter_images_sum_to_mixture():
    """The pipeline computes its last image as the remainder, which is right only if this holds."""
    np.testing.assert_allclose(filter_spectra().sum(axis=0), SPECTRA)


@pytest.mark.parametrize("convert", [np.asarray, torch.tensor], ids=["numpy", "torch"])
def test_wiener_filter_matches_matrix_formula(convert):
    source_covariances = np.einsum("asfk,bsfk,sft->sftab", VECTORS, VECTORS.conj(), POWERS)
    gains = source_covariances @ np.linalg.inv(source_covariances.sum(axis=0))
    np.testing.assert_allclose(filter_spectra(convert), np.einsum("sftab,bft->saft", gains, SPECTRA))
