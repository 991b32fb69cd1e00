"""Runs a table of Ascend C statements, each on arrays of its own, as one source and one job.

An array's name says where the statement finds it. `g...` is a GlobalTensor. `r...` is a register, and the statement
then runs in a vector function that has the mask `all`. Any other name is a tensor in UB, with its address in `name_p`.
"""

from typing import NamedTuple

import numpy as np
from kit import kinds

import commsim
from commsim import native
from commsim.isa.small_types import name_of

TYPES = {"float16": "half", "bfloat16": "bfloat16_t", "float32": "float", "float8_e4m3fn": "fp8_e4m3fn_t"}
TYPES |= {"float8_e5m2": "fp8_e5m2_t", "float8_e8m0fnu": "fp8_e8m0_t", "int4x2": "int4b_t"}
PRELUDE = """#include "kernel_operator.h"
using namespace AscendC;
using P = TPosition;
void Sync() { PipeBarrier<PIPE_ALL>(); }
template <typename T> GlobalTensor<T> Gm(GM_ADDR at) { GlobalTensor<T> g; g.SetGlobalBuffer((__gm__ T*)at); return g; }
template <typename T> LocalTensor<T> At(P where, uint32_t address = 0) { return {where, address, 8192 / sizeof(T)}; }
LocalTensor<uint8_t> In(TPipe& pipe, GM_ADDR at, uint32_t bytes)
{
    TBuf<> buffer;
    pipe.InitBuffer(buffer, bytes);
    DataCopy(buffer.Get<uint8_t>(), Gm<uint8_t>(at), bytes);
    Sync();
    return buffer.Get<uint8_t>();
}
void Out(GM_ADDR at, LocalTensor<uint8_t> from) { Sync(); DataCopy(Gm<uint8_t>(at), from, from.GetSize()); }
"""


class Gives(NamedTuple):
    """An array that a statement must leave with these values. It starts as `start`, or as zeros."""

    values: np.ndarray
    start: np.ndarray | None = None
    rtol: float = 0


class Case:
    def __init__(self, code, *, kind="vector", finds=(), **arrays):
        self.code, self.kind, self.finds = code, kind, list(finds)
        self.expected = {name: each for name, each in arrays.items() if isinstance(each, Gives)}
        self.arrays = arrays | {
            name: np.zeros_like(each.values) if each.start is None else each.start
            for name, each in self.expected.items()
        }
        sizes = [-(-each.nbytes // 32) * 32 for each in self.arrays.values()]
        self.places = dict(zip(self.arrays, zip(np.cumsum([0, *sizes]), sizes, strict=False), strict=False))
        self.memory = np.zeros(sum(sizes) + 32, np.uint8)
        for name, (start, _) in self.places.items():
            data = np.frombuffer(self.arrays[name].tobytes(), np.uint8)
            self.memory[start : start + len(data)] = data

    def source(self, number):
        before, loads, stores, after = [], [], [], []
        for name, (start, size) in self.places.items():
            element = name_of(self.arrays[name].dtype)
            element = TYPES.get(element, f"{element}_t")
            if name[0] == "g":
                before.append(f"auto {name} = Gm<{element}>(gm + {start});")
                continue
            tensor = name + "_t" * (name[0] == "r")
            before.append(f"auto {name}_b = In(pipe, gm + {start}, {size});")
            before.append(f"auto {tensor} = {name}_b.ReinterpretCast<{element}>();")
            before.append(f"auto {name}_p = (__ubuf__ {element}*){tensor}.GetPhyAddr();")
            after += [f"Out(gm + {start}, {name}_b);"] * (name in self.expected)
            if name[0] == "r":
                loads.append(f"RegTensor<{element}> {name}; LoadAlign({name}, {name}_p);")
                stores += [f"StoreAlign({name}_p, {name}, all);"] * (name in self.expected)
        body = self.code + ";"
        if loads:
            barrier = "LocalMemBar<MemType::VEC_LOAD, MemType::VEC_STORE>();"
            work = " ".join(["MaskReg all = CreateMask<uint8_t>();", *loads, body, barrier, *stores])
            body = f"using namespace Reg; __VEC_SCOPE__ {{ {work} }}"
        lines = "\n".join(["TPipe pipe;", *before, body, *after])
        return f'extern "C" __global__ __aicore__ void case_{number}(GM_ADDR gm)\n{{\n{lines}\n}}\n'

    def wrong_arrays(self, memory):
        for name, (values, _, rtol) in self.expected.items():
            found = np.frombuffer(memory, values.dtype, values.size, self.places[name][0]).reshape(values.shape)
            if not (np.allclose(found, values, rtol, 0) if rtol else found.tobytes() == values.tobytes()):
                yield f"{name} is {found.ravel()[:12]}, not {values.ravel()[:12]}"


def check(cases, chip, folder, helpers=""):
    """A case that expects findings gets a job of its own."""
    (folder / "table.cpp").write_text(PRELUDE + helpers + "".join(case.source(n) for n, case in enumerate(cases)))
    module = native.load(folder / "table.cpp", defines={"__NPU_ARCH__": 3510 if chip == "950" else 2201})

    def run(numbers):
        def main(rank):
            memories = [rank.to_device(cases[number].memory) for number in numbers]
            for number, memory in zip(numbers, memories, strict=True):
                rank.launch(getattr(module, f"case_{number}"), memory, kind=cases[number].kind)
            return [rank.to_host(memory) for memory in memories]

        return commsim.run(main, 1, chip=chip)

    clean = [number for number, case in enumerate(cases) if not case.finds]
    result = run(clean)
    found = [str(each) for each in result.findings]
    for number, memory in zip(clean, result.outputs[0] or (), strict=False):
        found += [f"{cases[number].code}: {each}" for each in cases[number].wrong_arrays(memory)]
    for number, case in enumerate(cases):
        if case.finds and kinds(result := run([number])) != case.finds:
            found.append(f"{case.code}: finds {[each.message for each in result.findings]}")
    assert not found, "\n".join(found)
