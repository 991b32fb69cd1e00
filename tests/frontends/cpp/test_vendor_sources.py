"""The vendor's own sources, compiled as they stand."""

import re
from pathlib import Path

import numpy as np
import pytest
from kit import SHARED, needs_shared

import commsim
from commsim import cce, native, tileop

pytestmark = needs_shared
HERE = Path(__file__).parent


def vendor_text(pattern):
    """From the licence comment on."""
    [path] = (SHARED / "seeds").glob(pattern)
    text = path.read_text()
    return text[text.index("/**") :]


def save(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture(scope="module")
def common(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pypto")
    save(folder / "distributed/common.h", vendor_text("*distributed-common.txt"))
    return native.load(HERE / "on_common.cpp", include=[folder])


def in_header(finding):
    """Each site's function, and the first word of its line."""
    assert {Path(site.file).name for site in finding.sites} == {"common.h"}
    return tuple((site.function, re.match(r"\w+", site.source)[0]) for site in finding.sites)


@pytest.mark.parametrize("has_barrier", [True, False])
def test_a_row_needs_its_barrier(common, has_barrier):
    def main(rank):
        x, y = rank.to_device(np.full(64, rank.id, np.float32)), rank.empty(64, np.float32)
        inbox, ready = rank.world.alloc(64, np.float32, name="inbox"), rank.world.alloc(8, np.int32)
        rank.launch(common.pass_row, rank.hccl_context, x, y, inbox, ready, rank.id, (rank.id + 1) % 4, has_barrier)
        return rank.to_host(y)

    result = commsim.explore(main, 4, schedules=3)
    if has_barrier:
        assert result.findings == []
        assert [set(row) for row in result.outputs] == [{3}, {0}, {1}, {2}]
    else:
        [race] = result.findings
        assert race.kind == "race" and "`inbox`" in race.message
        assert race.sites[0].source.endswith("// the row's store")


def exchange_in_python(flags, share, out, me, ranks):
    blocks, totals = cce.alloc_ub(8 * ranks, np.int32), cce.alloc_ub(8, np.int32)
    scratch, block = cce.alloc_ub(tileop.scratch_words(8 * ranks), np.int32), tileop.CopyParams(1, 1, 0, 0)
    tileop.set_atomic_type(np.int32)
    for peer in range(ranks):
        tileop.copy_gm_to_gm(cce.map_virtual_addr(flags, peer) + 128 * me, share, blocks, block, block)
    cce.set_atomic_none()
    tileop.wait_flags(blocks, flags, ranks, scratch)
    out[0] = tileop.gather_mask_and_sum(blocks, ranks, scratch, word=1)
    tileop.cum_sum(totals, blocks, ranks, scratch, word=1)
    for count in range(ranks + 1):
        out[1 + count] = totals[count]
    tileop.clear_flags(scratch, flags, ranks)


def test_the_flag_functions_agree_with_tileop_and_show_their_defects(common):
    def main(rank):
        share, results = rank.to_device(np.array([1, 10 + rank.id, 0, 0, 0, 0, 0, 0], np.int32)), []
        for kernel, first in ((common.exchange, [rank.hccl_context]), (exchange_in_python, [])):
            flags, out = rank.world.alloc((4, 128), np.int32), rank.zeros(6, np.int32)
            rank.launch(kernel, *first, flags, share, out, rank.id, 4)
            results.append([*rank.to_host(out), *rank.to_host(flags)[:, :2].flat])
        return results

    result = commsim.run(main, 4)
    assert result.outputs == [[[46, 0, 10, 21, 33, 46, 0, 10, 0, 11, 0, 12, 0, 13]] * 2] * 4
    errors = [each for each in result.findings if each.severity == "error"]
    clear = ("ClearFlagBuf", "vector_dup")
    assert {(each.rule, in_header(each)) for each in errors} == {
        ("R3", (clear, ("GatherMaskAndSum", "src1"))),
        ("R7", (clear, ("Sum", "vcadd"))),
        ("R4", (("ClearFlagV2", "flag"), ("ClearFlagV2", "copy_ubuf_to_gm"))),
    }


def count_in_python(context, table, floats, out, status, length, wanted):
    words, values, packed = cce.alloc_ub(64, np.int32), cce.alloc_ub(64, np.float32), cce.alloc_ub(64, np.int32)
    scratch = cce.alloc_ub(tileop.scratch_words(64), np.int32)
    cce.copy_gm_to_ubuf(words, table, 0, 1, 8, 0, 0)
    cce.copy_gm_to_ubuf(values, floats, 0, 1, 8, 0, 0)
    out[0] = tileop.calc_occurrences(words, wanted, length)
    out[1] = tileop.calc_occurrences_vector(words, wanted, 8, scratch)
    out[2] = tileop.align_up(length, 32)
    out[3] = int(tileop.map_virtual_addr(context, status, 2, 1))
    out[4] = tileop.vector_sum(values, length, scratch)
    tileop.gather_mask(packed, words, 64, 0x02020202, scratch)
    tileop.dev_win_log(packed, 32, 512)
    tileop.dev_win_log_gm(table, packed, 64, 512 + 32)


def test_the_other_functions_agree_with_tileop_and_are_quiet(common):
    def main(rank):
        table = np.random.default_rng(rank.id).integers(0, 4, 64, np.int32)
        given = rank.to_device(table), rank.to_device(table.astype(np.float32))
        status, results = rank.world.alloc(8, np.int32, window="status"), []
        for offset, kernel in ((0, common.count), (512, count_in_python)):
            out = rank.zeros(5, np.int64)
            rank.launch(kernel, rank.hccl_context, *given, out, status, 50 + rank.id, 2)
            results.append([*rank.to_host(out), *rank.world.read_window("debug", np.int32, 24, offset)])
        return *results, (table[: 50 + rank.id] == 2).sum()

    result = commsim.run(main, 4)
    # The one exception: that function's operands overlap at any count.
    assert {(each.kind, each.sites[0].function) for each in result.findings} == {("invalid", "CalcOccurrencesVector")}
    assert all("overlaps" in each.message for each in result.findings)
    for cpp, python, occurrences in result.outputs:
        assert cpp == python and cpp[0] == occurrences


def test_the_count_overruns_buffers_of_the_shipped_sizes(common):
    lengths = (8, 9, 25, 64)

    def main(rank):
        out = rank.zeros(1, np.int32)
        rank.launch(common.shipped_sizes, rank.to_device(np.arange(64, dtype=np.int32) % 4), out, lengths[rank.id])
        return rank.to_host(out)[0]

    result = commsim.run(main, len(lengths))
    overruns = [each for each in result.findings if each.kind == "out-of-bounds"]
    assert {in_header(each)[0][0] for each in overruns} == {"CalcOccurrencesVector"}
    [of_table] = [each for each in overruns if "tableBuf" in each.message]
    assert of_table.ranks == (1, 2, 3) and of_table.sites[0].source.startswith("vsub(")
    assert {rank for each in overruns if "scratchBuf" in each.message for rank in each.ranks} == {2, 3}
    assert result.outputs == [2, 2, 6, 16]


MATMULS = [
    # kernel and mode, batch, (M, N, K), (lda, ldb, ldc), tiles, cores, floats read past B
    ("N plain", 1, (16, 16, 16), (16, 16, 16), (16, 16, 16), 1, 0),
    ("N plain", 5, (30, 20, 30), (32, 20, 32), (32, 32, 32), 2, 12),
    ("N plain", 3, (40, 300, 40), (48, 300, 304), (48, 256, 48), 2, 212),
    ("N plain", 19, (6, 48, 6), (16, 48, 48), (16, 48, 16), 2, 0),
    ("N plain", 1, (20, 32, 20), (32, 5000, 32), (32, 32, 32), 1, 0),
    ("N plain", 1, (20, 32, 20), (32, 70000, 32), (32, 32, 32), 1, 0),
    ("N panel", 3, (90, 200, 90), (96, 200, 208), (96, 128, 96), 2, 0),
    ("N panel", 9, (32, 64, 32), (32, 64, 64), (32, 64, 32), 2, 0),
    ("N trans_b", 5, (40, 48, 64), (64, 64, 48), (48, 48, 64), 2, 0),
    ("N trans_b", 2, (90, 200, 96), (96, 96, 208), (96, 128, 96), 3, 0),
    ("N trans_b+c", 3, (14, 40, 32), (32, 32, 14), (16, 48, 32), 1, 0),
    ("K plain", 1, (128, 128, 128), (128, 128, 128), (128, 128, 128), 1, 0),
    ("K plain", 3, (162, 150, 162), (192, 150, 150), (96, 128, 96), 2, 106),
    ("K plain", 7, (94, 20, 94), (96, 20, 20), (96, 32, 96), 2, 12),
    ("K panel", 3, (250, 130, 250), (256, 130, 130), (128, 128, 128), 2, 0),
    ("K trans_b", 5, (162, 27, 192), (192, 192, 27), (96, 32, 128), 2, 0),
    ("K trans_b", 2, (98, 140, 128), (128, 128, 140), (112, 128, 128), 3, 0),
    ("K trans_b+c", 5, (162, 27, 192), (192, 192, 162), (96, 32, 128), 2, 0),
    ("K trans_b+c", 2, (100, 150, 300), (304, 304, 100), (64, 128, 128), 2, 0),
]
WRONG_MATMUL = ("N trans_b+c", 3, (40, 50, 64), (64, 64, 40), (48, 64, 64), 1, 0)


def widened(array, width):
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, width - array.shape[-1])])


