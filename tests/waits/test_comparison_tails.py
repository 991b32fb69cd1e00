"""Kernels that compare eight flags, and load a word that also has the bits of lanes which nothing wrote."""

import numpy as np
import pytest
from kit import kinds
from steps import marks, put, run, sync

import commsim
from commsim import cce


def compare_eight():
    flags, bits = cce.alloc_ub(64, np.int32, name="flags"), cce.alloc_ub(8, np.uint32, name="bits")
    for lane in range(8):
        flags[lane] = 1
    sync(cce.PIPE_S, cce.PIPE_V)
    cce.vcmpvs_eq(bits, flags, 1, 1, 1, 1, 8, 8)
    sync(cce.PIPE_V, cce.PIPE_S)
    return bits


def leading_ones(word):
    return (~word & (word + 1)).bit_length() - 1


@pytest.mark.parametrize(
    ("use", "expected"),
    [
        (lambda word: word & 0xFF == 0xFF, []),
        (lambda word: min(leading_ones(word), 8), []),
        (leading_ones, ["uninitialized"]),
        (lambda word: word == 0xFF or 1 // 0, ["uninitialized"]),
    ],
    ids=["masked", "clamped", "counted", "asserted"],
)
def test_spare_bits_are_an_error_if_they_change_what_the_job_does(use, expected):
    assert kinds(run(lambda w: put(w.out, use(compare_eight()[0])), 1)) == expected


def test_only_the_load_that_uses_them_is_named_also_in_the_saved_run(tmp_path):
    def kernel(w):
        bits = compare_eight()
        put(w.out, bits[0] & 0xFF)  # masked
        put(w.out + 8, bits[0].bit_count())  # counted

    [finding] = run(kernel, 2, out=tmp_path).findings
    assert marks(finding) == ["counted"] and "inverted" in finding.why
    assert [each.message for each in commsim.SavedRun(tmp_path).findings] == [finding.message]
