"""What an adapter tells about one of pypto's operations. Reading goldens and comparing are done for it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ...errors import InputError
from ...runtime.host import Rank
from ...runtime.job import Setup
from .case import Case

Arrays = dict[str, NDArray[Any]]
"""One rank's tensors, by name."""


class Unsupported(Exception):
    """The row is well formed, but cannot be run. It is listed as skipped, with this reason."""


@dataclass(frozen=True)
class Tensor:
    """Every rank has one of this shape. In a golden folder it is `<name>_rank_<r>.bin`."""

    name: str
    """It may start with a folder, as in `dispatch/y`."""
    shape: tuple[int, ...]
    dtype: DTypeLike
    tolerance: float = 1e-3
    """Upstream's eps, for an output. 0 demands the same bits."""

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


class Operation(ABC):
    """One row, ready to run. An adapter module lists its subclasses in `OPERATIONS`, by upstream's name.

    `__init__` reads the row and sets the two attributes below. It allocates nothing, and raises `InputError`
    or `Unsupported`. The job has `case.ranks` ranks and, unless the user says otherwise, the largest window.
    Rows were written with no regard to UB, so an adapter cuts a tile that is too large.
    """

    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]

    def __init__(self, case: Case) -> None:
        self.case = case

    def generate(self, random: np.random.Generator) -> list[Arrays]:
        """Every rank's inputs, when there is no golden."""
        return [{tensor.name: self.draw(tensor, random) for tensor in self.inputs} for _ in range(self.case.ranks)]

    @abstractmethod
    def expect(self, inputs: list[Arrays]) -> list[Arrays]:
        """Every rank's outputs by a NumPy reference, when there is no golden."""

    def prepare(self, inputs: list[Arrays], setup: Setup) -> None:  # noqa: B027 - optional
        """Called once before the ranks are forked, to refuse bad inputs or to leave a plan on `self`."""

    @abstractmethod
    def run(self, rank: Rank, inputs: Arrays) -> Arrays:
        """One rank's part. Returns an array for each of `outputs`, with unused rows zero as in a golden."""

    def draw(self, tensor: Tensor, random: np.random.Generator) -> NDArray[Any]:
        """Upstream's rule: integers are uniform in the range; floats are normal, unless it starts at nan or inf."""
        dtype, bounds = np.dtype(tensor.dtype), self.case.data_range()
        if dtype.kind not in "iub":
            if bounds is not None and not math.isfinite(bounds[0]):
                return np.full(tensor.shape, bounds[0], dtype)
            return random.standard_normal(tensor.shape, np.float32).astype(dtype)
        low, high = bounds or (0, 2 if dtype.kind == "b" else 10)
        try:
            return random.integers(int(low), max(int(high), int(low) + (low == high)), tensor.shape, dtype)
        except (ValueError, OverflowError):
            raise InputError(f"`input_datarange` is [{low:g}, {high:g}], which is no range of {dtype}") from None