def multiplies(rank, kernel, mode, batch, sizes, pitches, tiles, cores, over_read):
    (m, n, k), (lda, ldb, ldc), random = sizes, pitches, np.random.default_rng(0)
    a, b = (random.integers(-4, 5, shape).astype(np.float32) for shape in ((m, k), (batch, k, n)))
    stored = widened(b.swapaxes(1, 2) if "trans_b" in mode else b, ldb)
    if "panel" in mode:
        stored = widened(stored, -(-ldb // tiles[1]) * tiles[1]).reshape(batch, k, -1, tiles[1]).swapaxes(1, 2)
    wanted = (a @ b).swapaxes(1, 2) if "+c" in mode else a @ b
    c = rank.zeros((batch, wanted.shape[1], ldc), np.float32)
    inputs = rank.to_device(widened(a, lda)), rank.to_device(widened(stored.ravel(), stored.size + over_read))
    switches = (mode[0] == "K", "panel" in mode, "trans_b" in mode, "+c" in mode)
    rank.launch(kernel, *inputs, c, *switches, batch, *sizes, *pitches, *tiles, blocks=cores, kind="cube")
    return np.array_equal(rank.to_host(c)[..., : wanted.shape[2]], wanted)


def test_the_matmul_kernels_multiply_except_where_they_are_wrong(tmp_path):
    header = save(tmp_path / "a/b/c/d/fft_matmul.h", vendor_text("*fft-matmul.txt"))
    for name in re.findall(r'#include "(\.\./.*)"', header.read_text()):
        save((header.parent / name).resolve(), '#include "kernel_operator.h"\n')
    kernel = native.load(HERE / "on_matmul.cpp", include=[header.parent]).matmul

    result = commsim.run(lambda rank: [multiplies(rank, kernel, *row) for row in ([MATMULS, [WRONG_MATMUL]][rank.id])])
    assert [each.message for each in result.findings if 0 in each.ranks and each.severity == "error"] == []
    assert result.outputs == [[True] * len(MATMULS), [False]]


def test_the_vector_function_adds_bit_for_bit(tmp_path):
    text = vendor_text("*vector-function-add.txt")
    save(tmp_path / "sample.h", text[: text.index("std::tuple<int64_t")])
    entry = """#include "sample.h"
        extern "C" __global__ void add(GM_ADDR x, GM_ADDR y, GM_ADDR z, int64_t total, int64_t share, uint32_t tile) {
            vector_function_add_kernel<float>(x, y, z, total, share, tile);
        }"""
    kernels = native.load(save(tmp_path / "add.cpp", entry))
    x, y = np.random.default_rng(0).uniform(0, 10, (2, 409603)).astype(np.float32)

    def main(rank):
        z, blocks = rank.empty(x.size, np.float32), rank.chip.vector_cores
        given = rank.to_device(x), rank.to_device(y)
        rank.launch(kernels.add, *given, z, x.size, -(-x.size // blocks), 48 * 1024, blocks=blocks)
        return rank.to_host(z)

    result = commsim.run(main, 1, chip="950")
    assert result.findings == []
    assert result.outputs[0].tobytes() == (x + y).tobytes()
