"""Times a checked lookup in the hash table against a Python dict that looks up the same keys and stacks their rows.

    python benchmarks/hash_table.py [KEYS]

commsim's time is that of the whole `commsim.run`: starting the job, the init operator, inserting every key, and the
analysis. It includes the replays that ask which loads are waits, and the further orders.
"""

import sys
import time

import numpy as np
from commsim.ranks.hash_table import Table
from numpy.typing import NDArray

import commsim

COLUMNS = 16


def look_up(rank: commsim.Rank, keys: NDArray[np.int64]) -> int:
    table = Table(rank, 2 * len(keys), COLUMNS, constant_value=1)
    rows = rank.to_host(table.lookup_or_insert(rank.to_device(keys), len(keys)))
    if not (rows == 1).all():
        rank.mismatch("rows", "a row is not the initial one")
    return int(table.size)


def checked_seconds(keys: NDArray[np.int64]) -> float:
    start = time.perf_counter()
    result = commsim.run(look_up, 1, args=[keys], chip="950")
    if result.findings or result.outputs != [len(keys)]:
        sys.exit(f"the lookup is wrong: {result}")
    return time.perf_counter() - start


def dict_seconds(keys: list[int]) -> float:
    table = dict(zip(keys, np.ones((len(keys), COLUMNS), np.float32), strict=True))
    start = time.perf_counter()
    np.stack([table[key] for key in keys])
    return time.perf_counter() - start


def main(count: int) -> None:
    keys = np.random.default_rng(0).integers(0, 1 << 62, 10 * count)
    peer = min(dict_seconds(keys[:count].tolist()) for _ in range(3))
    small = checked_seconds(keys[:count])
    print(f"{count} keys: {small:.2f} s, {small / peer:.0f} times the dict's {peer:.3f} s")
    large = checked_seconds(keys)
    print(f"{10 * count} keys: {large:.2f} s, {large / small:.1f} times as long")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
