"""What `load` returns."""

from collections.abc import Iterable, Mapping
from itertools import repeat
from operator import is_

import numpy as np
from msgspec.structs import replace

from ...errors import InputError, suggest
from ...machine.core import issuing_core
from ...machine.pointer import Pointer
from .build_recipe import Recipe, StrPath, make_recipe, with_auto_sync
from .builds import Build, load_or_build
from .execution import Execution
from .library import edited_builds, is_at_hand, open_library
from .parameters import Signature
from .thread_calls import Launch
from .tools import read_tool

_UNCHANGING = (Pointer, int, float, np.number, type(None))


class NoSuchKernel(InputError, AttributeError):
    """Bad input, and also what `hasattr` expects."""


class Module:
    """The `extern "C"` kernels of one C++ source, as attributes."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._builds = {"vector": load_or_build(recipe)}
        operator, kinds = self._builds["vector"].operator, {each.kind for each in self._builds["vector"].kernels}
        is_vector = operator.task_type == "vector" if operator else kinds == {"vector"}
        is_built_twice = not is_vector and recipe.differs_by_core_kind()
        self._builds["cube"] = (
            load_or_build(replace(recipe, core_kind="cube")) if is_built_twice else self._builds["vector"]
        )

    def __getattr__(self, name: str) -> "Kernel":
        if name.startswith("__") or name in ("_recipe", "_builds"):
            raise AttributeError(name)
        if name not in dir(self):
            cure = suggest(name, dir(self)) if dir(self) else "it has none"
            raise NoSuchKernel(f'{self._recipe.source} has no `extern "C"` kernel `{name}`; {cure}')
        return Kernel(self, name)

    def __dir__(self) -> list[str]:
        return sorted({each.name for build in self._builds.values() for each in build.signatures})

    def __repr__(self) -> str:
        return f"<C++ kernels of {self._recipe.source}: {', '.join(dir(self))}>"

    def _build_for(self, core_kind: str) -> Build:
        """A module may have travelled to a machine, or outlived a cache, that lacks its library."""
        if edited := edited_builds.get(self._builds[core_kind]):
            return edited
        if not is_at_hand(self._builds[core_kind]):
            self._builds = Module(self._recipe)._builds
        return self._builds[core_kind]


class Kernel:
    """One C++ kernel. Pass it to `rank.launch`."""

    def __init__(self, module: Module, name: str) -> None:
        self._module = module
        self.__name__ = name
        self._last: tuple[Signature, tuple[object, ...], bytes] | None = None

    def __call__(self, *arguments: object) -> None:
        core = issuing_core()
        build = self._module._build_for(core.placement.kind)
        for number, signature in enumerate(build.signatures):
            if signature.name == self.__name__:
                has_null = any(map(is_, arguments, repeat(None)))
                Execution(core, open_library(build), has_null).run(number, self._packed(signature, arguments))
                return
        if not core.placement.is_mixed:
            raise InputError(f"kernel `{self.__name__}` is not compiled for {core.placement.kind} cores; change `kind`")

    def _packed(self, signature: Signature, arguments: tuple[object, ...]) -> bytes:
        """Every core of a launch is given the same."""
        if (
            (last := self._last)
            and last[0] is signature
            and len(last[1]) == len(arguments)
            and all(map(is_, last[1], arguments))
        ):
            return last[2]
        packed = signature.pack(arguments)
        if all(isinstance(each, _UNCHANGING) for each in arguments):
            self._last = signature, arguments, packed
        return packed

    def __reduce__(self) -> tuple[type["Kernel"], tuple[Module, str]]:
        return Kernel, (self._module, self.__name__)

    def __repr__(self) -> str:
        return f"<C++ kernel {self.__name__}>"


class ProgramKernel:
    """A `__global__` function of a whole program. The host's code has packed its arguments."""

    def __init__(self, module: Module, encoding: str) -> None:
        self._module = module
        self._encoding = encoding
        known = [each for kind in ("vector", "cube") for each in module._build_for(kind).kernels]
        if (found := next((each for each in known if each.encoding == encoding), None)) is None:
            raise InputError(
                f"kernel `{read_tool('c++filt', f'_Z{encoding}').strip()}` of {module._recipe.source} is launched, but "
                "not compiled for the device; see the `#if` around it and around its launch"
            )
        self.__name__, self.kind = found.name, found.kind

    def __call__(self, packed: bytes, has_null: bool, launch: Launch) -> None:
        core = issuing_core()
        build = self._module._build_for(core.placement.kind)
        for number, each in enumerate(build.kernels):
            if each.encoding == self._encoding:
                Execution(core, open_library(build), has_null, launch).run(number, packed)


def load(
    path: StrPath,
    include: Iterable[StrPath] | None = None,
    defines: Mapping[str, object] | None = None,
    *,
    auto_sync: bool = True,
) -> Module:
    """Compile a C++ source with g++, or take it from the cache, and return its `extern "C"` kernels as attributes.

    `include` lists folders to search for headers, before commsim's own. `defines` maps macros to their values.
    `auto_sync=False` stands for the vendor's `--cce-auto-sync=off`. Whatever keeps the source from being built raises
    `commsim.InputError`.
    """
    return Module(with_auto_sync(make_recipe(path, include or (), defines or {}), auto_sync))
