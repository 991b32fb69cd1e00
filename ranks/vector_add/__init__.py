"""z = x + y on the 950's registers. A mask that counts down takes care of each tile's last, partial register."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec import Struct

import commsim
from commsim import Pointer, cce, reg

MOST_ELEMENTS = 1 << 24
LANES = reg.VECTOR_REG_WIDTH // 4
_LEAST_PER_CORE = 1024
_MOST_TILE_BYTES = 48 << 10


class Params(Struct, frozen=True, forbid_unknown_fields=True):
    count: int = 409603
    """The float32 elements that each rank adds."""
    data_seed: int = 0

    def __post_init__(self) -> None:
        if not 1 <= self.count <= MOST_ELEMENTS:
            raise commsim.InputError(f"`count` is {self.count}, but must be from 1 to {MOST_ELEMENTS}")
        if self.data_seed < 0:
            raise commsim.InputError(f"`data_seed` is {self.data_seed}, but must be 0 or more")


@dataclass(frozen=True)
class Plan:
    params: Params
    blocks: int
    block_length: int
    tile_length: int


def prepare(params: Params, setup: commsim.Setup) -> Plan:
    """The sample's tiling: equal shares for as many cores as have enough to do, in tiles of a quarter of UB."""
    blocks = min(setup.chip.vector_cores, -(-params.count // _LEAST_PER_CORE))
    tile_bytes = min(setup.chip.ub // 4, _MOST_TILE_BYTES) // 32 * 32
    return Plan(params, blocks, -(-params.count // blocks), tile_bytes // 4)


@reg.simd_vf
def add(x: Pointer, y: Pointer, z: Pointer, count: int) -> None:
    a, b, total = (reg.RegTensor(np.float32) for _ in range(3))
    for at in range(0, count, LANES):
        mask, count = reg.UpdateMask(np.float32, count)
        reg.LoadAlign(a, x + at)
        reg.LoadAlign(b, y + at)
        reg.Add(total, a, b, mask)
        reg.StoreAlign(z + at, total, mask)


def kernel(x: Pointer, y: Pointer, z: Pointer, plan: Plan) -> None:
    x_tile = cce.alloc_ub(plan.tile_length, np.float32)
    y_tile = cce.alloc_ub(plan.tile_length, np.float32)
    z_tile = cce.alloc_ub(plan.tile_length, np.float32)
    first = cce.get_block_idx() * plan.block_length
    end = min(first + plan.block_length, plan.params.count)
    for at in range(first, end, plan.tile_length):
        count = min(plan.tile_length, end - at)
        cce.copy_gm_to_ubuf_align_b32(x_tile, x + at, 0, 1, 4 * count, 0, 0, 0, 0)
        cce.copy_gm_to_ubuf_align_b32(y_tile, y + at, 0, 1, 4 * count, 0, 0, 0, 0)
        cce.pipe_barrier(cce.PIPE_ALL)
        add(x_tile, y_tile, z_tile, count)
        cce.pipe_barrier(cce.PIPE_ALL)
        cce.copy_ubuf_to_gm_align_b32(z + at, z_tile, 0, 1, 4 * count, 0, 0, 0, 0)
        cce.pipe_barrier(cce.PIPE_ALL)


def main(rank: commsim.Rank, plan: Plan) -> int:
    """Returns how many sums have the right bits."""
    count = plan.params.count
    x, y = 10 * np.random.default_rng([plan.params.data_seed, rank.id]).random((2, count), np.float32)
    z = rank.empty(count, np.float32)
    rank.launch(kernel, rank.to_device(x, name="x"), rank.to_device(y, name="y"), z, plan, blocks=plan.blocks)
    found, expected = rank.to_host(z), x + y
    wrong = np.flatnonzero(found.view(np.uint32) != expected.view(np.uint32))
    if wrong.size:
        at = wrong[0]
        rank.mismatch("z", f"{wrong.size} of {count} sums are wrong: z[{at}] is {found[at]}, not {expected[at]}")
    return count - wrong.size


def summarize(plan: Plan, outputs: list[int]) -> dict[str, Any]:
    return {"elements": plan.params.count, "blocks": plan.blocks, "sums_equal_bit_for_bit": sum(outputs)}
