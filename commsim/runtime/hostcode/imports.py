"""Which modules are the user's, and acting when one is imported."""

import os
import re
import sys
import sysconfig
from collections.abc import Callable
from copy import copy
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES, ModuleSpec
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/usr/lib", "/usr/share", _PACKAGE, sysconfig.get_path("stdlib"))
_INSTALLED = re.compile(r"(/site-packages|/dist-packages|\.egg-info)(/|$)")


def is_users(path: str) -> bool:
    """Whether a file is neither the system's, a library's nor commsim's."""
    if any(f"{path}/".startswith(f"{home}/") for home in _SYSTEM) or _INSTALLED.search(path):
        return False
    homes = (home for home in map(_absolute, map(str, sys.path)) if home and path.startswith(f"{home}/"))
    return not any(path[len(home) + 1 :].partition("/")[0] in _installed_in(home) for home in homes)


@cache
def _absolute(folder: str) -> str:
    try:
        return os.path.abspath(folder)
    except FileNotFoundError:  # the job has removed its working folder
        return folder


@cache
def _installed_in(folder: str) -> frozenset[str]:
    """`pip install --target` fills a folder of any name, which may hold the user's modules too."""
    records = (each.read_text(errors="replace") for each in Path(folder).glob("*.dist-info/RECORD"))
    return frozenset(re.findall(r"^[^/,\n]+", "\n".join(records), re.MULTILINE))


def file_of(module: object) -> str:
    """Empty if it has none. A lazy module is not made to load."""
    file = namespace(module).get("__file__")
    return file if isinstance(file, str) else ""


def namespace(module: object) -> dict[str, object]:
    found: dict[str, object] = (
        object.__getattribute__(module, "__dict__") if issubclass(type(module), ModuleType) else {}
    )
    return found


def after_import(name: str, action: Callable[[ModuleType], object]) -> None:
    """Call `action` with that module: now if it is imported already, or else as soon as it is."""
    if name in sys.modules:
        action(sys.modules[name])
        return
    if _hooks not in sys.meta_path:
        sys.meta_path.insert(0, _hooks)
    _hooks.actions.setdefault(name, []).append(action)


class _Hooks:
    """A finder that only adds to what the others find. `wrapt` has one, but importing it slows every job's start."""

    def __init__(self) -> None:
        self.actions: dict[str, list[Callable[[ModuleType], object]]] = {}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self.actions:
            return None
        others = [finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None and spec.loader is not None:
            loader, execute = copy(spec.loader), spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                execute(module)
                for action in self.actions.pop(name, []):
                    action(module)

            vars(loader)["exec_module"], spec.loader = exec_module, loader
        return spec


_hooks = _Hooks()


def is_importable(package: str) -> bool:
    """Not so one that was loaded from its path, as pytest loads tests, or whose folder has left `sys.path`."""
    specs = (finder.find_spec(package, None) for finder in sys.meta_path if hasattr(finder, "find_spec"))
    spec, held = next(filter(None, specs), None), file_of(sys.modules.get(package))
    if spec is None or package == "__main__":
        return False
    return not (held and spec.has_location) or os.path.realpath(held) == os.path.realpath(spec.origin or "")


def is_library(package: str) -> bool:
    """Whether it is installed or compiled, and has no module that uses commsim."""
    if package == "commsim" or package in sys.stdlib_module_names or package in sys.builtin_module_names:
        return True
    modules = [module for name, module in list(sys.modules.items()) if name.partition(".")[0] == package]
    files = list(filter(None, map(file_of, modules)))
    if all(is_users(file) and not file.endswith(tuple(EXTENSION_SUFFIXES)) for file in files):
        return False
    return not any(_is_commsims(value) for module in modules for value in list(namespace(module).values()))


def _is_commsims(value: object) -> bool:
    name = value.__module__ if type(value) is FunctionType else namespace(value).get("__name__")
    return isinstance(name, str) and name.partition(".")[0] == "commsim"


@cache
def is_jobs_code(file: str) -> bool:
    """The user's own code, a shipped program or a kernel library."""
    from ...log.stacks import is_engine  # which a caller does not need

    return bool(file) and not is_engine[file] and (file.startswith(_PACKAGE) or is_users(file))
