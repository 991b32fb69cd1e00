"""The whole `commsim run` of one MoE layer, with every check on, against its peers' warm calls.

    pip install -e '.[benchmarks]' && python benchmarks/moe.py [ROW ...] [--other PYTHON] [--check ARGUMENTS]

The peers are JAX's Pallas interpreter with its race detector, and MPI with no checks, from `../shared/peers`.
Where they are absent, every row is compared with plain NumPy gathers. `--other` names an interpreter with another
release of commsim, which runs the large row too. `--check` adds a row for `commsim check ARGUMENTS`, built before.
"""

import argparse
import json
import shlex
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
    schedule: str = ""
    """By default, the first order and the further ones."""
    layers: int = 1

    def __str__(self) -> str:
        layers = f", {self.layers} layers" * (self.layers > 1)
        return f"{self.ranks} x {self.tokens} x {self.hidden}, {self.experts}{layers}, {self.schedule or 'default'}"


SMALL, MEDIUM, LARGE = Workload(4, 8, 5120, 160), Workload(8, 32, 7168, 256), Workload(16, 128, 7168, 256)
MANY = Workload(384, 2, 7168, 384, "late")
ROWS = {
    "small": (SMALL, "pallas", SMALL),
    "medium": (MEDIUM, "pallas", MEDIUM),
    "large-early": (LARGE._replace(schedule="early"), "mpi", LARGE),
    "large": (LARGE, "mpi", LARGE),
    "tokens": (MEDIUM._replace(tokens=320), "commsim", MEDIUM),
    "layers": (MEDIUM._replace(layers=10), "commsim", MEDIUM),
    "ranks": (MANY, "mpi", LARGE),
    "most-ranks": (MANY._replace(ranks=768, experts=768), "commsim", MANY),
}


@cache
def simulated(work: Workload, python: str = sys.executable) -> Cost:
    params = {"tokens": work.tokens, "hidden": work.hidden, "experts": work.experts, "layers": work.layers}
    options = [f"--set={key}={value}" for key, value in {**params, "top_k": TOP_K}.items()]
    options += [
        "-n",
        str(work.ranks),
        "--window-bytes",
        str(8 * GIB),
        *["--schedule", work.schedule] * bool(work.schedule),
    ]
    return commsim("run", "moe-small", *options, repeats=3 if work.ranks < 100 else 1, interpreter=python)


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


def compare(cost: Cost, peer: str, peers_work: Workload) -> str:
    if peer == "commsim":
        base = simulated(peers_work)
        times, memory = cost.seconds / base.seconds, cost.peak_bytes / base.peak_bytes
        return f"{times:.1f} x the time and {memory:.1f} x the memory of {peers_work}"
    peer, seconds = (peer, peer_seconds(peer, peers_work)) if PEERS.is_dir() else ("numpy", numpy_seconds(peers_work))
    ratio = cost.seconds / seconds
    verdict = f"{1 / ratio:.1f} x faster than" if ratio < 1 else f"{ratio:.1f} x the time of"
    return f"{verdict} {peer} ({seconds:.2f} s)"


def show(name: object, cost: Cost, verdict: str) -> None:
    print(f"{name!s:44} {cost.seconds:7.2f} s {cost.peak_bytes / GIB:6.2f} GiB   {verdict}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}; by default all")
    parser.add_argument("--other", metavar="PYTHON")
    parser.add_argument("--check", metavar="ARGUMENTS", action="append", default=[])
    options = parser.parse_args()
    for work, peer, peers_work in (ROWS[name] for name in options.rows or ROWS):
        show(work, simulated(work), compare(simulated(work), peer, peers_work))
    if options.other:
        work = ROWS["large-early"][0]
        other = simulated(work, options.other)
        show("the other release", other, f"{other.seconds / simulated(work).seconds:.1f} x the time of {work}")
    for arguments in options.check:
        cost = commsim("check", *shlex.split(arguments), repeats=3, may_find=True)
        show("commsim check", cost, compare(cost, "mpi", LARGE))


if __name__ == "__main__":
    main()
