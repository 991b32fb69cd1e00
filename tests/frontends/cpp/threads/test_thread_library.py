"""The vendor's library for threads: short vectors, conversions, 16-bit arithmetic and groups."""

from pathlib import Path

import numpy as np
import pytest

import commsim
from commsim import native

ME = np.arange(64)
INPUT = np.float32([0.5, 1.5, 2.5, -2.5, -0.7, 1.0004, 2049, 1e-7, 7e4, -3e9, np.inf, np.nan, *range(244)])
FAULTS = {
    "a_sync_of_too_few": "race",
    "a_skipped_sync": "race",
    "a_race_on_one_groups_word": "race",
    "a_misaligned_vector": "misaligned",
    "a_pair_past_the_end": "out-of-bounds",
}


def run(names):
    kernels = native.load(Path(__file__).with_name("thread_library.cpp"))

    def main(rank):
        out = rank.zeros(64 * 20, np.float32)
        rank.launch(getattr(kernels, names[rank.id]), rank.to_device(INPUT), out)
        return rank.to_host(out).reshape(-1, 64)

    return commsim.run(main, len(names), chip="950", schedule="early", try_fixes=False)


@pytest.fixture(scope="module")
def rows():
    result = run(names := ["vectors", "conversions", "saturation", "arithmetic", "groups", "sums_of_warps"])
    assert not result.findings, str(result)
    return dict(zip(names, result.outputs, strict=True))


def check(rows, *expected):
    for number, (row, each) in enumerate(zip(rows, expected, strict=False)):
        np.testing.assert_array_equal(row, np.float32(each), f"row {number}")


def test_short_vectors(rows):
    other, pairs = INPUT.reshape(64, 4)[::-1], ME + (ME ^ 1)
    check(rows["vectors"], other[:, 0] + 0.5, 4 * other[:, 3] - 2.5, pairs, -pairs, ME.sum(), 63, 4, ME)


def test_conversions(rows):
    inf, nan, most, tiny = np.inf, np.nan, 2**31, 2**-24
    with np.errstate(over="ignore"):
        nearest = INPUT[:12].astype(np.float16)
    check(
        rows["conversions"][:, :12],
        [0, 2, 2, -2, -1, 1, 2049, 0, 7e4, -most, most, 0],
        [1, 2, 3, -3, -1, 1, 2049, 0, 7e4, -most, most, 0],
        [0, 1, 2, -2, 0, 1, 2049, 0, 7e4, -most, most, 0],
        [0, 1, 2, 0, 0, 1, 2049, 0, 7e4, 0, 2 * most, 0],
        np.ceil(INPUT[:12]),
        nearest,
        [0.5, 1.5, 2.5, -2.5, -1434 / 2048, 1, 2048, tiny, inf, -inf, inf, nan],
        [0.5, 1.5, 2.5, -2.5, -1433 / 2048, 1025 / 1024, 2050, 2 * tiny, inf, -inf, inf, nan],
        nearest,
        (INPUT[:12].view(np.uint32) & 0xFFFF0000).view(np.float32),
        [0.5, 1.5, 2.5, -2.5, -1433 / 2048, 1025 / 1024, 2050, tiny, inf, -inf, inf, nan],
        16777218,
        2.0**64 - 2.0**40,
        2050,
        [0, 1, 2, -3, -1, 1, 2048, 0, most, -most, most, 0],
    )


def test_ctrl_decides_whether_a_conversion_saturates(rows):
    check(rows["saturation"], 65504, np.inf, 65504, 65504)


def test_arithmetic(rows):
    root, complex_part = np.sqrt(np.float32(ME)).astype(np.float16), 10 * ME[:20] + 50
    assert rows["arithmetic"][8, :20].tolist() == complex_part.tolist()
    check(rows["arithmetic"], root, np.maximum(2 * ME - 9, 0), ME, 1, 0, 1, 0x1FFFE + (ME < 10), ME < 10)
    inverse_root = 1 / np.sqrt(np.float32(ME + 1))
    check(
        rows["arithmetic"][9:], 290, inverse_root, (-1) ** ME, 7, 0x0501, (ME - 1) // 2, abs(ME - 5) + 1, ME > 1, np.pi
    )


def test_groups(rows):
    first_of_four = np.where(ME < 32, ME // 12 * 12, (ME - 33) // 12 * 12 + 33)
    check(
        rows["groups"], ME, ME // 16, ME % 16 // 4, ME ^ 3, 0b1010, ME // 16 == 1, ME % 16 // 2,
        np.where(ME % 16 < 14, ME + 2, ME), 0b11, np.where(ME % 3, -1, first_of_four), ME % 8,
    )  # fmt: skip


def test_a_tiles_sync_orders_its_lanes(rows):
    assert rows["sums_of_warps"][0, 32] == INPUT[32:64].sum()


def test_faults():
    findings = run([*FAULTS]).findings
    found = {name: {each.kind for each in findings if rank in each.ranks} for rank, name in enumerate(FAULTS)}
    assert found == {name: {kind} for name, kind in FAULTS.items()}
