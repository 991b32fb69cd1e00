"""Block copies, byte copies and the atomic mode."""

import ml_dtypes
import numpy as np
import pytest
from harness import clean, drain
from kit import kinds, sources

import commsim
from commsim import cce

SOURCE = (np.arange(2048) % 251 + 1).astype(np.uint8)


def padded(value, dtype, *operands):
    def call(ub, gm):
        cce.set_mov_pad_val(value)
        cce.copy_gm_to_ubuf_align_b16(ub.view(dtype), gm, 0, *operands)

    return call


def placed(*pieces):
    image = np.zeros(2048, np.uint8)
    for at, data in pieces:
        image[at : at + len(data)] = data
    return image


WITH_GAPS = placed((0, SOURCE[:96]), (160, SOURCE[128:224]))
COPIES = {
    "in, with gaps": (lambda ub, gm: cce.copy_gm_to_ubuf(ub, gm, 0, 2, 3, 1, 2), WITH_GAPS),
    "out, with gaps": (lambda ub, gm: cce.copy_ubuf_to_gm(gm, ub, 0, 2, 3, 1, 2), WITH_GAPS),
    "in, flags packed": (
        lambda ub, gm: cce.copy_gm_to_ubuf(ub, gm, 0, 4, 1, 15, 0),
        placed((0, SOURCE.reshape(4, 512)[:, :32].ravel())),
    ),
    "in, no bursts": (lambda ub, gm: cce.copy_gm_to_ubuf(ub + 1, gm + 9999, 0, 0, 1, 15, 0), placed()),
    "out, no length": (lambda ub, gm: cce.copy_ubuf_to_gm_align_b8(gm + 9999, ub, 0, 1, 0, 0, 0, 0, 0), placed()),
    "in, from an odd address": (
        lambda ub, gm: cce.copy_gm_to_ubuf(ub, gm + 3, 0, 1, 1, 0, 0),
        placed((0, SOURCE[3:35])),
    ),
    "in, bytes": (
        lambda ub, gm: cce.copy_gm_to_ubuf_align_b8(ub, gm, 0, 2, 47, 0, 0, 1, 1),
        placed((0, SOURCE[:47]), (47, [SOURCE[0]] * 17), (96, SOURCE[48:95]), (143, [SOURCE[48]] * 17)),
    ),
    "out, bytes": (
        lambda ub, gm: cce.copy_ubuf_to_gm_align_b8(gm, ub, 0, 2, 47, 0, 0, 1, 1),
        placed((0, SOURCE[:47]), (48, SOURCE[96:143])),
    ),
    "in, words as filler": (
        lambda ub, gm: cce.copy_gm_to_ubuf_align_b32(ub, gm + 1, 0, 1, 12, 0, 0, 0, 0),
        placed((0, SOURCE[1:13]), (12, np.tile(SOURCE[1:5], 5))),
    ),
    "in, pads of bits": (
        padded(0x0201, np.int16, 2, 30, 1, 2, 2, 0),
        placed((0, [1, 2] * 64), (2, SOURCE[:30]), (66, SOURCE[32:62])),
    ),
    "in, pads of a float": (padded(1.0, np.float16, 1, 4, 3, 0, 0, 0), placed((0, [0, 0x3C] * 16), (6, SOURCE[:4]))),
}


@pytest.fixture(scope="module")
def destinations():
    """Each starts as zeros, and each source as SOURCE."""

    def main(rank):
        def kernel(call, gm, image):
            ub = cce.alloc_ub(2048, np.uint8)
            cce.copy_gm_to_ubuf(ub, image, 0, 1, 64, 0, 0)
            drain()
            call(ub, gm)
            drain()
            cce.copy_ubuf_to_gm(image, ub, 0, 1, 64, 0, 0)

        results = {}
        for name, (call, _) in COPIES.items():
            is_load = name.startswith("in")
            gm, image = rank.to_device(SOURCE * is_load), rank.to_device(SOURCE * (not is_load))
            rank.launch(kernel, call, gm, image)
            results[name] = rank.to_host(image if is_load else gm)
        return results

    result = commsim.run(main, 1)
    assert result.findings == []
    return result.outputs[0]


@pytest.mark.parametrize("name", COPIES)
def test_a_copy_moves_exactly_its_bytes(destinations, name):
    np.testing.assert_array_equal(destinations[name], COPIES[name][1])


def test_a_copy_within_ub_ignores_the_mask():
    def body(dst, src):
        cce.set_vector_mask(0, 1)
        cce.copy_ubuf_to_ubuf(dst, src, 0, 2, 3, 1, 2)

    [(dst, *_)] = clean((body, placed(), SOURCE))
    np.testing.assert_array_equal(dst, WITH_GAPS)


