"""Runs the C++ kernel next to this file, which has a race.

commsim run -n 4 examples/cpp/job.py            reports the race
FIXED=1 commsim run -n 4 examples/cpp/job.py    compiles the missing barrier in, and is clean
"""

import os
from pathlib import Path

import numpy as np

from commsim import native

kernels = native.load(Path(__file__).with_name("pass_row.cpp"), defines={"FIXED": 1} if "FIXED" in os.environ else {})


def main(rank):
    x = rank.to_device(np.full(64, rank.id, np.float32))
    y = rank.empty(64, np.float32)
    inbox = rank.world.alloc(64, np.float32)
    ready = rank.world.alloc(8, np.int32)
    rank.launch(kernels.pass_row, rank.hccl_context, x, y, inbox, ready)

    sender = (rank.id - 1) % rank.world.size
    if not (rank.to_host(y) == sender).all():
        rank.mismatch("y", f"`y` is not the row of rank {sender}")
