"""Multiplies 20 x 32 by 32 x 10 on a cube core, with B stored transposed."""

import numpy as np

import commsim
from commsim import cce
from commsim.cce import EVENT_ID0, PIPE_FIX, PIPE_M, PIPE_MTE1, PIPE_MTE2


def sync(src, dst):
    cce.set_flag(src, dst, EVENT_ID0)
    cce.wait_flag(src, dst, EVENT_ID0)


def multiply(c, a, b_transposed):
    a1, b1 = cce.alloc("l1", 32 * 32, np.float16), cce.alloc("l1", 16 * 32, np.float16)
    a0, b0 = cce.alloc("l0a", 32 * 32, np.float16), cce.alloc("l0b", 16 * 32, np.float16)
    c0 = cce.alloc("l0c", 32 * 16, np.float32)
    cce.copy_gm_to_cbuf_multi_nd2nz_b16(a1, a, 0, 1, 20, 32, 0, 32, 32, 1, 0)
    cce.copy_gm_to_cbuf_multi_nd2nz_b16(b1, b_transposed, 0, 1, 10, 32, 0, 32, 16, 1, 0)
    sync(PIPE_MTE2, PIPE_MTE1)
    for band in range(2):  # from zN to zZ
        cce.load_cbuf_to_ca(a0 + 512 * band, a1, band, 2, 2, 0, 0, False, cce.inc)
    cce.load_cbuf_to_cb(b0, b1, 0, 2, 1, 0, 0, False, cce.inc)
    sync(PIPE_MTE1, PIPE_M)
    cce.mad(c0, a0, b0, 20, 32, 10, 0, False, False, True)
    sync(PIPE_M, PIPE_FIX)
    cce.set_nd_para(1)
    cce.copy_matrix_cc_to_gm(c, c0, 0, 10, 20, 10, 32, 0, cce.NoQuant, 0, False, True)


def main(rank, a, b):
    c = rank.empty((20, 10), np.float32)
    rank.launch(multiply, c, rank.to_device(a), rank.to_device(b.T), kind="cube")
    return rank.to_host(c)


if __name__ == "__main__":
    a, b = np.arange(640, dtype=np.float16).reshape(20, 32), np.eye(32, 10, dtype=np.float16)
    result = commsim.run(main, ranks=1, args=(a, b))
    assert not result.findings and (result.outputs[0] == a @ b).all()
