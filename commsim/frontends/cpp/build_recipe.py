"""What a build is made from, and the digest that changes whenever any of it does."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ...errors import InputError
from .lines import normalize_path
from .tools import find_tool

HOME = Path(__file__).parent
_OWN = os.path.join(HOME, "")
StrPath = str | os.PathLike[str]

INCLUDE = re.compile(rb'include(?:_next)?\s*\(?\s*["<]([^">\n\0]+)[">]')
_BY_CORE_KIND = re.compile(rb"__DAV_\w*(CUBE|VEC)__|\bg_coreType\b")
_MACRO = re.compile(r"[A-Za-z_]\w*(\([\w, .]*\))?", re.ASCII)


class Recipe(Struct, frozen=True):
    """All paths are absolute."""

    source: str
    include: tuple[str, ...]
    defines: tuple[str, ...]
    """Each as `NAME=value`."""
    core_kind: str = "vector"
    forwards: tuple[tuple[str, str], ...] = ()
    """Names in `#include` lines that no folder resolves, each with the file that it stands for."""
    wrapper: tuple[str, str] | None = None
    """For an operator's kernel, the C++ that comes before the source and after it."""
    architecture: int = 2201
    is_program: bool = False
    """Whether it has host code too. With `core_kind` as `host`, that is what is built."""
    linked: tuple[str, ...] = ()
    """Other sources of the program, which define functions that this one's kernels call."""
    host_variables: tuple[str, ...] = ()
    """Global variables that the device's build must not construct."""

    def reachable_files(self, has_own_headers: bool = True) -> dict[str, bytes]:
        """Every file that an `#include` could name, whatever the conditions around it, with its text.

        A header that comes to hide another thus changes the digest too.
        """
        found: dict[str, bytes] = {}
        waiting = [self.source, *self.linked, *(path for _, path in self.forwards)]
        while waiting:
            path = waiting.pop()
            is_own = path.startswith(_OWN) and path.endswith(".h")
            if path not in found and (has_own_headers or not is_own) and os.path.isfile(path):
                found[path] = contents(path)
                folders = (os.path.dirname(path), *self.include)
                names = map(os.fsdecode, INCLUDE.findall(found[path]))
                waiting += [normalize_path(os.path.join(folder, name)) for name in names for folder in folders]
        return found

    def digest(self) -> str:
        reachable = replace(self, include=(*self.include, *folders_of_environment())).reachable_files(False)
        files = {path: digest_of(text) for path, text in reachable.items()}
        return digest_of((self, toolchain(), own_digest(), files))

    def differs_by_core_kind(self) -> bool:
        return any(_BY_CORE_KIND.search(text) for text in self.reachable_files().values())


def toolchain() -> object:
    """What every build depends on."""
    compiler = os.path.realpath(find_tool("g++"))
    status = os.stat(compiler)
    return compiler, status.st_size, status.st_mtime_ns, folders_of_environment()


def folders_of_environment() -> list[str]:
    """g++ finds headers there too."""
    listed = (os.environ.get(name, "").split(os.pathsep) for name in ("CPATH", "CPLUS_INCLUDE_PATH"))
    return [folder for folders in listed for folder in folders if os.path.isabs(folder)]


def make_recipe(path: StrPath, include: Iterable[StrPath] | StrPath, defines: Mapping[str, object]) -> Recipe:
    source = absolute("path", path)
    if not os.path.isfile(source):
        state = "is no file" if os.path.exists(source) else "does not exist"
        raise InputError(f"the C++ source {source} {state}; a relative path starts at the working directory")
    folders = [absolute("include", each) for each in ([include] if isinstance(include, str | os.PathLike) else include)]
    for folder in folders:
        if not os.path.isdir(folder):
            raise InputError(f"`include` lists {folder}, which is no folder")
    if not isinstance(defines, Mapping):
        raise InputError(f"`defines` must be a dict, such as {{'TILE': 64}}, but is {defines!r}")
    return Recipe(source, tuple(folders), tuple(_definition(name, value) for name, value in defines.items()))


def with_auto_sync(recipe: Recipe, is_on: bool) -> Recipe:
    return recipe if is_on else replace(recipe, defines=(*recipe.defines, "COMMSIM_NO_AUTO_SYNC=1"))


def write_forwards(folder: Path, forwards: Iterable[tuple[str, str]]) -> list[str]:
    """Make a header of each name that only includes its file, and return the options with which g++ finds them."""
    listed = list(forwards)
    root = os.path.join("./commsim_forwards", *["in"] * max((name.count("../") for name, _ in listed), default=0))
    (folder / root).mkdir(parents=True)
    for name, target in listed:
        header = folder / root / os.path.normpath(name)
        header.parent.mkdir(parents=True, exist_ok=True)
        header.write_bytes(os.fsencode(f'#include "{target}"\n'))
    return [f"-I{root}"]


def contents(path: str) -> bytes:
    """Empty if the file cannot be read; the compiler says so if that matters."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def digest_of(value: object) -> str:
    data = value if isinstance(value, bytes) else repr(value).encode(errors="backslashreplace")
    return hashlib.sha256(data).hexdigest()[:32]


def absolute(key: str, path: StrPath) -> str:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"`{key}` of load takes paths, but is given {path!r}")
    return normalize_path(os.path.join(os.getcwd(), os.path.expanduser(path)))


def _definition(name: str, value: object) -> str:
    text = "1" if value is None else str(int(value) if isinstance(value, bool) else value)
    if not _MACRO.fullmatch(str(name)) or "\n" in text or "\0" in text:
        raise InputError(f"`defines` has {name!r}: {value!r}, but a macro has a C name and a value on one line")
    return f"{name}={text}"


@cache
def own_digest() -> str:
    """Of commsim's part in a build of kernels."""
    from .declarations import generated_headers  # which imports every instruction

    files = sorted(path for path in HOME.rglob("*") if path.suffix in (".py", ".h"))
    return digest_of((HOME, [hashlib.sha256(path.read_bytes()).digest() for path in files], generated_headers()))
