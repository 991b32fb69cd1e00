"""The kernel: clear the sums, add every product to its sum atomically, and for float16 convert the sums."""

from dataclasses import dataclass

import numpy as np

from commsim import Pointer, cce, reg, simt
from commsim.cce import PIPE_MTE2, PIPE_MTE3, PIPE_V

from .params import Plan

_LANES = reg.VECTOR_REG_WIDTH // 4


@dataclass(frozen=True)
class Operands:
    indices: Pointer
    values: Pointer
    dense: Pointer
    y: Pointer
    sums: Pointer
    """`y` itself, or a float32 workspace if that is float16."""


@simt.simt_vf(launch_bound=2048)
def _accumulate(o: Operands, plan: Plan) -> None:
    """One product a thread. Its number has 64 bits, so that the last step past the end cannot wrap."""
    params, wide = plan.params, o.sums.dtype.type
    first = np.int64(simt.blockIdx.x * simt.blockDim.x + simt.threadIdx.x)
    for item in range(first, plan.nnz * params.p, plan.compute_cores * simt.blockDim.x):
        entry, j = item // params.p, item % params.p
        i, k = np.int64(o.indices[2 * entry]), np.int64(o.indices[2 * entry + 1])
        if params.adjoint_a:
            i, k = k, i
        factor = o.dense[j * params.n + k if params.adjoint_b else k * params.p + j]
        simt.asc_atomic_add(o.sums + (i * params.p + j), wide(o.values[entry]) * wide(factor))


@reg.simd_vf
def _fill_with_zeros(tile: Pointer, count: int) -> None:
    zeros = reg.RegTensor(tile.dtype)
    reg.Duplicate(zeros, 0)
    for at in range(0, count, _LANES):
        mask, count = reg.UpdateMask(tile.dtype, count)
        reg.StoreAlign(tile + at, zeros, mask)


@reg.simd_vf
def _narrow(halves: Pointer, floats: Pointer, count: int) -> None:
    wide, narrow = reg.RegTensor(np.float32), reg.RegTensor(np.float16)
    for at in range(0, count, _LANES):
        mask, count = reg.UpdateMask(np.float32, count)
        reg.LoadAlign(wide, floats + at)
        reg.Cast(narrow, wide, mask)
        reg.StoreAlign(halves + at, narrow, mask, dist=reg.StoreDist.DIST_PACK_B32)


def _own_tiles(plan: Plan) -> list[tuple[int, int]]:
    """Where each of this core's tiles of y starts, and its length."""
    first = cce.get_block_idx() * plan.share
    end = min(first + plan.share, plan.params.m * plan.params.p)
    return [(at, min(plan.tile, end - at)) for at in range(first, end, max(plan.tile, 1))]


def _order(source: cce.Pipe, target: cce.Pipe, event: int) -> None:
    cce.set_flag(source, target, event)
    cce.wait_flag(source, target, event)


def _clear(sums: Pointer, zeros: Pointer, tiles: list[tuple[int, int]]) -> None:
    _fill_with_zeros(zeros, tiles[0][1])
    _order(PIPE_V, PIPE_MTE3, 0)
    for at, count in tiles:
        cce.copy_ubuf_to_gm_align_b32(sums + at, zeros, 0, 1, 4 * count, 0, 0, 0, 0)


def _convert(o: Operands, floats: list[Pointer], tiles: list[tuple[int, int]]) -> None:
    """Two sets of buffers take turns, each under its own event id."""
    halves = [cce.alloc_ub(tiles[0][1], np.float16, name=f"halves{side}") for side in (0, 1)]
    for number, (at, count) in enumerate(tiles):
        side = number % 2
        if number >= 2:
            cce.wait_flag(PIPE_MTE3, PIPE_MTE2, side)  # the tile before last has left both buffers
        cce.copy_gm_to_ubuf_align_b32(floats[side], o.sums + at, 0, 1, 4 * count, 0, 0, 0, 0)
        _order(PIPE_MTE2, PIPE_V, side)
        _narrow(halves[side], floats[side], count)
        _order(PIPE_V, PIPE_MTE3, side)
        cce.copy_ubuf_to_gm_align_b16(o.y + at, halves[side], 0, 1, 2 * count, 0, 0, 0, 0)
        if number + 2 < len(tiles):
            cce.set_flag(PIPE_MTE3, PIPE_MTE2, side)


def kernel(o: Operands, plan: Plan) -> None:
    """A core with no part in a phase still joins its barrier."""
    tiles = _own_tiles(plan)
    buffers = [cce.alloc_ub(plan.tile, o.sums.dtype, name=f"tile{side}") for side in (0, 1)]
    if tiles:
        _clear(o.sums, buffers[0], tiles)
    cce.sync_all()  # every sum is cleared
    if cce.get_block_idx() < plan.compute_cores:
        simt.asc_vf_call(_accumulate, simt.dim3(plan.params.threads), o, plan)
    if o.sums != o.y:
        cce.sync_all()  # every sum is complete
        if tiles:
            _convert(o, buffers, tiles)
