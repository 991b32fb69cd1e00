"""Uses the shipped hash table's operators directly."""

import numpy as np
from commsim.ranks.hash_table import Table, export_entries

import commsim


def main(rank):
    table = Table(rank, bucket_size=8, dim=2, constant_value=0.5)
    table.lookup_or_insert(rank.to_device(np.array([3, 0, 3], np.int64)), 3)
    (entries,) = export_entries([table], "new")
    return rank.to_host(entries.keys).tolist(), rank.to_host(entries.counters).tolist()


if __name__ == "__main__":
    assert commsim.run(main, 1, chip="950").outputs == [([3, 0], [2, 1])]
