import numpy as np
import pytest

from roomprint.separation import hermitian

X, Y, Z = np.random.default_rng(0).standard_normal((3, 2, 2)) @ [1, 1j]
MATRIX = np.outer(X, X.conj()) + np.outer(Y, Y.conj())
PACKED = hermitian.compute_outer_products(X) + hermitian.compute_outer_products(Y)


def test_multiply_vectors_matches_matrix_product():
    assert hermitian.multiply_vectors(PACKED, Z) == pytest.approx(MATRIX @ Z)


def test_solve_systems_matches_numpy():
    assert hermitian.solve_systems(PACKED, Z) == pytest.approx(np.linalg.solve(MATRIX, Z))


def test_compute_determinant_matches_numpy():
    assert hermitian.compute_determinant(PACKED) == pytest.approx(np.linalg.det(MATRIX))


def test_compute_rank_one_components_recovers_mixed_matrices():
    first, second = map(hermitian.compute_outer_products, (X, Y))
    actual = hermitian.compute_rank_one_components(5 * first + second, 2 * first + 3 * second)
    assert actual == pytest.approx(np.array([first / first[0], second / second[0]]))
