"""Masks and the atomic mode outlive a launch, and using one that an earlier kernel left is a finding."""

import numpy as np
import pytest
from harness import drain, restore_modes

import commsim
from commsim import cce


def leaves_mask():
    cce.set_vector_mask(0, 3)  # left


def leaves_count_mode():
    cce.set_mask_count()  # left
    cce.set_vector_mask(0, 4)


def leaves_atomics_on():
    cce.set_atomic_f32()  # left


def leaves_max():
    cce.set_atomic_max()  # left


def fill(out, restores, is_atomic):
    row = cce.alloc_ub(8, np.float32)
    for lane in range(8):
        row[lane] = 0
    drain()
    if restores:
        restore_modes()
        cce.set_atomic_add()
    if is_atomic:
        cce.set_atomic_f32()
    cce.vector_dup(cce.alloc_ub(64, np.float32, at=row), 2, 1, 1, 1, 8, 8)
    drain()
    cce.copy_ubuf_to_gm(out, row, 0, 1, 1, 0, 0)


LEFT = {leaves_mask: [2, 2, *[0] * 6], leaves_count_mode: [2] * 4 + [0] * 4, leaves_atomics_on: [7] * 8}
LEFT[leaves_max] = [5] * 8


def run(restores, left=tuple(LEFT), try_fixes=False):
    def main(rank):
        earlier, out = left[rank.id], rank.to_device(np.full(8, 5, np.float32))
        rank.launch(earlier)
        rank.launch(drain)  # a kernel that does not use the mode neither reports nor ends it
        rank.launch(fill, out, restores, earlier is leaves_max)
        return rank.to_host(out).tolist()

    return commsim.run(main, len(left), try_fixes=try_fixes)


def test_the_use_is_reported_with_both_lines():
    result = run(restores=False)
    assert result.outputs == list(LEFT.values())
    assert sorted(each.fix for each in result.findings) == [
        f"call cce.{call} first"
        for call in (
            "set_atomic_add()",
            "set_atomic_none()",
            "set_mask_norm(); cce.set_vector_mask(-1, -1)",
            "set_vector_mask(-1, -1)",
        )
    ]
    for use, origin in (each.sites for each in result.findings):
        assert (use.function, origin.source[-6:]) == ("fill", "# left")


@pytest.mark.parametrize("earlier", LEFT)
def test_the_fix_is_tried_at_the_kernels_start(earlier):
    (finding,) = run(False, [earlier], try_fixes=True).findings
    assert (finding.tried, finding.edits[0].line) == (True, fill.__code__.co_firstlineno + 1)


def test_a_kernel_that_sets_what_it_uses_is_quiet():
    result = run(restores=True)
    assert (result.findings, result.outputs) == ([], [[2] * 8] * 3 + [[7] * 8])


@pytest.mark.parametrize("is_restored", [False, True])
def test_a_block_may_get_the_core_of_any_earlier_one(is_restored):
    def main(rank):
        rank.launch(lambda: cce.get_block_idx() == 2 and leaves_mask(), blocks=3)
        rank.launch(restore_modes if is_restored else drain, blocks=3)
        rank.launch(fill, rank.zeros(8, np.float32), False, False)

    found = commsim.run(main, 1, try_fixes=False).findings
    assert [each.fix for each in found] == ["call cce.set_vector_mask(-1, -1) first"] * (not is_restored)
