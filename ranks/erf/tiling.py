"""How the elements are shared among blocks: the vendor's tiling with its defects, and one without them."""

from dataclasses import dataclass, replace
from operator import index
from typing import NamedTuple

import commsim

REPEAT_BYTES, GM_ALIGNMENT = 256, 512
_MOST_SINGLE_BUFFERED = 262144
_PING_PONG_TILE = 6144
_SINGLE_TILES = ((2048, 512), (20480, 1024), (61440, 2048), (122880, 4096), (_MOST_SINGLE_BUFFERED, 6656))
"""The most elements for each length of tile."""
_SYSTEM_WORKSPACE = 16 << 20
_U32, _U64 = 1 << 32, 1 << 64


class Share(NamedTuple):
    """One block's elements."""

    first: int
    length: int


@dataclass(frozen=True)
class Tiling:
    tile: int
    shares: tuple[Share, ...]
    is_double_buffered: bool


@dataclass(frozen=True)
class UpstreamTiling:
    """The vendor's tiling data, under its own names. If `status` is `failed`, every result is 0."""

    input_num: int
    dtype_bytes: int
    core_num: int
    status: str = "failed"
    tiling_key: int = 0
    block_dim: int = 0
    workspace_bytes: int = 0
    small_core_data_num: int = 0
    big_core_data_num: int = 0
    final_big_tile_num: int = 0
    final_small_tile_num: int = 0
    tile_data_num: int = 0
    small_tail_data_num: int = 0
    big_tail_data_num: int = 0


def round_up(value: int, unit: int) -> int:
    return value + -value % unit


def _single_tile(count: int) -> int:
    return next(tile for most, tile in _SINGLE_TILES if count <= most)


def safe_tiling(count: int, itemsize: int, cores: int) -> Tiling:
    """Shares that cover the elements exactly. None is empty, each starts on 512 bytes, and each has a core."""
    if count <= _MOST_SINGLE_BUFFERED and count <= (tile := _single_tile(count)) * cores:
        return Tiling(tile, tuple(Share(at, min(tile, count - at)) for at in range(0, count, tile)), False)
    unit, blocks = GM_ALIGNMENT // itemsize, min(cores, -(-count // (2 * _PING_PONG_TILE)))
    units = -(-count // unit)
    edges = [min(units * block // blocks * unit, count) for block in range(blocks + 1)]
    return Tiling(_PING_PONG_TILE, tuple(Share(edges[i], edges[i + 1] - edges[i]) for i in range(blocks)), True)


def upstream_tiling(input_num: int, dtype_bytes: int, core_num: int) -> UpstreamTiling:
    """What the vendor's host code computes, wrap-arounds included, given 16 MiB of system workspace.

    It has these defects, which commsim's own tiling lacks. The first hides the next two.

    - The double-buffered kernel never recognises its last block, which takes the big share too, as with 262145
      elements.
    - The last share underflows from 50 cores on for 16-bit types, and from 98 for float32, as in `(614401, 2, 50)`.
    - A last share of 0 gives 2^32 - 1 tiles, as in `(614529, 2, 50)`.
    - The single-tile kernel can get more blocks than there are cores, as in `(262144, 4, 8)`.
    - Lengths are rounded up to 256 bytes, past the end of an unpadded tensor.
    """
    count, size, cores = index(input_num), index(dtype_bytes), index(core_num)
    if not 0 <= count < 1 << 63:
        raise commsim.InputError(f"`input_num` is {count}, but a tensor has 0 to {(1 << 63) - 1} elements")
    failed = UpstreamTiling(count, size, cores)
    if not count or cores <= 0 or not 0 < size <= REPEAT_BYTES:
        return failed
    padded, unit = round_up(count, REPEAT_BYTES // size), GM_ALIGNMENT // size
    common = replace(failed, status="ok", workspace_bytes=_SYSTEM_WORKSPACE)
    return (_key_0 if count <= _MOST_SINGLE_BUFFERED else _key_1)(common, padded, unit)


def _key_0(common: UpstreamTiling, padded: int, unit: int) -> UpstreamTiling:
    tile = round_up(_single_tile(common.input_num), unit)
    blocks = -(-common.input_num // tile)
    tile = padded if blocks == 1 else tile
    return replace(
        common,
        block_dim=blocks,
        big_core_data_num=tile,
        final_big_tile_num=1,
        tile_data_num=tile,
        big_tail_data_num=padded - (blocks - 1) * tile,
    )


def _key_1(common: UpstreamTiling, padded: int, unit: int) -> UpstreamTiling:
    blocks = min(-(-common.input_num // (2 * _PING_PONG_TILE)), common.core_num)
    big = round_up(-(-common.input_num // blocks), unit)
    small = (padded - (blocks - 1) * big) % _U64
    (big_tiles, big_tail), (small_tiles, small_tail) = _tiles_and_tail(big), _tiles_and_tail(small)
    return replace(
        common,
        tiling_key=1,
        block_dim=blocks,
        small_core_data_num=small,
        big_core_data_num=big,
        final_big_tile_num=big_tiles,
        final_small_tile_num=small_tiles,
        tile_data_num=_PING_PONG_TILE,
        small_tail_data_num=small_tail,
        big_tail_data_num=big_tail,
    )


def _tiles_and_tail(share: int) -> tuple[int, int]:
    """In 64-bit arithmetic, stored in 32 bits. The correction applies only after a wrap-around."""
    tiles = (share + _PING_PONG_TILE - 1) % _U64 // _PING_PONG_TILE
    if (tiles - 1) * _PING_PONG_TILE % _U64 > share:
        tiles -= 1
    return tiles % _U32, (share - (tiles - 1) * _PING_PONG_TILE) % _U32


def as_upstream_runs(data: UpstreamTiling) -> Tiling:
    """What the vendor's kernels make of their tiling data.

    The double-buffered one compares the wrong number to find its last block, so every block takes the big share.
    """
    lengths = [data.big_core_data_num] * data.block_dim
    if data.tiling_key == 0:
        lengths[-1] = data.big_tail_data_num
    shares = tuple(Share(block * data.big_core_data_num, length) for block, length in enumerate(lengths))
    return Tiling(data.tile_data_num, shares, data.tiling_key == 1)
