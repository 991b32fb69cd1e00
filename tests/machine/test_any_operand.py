"""No operand that a kernel can give crashes the engine. Each is either run, or refused with a fault."""

import gc
import inspect
from collections import Counter
from random import Random

import numpy as np
import pytest

import commsim
from commsim import cce, native
from commsim.errors import Fault

EDGES = [
    sign * (1 << bits) + step
    for bits in (8, 12, 16, 25, 31, 32, 61, 63, 64, 99)
    for sign in (1, -1)
    for step in (0, -1)
]
ODDITIES = [None, 1.5, float("nan"), "1", b"", [1], np.float32(2), np.uint64(2**64 - 1), True, 10**40]
COPIES = [name for name in vars(cce) if name.startswith(("copy_gm_to_ubuf", "copy_ubuf_to_")) and "v2" not in name]
OTHERS = "vadd vmuls vaxpy vector_dup vcopy vshr vconv_bf162f32 vconv_f322bf16a vconv_f162s4 vcadd vsel vtranspose dcci"
SETTINGS = "set_vector_mask set_mask_count set_mask_norm pipe_barrier set_mov_pad_val set_atomic_f32 set_atomic_none"
TYPES = ["float32", "float32", "float16", "bf16", "int32", "uint8", "int64", "complex128"]


def scramble(seed, gm, window):
    random, outcomes = Random(seed), Counter()
    ub = cce.alloc_ub(16384, np.float32)
    homes = [ub] * 4 + [gm, gm, window, cce.map_virtual_addr(window, cce.get_rank_id())]
    cce.vector_dup(ub, 1, 200, 1, 1, 8, 8)

    def number():
        return random.choice(random.choices([[0, 1, 1, 2, 4, 8, 32], EDGES, ODDITIES], [30, 2, 1])[0])

    def pointer(name):
        offset = random.choice(random.choices([[0, 8, 64, 1024, 16376], [-8, 1, 16384], EDGES[:-4]], [10, 1, 1])[0])
        home = random.choice(homes) if "gm" in name or random.random() < 0.1 else ub
        return (home + offset).view(dtype) if random.random() < 0.98 else number()

    def flag_pair(*operands):
        cce.set_flag(*operands)
        cce.wait_flag(*operands)

    def call(name):
        if name == "flags":
            return flag_pair(number(), number(), number())
        if name in ("load", "store"):
            home = random.choice(homes).view(dtype)
            return home[number()] if name == "load" else home.__setitem__(number(), number())
        kinds = [each.annotation for each in inspect.signature(getattr(cce, name)).parameters.values()]
        return getattr(cce, name)(*(pointer(name) if kind is commsim.Pointer else number() for kind in kinds))

    for name in [*COPIES, *OTHERS.split(), *SETTINGS.split(), "flags", "load", "store"] * 60:
        dtype = random.choice(TYPES)
        try:
            call(name)
            outcomes["ran"] += 1
        except Fault as fault:
            outcomes[fault.code] += 1
        except TypeError:  # as Python refuses a list for a number
            outcomes["mistyped"] += 1
        cce.dcci(gm, cce.ENTIRE_DATA_CACHE)
        cce.pipe_barrier(cce.PIPE_ALL)
    return outcomes


def test_python_operands():
    def main(rank):
        found, gm, window = [], rank.zeros(16384, np.float32), rank.world.alloc(16384, np.float32)
        rank.launch(lambda: found.append(scramble(rank.id, gm, window)))
        return found[0]

    result = commsim.run(main, 2, schedule="early", try_fixes=False)
    assert [each for each in result.findings if each.kind == "crash"] == []
    for outcomes in result.outputs:
        assert outcomes["ran"] > 300
        assert {"field-range", "not-an-integer", "not-a-pointer", "out-of-bounds", "misaligned"} <= outcomes.keys()


WILD = [
    "copy_gm_to_ubuf(ub, (__gm__ float*)~0ULL, 0, 1, 1, 0, 0)",
    "copy_gm_to_ubuf(ub + (1LL << 60), gm, 0, 1, 1, 0, 0)",
    "copy_ubuf_to_gm_align_b32(gm, ub, 0, 4095, 4, 0, 0, 0, 0xFFFFFFFF)",
    "copy_gm_to_ubuf_align_b8(ub, gm, 0, 4095, 2097151, 32, 32, 0xFFFFFFFF, 0xFFFFFFFF)",
    "vadd(ub - (1 << 28), ub, ub, 255, 255, 255, 255, 255, 255, 255)",
    "vmuls(ub, ub, 1.0f, ~0ULL, 1, 1, 8, 8)",
    "set_flag((pipe_t)-1, (pipe_t)77, (event_t)-1)",
    "memcpy(gm, gm + 8, ~0ULL - rank)",
    "memset(gm - (1 << 24), 0, 1 << 26)",
    "*(volatile __gm__ int*)(1ULL << 63) = 1",
    "gm[0] = *(volatile __gm__ float*)-4LL",
]


def test_cpp_operands(tmp_path):
    cases = "\n".join(f"    if (rank == {rank}) {statement};" for rank, statement in enumerate(WILD))
    source = tmp_path / "wild.cpp"
    source.write_text(
        '#include <string.h>\nextern "C" __global__ __aicore__ void wild(__gm__ float* gm, int rank) {\n'
        f"    auto* ub = (__ubuf__ float*)get_imm(0);\n{cases}\n}}\n"
    )
    kernel = native.load(source).wild
    result = commsim.run(lambda rank: rank.launch(kernel, rank.zeros(64, np.float32), rank.id), len(WILD))
    assert {each.kind for each in result.findings} == {"out-of-bounds", "invalid"}
    assert sorted(each.sites[0].line for each in result.findings) == [*range(4, 4 + len(WILD))]


def test_a_long_chain_of_results_is_freed():
    """Each sum derives from the one before, back to a load."""

    def kernel(gm):
        ub = cce.alloc_ub(64, np.float32)
        cce.copy_gm_to_ubuf(ub, gm, 0, 1, 8, 0, 0)
        for _ in range(100_000):
            cce.pipe_barrier(cce.PIPE_ALL)
            cce.vadds(ub, ub, 1, 1, 1, 1, 8, 8)
        cce.pipe_barrier(cce.PIPE_ALL)
        gm[0] = ub[0]

    def main(rank):
        rank.launch(kernel, gm := rank.zeros(64, np.float32))
        return rank.to_host(gm)[0]

    result = commsim.run(main, 1, schedule="early")
    assert (result.findings, result.outputs) == ([], [100_000])


@pytest.mark.parametrize("language", ["python", "cpp"])
def test_the_cores_of_ended_launches_are_freed(language, tmp_path):
    source = tmp_path / "touch.cpp"
    source.write_text('extern "C" __global__ __aicore__ void touch(__gm__ float* gm) { volatile float a = gm[0]; }\n')
    kernel = native.load(source).touch if language == "cpp" else lambda gm: gm[0]

    def main(rank):
        gm = rank.zeros(64, np.float32)
        for _ in range(5):
            rank.launch(kernel, gm, blocks=8)
        gc.collect()
        return sum(type(each).__name__ == "Core" for each in gc.get_objects())

    assert 1 <= commsim.run(main, 1, schedule="early").outputs[0] <= 16  # of 41
