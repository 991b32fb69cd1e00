"""What all ranks of a group must agree on, and where that puts each expert."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import NDArray

import commsim

Array = NDArray[Any]
DTYPES: dict[str, np.dtype] = {"bf16": np.dtype(bfloat16), "fp16": np.dtype(np.float16)}
MOST_EXPERTS = 4096  # the flags for all of them fit in one tile of UB
MOST_HIDDEN = 1 << 20
MOST_TOKENS = 1 << 16
MOST_SHARED = 16
MIB = 1 << 20


def within(key: str, value: int, least: int, most: int) -> None:
    if not least <= value <= most:
        raise commsim.InputError(f"`{key}` is {value}, but must be from {least} to {most}")


@dataclass(frozen=True)
class Shape:
    """The first `shared_ranks` ranks hold one copy of a shared expert each; the others share out `experts`.

    A *target* is a place that rows are sent to. Shared rank r is target r, and expert e is target
    `shared_ranks + e`, so that each rank's targets are consecutive.
    """

    ranks: int
    batch: int
    """The most tokens that any rank has."""
    hidden: int
    experts: int
    top_k: int
    dtype: np.dtype
    shared_ranks: int = 0
    shared_experts: int = 0
    """Those on the shared ranks. Each token goes to each of them, with k = `top_k`, `top_k` + 1, ..."""
    zero_experts: int = 0
    copy_experts: int = 0
    const_experts: int = 0

    def __post_init__(self) -> None:
        within("tokens", self.batch, 0, MOST_TOKENS)
        within("hidden", self.hidden, 1, MOST_HIDDEN)
        within("experts", self.experts, 1, MOST_EXPERTS)
        within("shared_ranks", self.shared_ranks, 0, self.ranks - 1)
        for key in ("zero_experts", "copy_experts", "const_experts"):
            within(key, getattr(self, key), 0, MOST_EXPERTS)
        if not 1 <= self.top_k <= self.ids:
            raise commsim.InputError(
                f"`top_k` is {self.top_k}, but a token chooses among {self.ids} `experts`; make it 1 to {self.ids}"
            )
        if self.experts % self.expert_ranks:
            raise commsim.InputError(
                f"`experts` is {self.experts}, which the {self.expert_ranks} `ranks` that hold them do not divide; "
                f"make it a multiple of {self.expert_ranks}"
            )
        within("shared_experts", self.shared_experts, min(self.shared_ranks, 1), MOST_SHARED)
        if self.shared_ranks and self.shared_ranks % self.shared_experts:
            raise commsim.InputError(
                f"`shared_ranks` is {self.shared_ranks}; make it a multiple of `shared_experts`, {self.shared_experts}"
            )

    @property
    def ids(self) -> int:
        """How many expert ids there are, the special ones included."""
        return self.experts + self.zero_experts + self.copy_experts + self.const_experts

    @property
    def expert_ranks(self) -> int:
        return self.ranks - self.shared_ranks

    @property
    def experts_per_rank(self) -> int:
        return self.experts // self.expert_ranks

    @property
    def fan_out(self) -> int:
        """The most rows that one token becomes."""
        return self.top_k + self.shared_experts

    @property
    def row_bytes(self) -> int:
        return self.hidden * self.dtype.itemsize

    def targets_of(self, rank: int) -> range:
        """A rank's targets, in the order of its local experts."""
        if rank < self.shared_ranks:
            return range(rank, rank + 1)
        first = self.shared_ranks + (rank - self.shared_ranks) * self.experts_per_rank
        return range(first, first + self.experts_per_rank)

    def home_of(self, target: int) -> tuple[int, int]:
        """A target's rank, and its number among that rank's local experts."""
        if target < self.shared_ranks:
            return target, 0
        rank, expert = divmod(target - self.shared_ranks, self.experts_per_rank)
        return self.shared_ranks + rank, expert

    def most_received(self, rank: int) -> int:
        """The rows that a rank must have room for, since no token names an expert twice."""
        return self.batch * self.ranks * min(len(self.targets_of(rank)), self.top_k)
