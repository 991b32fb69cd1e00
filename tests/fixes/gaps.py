"""Kernels that each lack something, one on each rank. The tests patch a copy of this file."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import commsim.cce as ops
from commsim.cce import EVENT_ID0, PIPE_MTE2, PIPE_MTE3, PIPE_S, PIPE_V

LIBRARY = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("hidden.py"))))


def order(source, target):
    ops.set_flag(source, target, EVENT_ID0)
    ops.wait_flag(source, target, EVENT_ID0)


def store(target, tile):
    ops.copy_ubuf_to_gm(target, tile, 0, 1, 1, 0, 0)


def one_cause(gm, a, b):
    ops.copy_gm_to_ubuf(a, gm, 0, 1, 8, 0, 0)
    ops.vadds(b, a, 1, 1, 1, 1, 8, 8)
    ops.pipe_barrier(PIPE_V)
    ops.vadds(a, a, 1, 1, 1, 1, 8, 8)


def in_condition(gm, a, b):
    a[0] = 0
    order(PIPE_S, PIPE_MTE2)
    while a[0] != 1:
        ops.copy_gm_to_ubuf(a, gm, 0, 1, 1, 0, 0)


def in_elif(gm, a, b):
    ops.copy_gm_to_ubuf(a, gm, 0, 1, 1, 0, 0)
    if gm is None:
        b[0] = 1
    elif a[0]:
        b[0] = 2


def in_long_call(gm, a, b):
    ops.vector_dup(a, 2, 1, 1, 1, 8, 8)
    # This comment stays with its call.
    tuple(
        ops.copy_ubuf_to_gm(gm + 8 * each, a, 0, 1, 1, 0, 0)  # a generator's line
        for each in range(2)
    )


def two_callers(gm, a, b):
    ops.vector_dup(a, 4, 1, 1, 1, 8, 8)
    ops.vector_dup(b, 5, 1, 1, 1, 8, 8)
    order(PIPE_V, PIPE_MTE3)
    store(gm + 8, a)
    store(gm + 8, b)
    store(gm + 16, a)
    store(gm + 16, b)


def other_core(gm, a, b):
    ops.vector_dup(a, 3, 1, 1, 1, 8, 8)
    order(PIPE_V, PIPE_MTE3)
    if ops.get_block_idx() == 1:
        ops.copy_ubuf_to_gm(gm, a, 0, 1, 1, 0, 0)
    if ops.get_block_idx() == 0:
        ops.copy_gm_to_ubuf(b, gm, 0, 1, 1, 0, 0)


def set_twice(gm, a, b):
    ops.set_flag(PIPE_V, PIPE_MTE2, EVENT_ID0)
    ops.set_flag(PIPE_V, PIPE_MTE2, EVENT_ID0)
    ops.wait_flag(PIPE_V, PIPE_MTE2, EVENT_ID0)


def in_shared_helper(gm, a, b):
    ops.copy_gm_to_ubuf(a, gm, 0, 1, 1, 0, 0)
    for row in range(1, 3):
        store(gm + 8 * row, a)


def in_library(gm, a, b):
    LIBRARY.first_of(gm, a)
    LIBRARY.first_of(gm, b)


def no_place_works(gm, a, b):
    return ops.copy_gm_to_ubuf(a, gm, 0, 1, 1, 0, 0), a[0]


KERNELS = [one_cause, in_condition, in_elif, in_long_call, two_callers, other_core, set_twice, in_library]
KERNELS += [in_shared_helper, no_place_works]


def main(rank):
    own = KERNELS[rank.id]

    def kernel():
        own(gm, ops.alloc_ub(64, np.float32), ops.alloc_ub(64, np.float32))

    gm = rank.to_device(np.ones(64, np.float32))
    rank.launch(kernel, blocks=2 if own is other_core else 1)
    print("the host ran")
