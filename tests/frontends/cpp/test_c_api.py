"""The vendor's C API, on a vector core."""

from pathlib import Path

import numpy as np
import pytest
from kit import kinds

import commsim
from commsim import native

A, B = np.arange(64, dtype=np.float32), np.full(64, 30, np.float32)
PLACES = {"in_ub": ("910B2", 2), "in_registers": ("950", 1)}


def run(name, is_ordered):
    kernels, (chip, blocks) = native.load(Path(__file__).with_name("c_api.cpp")), PLACES[name]

    def main(rank):
        out = rank.zeros(64 * 7, np.float32)
        rank.launch(getattr(kernels, name), rank.to_device(np.append(A, B)), out, is_ordered, blocks=blocks)
        return rank.to_host(out).reshape(-1, 64)

    return commsim.run(main, 1, chip=chip, try_fixes=False)


def test_two_cores_compute_in_ub_and_add_their_results():
    result = run("in_ub", True)
    assert not result.findings, str(result)
    expected = 2 * np.float32([A - B, np.maximum(A, 9), np.sqrt(A), np.full(64, 5), B, A * B])
    assert result.outputs[0].tolist() == [*expected.tolist(), [0, 1, 2] + [0] * 61]


def test_registers():
    result = run("in_registers", True)
    assert not result.findings, str(result)
    expected = np.where(A < 60, [2 * (A + B), np.where((A > 30) & (A < 40), A, -1)], 0)
    assert result.outputs[0][:2].tolist() == expected.tolist()


@pytest.mark.parametrize("name", PLACES)
def test_nothing_is_synchronised_automatically(name):
    assert set(kinds(run(name, False))) == {"race"}
