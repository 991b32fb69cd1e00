"""What follows from each instruction's definition: it runs in Python and in C++, alike, and only on its chips."""

import ast
import inspect
import pydoc
import re
import string
import warnings
from importlib import import_module

import numpy as np
import pytest
from kit import ROOT

import commsim
from commsim import cce, native
from commsim.diagnostics.faults import entries
from commsim.isa.catalog import definition_of
from commsim.isa.definition import S
from commsim.isa.small_types import name_of

# Those that take pipes or a setting's bits have tests of their own.
WORK = {name: each for name in cce.__all__ if (each := definition_of(getattr(cce, name))) and each.pipe != S}
NUMBERS = {"m": 16, "k": 16, "n": 16, "m_size": 16, "n_size": 16, "dst_stride": 32, "src_stride": 16, "scalar": 2}
NUMBERS |= dict.fromkeys(["repeat", "n_burst", "nd_num", "n_value", "shift", "cmatrix_init_val", "pattern_mode"], 1)
NUMBERS |= {"len_burst": 4, "d_value": 32, "src_d_value": 32, "dst_nz_c0_stride": 1, "dst_nz_n_stride": 4}
NUMBERS |= {"base": 1 << 15}
NUMBERS |= dict.fromkeys(["m_step", "k_step", "x_step", "y_step", "size0", "size1", "size2", "size3", "size4"], 1)
NUMBERS |= dict.fromkeys(["stride_w", "stride_h", "filter_w", "filter_h", "dilation_w", "dilation_h"], 1)
NUMBERS |= {"k_extension": 16, "m_extension": 16, "channels": 16, "count": 64}
# Those that need more settings than these have tests of their own too.
WORK = {
    name: each for name, each in WORK.items() if not re.match("scatter_vnchwconv|mad_mx|vscatter|vcvt$|vmulscvt", name)
}
BYTES = {"bt": 512, "fb": 1024}
CPP_TYPES = {"float16": "half", "bfloat16": "bfloat16_t", "float32": "float", "int4x2": "int4x2_t"}


def operands(name):
    """For each parameter, a number, or the space and the type of a pointer."""
    definition = WORK[name]
    for each in inspect.signature(getattr(cce, name)).parameters.values():
        if each.annotation is commsim.Pointer:
            usual = np.dtype(np.float32 if name.startswith("copy_matrix_cc") else np.float16)
            yield definition.spaces.get(each.name, "ub"), definition.types.get(each.name, [usual])[0]
        elif each.default is each.empty:
            yield NUMBERS.get(each.name, 1 if each.name.endswith("_blk") else 8 if each.name.endswith("_rep") else 0)


def kind_of(name):
    is_cube = set(WORK[name].spaces.values()) - {"gm"} and name != "copy_ubuf_to_cbuf"
    return "cube" if is_cube else "vector"


def of_chip(chip):
    return [name for name, each in WORK.items() if (each.chips == "950") == (chip == "950")]


def python_kernel(name):
    def kernel(gm):
        def make(space, dtype):
            return (gm if space == "gm" else cce.alloc(space, BYTES.get(space, 4096), np.uint8)).view(dtype)

        if cce.is_cube() != (kind_of(name) == "cube"):
            return
        cce.set_nd_para(1)
        cce.set_fmatrix(16 << 16 | 1)
        if "deq" in name:
            cce.set_deqscale(0)
        if "gather" in name:
            cce.alloc_ub(4096, np.uint8, at=NUMBERS["base"])
        getattr(cce, name)(*(make(*each) if isinstance(each, tuple) else each for each in operands(name)))

    return kernel


def cpp_kernel(name):
    def spell(place, space, dtype):
        address = "gm" if space == "gm" else f"get_imm({0 if space in BYTES else 4096 * place})"
        return f"({CPP_TYPES.get(name_of(dtype), name_of(dtype) + '_t')}*){address}"

    words = [spell(n, *each) if isinstance(each, tuple) else str(each) for n, each in enumerate(operands(name))]
    settings = "set_fmatrix(16 << 16 | 1); " + "set_deqscale(0); " * ("deq" in name)
    body = f"if (is_cube() == {int(kind_of(name) == 'cube')}) {{ {settings}{name}({', '.join(words)}); }}"
    return f'extern "C" __global__ __aicore__ void run_{name}(GM_ADDR gm) {{ {body} }}\n'


def errors(kernels, chip):
    """The operands are uninitialised, which does not matter to an instruction that is given valid ones."""

    def main(rank):
        for name, kernel in kernels.items():
            rank.launch(kernel, rank.zeros(4096, np.uint8), kind="mix" if chip == "950" else kind_of(name))

    return [str(each) for each in commsim.run(main, 1, chip=chip).findings if each.kind != "uninitialized"]


