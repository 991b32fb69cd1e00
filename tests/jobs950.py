"""Runs many small cases in one job on the 950, each on a rank of its own."""

__tracebackhide__ = True

import numpy as np

import commsim
from commsim import cce, simt


def each_on_a_rank(cases, **options):
    """A case is a `main`. Returns the output and the findings of each."""
    cases = list(cases)
    result = commsim.run(
        lambda rank: cases[rank.id](rank), len(cases), **{"chip": "950", "try_fixes": False, **options}
    )
    return [(output, [f for f in result.findings if n in f.ranks]) for n, output in enumerate(result.outputs)]


def in_threads(function, threads, *arrays, blocks=1):
    """A case that runs `function` on copies of the arrays in GM, and returns them."""

    def main(rank):
        pointers = [rank.to_device(array, name=f"array{n}") for n, array in enumerate(arrays)]
        rank.launch(simt.asc_vf_call, function, threads, *pointers, blocks=blocks)
        return [rank.to_host(each) for each in pointers]

    return main


def in_ub(function, *arrays):
    """A case that calls `function` in a kernel, on copies of the arrays in UB, and returns them."""

    def kernel(*tensors):
        buffers = [cce.alloc_ub(array.size, array.dtype, name=f"array{n}") for n, array in enumerate(arrays)]
        for buffer, tensor, array in zip(buffers, tensors, arrays, strict=True):
            cce.copy_gm_to_ubuf_align_b8(buffer, tensor, 0, 1, array.nbytes, 0, 0, 0, 0)
        cce.pipe_barrier(cce.PIPE_ALL)
        function(*buffers)
        cce.pipe_barrier(cce.PIPE_ALL)
        for buffer, tensor, array in zip(buffers, tensors, arrays, strict=True):
            cce.copy_ubuf_to_gm_align_b8(tensor, buffer, 0, 1, array.nbytes, 0, 0, 0, 0)

    def main(rank):
        tensors = [rank.to_device(array) for array in arrays]
        rank.launch(kernel, *tensors)
        return [rank.to_host(each) for each in tensors]

    return main


def clean(cases, **options):
    """The outputs of cases that must have no finding."""
    outcomes = each_on_a_rank(cases, **options)
    found = [str(finding) for _, findings in outcomes for finding in findings]
    assert not found, "\n".join(found)
    return [output for output, _ in outcomes]


def ints(count, dtype=np.int32):
    return np.zeros(count, dtype)


def sync(source, target):
    cce.set_flag(source, target, 0)
    cce.wait_flag(source, target, 0)
