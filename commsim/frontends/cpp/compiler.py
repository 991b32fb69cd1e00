"""From a recipe to a shared library, with g++."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ...errors import InputError
from .build_cache import Product, cached, digests, keep
from .build_recipe import HOME, Recipe, contents, digest_of, own_digest, toolchain, write_forwards
from .compiler_output import compile_error, link_error, undeclared_name
from .declarations import generated_headers
from .dialect import KEEP_SPACES, needs_rewriting, rewritten
from .entry import entry_source, program_entry_source
from .lookups import LIST_READS, Reads, reads_in
from .on_demand import HEADERS, Passage, undeclared_names
from .operator_facts import read_operator_facts
from .parameters import OperatorFacts, Signature
from .program_kernels import LINKING, DeviceObject, GlobalFunction
from .sides import for_device, for_host, kept_marks
from .signatures import read_signatures, read_units
from .thread_marks import may_have_marks, uses_threads, with_marks_as_calls
from .tools import Output, read_tool, run_tool

_HEADERS = HOME / "include"
_OLDEST_COMPILER = 11
_CORE_VERSIONS = {2201: 220, 3510: 310}
_COMMON = (
    "-std=gnu++17",
    "-fPIC",
    "-fvisibility=hidden",
    "-fno-gnu-unique",
    "-U_FORTIFY_SOURCE",
    "-w",
    "-fdiagnostics-plain-output",
)
# Unoptimised, so that every access in the source is made, once and in order. The sanitizers only supply the hooks.
# They miss a struct that is an argument or a call's result, unless its copy is a call of its own.
_INSTRUMENTED = (
    "-O0", "-gdwarf-4", "-fno-builtin", "-fno-strict-aliasing", "-fwrapv", "-ffp-contract=off", "-Wno-narrowing",
    "-fstack-clash-protection", "-fsanitize=thread,integer-divide-by-zero,bounds,return,unreachable",
    "-fno-sanitize-recover=all", "-fsanitize-coverage=trace-pc,trace-cmp", "--param=tsan-distinguish-volatile=1",
    "-fno-elide-constructors", "-fno-threadsafe-statics",
)  # fmt: skip
_OF_RUNTIME = (*_COMMON, "-fno-exceptions", "-O1", f"-I{HOME}", f"-I{_HEADERS}")
_FOR_PROGRAMS = ("-ffunction-sections", "-fdata-sections")
_WRAPPED = ("memcpy", "memmove", "memset", "memcmp", "abort", "exit", "clock", "__assert_fail")
_STATELESS = re.compile(
    r"__tsan|__ubsan|__sanitizer|_GLOBAL_OFFSET|__stack_chk|__dso_handle|__cxa_atexit|__gxx_personality|_Unwind_Resume"
    r"|commsim_|_ZN7commsim|_ZN7AscendC"
    rf"|__popcount|_ZNSt8ios_base4Init|_ZSt21ios_base|_Znw|(printf|puts|{'|'.join(_WRAPPED)})$"
    r"|(abs|ceil|cos|erf|exp|fabs|floor|fmax|fmin|fmod|ilogb|ldexp|log|pow|rint|round|sin|sqrt|tanh|trunc)[fl]?$"
)
_LINE_MARKER = re.compile(r'^(# \d+ "(.*)"([ \d]*))$', re.MULTILINE)
_KEY_TEST = re.compile(r"\bif(?=\s*\((?:\s*TILING_KEY_IS\s*\(\s*\w+\s*\)\s*(?:\|\|)?)+\))")
_EXPANDED_KEY_TEST = re.compile(r"\((\d+)UL == \(([^)]*)\)\)")
_RESERVED = re.compile(r"_[_A-Z]|COMMSIM_")  # such macros are options of the compiler, its library or commsim


class Compiled(NamedTuple):
    library: Path
    signatures: list[Signature]
    reads: Reads
    has_hidden_state: bool
    """Whether the kernels may keep state in a library, where no hook sees it."""
    operator: OperatorFacts | None
    kernels: list[GlobalFunction]


def compile_recipe(recipe: Recipe, folder: Path) -> Compiled:
    """All files are made in `folder`."""
    options = (*_INSTRUMENTED, *(_FOR_PROGRAMS if recipe.is_program else ["-fno-exceptions"]))
    with ThreadPoolExecutor(1) as pool:
        early = pool.submit(_runtime)
        reads, made = compile_source(recipe, folder, options), folder / "source.o"
    runtime = early.result().path
    reads = reads.joined(early.result().sources, early.result().lookups)  # the entry needs no other headers
    for number, other in enumerate(recipe.linked):
        (inner := folder / f"linked{number}").mkdir()
        more = compile_source(replace(recipe, source=other), inner, options)
        reads = reads.joined(more.sources, more.lookups)
        read_tool("ld", "-r", "-z", "muldefs", str(made), str(inner / "source.o"), "-o", str(inner / "both.o"))
        (inner / "both.o").replace(made)
    symbols = [line.split()[:2] for line in read_tool("nm", "--portability", "--no-sort", str(made)).splitlines()]
    used = [name for name, kind in symbols if kind in "Uvw"]
    if recipe.is_program:
        program = DeviceObject(made)
        if not recipe.host_variables and (names := program.host_variables()):
            (again := folder / "again").mkdir()
            compiled = compile_recipe(replace(recipe, host_variables=names), again)
            return compiled._replace(library=compiled.library.replace(folder / compiled.library.name))
        program.prepare_for_linking()
        library = _link(recipe, folder, program_entry_source(program.kernels), runtime, *LINKING)
        return Compiled(library, [], reads, _has_state(program.reached.intersection(used)), None, program.kernels)
    units = read_units(_draft(recipe, folder, runtime))
    signatures = read_signatures(units, [name for name, kind in symbols if kind == "T"])
    operator = read_operator_facts(str(made), units) if recipe.wrapper else None
    library = _link(recipe, folder, entry_source(signatures), runtime)
    return Compiled(library, signatures, reads, _has_state(used), operator, [])


def compile_source(recipe: Recipe, folder: Path, code_options: Sequence[str]) -> Reads:
    """Make source.o.

    A run of the preprocessor tells which headers and names the source needs. Then it is compiled, once.
    """
    _write_generated_headers(folder)
    reserved = filter(_RESERVED.match, recipe.defines)
    options: tuple[str, ...] = (
        *_COMMON,
        *code_options,
        *_by_version(),
        *(f"-D{each}" for each in (*_predefined(recipe), *reserved)),
        *(f"-I{each}" for each in (*recipe.include, _HEADERS, _HEADERS / "distributed", ".")),
        *write_forwards(folder, recipe.forwards),
        f"-fdebug-prefix-map={folder.resolve()}=generated",  # so that a second build has the same bytes and sites
        *("-include", "commsim_start.h", "-include", "commsim_defines.h"),
    )
    source = ("-x", "c++", *_source(recipe, folder))
    defines = [f"#define {each.replace('=', ' ', 1)}" for each in recipe.defines if not _RESERVED.match(each)]
    (folder / "commsim_defines.h").write_bytes(os.fsencode("\n\n".join(['#line 1 "<defines>"', *defines, ""])))
    (folder / "commsim_start.h").write_text(_start_header(recipe, []))
    preprocessed = run_tool("g++", *options, KEEP_SPACES, *source, "-E", folder=str(folder))  # errors come again
    if recipe.wrapper:
        _check_key(recipe, preprocessed.text)
    passages, early = _passages(preprocessed.text), list[str]()
    (folder / "commsim_start.h").write_text(_start_header(recipe, passages))
    rewrites: list[Callable[[str], str]] = [partial(_one_side, recipe)] if recipe.is_program else []
    users = [each.text for each in passages if each.is_users]
    if has_marks := recipe.core_kind != "host" and may_have_marks(users):
        rewrites.append(lambda text: with_marks_as_calls(_passages(text)))
    if has_marks or needs_rewriting(users):
        options, rewrites = (*options, KEEP_SPACES), [*rewrites, rewritten]
    while not (output := _compile(options, source, folder, rewrites)).is_ok:
        header = _late_header(output, passages) if recipe.wrapper else None
        if header is None or header in (recipe.source, *early):
            raise compile_error(recipe.source, output, "`-I`" if recipe.is_program else "`include`")
        early.insert(0, header)
        _source(recipe, folder, early)
    return reads_in(folder, recipe)


def _compile(
    options: Sequence[str], source: Sequence[str], folder: Path, rewrites: Sequence[Callable[[str], str]]
) -> Output:
    """`rewrites` change the preprocessed text, one after another."""
    source = (*source, *LIST_READS)
    if rewrites:
        if not (output := run_tool("g++", *options, *source, "-E", folder=str(folder))).is_ok:
            return output
        text = reduce(lambda text, rewrite: rewrite(text), rewrites, output.text)
        (folder / "commsim_rewritten.ii").write_bytes(os.fsencode(text))
        source = ("commsim_rewritten.ii",)
    return run_tool("g++", *options, *source, "-fmax-errors=1", "-c", "-o", "source.o", folder=str(folder))


def _one_side(recipe: Recipe, preprocessed: str) -> str:
    passages = _passages(preprocessed)
    if recipe.core_kind == "host":
        return for_host(passages, recipe.source)
    return for_device(passages, recipe.host_variables)


def compile_own(source: str, work: Path, *options: str) -> Product:
    """An object from one of commsim's files."""
    output = run_tool("g++", *options, *LIST_READS, "-x", "c++", "-c", source, "-o", "own.o", folder=str(work))
    if not output.is_ok:
        raise compile_error(source, output)
    reads = reads_in(work, Recipe(source, (), ()))
    return Product(keep(work / "own.o"), digests(reads.sources), reads.lookups)


