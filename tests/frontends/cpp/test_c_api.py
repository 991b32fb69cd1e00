"""The vendor's C API."""

from pathlib import Path

import numpy as np
import pytest
from frontends.cpp import c_api_rows
from kit import kinds

import commsim
from commsim import native

A, B = np.arange(64, dtype=np.float32), np.full(64, 30, np.float32)
PLACES = {"in_ub": ("910B2", 2), "in_registers": ("950", 1)}


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    source = tmp_path_factory.mktemp("c_api") / "all.cpp"
    source.write_text('#include "c_api.cpp"\n#include "c_api_cube.cpp"\n' + c_api_rows.source())
    return native.load(source, include=[Path(__file__).parent])


def run(kernels, name, is_ordered):
    chip, blocks = PLACES.get(name, ("910B2", 1))

    def main(rank):
        out = rank.zeros(64 * 7, np.float32)
        rank.launch(getattr(kernels, name), rank.to_device(np.append(A, B)), out, is_ordered, blocks=blocks)
        return rank.to_host(out).reshape(-1, 64)

    return commsim.run(main, 1, chip=chip, try_fixes=False)


def test_two_cores_compute_in_ub_and_add_their_results(kernels):
    result = run(kernels, "in_ub", True)
    assert not result.findings, str(result)
    expected = 2 * np.float32([A - B, np.maximum(A, 9), np.sqrt(A), np.full(64, 5), B, A * B])
    assert result.outputs[0].tolist() == [*expected.tolist(), [0, 1, 2] + [0] * 61]


def test_registers(kernels):
    result = run(kernels, "in_registers", True)
    assert not result.findings, str(result)
    expected = np.where(A < 60, [2 * (A + B), np.where((A > 30) & (A < 40), A, -1)], 0)
    assert result.outputs[0][:2].tolist() == expected.tolist()


@pytest.mark.parametrize("name", PLACES)
def test_nothing_is_synchronised_automatically(kernels, name):
    assert set(kinds(run(kernels, name, False))) == {"race"}


def test_a_preloaded_line_is_stale_until_it_is_dropped(kernels):
    assert [run(kernels, "through_the_cache", each).outputs[0][0, 0] for each in (True, False)] == [7, 0]


def test_each_call_in_ub_computes_what_its_name_says(kernels):
    def main(rank):
        rank.launch(kernels.rows, data := rank.to_device(c_api_rows.data()))
        return rank.to_host(data)[:, 0]

    result = commsim.run(main, 1, schedule="early", try_fixes=False)
    assert not result.findings, str(result)
    wrong = []
    for row, found in zip(c_api_rows.ROWS, result.outputs[0], strict=True):
        expected, is_rough = np.float64(row.expected), row.call.startswith(("asc_rcp", "asc_rsqrt"))
        found = found.view(c_api_rows.TYPES[row.out])[: len(expected)].astype(np.float64)
        tolerance = 1e-2 if is_rough else 0 if (expected % 1 == 0).all() else 1e-6
        wrong += [(row.call, found)] * (not np.allclose(found, expected, tolerance, 0))
    assert not wrong


LEFT, RIGHT = np.random.default_rng(0).integers(-4, 5, (2, 32, 32)).astype(np.float16)
PRODUCT, BIAS = np.float32(LEFT) @ RIGHT, np.arange(32, dtype=np.float32)


def on_cube(kernels, name, chip, kind="cube"):
    def main(rank):
        out = rank.zeros((7, 32, 32), np.float32)
        rank.launch(getattr(kernels, name), *map(rank.to_device, (LEFT, RIGHT, BIAS)), out, kind=kind)
        return rank.to_host(out)

    return commsim.run(main, 1, chip=chip, schedule="early", try_fixes=False)


def test_the_cube_before_the_950(kernels):
    result = on_cube(kernels, "cube", "910B2")
    assert not result.findings, str(result)
    product, biased, transposed, ring, of_b, of_a, copies = result.outputs[0]
    assert (product == PRODUCT).all() and (biased == PRODUCT + BIAS).all() and (transposed == LEFT.T @ RIGHT.T).all()
    read = LEFT[:, :16].sum(1)  # the map has 31 rows and a pad, so its second group is line 31 and then those from 0
    assert (ring[:, 0] == [*(read + np.roll(read, 1))[:31], 2 * 32]).all()
    assert (of_b == 3 * RIGHT.reshape(2, 32, 16).sum((0, 2))).all()
    assert (LEFT.reshape(2, 2, 16, 16).sum((1, 3)).ravel() == of_a.T).all()
    moved = [*LEFT.flat[256:512], *RIGHT.flat[:128], *RIGHT.flat[256:384], *[5] * 512]
    assert copies.view(np.float16).ravel()[:1024].tolist() == moved


def test_products_of_4_bits_and_of_a_sparse_matrix(kernels):
    result = on_cube(kernels, "of_small_integers", "910B2")
    assert not result.findings, str(result)
    assert result.outputs[0].view(np.int32).ravel()[:512].tolist() == [64] * 256 + [32] * 256


def test_the_cube_of_the_950(kernels):
    result = on_cube(kernels, "cube_of_950", "950")
    assert not result.findings, str(result)
    in_groups = PRODUCT.reshape(32, 2, 16).swapaxes(0, 1).reshape(32, 32)
    expected = [PRODUCT, PRODUCT.T, in_groups, 2 * PRODUCT, 3 * PRODUCT, PRODUCT + BIAS, LEFT.T @ RIGHT.T]
    assert [(found == each).all() for found, each in zip(result.outputs[0], expected, strict=True)] == [True] * 7


def test_a_scaled_product_reaches_a_vector_core(kernels):
    result = on_cube(kernels, "scaled_into_ub", "950", "mix")
    assert not result.findings, str(result)
    assert set(result.outputs[0].view(np.float16).ravel()[:512]) == {64 * 2 * 2 * 2}


@pytest.mark.parametrize(
    ("name", "chip", "words"),
    [("starts_past_the_ring", "910B2", "L1's boundary is 1024"), ("has_no_layout", "950", "asc_set_gm2l1_nz_para")],
)
def test_a_wrong_setting_is_named(kernels, name, chip, words):
    result = on_cube(kernels, name, chip)
    assert kinds(result) == ["invalid"] and words in str(result)


def test_a_register_is_dumped_from_a_tensor_in_the_reserved_end_of_ub(kernels, capfd):
    [warning] = on_cube(kernels, "dumps", "950", "vector").findings
    assert (warning.severity, "`last` ends at byte 262144" in warning.message) == ("warning", True)
    shown = [line.partition(": ")[2] for line in capfd.readouterr().out.splitlines()]
    assert shown == ["register = 0.0 1.0 2.0", "register = 0.0"]