@pytest.mark.parametrize("chip", ["A2", "950"])
def test_every_instruction_of_a_pipe_runs_in_python(chip):
    assert len(WORK) > 150
    assert errors({name: python_kernel(name) for name in of_chip(chip)}, chip) == []


def test_every_instruction_of_a_pipe_runs_in_cpp(tmp_path, monkeypatch):
    monkeypatch.setenv("COMMSIM_CACHE", str(tmp_path))
    (tmp_path / "all.cpp").write_text("".join(map(cpp_kernel, WORK)))
    module = native.load(tmp_path / "all.cpp")
    for chip in ("A2", "950"):
        assert errors({name: getattr(module, f"run_{name}") for name in of_chip(chip)}, chip) == []


def test_an_instruction_that_a_chip_lacks_is_refused_by_its_name():
    names = [name for name in WORK if WORK[name].chips == "before 950"]

    def main(rank):
        rank.launch(python_kernel(names[rank.id]), rank.zeros(4096, np.uint8), kind=kind_of(names[rank.id]))

    (finding,) = commsim.run(main, len(names), chip="950").findings
    assert finding.count == len(names) > 1 and finding.message.startswith(f"{names[0]} exists only before")


def test_help_shows_the_operands():
    assert "vadd(dst: " in pydoc.plain(pydoc.render_doc(cce.vadd))
    assert "vcadd(dst: " in pydoc.plain(pydoc.render_doc(cce))


def test_a_call_with_too_few_operands_names_its_instruction():
    [finding] = commsim.run(lambda rank: rank.launch(lambda: cce.vsub(dst=None)), 1).findings
    assert "vsub() missing 9 required positional arguments: 'src0'" in finding.message


def test_computing_in_place_gives_no_warning():
    def kernel(out):
        ub = cce.alloc_ub(64, np.float32)
        cce.vector_dup(ub, 2, 1, 1, 1, 8, 8)
        cce.pipe_barrier(cce.PIPE_V)
        with warnings.catch_warnings(action="error"):
            cce.vmaxs(ub, ub, 3, 1, 1, 1, 8, 8)
        cce.pipe_barrier(cce.PIPE_ALL)
        out.append(ub[63])

    def main(rank):
        rank.launch(kernel, out := [])
        return out

    result = commsim.run(main, 1, schedule="early")
    assert (result.findings, result.outputs) == ([], [[3]])


def engine_source():
    return "".join(path.read_text("utf-8") for path in sorted((ROOT / "engine").rglob("*.*")))


def test_all_that_the_engine_imports_exists():
    """It looks each name up on first use, which for most is in a rare case."""
    source = engine_source()
    wanted = re.findall(r'IMPORTED\("([\w.]+)", "(\w+)"\)', source)
    wanted += [("machine.operand_errors", name) for name in re.findall(r'REFUSE\("(\w+)"', source)]
    assert len(wanted) > 20
    assert [(home, name) for home, name in wanted if not hasattr(import_module(f"commsim.{home}"), name)] == []


def fault_calls():
    for path in sorted((ROOT / "commsim").rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Fault":
                first = node.args[0]
                codes = [first.body, first.orelse] if isinstance(first, ast.IfExp) else [first]
                for code in codes:
                    if isinstance(code, ast.Constant):
                        yield code.value, {each.arg for each in node.keywords}
    for path in sorted((ROOT / "commsim").rglob("*.h")):
        for words in re.findall(
            r'(?:require|engine::report)\([^;"]*"([a-z0-9]+-[a-z0-9 -]+)"', path.read_text("utf-8")
        ):
            code, *facts = words.split()
            yield code, set(facts)
    for code, facts in re.findall(r'\bfail\("([a-z0-9.-]+)"([^;]*);', engine_source()):
        yield code, set(re.findall(r'"(\w+)"_a', facts))


def test_every_fault_gives_the_facts_that_its_words_need():
    lacking = {}
    for code, facts in fault_calls():
        base, _, variant = code.partition(".")
        entry = entries()[base] | (entries()[base][variant] if variant else {})
        texts = [entry["kind"], entry["message"], entry.get("fix", "")]
        fields = [field for text in texts for _, field, _, _ in string.Formatter().parse(text) if field]
        needed = {re.split(r"[.\[]", field)[0] for field in fields}
        if missing := needed - facts - {"instruction", "operand"}:
            lacking[code] = missing
    assert lacking == {}