def _runtime() -> Product:
    """The hooks, which are the same in every library."""

    def make(work: Path) -> Product:
        _write_generated_headers(work)
        return compile_own(str(HOME / "hooks.h"), work, *_OF_RUNTIME, "-I.")

    return cached(digest_of((toolchain(), own_digest())), Product, make)


def _write_generated_headers(folder: Path) -> None:
    for name, text in generated_headers().items():
        (folder / name).write_text(text)


def _draft(recipe: Recipe, folder: Path, runtime: str) -> Path:
    """A library with no entry. It is made for its debug information, which the linker relocates faster than Python."""
    linked = run_tool("g++", "-shared", "-nodefaultlibs", runtime, "source.o", "-o", "draft.so", folder=str(folder))
    if not linked.is_ok:
        raise link_error(recipe.source, linked)
    return folder / "draft.so"


def _link(recipe: Recipe, folder: Path, entry: str, runtime: str, *options: str) -> Path:
    (folder / "entry.cpp").write_text(entry)
    linking = ("-shared", "-Wl,--no-undefined,-z,now", *(f"-Wl,--wrap={name}" for name in _WRAPPED), *options)
    files = ("-I.", runtime, "entry.cpp", "source.o", "-o", "kernels.so")
    linked = run_tool("g++", *_OF_RUNTIME, *linking, *files, folder=str(folder))
    if not linked.is_ok:
        raise link_error(recipe.source, linked)
    return folder / "kernels.so"


