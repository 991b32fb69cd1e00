"""How long each query of a large saved run takes, and how large its report is.

    python benchmarks/window_log.py [--ranks 64] [--records 1000000] [--keep DIR]

The job is an all-to-all in steps, with one race in it. Each figure is a whole command, start-up included, and
is also given as a multiple of the time that it takes merely to open the run.
"""

import argparse
import tempfile
from pathlib import Path

import measure
import numpy as np

import commsim
from commsim import Pointer, cce
from commsim.cce import EVENT_ID0, PIPE_MTE2, PIPE_MTE3, PIPE_S

ROWS, WIDTH = 8, 128
RECORDS_A_STEP = 2 * ROWS + 2


def sync(first: cce.Pipe, then: cce.Pipe) -> None:
    cce.set_flag(first, then, EVENT_ID0)
    cce.wait_flag(first, then, EVENT_ID0)


def exchange(source: Pointer, inbox: Pointer, ready: Pointer, me: int, ranks: int, steps: int) -> None:
    rows, arrived = cce.alloc_ub(WIDTH, np.float32), cce.alloc_ub(ROWS * WIDTH, np.float32)
    one, seen = cce.alloc_ub(8, np.int32), cce.alloc_ub(8, np.int32)
    for word in range(8):
        one[word] = 1
    cce.copy_gm_to_ubuf(rows, source, 0, 1, WIDTH // 8, 0, 0)
    cce.pipe_barrier(cce.PIPE_ALL)
    for step in range(steps):
        peer = (me + 1 + step % (ranks - 1)) % ranks
        there, here = (cce.map_virtual_addr(inbox, rank) + step * ROWS * WIDTH for rank in (peer, me))
        for row in range(ROWS):
            cce.copy_ubuf_to_gm(there + row * WIDTH, rows, 0, 1, WIDTH // 8, 0, 0)
        if step != steps // 2:  # the race
            cce.pipe_barrier(PIPE_MTE3)
        cce.copy_ubuf_to_gm(cce.map_virtual_addr(ready, peer) + 8 * step, one, 0, 1, 1, 0, 0)
        with cce.polling():
            while True:
                cce.copy_gm_to_ubuf(seen, cce.map_virtual_addr(ready, me) + 8 * step, 0, 1, 1, 0, 0)
                sync(PIPE_MTE2, PIPE_S)
                if seen[0] == 1:
                    break
        for row in range(ROWS):
            cce.copy_gm_to_ubuf(arrived + row * WIDTH, here + row * WIDTH, 0, 1, WIDTH // 8, 0, 0)


def main(rank: commsim.Rank, steps: int) -> None:
    source = rank.to_device(np.full(WIDTH, rank.id, np.float32))
    inbox = rank.world.alloc(steps * ROWS * WIDTH, np.float32)
    ready = rank.world.alloc(8 * steps, np.int32)
    rank.launch(exchange, source, inbox, ready, rank.id, rank.world.size, steps)


def compare(folder: Path) -> None:
    run = commsim.SavedRun(folder)
    pair = [str(site.record) for site in run.findings[0].sites]
    size = (folder / "log.bin").stat().st_size
    print(f"{len(run.records()):,} records of {run.settings.ranks} ranks in {size / 1e6:.0f} MB")
    opening = measure.python("-c", "import sys, commsim; commsim.SavedRun(sys.argv[1])", folder).seconds
    commands = [
        ["log"],
        ["log", "--rank", "1", "--pipe", "MTE3", "--kind", "store"],
        ["log", "--buffer", "inbox", "--bytes", "0:4096"],
        ["log", "--history", "ready[8]"],
        ["log", "--last-writer", "inbox", "--bytes", "5000"],
        ["log", "--finding", "1"],
        ["log", "--debug"],
        ["log", "--why", *pair],
        ["report"],
        ["trace"],
    ]
    for name, *options in commands:
        seconds = measure.commsim(name, folder, *options).seconds
        print(f"{' '.join([name, *options]):44} {seconds:6.2f} s {seconds / opening:5.1f} x opening")
    for name in ("report.html", "trace.json"):
        print(f"{name}: {(folder / name).stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ranks", type=int, default=64)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path, help="save the run here, or use the one that is here")
    wanted = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        out = wanted.keep or Path(scratch)
        if not (out / "result.json").exists():
            count = -(-wanted.records // (wanted.ranks * RECORDS_A_STEP))
            commsim.run(main, wanted.ranks, args=(count,), schedule="late", out=out)
        compare(out)
