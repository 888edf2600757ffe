"""2 x 2 Hermitian matrices stored as four real numbers, so that every operation has a closed form.

(a, b, c, d) represents [[a + b, c - id], [c + id, a - b]]. The determinant is a² - b² - c² - d², the
adjugate is (a, -b, -c, -d), and tr(AB) is twice the dot product. A recording's outer products have
shape (4, bins, frames), and the sources' spatial covariances have shape (bins, sources, 4).
"""

import numpy as np

from roomprint.array_types import AnyArray, Complexes, Floats

ADJUGATE_SIGNS = np.array([1, -1, -1, -1], np.float32)
IDENTITY = np.array([1, 0, 0, 0], np.float32)
MIN_DETERMINANT = 1e-30  # only prevents a division by zero: the covariances' loading keeps them invertible


def compute_outer_products(spectra: Complexes) -> Floats:
    """Compute x xᴴ at each point.

    Args:
        spectra: Shape (2, ...).

    Returns:
        Shape (4, ...).
    """
    first, second = np.abs(spectra) ** 2 / 2
    cross = spectra[1] * spectra[0].conj()
    return np.array([first + second, first - second, cross.real, cross.imag])


def compute_rank_one_components(first: Floats, second: Floats) -> Floats:
    """Find the two singular matrices of which both arguments are positive combinations.

    Args:
        first: Shape (..., 4). It contains relatively more of the first component.
        second: Shape (..., 4).

    Returns:
        Shape (..., 2, 4), each with a = 1.
    """
    mixed_term, first_determinant, second_determinant = (
        (left * right * ADJUGATE_SIGNS).sum(axis=-1, keepdims=True)
        for left, right in ((first, second), (first, first), (second, second))
    )
    # The larger root of det(first - x second) = 0, multiplied by det(second).
    root = mixed_term + np.sqrt(np.maximum(mixed_term**2 - first_determinant * second_determinant, 0))
    components = np.stack(
        [root * first - first_determinant * second, root * second - second_determinant * first], axis=-2
    )
    return components / np.maximum(np.linalg.norm(components[..., 1:], axis=-1, keepdims=True), 1e-300)


def compute_determinant(matrices: AnyArray) -> AnyArray:
    """Compute the determinants.

    Args:
        matrices: Shape (4, ...), in numpy or torch.

    Returns:
        Shape (...).
    """
    a, b, c, d = matrices
    return a * a - b * b - c * c - d * d


def multiply_vectors(matrices: AnyArray, vectors: AnyArray) -> tuple[AnyArray, AnyArray]:
    """Compute the matrix-vector products.

    Args:
        matrices: Shape (4, ...), in numpy or torch.
        vectors: Shape (2, ...), complex.

    Returns:
        The two components of the products, each of shape (...).
    """
    (a, b, c, d), (first, second) = matrices, vectors
    off_diagonal = c + 1j * d
    return (a + b) * first + off_diagonal.conj() * second, off_diagonal * first + (a - b) * second


def solve_systems(matrices: AnyArray, vectors: AnyArray) -> tuple[AnyArray, AnyArray]:
    """Solve the linear systems `matrices` x = `vectors`.

    Args:
        matrices: Shape (4, ...), in numpy or torch.
        vectors: Shape (2, ...), complex.

    Returns:
        The two components of x, each of shape (...).
    """
    a, b, c, d = matrices * (-1 / compute_determinant(matrices).clip(min=MIN_DETERMINANT))
    return multiply_vectors((-a, b, c, d), vectors)


def mix_planes(weights: AnyArray, planes: AnyArray) -> AnyArray:
    """Combine time-frequency planes linearly, with separate weights in each bin.

    Args:
        weights: Shape (bins, outputs, inputs), in numpy or torch.
        planes: Shape (inputs, bins, frames).

    Returns:
        Shape (outputs, bins, frames).
    """
    if not isinstance(planes, np.ndarray):
        return (weights @ planes.swapaxes(0, 1)).swapaxes(0, 1)
    mixed = np.empty((weights.shape[1], *planes.shape[1:]), planes.dtype)  # each plane stays contiguous
    np.matmul(np.ascontiguousarray(weights, planes.dtype), planes.swapaxes(0, 1), out=mixed.swapaxes(0, 1))
    return mixed


def sum_weighted_frames(weights: Floats, matrices: Floats) -> Floats:
    """Sum matrices over time, once for each source's weights.

    Args:
        weights: Shape (sources, bins, frames).
        matrices: Shape (4, bins, frames).

    Returns:
        Shape (bins, sources, 4).
    """
    return weights.swapaxes(0, 1) @ matrices.transpose(1, 2, 0)
