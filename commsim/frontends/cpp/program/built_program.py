"""A whole program, built: its host code, and the kernels of each of its sources."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from msgspec.structs import replace

from ....chips import Chip
from ....errors import InputError
from ..build_recipe import INCLUDE, Recipe, contents, make_recipe
from ..host.vendor_headers import program_header
from ..module import Module, ProgramKernel
from .host_library import HostLibrary, HostObject, host_library, host_object

_ACLSHMEM = os.path.join(os.path.dirname(__file__), "aclshmem_host.cpp")
_ENCODING = re.compile(r"Z(.*)E14commsim_kernel")


@dataclass(frozen=True)
class BuiltProgram:
    host: HostLibrary
    modules: Mapping[str, Module]
    """By source."""

    def kernel(self, source: str, class_name: str) -> ProgramKernel:
        """The one whose stub in the host's code has a class of that mangled name."""
        encoding = _ENCODING.search(class_name)
        assert encoding is not None
        return ProgramKernel(self.modules[source], encoding[1])


def build_program(
    sources: Sequence[str], include: Iterable[str], defines: Mapping[str, object], chip: Chip
) -> BuiltProgram:
    recipes = [_recipe(make_recipe(source, include, defines), chip) for source in sources]
    if len({each.source for each in recipes}) < len(recipes):
        raise InputError(f"a source is named twice among {', '.join(sources)}; name each once")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        hosts = pool.map(host_object, [replace(each, core_kind="host") for each in recipes])
        early = {
            each: pool.submit(_module, each, recipes) for each in recipes if b"__global__" in contents(each.source)
        }
        objects = list(hosts)
        libraries = [_aclshmem(recipes, chip)] if any(each.needs_aclshmem for each in objects) else []
        host = host_library(sources[0], [*objects, *libraries])
        wanted = [recipe for recipe, made in zip(recipes, objects, strict=True) if made.has_kernels]
        modules = {each.source: early.get(each) or pool.submit(_module, each, recipes) for each in wanted}
        return BuiltProgram(host, {source: module.result() for source, module in modules.items()})


def _module(recipe: Recipe, program: Sequence[Recipe]) -> Module:
    """Most kernels need only their own source, and are not built again when another one changes."""
    try:
        return Module(recipe)
    except InputError as error:
        if len(program) == 1 or not str(error).startswith("cannot link"):
            raise
    forwards = tuple(sorted({forward for each in program for forward in each.forwards}))
    return Module(replace(recipe, linked=tuple(each.source for each in program if each != recipe), forwards=forwards))


def _aclshmem(recipes: Sequence[Recipe], chip: Chip) -> HostObject:
    """Its host side, for the version of the library that the program includes."""
    folders = dict.fromkeys((*recipes[0].include, *(os.path.dirname(each.source) for each in recipes)))
    recipe = _recipe(Recipe(_ACLSHMEM, tuple(folders), recipes[0].defines), chip)
    return host_object(replace(recipe, core_kind="host"))


def _recipe(plain: Recipe, chip: Chip) -> Recipe:
    """The vendor's headers have many names, and commsim's stand in for those that the sources use."""
    names = {os.fsdecode(name) for text in plain.reachable_files().values() for name in INCLUDE.findall(text)}
    forwards = tuple((name, header) for name in sorted(names) if (header := program_header(name)))
    return replace(plain, forwards=forwards, architecture=chip.architecture, is_program=True)
