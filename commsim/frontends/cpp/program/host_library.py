"""From a program's sources to a library of its host code."""

import re
from collections.abc import Sequence
from pathlib import Path

from ....errors import InputError
from ..build_cache import Product, cached, digests, keep
from ..build_recipe import Recipe, contents, digest_of, toolchain
from ..compiler import compile_own, compile_source
from ..compiler_output import link_error
from ..lines import Place, call_lines
from ..lookups import Lookups
from ..tools import read_tool, run_tool

_RUNTIME = str(Path(__file__).with_name("host_runtime.cpp"))
_HEAP = str(Path(__file__).with_name("host_heap.h"))
_OPTIONS = (
    "-gdwarf-4",  # with version 5, addr2line gives the source's name to the lines of the first header that has code
    "-O0", "-g1", "-fno-strict-aliasing", "-Wno-narrowing", "-fstack-clash-protection", "-fsanitize-coverage=trace-pc",
    "-pthread",
)  # fmt: skip


class HostObject(Product, eq=False):
    has_kernels: bool
    has_main: bool
    needs_aclshmem: bool


class HostLibrary(Product, eq=False):
    lines: dict[int, tuple[Place, ...]]


def host_object(recipe: Recipe) -> HostObject:
    def make(work: Path) -> HostObject:
        reads, made = compile_source(recipe, work, _OPTIONS), work / "source.o"
        read_tool("objcopy", "--rename-section", ".init_array=commsim_constructors", str(made))
        symbols = read_tool("nm", str(made))
        facts = "14commsim_kernel" in symbols, " T main\n" in symbols, " U aclshmemx_init_attr\n" in symbols
        return HostObject(keep(made), digests(reads.sources), reads.lookups, *facts)

    return cached(recipe.digest(), HostObject, make)


def host_library(name: str, objects: Sequence[HostObject]) -> HostLibrary:
    if not any(each.has_main for each in objects):
        raise InputError(
            f"{name} has no `main`; name the source that has it too, or launch its kernels from a Python job with "
            "commsim.native.load"
        )
    files = [each.path for each in (*objects, _runtime())]
    sources = {path: digest for each in objects for path, digest in each.sources.items()}

    def link(work: Path) -> HostLibrary:
        wrapped = re.findall(r" T __wrap_(\w+)", read_tool("nm", files[-1]))
        options = ("-shared", "-pthread", "-Wl,--no-undefined,-z,now", *(f"-Wl,--wrap={each}" for each in wrapped))
        linked = run_tool("g++", *options, *files, "-o", "host.so", folder=str(work))
        if not linked.is_ok:
            raise link_error(name, linked)
        library = keep(work / "host.so")
        return HostLibrary(library, sources, Lookups.union(), call_lines(library, sources))

    return cached(digest_of((files, toolchain())), HostLibrary, link)


def _runtime() -> Product:
    def make(work: Path) -> Product:
        return compile_own(_RUNTIME, work, "-std=gnu++17", "-O1", "-fPIC", "-fvisibility=hidden", "-w")

    return cached(digest_of((contents(_RUNTIME), contents(_HEAP), toolchain())), Product, make)
