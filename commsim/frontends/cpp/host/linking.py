"""From an operator's host sources to a program.

The sources that register the operator are compiled first. For each function that the linker then misses, the source
that defines it is looked for in the repository. What is still missing is refused if it is called, and not before.
"""

import os
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

from ....errors import InputError
from ..build_cache import Product, cached, digests, forget, keep
from ..build_recipe import Recipe, contents, digest_of, toolchain, write_forwards
from ..compiler_output import compile_error
from ..lookups import LIST_READS, Lookups, reads_in
from ..tools import Killed, Output, read_tool, run_tool
from . import tensor_types
from .discovery import OperatorFiles, code_of
from .repository import Repository
from .vendor_headers import HOST_HEADERS, KERNEL_HEADERS, host_header

_DRIVER = str(Path(__file__).with_name("driver.cpp"))
_OPTIONS = (
    "-gdwarf-4",  # with version 5, addr2line gives the source's name to the lines of the first header that has code
    "-std=gnu++17", "-O0", "-g1", "-w", "-fpermissive", "-ffunction-sections", "-fdata-sections", "-fno-pie",
    "-fdiagnostics-plain-output", "-fsanitize=integer-divide-by-zero,return", "-fsanitize-undefined-trap-on-error",
    "-D__COMMSIM__",
)  # fmt: skip
_UNDEFINED = re.compile(r"undefined reference to `(\w+)'")
_MOST_CANDIDATES = 3
_WithDigest = tuple[Recipe, str]
"""That of its files, so that an edited source, or a header that comes to hide another, gives another build."""


class HostProgram(Product):
    obstacles: dict[str, str]
    """For a symbol that is missing, why the source that seems to define it could not be compiled."""
    layout: str | None
    """That of the repository, if sources were sought there. A new file may be nearer than one that was taken."""


class Linker:
    def __init__(self, files: OperatorFiles, repository: Repository, options: Recipe) -> None:
        """Of `options`, only the folders and the macros are used."""
        self._files = files
        self._repository = repository
        self._include = options.include
        self._defines = options.defines

    def program(self) -> HostProgram:
        recipes = [(Recipe(_DRIVER, (), ()), ""), *map(self._recipe, self._files.host_sources())]
        digest, link = digest_of((recipes, toolchain(), _own_digest())), partial(self._link, recipes)
        program = cached(digest, HostProgram, link)
        if program.layout is None or program.layout == self._repository.layout():
            return program
        forget(program)
        return cached(digest, HostProgram, link)

    def _recipe(self, source: str) -> _WithDigest:
        forwards, files = self._repository.reached(source, self._include, host_header, is_kernel=False)
        return Recipe(source, self._include, self._defines, "host", forwards), digest_of(files)

    def _link(self, recipes: list[_WithDigest], work: Path) -> HostProgram:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = list(pool.map(_object, recipes))
        obstacles: dict[str, str] = {}
        sought: set[str] = set()
        while missing := set(_UNDEFINED.findall((linked := _run_linker(objects, work)).stderr)) - sought:
            for symbol in sorted(missing):
                sought.add(symbol)
                try:
                    objects += [] if _defines(objects, symbol) else self._definer(symbol)
                except Killed:
                    raise
                except InputError as error:
                    obstacles[symbol] = str(error)
        if not linked.is_ok:
            (work / "missing.cpp").write_text(_refusals(sorted(set(_UNDEFINED.findall(linked.stderr)))))
            linked = _run_linker(objects, work, "missing.cpp")
        if not linked.is_ok:
            raise InputError(f"cannot link the host half of {self._files.name}: {linked.stderr.strip()[:1000]}")
        sources = {path: digest for each in objects for path, digest in each.sources.items()}
        lookups = Lookups.union(*(each.lookups for each in objects))
        return HostProgram(
            keep(work / "host"), sources, lookups, obstacles, self._repository.layout() if sought else None
        )

    def _definer(self, symbol: str) -> list[Product]:
        for _, source in zip(range(_MOST_CANDIDATES), self._candidates(symbol), strict=False):
            if _defines([compiled := _object(self._recipe(source))], symbol):
                return [compiled]
        return []

    def _candidates(self, symbol: str) -> Iterator[str]:
        """The sources whose text seems to define a symbol."""
        readable = read_tool("c++filt", "--no-params", symbol).strip()
        *scopes, name = re.sub(r"\[abi:\w+\]|<.*>|^\w+ for ", "", readable).split("::")
        if " for " in readable:  # a class's tables are in the source of its methods
            pattern = rf"\b{re.escape(name)}::~?\w+\s*\("
        else:
            pattern = rf"(?<![\w.>]){re.escape(name)}\s*(\([^;{{}}]*\)[\s\w]*(:[^;]*?)?\{{|(\[\w*\]\s*)?=)"
        words = [each.lstrip("~").encode() for each in (*scopes[-1:], name)]
        for path in map(str, self._repository.sources()):
            if all(map(contents(path).__contains__, words)) and re.search(pattern, code_of(path)):
                yield path


def _object(wanted: _WithDigest) -> Product:
    recipe = wanted[0]

    def compile_in(work: Path) -> Product:
        (work / "commsim_tensor_types.h").write_text(tensor_types.host_header())
        options = (
            *_OPTIONS,
            *(f"-D{each}" for each in recipe.defines),
            *(f"-I{each}" for each in recipe.include),
            *write_forwards(work, recipe.forwards),
            *(f"-I{each}" for each in (HOST_HEADERS, KERNEL_HEADERS, ".")),
        )
        output = run_tool("g++", *options, *LIST_READS, "-c", recipe.source, "-o", "host.o", folder=str(work))
        if not output.is_ok:
            raise compile_error(recipe.source, output)
        reads = reads_in(work, recipe)
        return Product(keep(work / "host.o"), digests(reads.sources), reads.lookups)

    return cached(digest_of((wanted, toolchain(), _own_digest())), Product, compile_in)


def _run_linker(objects: Iterable[Product], work: Path, *more: str) -> Output:
    options = ("-no-pie", "-Wl,--gc-sections,--no-demangle", "-pthread", "-ldl", "-o", "host")
    return run_tool("g++", *(each.path for each in objects), *more, *options, folder=str(work))


def _defines(objects: Iterable[Product], symbol: str) -> bool:
    return symbol in read_tool("nm", "--defined-only", "--extern-only", *(each.path for each in objects)).split()


def _refusals(symbols: Iterable[str]) -> str:
    """A function in place of each symbol, which stops the program and names it."""
    lines = ['extern "C" void commsim_undefined(const char*);']
    for number, symbol in enumerate(symbols):
        lines += [f'void f{number}() asm("{symbol}");', f'void f{number}() {{ commsim_undefined("{symbol}"); }}']
    return "\n".join(lines)


@cache
def _own_digest() -> str:
    """Of commsim's files that a host program is made from."""
    shared = [KERNEL_HEADERS / "ascendc" / name for name in ("api_tilings.h", "template_constants.h")]
    files = [__file__, _DRIVER, *sorted(HOST_HEADERS.rglob("*.h")), *shared]
    return digest_of((digests(map(str, files)), tensor_types.host_header()))
