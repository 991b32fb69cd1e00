"""Instructions a second from a C++ kernel on 48 cores of one rank: python benchmarks/instructions.py [OTHER_PYTHON]

The time is the rank's CPU time for the launch, the least of three runs. OTHER_PYTHON is an interpreter with another
release of commsim, which then runs the same as the peer.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import commsim
from commsim import native

CORES, TILES, TILE = 48, 400, 512


def main(rank: commsim.Rank) -> None:
    kernels = native.load(Path(__file__).with_suffix(".cpp"))
    values = np.arange(CORES * TILES * TILE, dtype=np.float32)
    x, y, start = rank.to_device(values), rank.empty(len(values), np.float32), time.process_time()
    rank.launch(kernels.triple, x, y, TILES, blocks=CORES)
    print(time.process_time() - start)
    if not np.array_equal(rank.to_host(y), 2 * values + values):
        rank.mismatch("y", "it is not three times x")


def rate(python: str) -> float:
    command = [python, "-P", "-m", "commsim", "run", __file__, "-n", "1", "--schedule", "early", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return float(json.loads(done.stdout)["statistics"]["instructions"] / float(done.stderr.split()[0]))


if __name__ == "__main__":
    own, *others = (max(rate(python) for _ in range(3)) for python in [sys.executable, *sys.argv[1:]])
    print(f"{own:,.0f} instructions a second")
    for python, other in zip(sys.argv[1:], others, strict=True):
        print(f"{own / other:.1f} times the {other:,.0f} of {python}")