def _check_key(recipe: Recipe, preprocessed: str) -> None:
    """The vendor builds a kernel only for the keys that it tests. With another, it would do nothing."""
    tests = _EXPANDED_KEY_TEST.findall(preprocessed)
    numbers = [re.fullmatch(r"\s*([1-9]\d*|0)[uUlL]*\s*", each) for _, each in tests]
    if tests and all(numbers) and tests[0][0] not in (keys := [each[1] for each in numbers if each]):
        raise InputError(
            f"the tiling chooses key {tests[0][0]}, but for these types {recipe.source} has TILING_KEY_IS only of "
            + ", ".join(dict.fromkeys(keys))
        )


def _late_header(output: Output, passages: Sequence[Passage]) -> str | None:
    """The header that defines a struct only after the source has used it.

    Operators are published with such an order of `#include` lines. Moving the header up changes no meaning.
    """
    if (name := undeclared_name(output)) is None:
        return None
    definition = re.compile(rf"^struct {name}\s*\{{", re.MULTILINE)
    return next((each.path for each in passages if each.is_users and definition.search(each.text)), None)


def _source(recipe: Recipe, folder: Path, early: Sequence[str] = ()) -> list[str]:
    """The options that name the source. An operator's is compiled from a copy, whose lines keep their place.

    In the copy, a test of the tiling key is an `if constexpr`, so that the other keys' templates are not instantiated.
    """
    if recipe.wrapper is None:
        return [recipe.source]
    before, after = recipe.wrapper
    text = _KEY_TEST.sub(r"if constexpr", os.fsdecode(contents(recipe.source)).removeprefix("\ufeff"))
    name = re.sub(r'(["\\])', r"\\\1", recipe.source)
    lines = [
        before,
        *(f'#include "{header}"' for header in early),
        f'#line 1 "{name}"',
        text,
        "",
        '#line 1 "./commsim_wrapper.cpp"',
        after,
    ]
    (folder / "commsim_source.cpp").write_bytes(os.fsencode("\n".join(lines)))
    return ["-iquote", os.path.dirname(recipe.source), "./commsim_source.cpp"]


