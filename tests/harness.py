"""Runs many small kernels in one job, since starting a job costs far more than a kernel does."""

import numpy as np

import commsim
from commsim import cce


def drain():
    cce.pipe_barrier(cce.PIPE_ALL)


def count_mode(count):
    cce.set_mask_count()
    cce.set_vector_mask(0, count)


def restore_modes():
    cce.set_mask_norm()
    cce.set_vector_mask(-1, -1)
    cce.set_atomic_none()


def clean(*cases):
    """Each case is `(body, *arrays)`: `body` is given copies of the arrays in UB, and must cause no finding.

    Returns for each case the arrays afterwards, followed by what `body` returned.
    """

    def launch(rank, body, *arrays):
        tensors, returned = [rank.to_device(array) for array in arrays], []

        def kernel():
            buffers = [cce.alloc_ub(array.size, array.dtype) for array in arrays]
            for buffer, tensor, array in zip(buffers, tensors, arrays, strict=True):
                cce.copy_gm_to_ubuf_align_b8(buffer, tensor, 0, 1, array.nbytes, 0, 0, 0, 0)
            drain()
            returned.append(body(*buffers))
            restore_modes()
            drain()
            for buffer, tensor, array in zip(buffers, tensors, arrays, strict=True):
                cce.copy_ubuf_to_gm_align_b8(tensor, buffer, 0, 1, array.nbytes, 0, 0, 0, 0)

        rank.launch(kernel)
        return [*map(rank.to_host, tensors), *returned]

    result = commsim.run(lambda rank: [launch(rank, *case) for case in cases], 1)
    assert result.findings == [], result.findings
    return result.outputs[0]


def findings_by_case(bodies):
    """Runs each body on a rank of its own, with 4 KiB of zeroed f32 in UB and as much in GM."""

    def main(rank):
        def kernel(gm):
            ub = cce.alloc_ub(1024, np.float32)
            cce.vector_dup(ub, 0, 16, 1, 1, 8, 8)
            drain()
            bodies[rank.id](ub, gm)

        gm = rank.zeros(1024, np.float32)
        rank.launch(kernel, gm)

    def is_in(finding, body):
        lines = {line for *_, line in body.__code__.co_lines()}
        frames = [frame for site in finding.sites for frame in (site, *site.callers)]
        return any(frame.file == body.__code__.co_filename and frame.line in lines for frame in frames)

    findings = commsim.run(main, len(bodies), try_fixes=False).findings
    assert all(any(is_in(finding, body) for body in bodies) for finding in findings), findings
    return [[finding for finding in findings if is_in(finding, body)] for body in bodies]
