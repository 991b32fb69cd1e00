"""`C[t] = A @ B[t]` in float32 on the cube cores, after the two kernels of CANN's ops-fft. Each rank works alone.

A, padded to multiples of 16, has at most 65,536 elements, and B and C at most 2^24 each. A combination that a kernel
cannot do is refused, with the reason. Split-N with `trans_c` is right for any m here, whereas upstream's is wrong above
16.
"""

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

import commsim
from commsim import Pointer, cce

from .kernels import matmul
from .outputs import WORKSPACE_FLOATS, Direct, Giver, Taker
from .pingpong import PingPong
from .problem import ITEM_FLOATS, Kernel, Matmul, fitting_tiles, up, within
from .rows import load_rows, store_rows
from .tiles import Buffers

__all__ = ["Params", "main", "prepare", "summarize"]

MOST_FLOATS = 1 << 24
"""In each of A, B and C."""
Floats = NDArray[np.float32]


class Params(Struct, frozen=True, forbid_unknown_fields=True):
    """A pitch of 0 packs the rows, and a tile of 0 is chosen to fit."""

    kernel: Kernel = "split-k"
    """`split-k` cuts a tile by depth and accumulates. `split-n` keeps A in L0, and cuts a tile by columns."""
    batch: int = 3
    m: int = 100
    """A is m by k, and each B is k by n."""
    n: int = 300
    k: int = 120
    lda: int = 0
    """This and the next two are row pitches, in elements."""
    ldb: int = 0
    ldc: int = 0
    tile_m: int = 0
    """Tiles are multiples of 16. `tile_m` and `tile_k` are at most 128."""
    tile_n: int = 0
    tile_k: int = 0
    trans_b: bool = False
    """Whether B is stored transposed."""
    trans_c: bool = False
    """Whether C is. It needs `trans_b`, and no `handshake`."""
    panel: bool = False
    """Whether B is stored as strips of k by `tile_n`."""
    handshake: bool = False
    """Whether C goes through the workspace and the vector cores."""
    blocks: int = 2
    data_seed: int = 0

    def __post_init__(self) -> None:
        for key in ("batch", "m", "n", "k"):
            within(key, getattr(self, key), 1, MOST_FLOATS)
        for key in ("lda", "ldb", "ldc"):
            within(key, getattr(self, key), 0, MOST_FLOATS)
        within("data_seed", self.data_seed, 0, (1 << 63) - 1)
        if self.handshake and self.trans_c:
            raise commsim.InputError(
                "`handshake` and `trans_c` are both true, but the workspace holds no transposed items; choose one"
            )


@dataclass(frozen=True)
class Plan:
    params: Params
    problem: Matmul


def prepare(params: Params, setup: commsim.Setup) -> Plan:
    within("blocks", params.blocks, 1, setup.chip.cube_cores, f", the cube cores of a {setup.chip.name}")
    m, n, k = params.m, params.n, params.k
    tiles = fitting_tiles(params.kernel, m, n, k)
    problem = Matmul(
        **{key: getattr(params, key) for key in ("kernel", "batch", "m", "n", "k", "trans_b", "trans_c", "panel")},
        lda=params.lda or k,
        ldb=params.ldb or (k if params.trans_b else n),
        ldc=params.ldc or (m if params.trans_c else n),
        tile_m=params.tile_m or tiles.m,
        tile_n=params.tile_n or tiles.n,
        tile_k=params.tile_k or tiles.k,
    )
    for name, floats in (("A", m * problem.lda), ("B", problem.b_floats), ("C", prod(problem.c_shape))):
        if floats > MOST_FLOATS:
            raise commsim.InputError(
                f"{name} takes {floats} floats, but the limit is {MOST_FLOATS}; lower its sizes or its pitch"
            )
    return Plan(params, problem)


def kernel(problem: Matmul, a: Pointer, b: Pointer, c: Pointer) -> None:
    matmul(problem, Buffers.allocate(), a, b, Direct(problem, c))