def _passages(preprocessed: str) -> list[Passage]:
    parts = _LINE_MARKER.split(preprocessed)
    paths = (re.sub(r"\\(.)", r"\1", path) for path in parts[2::4])
    own = (f"{HOME}/", "./commsim_")
    return [
        Passage(path, text, not path.startswith(own) and "3" not in flags, marker)  # 3 marks a system header
        for path, marker, flags, text in zip(paths, parts[1::4], parts[3::4], parts[4::4], strict=True)
    ]


def _start_header(recipe: Recipe, source: Sequence[Passage]) -> str:
    """All that the source needs from commsim. It is compiled first, so that no macro of the user's can change it.

    The source's own `#include` of such a header then does nothing. kernel_operator.h stays where the source has it,
    because it only adds macros, and its `assert` must replace that of an earlier <cassert>.
    """
    included = [os.path.relpath(each.path, _HEADERS) for each in source if each.path.startswith(f"{_HEADERS}/")]
    names = undeclared_names(source)
    headers = ["commsim/prelude.h", *["commsim/launches.h"] * recipe.is_program]
    headers += [each for each in included if each != "kernel_operator.h"]
    headers += [header for header, declared in HEADERS.items() if names.intersection(declared)]
    headers += ["simt_api/asc_simt.h"] * uses_threads(each.text for each in source if each.is_users)
    lines = [f'#include "{header}"' for header in dict.fromkeys(headers)]
    lines += kept_marks(recipe.core_kind == "host") if recipe.is_program else []
    return "\n".join([*lines, *(f"using commsim::on_demand::{name};" for name in sorted(names))])


def _has_state(used: Iterable[str]) -> bool:
    """`used` are the symbols that the kernels take from elsewhere."""
    return not all(map(_STATELESS.match, used))


def _by_version() -> list[str]:
    version = read_tool("g++", "-dumpversion").strip()
    major = version.partition(".")[0]
    if not major.isdigit() or int(major) < _OLDEST_COMPILER:
        raise InputError(f"C++ kernels need g++ {_OLDEST_COMPILER} or later, but the one on PATH is version {version}")
    # An uninitialised variable then holds the same in every run.
    return ["-ftrivial-auto-var-init=pattern"] if int(major) > _OLDEST_COMPILER else []


def _predefined(recipe: Recipe) -> list[str]:
    """The vendor's compiler builds a source once for each kind of core, and once for the host."""
    own = ["__COMMSIM__", *["__COMMSIM_PROGRAM__"] * recipe.is_program]
    if recipe.core_kind == "host":
        return [*own, "__COMMSIM_HOST__", "__ASC_NPU_HOST__"]
    unit, core = "CUBE" if recipe.core_kind == "cube" else "VEC", _CORE_VERSIONS[recipe.architecture]
    versions = [f"__CCE_AICORE__={core}", f"__NPU_ARCH__={recipe.architecture}"]
    return [*own, *versions, f"__DAV_C{core}_{unit}__", f"__DAV_{unit}__", *["__DAV_C310__"] * (core == 310)]
