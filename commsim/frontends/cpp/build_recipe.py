"""What a build is made from, and the digest that changes whenever any of it does."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from msgspec import Struct

from ...errors import InputError
from .declarations import generated_headers
from .lines import normalize_path
from .tools import find_tool

HOME = Path(__file__).parent
StrPath = str | os.PathLike[str]

_INCLUDE = re.compile(rb'include\s*\(?\s*["<]([^">\n\0]+)[">]')
_BY_CORE_KIND = re.compile(rb"__DAV_\w*(CUBE|VEC)__|\bg_coreType\b")
_MACRO = re.compile(r"[A-Za-z_]\w*(\([\w, .]*\))?", re.ASCII)


class Recipe(Struct, frozen=True):
    """All paths are absolute."""

    source: str
    include: tuple[str, ...]
    defines: tuple[str, ...]
    """Each as `NAME=value`."""
    core_kind: str = "vector"

    def reachable_files(self) -> dict[str, bytes]:
        """Every file that an `#include` could name, whatever the conditions around it, with its text.

        A header that comes to hide another thus changes the digest too.
        """
        found: dict[str, bytes] = {}
        waiting = [self.source]
        while waiting:
            path = waiting.pop()
            if path not in found and os.path.isfile(path):
                found[path] = contents(path)
                folders = (os.path.dirname(path), *self.include)
                names = map(os.fsdecode, _INCLUDE.findall(found[path]))
                waiting += [normalize_path(os.path.join(folder, name)) for name in names for folder in folders]
        return found

    def digest(self) -> str:
        compiler = os.path.realpath(find_tool("g++"))
        status = os.stat(compiler)
        paths = [os.environ.get(name) for name in ("CPATH", "CPLUS_INCLUDE_PATH")]
        return digest_of(
            (self, compiler, status.st_size, status.st_mtime_ns, paths, _own_digest(), self.reachable_files())
        )

    def differs_by_core_kind(self) -> bool:
        return any(_BY_CORE_KIND.search(text) for text in self.reachable_files().values())


def make_recipe(path: StrPath, include: Iterable[StrPath] | StrPath, defines: Mapping[str, object]) -> Recipe:
    source = _absolute("path", path)
    if not os.path.isfile(source):
        state = "is no file" if os.path.exists(source) else "does not exist"
        raise InputError(f"the C++ source {source} {state}; a relative path starts at the working directory")
    folders = [
        _absolute("include", each) for each in ([include] if isinstance(include, str | os.PathLike) else include)
    ]
    for folder in folders:
        if not os.path.isdir(folder):
            raise InputError(f"`include` lists {folder}, which is no folder")
    if not isinstance(defines, Mapping):
        raise InputError(f"`defines` must be a dict, such as {{'TILE': 64}}, but is {defines!r}")
    return Recipe(source, tuple(folders), tuple(_definition(name, value) for name, value in defines.items()))


def contents(path: str) -> bytes:
    """Empty if the file cannot be read; the compiler says so if that matters."""
    try:
        return Path(path).read_bytes()
    except OSError:
        return b""


def digest_of(value: object) -> str:
    return hashlib.sha256(repr(value).encode(errors="backslashreplace")).hexdigest()[:32]


def _absolute(key: str, path: StrPath) -> str:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"`{key}` of native.load takes paths, but is given {path!r}")
    return normalize_path(os.path.join(os.getcwd(), os.path.expanduser(path)))


def _definition(name: str, value: object) -> str:
    text = "1" if value is None else str(int(value) if isinstance(value, bool) else value)
    if not _MACRO.fullmatch(str(name)) or "\n" in text or "\0" in text:
        raise InputError(f"`defines` has {name!r}: {value!r}, but a macro has a C name and a value on one line")
    return f"{name}={text}"


@cache
def _own_digest() -> str:
    files = sorted(path for path in HOME.rglob("*") if path.suffix in (".py", ".h"))
    return digest_of((HOME, [hashlib.sha256(path.read_bytes()).digest() for path in files], generated_headers()))
