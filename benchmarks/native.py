"""Cached C++ kernels against their Python versions: python benchmarks/native.py

Each figure is the rank's CPU time for one launch, the least of several.
"""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import commsim
from commsim import Pointer, Rank, cce, native
from commsim.cce import EVENT_ID0, PIPE_MTE2, PIPE_MTE3, PIPE_V

SOURCE = Path(__file__).with_suffix(".cpp")
TILE, ROUNDS, TRIES = 512, 1000, 5


def order(first: cce.Pipe, then: cce.Pipe) -> None:
    cce.set_flag(first, then, EVENT_ID0)
    cce.wait_flag(first, then, EVENT_ID0)


def tiles(x: Pointer, y: Pointer, rounds: int) -> None:
    tile = cce.alloc_ub(TILE, np.float32)
    for turn in range(rounds):
        cce.copy_gm_to_ubuf(tile, x + turn * TILE, 0, 1, TILE // 8, 0, 0)
        order(PIPE_MTE2, PIPE_V)
        cce.vmuls(tile, tile, 2.0, TILE // 64, 1, 1, 8, 8)
        order(PIPE_V, PIPE_MTE3)
        cce.copy_ubuf_to_gm(y + turn * TILE, tile, 0, 1, TILE // 8, 0, 0)
        order(PIPE_MTE3, PIPE_MTE2)


def counted_tiles(x: Pointer, y: Pointer, rounds: int) -> None:
    """The instructions that the Ascend C calls of its C++ version stand for."""
    tile = cce.alloc_ub(TILE, np.float32)
    for turn in range(rounds):
        cce.copy_gm_to_ubuf(tile, x + turn * TILE, 0, 1, TILE // 8, 0, 0)
        order(PIPE_MTE2, PIPE_V)
        cce.set_mask_count()
        cce.set_vector_mask(0, TILE)
        cce.vmuls(tile, tile, 2.0, 1, 1, 1, 8, 8)
        cce.set_mask_norm()
        cce.set_vector_mask(-1, -1)
        order(PIPE_V, PIPE_MTE3)
        cce.copy_ubuf_to_gm(y + turn * TILE, tile, 0, 1, TILE // 8, 0, 0)
        order(PIPE_MTE3, PIPE_MTE2)


def ub_scalars(x: Pointer, y: Pointer, rounds: int) -> None:
    words = cce.alloc_ub(8, np.int32)
    words[0] = 0
    for _ in range(10 * rounds):
        words[0] += 1
    y[0] = words[0]


def gm_scalars(x: Pointer, y: Pointer, rounds: int) -> None:
    for i in range(4 * rounds):
        y[i] = 2 * x[i]


def many_blocks(x: Pointer, y: Pointer, rounds: int) -> None:
    start = cce.get_block_idx() * TILE
    tiles(x + start, y + start, 1)


BLOCKS = {tiles: 1, counted_tiles: 1, ub_scalars: 1, gm_scalars: 1, many_blocks: ROUNDS // 2}
"""With their numbers of blocks."""


def measure(rank: Rank, kernels: native.Module) -> dict[str, tuple[float, float]]:
    x = rank.to_device(np.arange(TILE * ROUNDS, dtype=np.float32))

    def launch(kernel: Callable[..., None], blocks: int) -> tuple[float, bytes]:
        y, start = rank.zeros(TILE * ROUNDS, np.float32), time.process_time()
        rank.launch(kernel, x, y, ROUNDS, blocks=blocks)
        return time.process_time() - start, rank.to_host(y).tobytes()

    seconds = {}
    for kernel, blocks in BLOCKS.items():
        pairs = [(launch(kernel, blocks), launch(getattr(kernels, kernel.__name__), blocks)) for _ in range(TRIES)]
        if any(python[1] != cpp[1] for python, cpp in pairs):
            rank.mismatch(kernel.__name__, "the two versions disagree")
        seconds[kernel.__name__] = (min(python[0] for python, _ in pairs), min(cpp[0] for _, cpp in pairs))
    return seconds


def main() -> None:
    native.load(SOURCE)
    start = time.process_time()
    kernels = native.load(SOURCE)
    print(f"loading from the cache: {1000 * (time.process_time() - start):.1f} ms")
    result = commsim.run(measure, 1, args=(kernels,))
    if not result.ok:
        raise SystemExit(str(result))
    for name, (python, cpp) in result.outputs[0].items():
        print(f"{name:14} Python {1000 * python:6.1f} ms   C++ {1000 * cpp:6.1f} ms   ratio {cpp / python:.2f}")


if __name__ == "__main__":
    main()
