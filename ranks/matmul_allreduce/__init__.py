"""A row-parallel linear layer: every rank gets the sum over all ranks of `A @ B`, from one fused kernel.

For each tile, a vector core waits for its cube core, meets its counterparts on the other ranks, and sums their slots in
rank order. After a second meeting it frees the slot. The cube core fills the other slot meanwhile.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import Struct

import commsim

from ..matmul import Floats, judge
from ..matmul.outputs import WORKSPACE_FLOATS
from ..matmul.problem import L1_FLOATS, MOST_TILE, SIDE, Matmul, cut, fitting_tiles, up, within
from .kernel import COUNTER_WORDS, Band, Windows, matmul_allreduce

__all__ = ["Params", "main", "prepare", "summarize"]

MOST_SIZE = 4096
"""Of `m`, `n` and `k`."""
_LARGEST_VALUE = 3  # in A and B; small enough that float32 holds every sum exactly, at any size and number of ranks


class Params(Struct, frozen=True, forbid_unknown_fields=True):
    m: int = 200
    """A is m by k, and B is k by n. Each size is from 1 to 4096."""
    n: int = 1000
    k: int = 160
    """The part of the inner dimension that each rank holds."""
    blocks: int = 2
    """At most: a block needs a strip of columns to itself."""
    data_seed: int = 0

    def __post_init__(self) -> None:
        for key in ("m", "n", "k"):
            within(key, getattr(self, key), 1, MOST_SIZE)
        within("data_seed", self.data_seed, 0, (1 << 63) - 1)


@dataclass(frozen=True)
class Plan:
    params: Params
    bands: list[Band]
    blocks: int
    expected: Floats


def prepare(params: Params, setup: commsim.Setup) -> Plan:
    within("blocks", params.blocks, 1, setup.chip.cube_cores, f", the cube cores of a {setup.chip.name}")
    height = min(MOST_TILE, L1_FLOATS // up(params.k) // SIDE * SIDE)
    bands = [Band(rows.start, _problem(len(rows), params.n, params.k)) for rows in cut(params.m, height)]
    # Nothing would hold back the vector cores of a block with no tiles, and their flags would overflow.
    blocks = min(params.blocks, -(-params.n // bands[0].problem.tile_n))
    needed = 4 * blocks * WORKSPACE_FLOATS
    if needed > setup.window_bytes:
        raise commsim.InputError(
            f"`window_bytes` is {setup.window_bytes}, but the tiles of {blocks} blocks take {needed}; "
            "raise it, or lower `blocks`"
        )
    expected = np.zeros((params.m, params.n), np.float32)
    for rank_id in range(setup.ranks):
        expected += np.matmul(*factors(params, rank_id))
    return Plan(params, bands, blocks, expected)


def factors(params: Params, rank_id: int) -> tuple[Floats, Floats]:
    """One rank's A and B."""
    random = np.random.default_rng([params.data_seed, rank_id])
    a, b = (
        random.integers(-_LARGEST_VALUE, _LARGEST_VALUE + 1, shape).astype(np.float32)
        for shape in ((params.m, params.k), (params.k, params.n))
    )
    return a, b


def main(rank: commsim.Rank, plan: Plan) -> Floats:
    left, right = factors(plan.params, rank.id)
    a = rank.to_device(left)
    b = rank.to_device(np.pad(right.ravel(), (0, plan.bands[0].problem.b_over_read)))
    c = rank.empty(plan.expected.shape, np.float32)
    workspace = rank.world.alloc(plan.blocks * WORKSPACE_FLOATS, np.float32)
    counters = rank.world.alloc((2 * plan.blocks, rank.world.size, COUNTER_WORDS), np.int32, window="status")
    rank.launch(matmul_allreduce, plan.bands, a, b, c, Windows(workspace, counters), blocks=plan.blocks, kind="mix")
    found = rank.to_host(c)
    judge(rank, found, plan.expected)
    return found


def summarize(plan: Plan, outputs: list[Floats]) -> dict[str, Any]:
    return {"blocks": plan.blocks, "tiles": sum(1 for band in plan.bands for _ in band.problem.items(0, 1))}


def _problem(m: int, n: int, k: int) -> Matmul:
    tiles = fitting_tiles("split-k", m, n, k)
    return Matmul(
        kernel="split-k", batch=1, m=m, n=n, k=k, lda=k, ldb=n, ldc=n, tile_m=tiles.m, tile_n=tiles.n, tile_k=tiles.k
    )
