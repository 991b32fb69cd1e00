"""From a recipe to a shared library, with g++."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ...errors import InputError
from .build_recipe import HOME, Recipe
from .declarations import generated_headers
from .entry import entry_source
from .lines import normalize_path
from .on_demand import HEADERS, Passage, undeclared_names
from .parameters import Signature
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
    r"|(abs|ceil|cos|erf|exp|fabs|floor|fmax|fmin|log|pow|round|sin|sqrt|tanh)f?$"
)
_ERROR = re.compile(r"^(?:(.*?):(\d+):(?:\d+:)? )?.*?(?:fatal )?error: (.*)", re.MULTILINE)
_UNDECLARED = re.compile(
    r"'(\w+)'(?: in namespace '[\w:]+')? (?:was not declared|has not been|does not name|is not a member|that depend)"
)
_REQUIRED_FROM = re.compile(r"^(.*?):(\d+):\d+: +required from", re.MULTILINE)
_UNDEFINED = re.compile(r"^(?:\S*ld: )?(.*?:\d+)?.*undefined reference to `(.*)'", re.MULTILINE)
_LINE_MARKER = re.compile(r'^# \d+ "(.*)"([ \d]*)$', re.MULTILINE)
_RESERVED = re.compile(r"_[_A-Z]|COMMSIM_")  # such macros are options of the compiler, its library or commsim


class Compiled(NamedTuple):
    library: Path
    signatures: list[Signature]
    sources: set[str]
    """The user's files that the compiler read."""
    has_hidden_state: bool
    """Whether the kernels may keep state in a library, where no hook sees it."""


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
        raise _link_error(recipe, linked)
    return Compiled(folder / "kernels.so", signatures, _sources(folder / "kernels.d"), _has_hidden_state(folder))


def _compile_kernels(recipe: Recipe, folder: Path) -> None:
    """A run of the preprocessor tells which headers and names the source needs. Then it is compiled, once."""
    reserved = filter(_RESERVED.match, recipe.defines)
    options = (
        *_COMMON,
        *_INSTRUMENTED,
        *_by_version(),
        *(f"-D{each}" for each in (*_predefined(recipe), *reserved)),
        *(f"-I{each}" for each in (*recipe.include, _HEADERS, _HEADERS / "distributed", ".")),
        f"-fdebug-prefix-map={folder.resolve()}=generated",  # so that a second build has the same bytes and sites
        *("-include", "commsim_start.h", "-include", "commsim_defines.h", "-x", "c++", recipe.source),
    )
    defines = [f"#define {each.replace('=', ' ', 1)}" for each in recipe.defines if not _RESERVED.match(each)]
    (folder / "commsim_defines.h").write_bytes(os.fsencode("\n\n".join(['#line 1 "<defines>"', *defines, ""])))
    (folder / "commsim_start.h").write_text(_start_header([]))
    preprocessed = run_tool("g++", *options, "-E", folder=str(folder))  # a real error comes again below
    (folder / "commsim_start.h").write_text(_start_header(_passages(preprocessed.text)))
    output = run_tool("g++", *options, "-MMD", "-c", "-o", "kernels.o", folder=str(folder))
    if not output.is_ok:
        raise _compile_error(recipe, output)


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


def _sources(rule: Path) -> set[str]:
    """The files that a make rule depends on, other than commsim's own."""
    words = re.findall(r"(?:\\[ \t#]|\S)+", os.fsdecode(rule.read_bytes()).replace(" \\\n", " "))
    paths = (re.sub(r"\\([ \t#])", r"\1", word).replace("$$", "$") for word in words)
    return {normalize_path(path) for path in paths if _is_users(path)}


def _is_users(path: str) -> bool:
    return os.path.isabs(path) and not path.startswith(str(HOME))


def _compile_error(recipe: Recipe, output: Output) -> InputError:
    first = _ERROR.search(output.stderr)
    if first is None:
        return InputError(f"g++ fails on {recipe.source}: {output.stderr.strip() or 'it gives no reason'}")
    message = f"cannot compile {recipe.source}: {first[0]}"
    callers = _REQUIRED_FROM.findall(output.stderr, 0, first.start())
    if first[1] and not _is_users(first[1]) and (caller := next((c for c in callers if _is_users(c[0])), None)):
        message += f" (for the call at {caller[0]}:{caller[1]})"
    if missing := _UNDECLARED.search(first[3]):
        message += f"; if `{missing[1]}` is the vendor's, then commsim lacks it"
    elif "No such file" in first[3]:
        message += "; list its folder in `include`"
    return InputError(message)


def _link_error(recipe: Recipe, output: Output) -> InputError:
    missing = _UNDEFINED.search(output.stderr)
    if missing is None:
        return InputError(f"cannot link {recipe.source}: {output.stderr.strip()}")
    where = f" at {missing[1]}" if missing[1] else ""
    if missing[2].startswith("__tsan_atomic"):
        return InputError(f"cannot link {recipe.source}: an atomic of C++ is used{where}; use an atomic instruction")
    return InputError(
        f"cannot link {recipe.source}: `{missing[2]}` is used{where}, but neither the source nor commsim defines it"
    )
