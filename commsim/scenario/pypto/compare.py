"""Upstream's comparison of an output with its golden, made stricter about NaN.

Integers, and the outputs of MoeDispatch and AllGather, must be equal in every bit. In any other, at most a fraction eps
of the elements may be off by more than eps, both absolutely and relatively, and at most 1,000 may be wrongly zero. eps
is 0.001, or 0.1 in the attention case. A NaN on one side only always fails.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .operation import Tensor

_MOST_ZEROS = 1000
_ZERO = 1e-6


@dataclass(frozen=True)
class Comparison:
    differing: int
    """How many elements have other bits than expected, even if within the tolerance."""
    complaint: str = ""
    """Empty if the tensor passes."""


def compare(tensor: Tensor, actual: NDArray[Any], expected: NDArray[Any]) -> Comparison:
    bits = f"u{np.dtype(tensor.dtype).itemsize}"
    actual, expected = (np.asarray(each, tensor.dtype).reshape(tensor.shape).ravel() for each in (actual, expected))
    differing = np.flatnonzero(actual.view(bits) != expected.view(bits))
    wrong = differing
    if tensor.tolerance:
        wrong = differing[_failures(actual[differing], expected[differing], tensor.tolerance, actual.size)]
    if not wrong.size:
        return Comparison(differing.size)
    first = wrong[0]
    index = ", ".join(str(each) for each in np.unravel_index(first, tensor.shape))
    got, wanted = (_number(each[first]) for each in (actual, expected))
    extent = f"{wrong.size} of {actual.size} elements " + (
        f"are off by more than {tensor.tolerance:g}" if tensor.tolerance else "differ"
    )
    return Comparison(differing.size, f"{tensor.name}[{index}] (element {first}) is {got}, not {wanted}; {extent}")


def _failures(actual: NDArray[Any], expected: NDArray[Any], eps: float, size: int) -> NDArray[np.bool_]:
    """The wrong elements, if they fail a tensor of `size` elements. Up to `size * eps` near misses do not."""
    with np.errstate(all="ignore"):
        got, wanted = actual.astype(np.float32), expected.astype(np.float32)
        error = np.abs(got - wanted)
        is_stray = np.isnan(got) != np.isnan(wanted)
        is_wrong: NDArray[np.bool_] = ((error > eps) & (error > eps * np.abs(wanted))) | np.isinf(error)
        is_zeroed = (np.abs(got) <= _ZERO) & (np.abs(wanted) > _ZERO)
    if is_wrong.sum() <= int(size * eps):
        is_wrong[:] = False
    is_wrong |= is_stray | (is_zeroed & (is_zeroed.sum() > _MOST_ZEROS))
    return is_wrong


def _number(element: Any) -> str:
    return str(element) if element.dtype.kind in "iub" else f"{float(element):.8g}"
