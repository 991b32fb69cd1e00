"""From a recipe to a shared library, with g++."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...errors import InputError
from .build_recipe import HOME, Recipe, contents, write_forwards
from .compiler_output import compile_error, link_error, sources_of, undeclared_name
from .declarations import generated_headers
from .dialect import KEEP_SPACES, needs_rewriting, rewritten
from .entry import entry_source
from .on_demand import HEADERS, Passage, undeclared_names
from .operator_facts import read_operator_facts
from .parameters import OperatorFacts, Signature
from .signatures import read_signatures
from .tools import Output, read_tool, run_tool

_HEADERS = HOME / "include"
_OLDEST_COMPILER = 11
_COMMON = (
    "-std=gnu++17",
    "-fPIC",
    "-fvisibility=hidden",
    "-fno-gnu-unique",
    "-fno-exceptions",
    "-U_FORTIFY_SOURCE",
    "-w",
)
# Unoptimised, so that every access in the source is made, once and in order. The sanitizers only supply the hooks.
# They miss a struct that is an argument or a call's result, unless its copy is a call of its own.
_INSTRUMENTED = (
    "-O0", "-gdwarf-4", "-fno-builtin", "-fno-strict-aliasing", "-fwrapv", "-ffp-contract=off", "-Wno-narrowing",
    "-fstack-clash-protection", "-fsanitize=thread,integer-divide-by-zero,bounds,return,unreachable",
    "-fno-sanitize-recover=all", "-fsanitize-coverage=trace-pc", "--param=tsan-distinguish-volatile=1",
    "-fno-elide-constructors", "-fno-threadsafe-statics", "-fdiagnostics-plain-output",
)  # fmt: skip
_WRAPPED = ("memcpy", "memmove", "memset", "memcmp", "abort", "exit", "__assert_fail")
_STATELESS = re.compile(
    r"__tsan|__ubsan|__sanitizer|_GLOBAL_OFFSET|__stack_chk|__dso_handle|__cxa_atexit|commsim_|_ZN7commsim|_ZN7AscendC"
    rf"|__popcount|_ZNSt8ios_base4Init|_ZSt21ios_base|_Znw|(printf|puts|{'|'.join(_WRAPPED)})$"
    r"|(abs|ceil|cos|erf|exp|fabs|floor|fmax|fmin|log|pow|rint|round|sin|sqrt|tanh)f?$"
)
_LINE_MARKER = re.compile(r'^# \d+ "(.*)"([ \d]*)$', re.MULTILINE)
_KEY_TEST = re.compile(r"\bif(?=\s*\((?:\s*TILING_KEY_IS\s*\(\s*\w+\s*\)\s*(?:\|\|)?)+\))")
_EXPANDED_KEY_TEST = re.compile(r"\((\d+)UL == \(([^)]*)\)\)")
_RESERVED = re.compile(r"_[_A-Z]|COMMSIM_")  # such macros are options of the compiler, its library or commsim


class Compiled(NamedTuple):
    library: Path
    signatures: list[Signature]
    sources: set[str]
    """The user's files that the compiler read."""
    has_hidden_state: bool
    """Whether the kernels may keep state in a library, where no hook sees it."""
    operator: OperatorFacts | None


def compile_recipe(recipe: Recipe, folder: Path) -> Compiled:
    """All files are made in `folder`."""
    for name, text in generated_headers().items():
        (folder / name).write_text(text)
    _compile_kernels(recipe, folder)
    signatures = read_signatures(str(folder / "kernels.o"))
    (folder / "entry.cpp").write_text(entry_source(signatures))
    linking = ("-shared", "-Wl,--no-undefined,-z,now", *(f"-Wl,--wrap={name}" for name in _WRAPPED))
    files = ("-I.", f"-I{HOME}", f"-I{_HEADERS}", "entry.cpp", "kernels.o", "-o", "kernels.so")
    linked = run_tool("g++", *_COMMON, "-O1", *linking, *files, folder=str(folder))
    if not linked.is_ok:
        raise link_error(recipe.source, linked)
    sources = {recipe.source, *sources_of(folder / "kernels.d")}
    operator = read_operator_facts(str(folder / "kernels.o")) if recipe.wrapper else None
    return Compiled(folder / "kernels.so", signatures, sources, _has_hidden_state(folder), operator)