def test_pads_with_no_value_are_uninitialised():
    def main(rank):
        def kernel(gm):
            ub = cce.alloc_ub(8, np.int32)
            cce.copy_gm_to_ubuf_align_b32(ub, gm, 0, 1, 8, 1, 0, 0, 0)
            drain()
            assert (ub[1], ub[2]) == (0, 0)
            return ub[0]

        rank.launch(kernel, rank.zeros(2, np.int32))

    result = commsim.run(main, 1)
    assert kinds(result) == ["uninitialized"]
    assert "return ub[0]" in sources(result.findings[0])


ATOMICS = [
    (np.int32, ["s32"], [5, 7], [-1, 0], [4, 7]),
    (np.int32, ["add"], [5, 7], [-1, 0], [-1, 0]),
    (np.int32, ["s32", "none"], [5, 7], [-1, 0], [-1, 0]),
    (np.int32, ["max", "s32", "none", "s32"], [5, 7], [6, 0], [6, 7]),
    (np.int32, ["s32", "min"], [5, 7], [6, 0], [5, 0]),
    (np.int32, ["s16"], [0xFFFF, 0], [1, 0], [0, 0]),
    (np.int16, ["s16"], [32767, 1], [1, 1], [-32768, 2]),
    (np.int8, ["s8", "max"], [-3, 1], [-4, 2], [-3, 2]),
    (np.float32, ["f32"], [0.5, 1e-45], [2, 1e-45], [2.5, 3e-45]),
    (np.float16, ["f16"], [2048, 1], [1, 1], [2048, 2]),
    (ml_dtypes.bfloat16, ["bf16", "max", "add"], [1, np.inf], [0.5, 1], [1.5, np.inf]),
]


def test_the_type_switches_atomics_on_and_decides_the_arithmetic():
    def main(rank):
        def kernel(settings, gm, data, by_bytes):
            ub = cce.alloc_ub(32, np.uint8)
            cce.copy_gm_to_ubuf(ub, data, 0, 1, 1, 0, 0)
            drain()
            for setting in settings:
                getattr(cce, f"set_atomic_{setting}")()
            if by_bytes:
                cce.copy_ubuf_to_gm_align_b8(gm, ub, 0, 1, 2 * gm.dtype.itemsize, 0, 0, 0, 0)
            else:
                cce.copy_ubuf_to_gm(gm, ub, 0, 1, 1, 0, 0)
            cce.set_atomic_none()
            cce.set_atomic_add()

        results = []
        for dtype, settings, old, new, _ in ATOMICS:
            for by_bytes in (False, True):
                gm, data = (rank.to_device(np.array([*each, *[0] * 30], dtype)) for each in (old, new))
                rank.launch(kernel, settings, gm, data, by_bytes)
                results.append(rank.to_host(gm, 2).tolist())
        return results

    result = commsim.run(main, 1)
    assert result.findings == []
    assert result.outputs[0] == [np.array(row[-1], row[0]).tolist() for row in ATOMICS for _ in range(2)]


def test_a_queued_copy_keeps_the_mode_of_its_issue():
    def main(rank):
        def kernel(gm):
            ub = cce.alloc_ub(8, np.int32)
            cce.wait_flag(cce.PIPE_V, cce.PIPE_MTE3, 0)
            cce.set_atomic_s32()
            cce.copy_ubuf_to_gm(gm, ub, 0, 1, 1, 0, 0)
            cce.set_atomic_none()
            cce.set_vector_mask(0, 0xFF)
            cce.vector_dup(ub, 2, 1, 1, 1, 8, 8)
            cce.set_flag(cce.PIPE_V, cce.PIPE_MTE3, 0)

        gm = rank.to_device(np.ones(8, np.int32))
        rank.launch(kernel, gm)
        return rank.to_host(gm).tolist()

    result = commsim.run(main, 1)
    assert (result.findings, result.outputs) == ([], [[3] * 8])


def test_scalar_atomic_stores_add_up_and_leave_copies_plain():
    def main(rank):
        def kernel(counter, private):
            cce.set_st_atomic_cfg(cce.ATOMIC_S32, cce.ATOMIC_SUM)
            cce.dcci(counter)
            cce.st_atomic(rank.id + 1, counter)
            cce.dcci(counter)
            cce.dsb(cce.DSB_DDR)
            ub = cce.alloc_ub(1, np.int32)
            ub[0] = 2
            drain()
            cce.copy_ubuf_to_gm_align_b32(private + cce.get_block_idx(), ub, 0, 1, 4, 0, 0, 0, 0)

        counter, private = rank.world.alloc(1, np.int32), rank.to_device(np.int32([5, 5]))
        rank.launch(kernel, cce.map_virtual_addr(counter, 0), private, blocks=2)
        rank.barrier()
        return rank.to_host(counter).tolist() + rank.to_host(private).tolist()

    result = commsim.run(main, 3)
    assert (result.findings, result.outputs) == ([], [[12, 2, 2], [0, 2, 2], [0, 2, 2]])
