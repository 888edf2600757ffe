"""Array type aliases, and dispatch between numpy and torch."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Complexes: TypeAlias = NDArray[np.complexfloating[Any, Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]

# A numpy array in the service and a torch tensor in training. Code that accepts it uses only the
# array API standard.
AnyArray: TypeAlias = Any


def get_namespace(array: AnyArray) -> Any:
    """Return the array API namespace of `array`. numpy needs no compatibility layer, which is slow."""
    if isinstance(array, np.ndarray | np.generic):
        return np
    from array_api_compat import array_namespace

    return array_namespace(array)