def _compile_kernels(recipe: Recipe, folder: Path) -> None:
    """A run of the preprocessor tells which headers and names the source needs. Then it is compiled, once."""
    reserved = filter(_RESERVED.match, recipe.defines)
    options = (
        *_COMMON,
        *_INSTRUMENTED,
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
    (folder / "commsim_start.h").write_text(_start_header([]))
    preprocessed = run_tool("g++", *options, KEEP_SPACES, *source, "-E", folder=str(folder))  # errors come again
    if recipe.wrapper:
        _check_key(recipe, preprocessed.text)
    passages, early = _passages(preprocessed.text), list[str]()
    (folder / "commsim_start.h").write_text(_start_header(passages))
    is_rewritten = needs_rewriting(each.text for each in passages if each.is_users)
    while not (output := _compile(options, source, folder, is_rewritten)).is_ok:
        header = _late_header(output, passages) if recipe.wrapper else None
        if header is None or header in (recipe.source, *early):
            raise compile_error(recipe.source, output)
        early.insert(0, header)
        _source(recipe, folder, early)


def _compile(options: Sequence[str], source: Sequence[str], folder: Path, is_rewritten: bool) -> Output:
    source = (*source, "-MMD", "-MF", "kernels.d")
    if is_rewritten:
        text = folder / "commsim_rewritten.ii"
        if not (
            output := run_tool("g++", *options, KEEP_SPACES, *source, "-E", "-o", text.name, folder=str(folder))
        ).is_ok:
            return output
        text.write_bytes(os.fsencode(rewritten(os.fsdecode(text.read_bytes()))))
        source = (text.name,)
    return run_tool("g++", *options, *source, "-c", "-o", "kernels.o", folder=str(folder))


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
    paths = (re.sub(r"\\(.)", r"\1", path) for path in parts[1::3])
    own = (f"{HOME}/", "./commsim_")
    return [
        Passage(path, text, is_users=not path.startswith(own) and "3" not in flags)  # 3 marks a system header
        for path, flags, text in zip(paths, parts[2::3], parts[3::3], strict=True)
    ]


def _start_header(source: Sequence[Passage]) -> str:
    """All that the source needs from commsim. It is compiled first, so that no macro of the user's can change it.

    The source's own `#include` of such a header then does nothing. kernel_operator.h stays where the source has it,
    because it only adds macros, and its `assert` must replace that of an earlier <cassert>.
    """
    included = [os.path.relpath(each.path, _HEADERS) for each in source if each.path.startswith(f"{_HEADERS}/")]
    names = undeclared_names(source)
    headers = ["commsim/prelude.h", *(each for each in included if each != "kernel_operator.h")]
    headers += [header for header, declared in HEADERS.items() if names.intersection(declared)]
    lines = [f'#include "{header}"' for header in dict.fromkeys(headers)]
    return "\n".join([*lines, *(f"using commsim::on_demand::{name};" for name in sorted(names))])


def _has_hidden_state(folder: Path) -> bool:
    symbols = read_tool("nm", "--portability", "--undefined-only", str(folder / "kernels.o")).splitlines()
    return not all(_STATELESS.match(line.split()[0]) for line in symbols)


def _by_version() -> list[str]:
    version = read_tool("g++", "-dumpversion").strip()
    major = version.partition(".")[0]
    if not major.isdigit() or int(major) < _OLDEST_COMPILER:
        raise InputError(f"C++ kernels need g++ {_OLDEST_COMPILER} or later, but the one on PATH is version {version}")
    # An uninitialised variable then holds the same in every run.
    return ["-ftrivial-auto-var-init=pattern"] if int(major) > _OLDEST_COMPILER else []


def _predefined(recipe: Recipe) -> list[str]:
    """The vendor's compiler builds a source once for each kind of core."""
    unit = "CUBE" if recipe.core_kind == "cube" else "VEC"
    return ["__COMMSIM__", "__CCE_AICORE__=220", "__NPU_ARCH__=2201", f"__DAV_C220_{unit}__", f"__DAV_{unit}__"]
