"""Ascend C: queues and the flags that they imply, the vector, cube and register calls."""

from pathlib import Path

import numpy as np
import pytest
from kit import kinds

import commsim
from commsim import native


@pytest.fixture(scope="module")
def kernels():
    return native.load(Path(__file__).with_name("ascend_c.cpp"), auto_sync=False)


def marks(result, rank):
    """The comments on the lines of each of a rank's findings."""
    found = [each for each in result.findings if rank in each.ranks]
    return {tuple(site.source.partition("// ")[2] for site in each.sites) for each in found}


def test_queues_order_the_pipes_and_no_more(kernels):
    x, y = np.random.default_rng(0).normal(size=(2, 4096)).astype(np.float16)

    def main(rank):
        z, tiling = rank.empty(x.size, np.float16), rank.to_device(np.array([x.size, 128], np.uint32))
        rank.launch(kernels.add, rank.to_device(x), rank.to_device(y), z, tiling, rank.id, blocks=4)
        return rank.to_host(z)

    result = commsim.run(main, 3)
    assert result.outputs[0].tobytes() == (x + y).tobytes()
    assert set(kinds(result)) == {"race"}
    assert marks(result, 0) == set()
    assert marks(result, 1) == {("sum", "z goes out")}
    assert any("`zQueue`" in each.message for each in result.findings)


def test_vector_calls(kernels):
    a, b = np.random.default_rng(0).integers(-4000, 4000, (2, 256)).astype(np.float32) / 16
    lane = np.arange(256)
    wanted = {
        "Sub": (a - b)[:100],
        "Mul of 40 lanes": a * b * (lane % 64 < 40),
        "Max of odd lanes": np.maximum(a, b) * (lane % 2),
        "Abs, Sqrt": np.sqrt(abs(a)),
        "Muls, Axpy": 2 * a + b / 2,
        "Adds under the kernel's own count": a[:200] + 1,
        "Cast to half": a.astype(np.float16),
        "Cast down": np.floor(a),
        "ReduceSum": [a[:200].sum()],
        "ReduceMax": [a[:200].max()],
        "ReduceMin": [a[:200].min(), a[:200].argmin()],
        "WholeReduceSum": a.reshape(4, 64).sum(axis=1),
        "RepeatReduceSum": [a[:10].sum(), 0, a[64:74].sum()],
        "Sum of short rows": a[:48].reshape(3, 16)[:, :9].sum(axis=1),
        "Sum of long rows": a.reshape(2, 128)[:, :100].sum(axis=1),
        "scalar calls": [2, -1, 61, 59],
        "BlockReduceMax": a.reshape(32, 8).max(axis=1),
        "Compare, Select": np.minimum(a, b),
        "CompareScalar, Select": np.where(a >= 0, a, 9),
        "GatherMask": [*a[1::2], *[0] * 127, 128],
        "CreateVecIndex, Gather": a[1:200:2],
        "Brcb": a[:32].repeat(8),
        "DataCopy": b[:64],
        "DataCopyPad": [7, 7, *a[1:4], 7, 7, 7],
    }

    def main(rank):
        out = rank.empty((len(wanted), 256), np.float32)
        rank.launch(kernels.calls, rank.to_device([a, b]), out)
        return rank.to_host(out)

    result = commsim.run(main, 1)
    assert result.findings == []
    for (name, values), row in zip(wanted.items(), result.outputs[0], strict=True):
        assert row.tolist() == [*map(float, values), *[0] * (256 - len(values))], name


def test_sync_all_orders_atomic_adds(kernels):
    def main(rank):
        out = rank.empty((5, 8), np.int32)
        rank.launch(kernels.total, rank.zeros(8, np.int32), out, rank.id == 0, blocks=5)
        return rank.to_host(out)

    result = commsim.run(main, 2)
    assert (result.outputs[0] == 15).all()
    assert (marks(result, 0), marks(result, 1)) == (set(), {("adds", "reads the total")})


def test_ib_set_orders_what_came_before_it(kernels):
    def main(rank):
        flags, workspace = rank.zeros(32, np.int32), rank.empty((16 << 20) + 3 * 3000 * 4, np.uint8)
        out = rank.empty((3, 8), np.int32)
        rank.launch(kernels.hand_over, flags, workspace, out, 3000, rank.id == 1, blocks=2)
        return rank.to_host(out).tolist() if rank.id == 0 else None

    result = commsim.run(main, 2)
    assert result.outputs[0] == [[1] * 8, [2] * 8, [3] * 8]
    assert (marks(result, 0), marks(result, 1)) == (set(), {("fills", "takes")})


def test_a_mixed_kernel_leaves_each_call_to_its_kind_of_core(kernels):
    a, b = np.random.default_rng(0).integers(-4, 5, (2, 16, 16)).astype(np.float16)

    def main(rank):
        c = rank.empty((16, 16), np.float32)
        rank.launch(kernels.mixed, rank.to_device(a), rank.to_device(b), c, kind="mix")
        return rank.to_host(c)

    result = commsim.run(main, 1)
    assert result.findings == []
    assert (result.outputs[0] == 2 * a @ b.T).all()