def kernel_with_handshake(problem: Matmul, a: Pointer, b: Pointer, c: Pointer, workspace: Pointer) -> None:
    if cce.is_cube():
        matmul(problem, Buffers.allocate(), a, b, Giver(problem, workspace))
    else:
        _unload(problem, Taker(problem, workspace), Direct(problem, c))


def _unload(problem: Matmul, taker: Taker, output: Direct) -> None:
    """A vector core moves its rows of each item from the workspace to C."""
    staging = cce.alloc_ub(2 * ITEM_FLOATS, np.float32)
    halves = PingPong(cce.PIPE_MTE2, cce.PIPE_MTE3, (cce.EVENT_ID0, cce.EVENT_ID1))
    for item, rows in taker.shares():
        n, place = len(item.columns), output.claim(item)
        tiles = [staging + halves.half * ITEM_FLOATS + t * len(rows) * up(n) for t in range(len(item.matrices))]
        with halves.filling(), taker.borrowing() as slot:
            for t, tile in enumerate(tiles):
                load_rows(tile, slot.at(t, rows.start, 0).start, slot.row_pitch, len(rows), n)
        with halves.reading():
            for t, tile in enumerate(tiles):
                store_rows(place.at(t, rows.start, 0).start, tile, problem.ldc, len(rows), n)
    halves.drain()


def factors(params: Params, rank_id: int) -> tuple[Floats, Floats]:
    """One rank's A and B. They are small integers, so that the product is exact."""
    random = np.random.default_rng([params.data_seed, rank_id])
    a = random.integers(-8, 9, (params.m, params.k), np.int8)
    b = random.integers(-8, 9, (params.batch, params.k, params.n), np.int8)
    return a.astype(np.float32), b.astype(np.float32)


def main(rank: commsim.Rank, plan: Plan) -> Floats:
    """Returns the product, batch by m by n."""
    problem, blocks = plan.problem, plan.params.blocks
    left, right = factors(plan.params, rank.id)
    a, b = rank.to_device(_padded(left, problem.lda), name="a"), rank.to_device(_stored(problem, right), name="b")
    c = rank.empty(problem.c_shape, np.float32)
    if plan.params.handshake:
        workspace = rank.empty(blocks * WORKSPACE_FLOATS, np.float32)
        rank.launch(kernel_with_handshake, problem, a, b, c, workspace, blocks=blocks, kind="mix")
    else:
        rank.launch(kernel, problem, a, b, c, blocks=blocks, kind="cube")
    stored = rank.to_host(c)
    found = stored[..., : problem.m].swapaxes(1, 2) if problem.trans_c else stored[..., : problem.n]
    judge(rank, found, left @ right)
    return found


def summarize(plan: Plan, outputs: list[Floats]) -> dict[str, Any]:
    problem = plan.problem
    return {
        "kernel": problem.kernel,
        "tile": [problem.tile_m, problem.tile_n, problem.tile_k],
        "items": sum(1 for _ in problem.items(0, 1)),
    }


def judge(rank: commsim.Rank, found: Floats, expected: Floats) -> None:
    wrong = np.argwhere(found != expected)
    if len(wrong):
        at = tuple(wrong[0].tolist())
        rank.mismatch(
            "c", f"{len(wrong)} of {found.size} sums are wrong: c{list(at)} is {found[at]}, not {expected[at]}"
        )


def _stored(problem: Matmul, b: Floats) -> Floats:
    """B in its layout."""
    pitch = up(problem.ldb, problem.tile_n) if problem.panel else problem.ldb
    padded = _padded(b.swapaxes(1, 2) if problem.trans_b else b, pitch)
    if problem.panel:
        padded = padded.reshape(problem.batch, problem.k, -1, problem.tile_n).swapaxes(1, 2)
    return _padded(padded.ravel(), padded.size + problem.b_over_read)


def _padded(rows: Floats, pitch: int) -> Floats:
    """With NaN, which would show in any sum that used the padding."""
    padded = np.full((*rows.shape[:-1], pitch), np.nan, np.float32)
    padded[..., : rows.shape[-1]] = rows
    return padded
