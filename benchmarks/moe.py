"""The whole `commsim run` of one MoE layer, with every check on, against its peers' warm calls.

    pip install -e '.[benchmarks]' && python benchmarks/moe.py [ROW ...]

The peers are JAX's Pallas interpreter with its race detector, and MPI with no checks, from `../shared/peers`.
Where they are absent, every row is compared with plain NumPy gathers.
"""

import json
import subprocess
import sys
import time
from functools import cache
from typing import NamedTuple

import numpy as np
from measure import GIB, ROOT, Cost, commsim
from ml_dtypes import bfloat16

PEERS = ROOT.parent / "shared" / "peers"
TOP_K = 8


class Workload(NamedTuple):
    ranks: int
    tokens: int
    hidden: int
    experts: int
    schedule: str = "early"

    def __str__(self) -> str:
        return f"{self.ranks} x {self.tokens} x {self.hidden}, {self.experts}, {self.schedule}"


SMALL, MEDIUM, LARGE = Workload(4, 8, 5120, 160), Workload(8, 32, 7168, 256), Workload(16, 128, 7168, 256)
ROWS = {
    "small": (SMALL, "pallas", SMALL),
    "medium": (MEDIUM, "pallas", MEDIUM),
    "large": (LARGE, "mpi", LARGE),
    "tokens": (MEDIUM._replace(tokens=320), "commsim", MEDIUM),
    "ranks": (Workload(384, 2, 7168, 384, "late"), "mpi", LARGE),
    "most-ranks": (Workload(768, 2, 7168, 768, "late"), "mpi", LARGE),
}


@cache
def simulated(work: Workload) -> Cost:
    params = {"tokens": work.tokens, "hidden": work.hidden, "experts": work.experts, "top_k": TOP_K}
    options = [f"--set={key}={value}" for key, value in params.items()]
    options += ["-n", str(work.ranks), "--schedule", work.schedule, "--window-bytes", str(8 * GIB)]
    return commsim("run", "moe-small", *options, repeats=3 if work.ranks < 100 else 1)


@cache
def peer_seconds(peer: str, work: Workload) -> float:
    sizes = {"ranks": work.ranks, "tokens": work.tokens, "hidden": work.hidden, "experts": work.experts, "top-k": TOP_K}
    command = [sys.executable, str(PEERS / f"{peer}_moe.py"), *(f"--{key}={value}" for key, value in sizes.items())]
    done = subprocess.run(command + ["--detect-races"] * (peer == "pallas"), capture_output=True, text=True, check=True)
    return float(json.loads(done.stdout.splitlines()[-1])["warm_seconds"])


@cache
def numpy_seconds(work: Workload) -> float:
    """Sort the rows by expert, send them back, and sum them with their weights."""
    random, tokens = np.random.default_rng(0), work.ranks * work.tokens
    x = random.standard_normal((tokens, work.hidden), np.float32).astype(bfloat16)
    experts, weights = random.integers(work.experts, size=tokens * TOP_K), random.random((tokens, TOP_K), np.float32)
    start = time.perf_counter()
    order = np.argsort(experts, kind="stable")
    returned = x[order // TOP_K][np.argsort(order)].reshape(tokens, TOP_K, -1)
    sum(returned[:, k].astype(np.float32) * weights[:, k, None] for k in range(TOP_K))
    return time.perf_counter() - start


def compare(work: Workload, peer: str, peers_work: Workload) -> str:
    cost = simulated(work)
    if peer == "commsim":
        base = simulated(peers_work)
        ratios = (
            f"{cost.seconds / base.seconds:.1f} x the time and {cost.peak_bytes / base.peak_bytes:.1f} x the memory"
        )
        verdict = f"{ratios} of {peers_work}"
    else:
        peer, seconds = (
            (peer, peer_seconds(peer, peers_work)) if PEERS.is_dir() else ("numpy", numpy_seconds(peers_work))
        )
        ratio = cost.seconds / seconds
        verdict = f"{1 / ratio:.1f} x faster than" if ratio < 1 else f"{ratio:.1f} x the time of"
        verdict += f" {peer} ({seconds:.2f} s)"
    return f"{work!s:32} {cost.seconds:7.2f} s {cost.peak_bytes / GIB:6.2f} GiB   {verdict}"


if __name__ == "__main__":
    for name in sys.argv[1:] or ROWS:
        print(compare(*ROWS[name]), flush=True)