def test_each_call_of_a_vector_function_is_checked_by_itself(kernels):
    values = np.arange(-32, 32, dtype=np.float32)

    def main(rank):
        x = rank.to_device(values)
        rank.launch(kernels.registers, x, rank.id == 0)
        return rank.to_host(x)

    result = commsim.run(main, 2, chip="950")
    assert (result.outputs[0] == np.maximum(np.maximum(values, 0) - 1, 0) - 1).all()
    assert (marks(result, 0), marks(result, 1)) == (set(), {("register store", "register load")})


def test_scalar_atomics_return_what_they_found(kernels):
    def main(rank):
        out = rank.zeros((3, 16), np.float32)
        rank.launch(kernels.tickets, rank.to_device(np.int32([-3])), rank.to_device(np.float32([1])), out, blocks=3)
        return rank.to_host(out)[:, 0]

    result = commsim.run(main, 1, chip="950")
    assert (result.findings, sorted(result.outputs[0])) == ([], [1, 1.5, 2])


def test_misused_buffers_are_reported_at_the_user_s_line(kernels):
    result = commsim.run(lambda rank: rank.launch(kernels.misuse, None, rank.id), 6)
    lines = ["no buffer left", "nothing queued", "not its tensor", "in the next buffer", "UB is full"]
    assert [marks(result, rank) for rank in range(6)] == [*({(line,)} for line in lines), set()]
    assert kinds(result) == ["invalid"] * 3 + ["out-of-bounds"] * 2
    assert any("first[32:36]" in each.message for each in result.findings)


UNSYNCHRONISED = """#include "kernel_operator.h"
using namespace AscendC;
extern "C" __global__ __aicore__ void scale(__gm__ float* address) {
    GlobalTensor<float> x;
    x.SetGlobalBuffer(address);
    LocalTensor<float> a(TPosition::VECCALC, 0, 8), b(TPosition::VECCALC, 32, 8);
    DataCopy(a, x, 8); // in
    Duplicate(b, a.GetValue(0), 8); // fill
    Mul(b, b, b, 8); // square
    DataCopy(x[8], b, 8); // square out
    a.SetValue(1, 5); // set
    DataCopy(x[16], a, 8); // set out
}"""


def test_auto_sync_supplies_what_the_vendor_s_does(tmp_path):
    (tmp_path / "scale.cpp").write_text(UNSYNCHRONISED)
    both = [native.load(tmp_path / "scale.cpp"), native.load(tmp_path / "scale.cpp", auto_sync=False)]
    result = commsim.run(lambda rank: rank.launch(both[rank.id].scale, rank.zeros(24, np.float32)), 2)
    assert marks(result, 0) == {("fill", "square out"), ("square", "square out")}
    assert marks(result, 1) >= {("in", "fill"), ("fill", "square"), ("square", "square out"), ("set", "set out")}


OFFSETS = """#include "kernel_operator.h"
using namespace AscendC;
struct Wide { int32_t words[100]; };
extern "C" __global__ __aicore__ void offsets(__gm__ int32_t* out, __gm__ int32_t* absent, int which) {
    GlobalTensor<int32_t> gm, unset;
    gm.SetGlobalBuffer(out);
    if (which == 1) *absent = 1; // null pointer
    if (which == 2) unset.SetValue(0, 1); // null tensor
    TPipe pipe;
    TBuf<> first, second;
    pipe.InitBuffer(first, 64);
    pipe.InitBuffer(second, 64);
    const uint64_t offset = second.Get<int32_t>().GetPhyAddr();
    auto* row = (__ubuf__ int32_t*)offset;
    auto* start = (__ubuf__ int32_t*)first.Get<int32_t>().GetPhyAddr();
    memset(row, 0, 32);
    start[0] = 0;
    start[0] += 5;
    *(__ubuf__ Wide*)1024 = Wide{{1, 2, 3}};
    *(__ubuf__ Wide*)2048 = *(__ubuf__ Wide*)1024;
    *(__ubuf__ float*)4096 = 2.5f;
    row[0] = offset;
    row[1] = row - start;
    row[2] = *(__ubuf__ int32_t*)0;
    row[3] = ((__ubuf__ Wide*)2048)->words[2];
    row[4] = 2 * *(__ubuf__ float*)get_imm(4096);
    row[5] = second.Get<int32_t>()[8].address_.bufferAddr;
    LocalTensor<int32_t> placed = first.Get<int32_t>();
    placed.address_.bufferAddr = offset;
    placed(6) = 9;
    DataCopy(gm, placed, 8);
    if (which == 3) copy_ubuf_to_gm(out + 8, start + 8, 0, 1, 2, 0, 0); // past its buffer
}"""


def test_a_local_pointer_is_its_offset(tmp_path):
    (tmp_path / "offsets.cpp").write_text("#include <cstring>\n" + OFFSETS)
    kernel = native.load(tmp_path / "offsets.cpp").offsets

    def main(rank):
        out = rank.zeros(32, np.int32)
        rank.launch(kernel, out, None if rank.id == 1 else out, rank.id)
        return rank.to_host(out, 8).tolist()

    result = commsim.run(main, 4)
    assert result.outputs[0] == [64, 16, 5, 3, 5, 96, 9, 0]
    wrong = {each.sites[0].source.partition("// ")[2] for each in result.findings if each.kind == "out-of-bounds"}
    assert (marks(result, 0), wrong) == (set(), {"null pointer", "null tensor", "past its buffer"})
