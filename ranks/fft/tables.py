"""The constants of a transform, which the host computes once."""

import numpy as np
from numpy.typing import NDArray

from .planner import Step

PART_FLOATS = 4096
"""What a vector core holds of an item's real parts, and again of its imaginary parts."""


def dft_matrix(step: Step, inverse: bool) -> NDArray[np.float32]:
    """The real matrix that takes real parts over imaginary parts to alternating real and imaginary rows."""
    roots = _roots(step.radix, step.radix, step.radix, inverse)
    padded = np.pad(roots, ((0, 0), (0, step.half - step.radix)))
    return _alternating(np.hstack([padded, 1j * padded]))


def twiddles(step: Step, inverse: bool) -> NDArray[np.float32]:
    """Laid out as the step's product is."""
    return _alternating(_roots(step.radix, step.after, step.radix * step.after, inverse))


def interleaving() -> NDArray[np.uint32]:
    """The byte offsets by which a gather takes real and imaginary parts in turn."""
    return (4 * np.arange(2 * PART_FLOATS, dtype=np.uint32)).reshape(2, -1).T.ravel()


def _roots(rows: int, columns: int, order: int, inverse: bool) -> NDArray[np.complex128]:
    powers = np.outer(np.arange(rows), np.arange(columns)) % order
    roots: NDArray[np.complex128] = np.exp((2j if inverse else -2j) * np.pi / order * powers)
    return roots


def _alternating(matrix: NDArray[np.complex128]) -> NDArray[np.float32]:
    return np.stack([matrix.real, matrix.imag], axis=1).reshape(2 * len(matrix), -1).astype(np.float32)
