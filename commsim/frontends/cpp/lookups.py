"""Where g++ has looked for headers. A build is out of date once such a search would end at another file.

g++ lists only the files that it has read. The names that it has sought are the ends of their paths, which covers an
`#include` of a macro, and the names in their text, which covers a `__has_include` that found nothing.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec import Struct

from .build_recipe import HOME, INCLUDE, Recipe, contents, folders_of_environment, toolchain
from .lines import normalize_path
from .tools import run_tool

_RULE = "commsim_read.d"
LIST_READS = ("-MD", "-MF", _RULE)
"""The options after which `reads_in` can be called."""
_OWN_FOLDERS = (HOME / "include", HOME / "include/distributed", HOME / "host/include")
_LOCAL = "/usr/local/include"  # the one folder of the system's that people put headers into
_NAME_IN_MACRO = re.compile(rb'define[ \t]+\w+[ \t]+["<]([^">\n\0]+)[">]')
_IS_LIBRARY = re.compile(rb"^[ \t]*#[ \t]*pragma[ \t]+GCC[ \t]+system_header", re.MULTILINE)


Stamp = tuple[int, int] | None


class Lookups(Struct):
    """Of the runs of the compiler that have made a file."""

    folders: set[str]
    names: set[str]
    libraries: dict[str, Stamp]
    """Each header that was read, and is neither commsim's nor among the user's sources."""
    found: set[str]
    """The files of those names in those folders."""

    @classmethod
    def of(cls, folders: set[str], names: set[str], libraries: dict[str, Stamp]) -> "Lookups":
        return cls(folders, names, libraries, _files(folders, names))

    @classmethod
    def union(cls, *parts: "Lookups") -> "Lookups":
        folders = {folder for each in parts for folder in each.folders}
        libraries = {path: stamp for each in parts for path, stamp in each.libraries.items()}
        return cls.of(folders, {name for each in parts for name in each.names}, libraries)

    def are_current(self) -> bool:
        is_same = self.found == _files(self.folders, self.names)
        return is_same and all(stamp_of(path) == stamp for path, stamp in self.libraries.items())


class Reads(Struct):
    sources: set[str]
    """The user's files."""
    lookups: Lookups

    def joined(self, sources: Iterable[str], lookups: Lookups) -> "Reads":
        return Reads(self.sources.union(sources), Lookups.union(self.lookups, lookups))


def reads_in(work: Path, recipe: Recipe) -> Reads:
    """Of the last run of the compiler in that folder."""
    words = re.findall(r"(?:\\[ \t#]|\S)+", os.fsdecode((work / _RULE).read_bytes()).replace(" \\\n", " "))
    paths = {re.sub(r"\\([ \t#])", r"\1", word).replace("$$", "$") for word in words[1:]}
    texts = {path: contents(os.path.join(work, path)) for path in paths}
    outside = {normalize_path(path): text for path, text in texts.items() if is_outside(path)}
    is_users = _owners(recipe)
    sources = {
        path
        for path, text in outside.items()
        if next((is_users[each] for each in _folders_above(path) if each in is_users), True)
        and not _IS_LIBRARY.search(text)
    }
    sources |= {recipe.source} if is_outside(recipe.source) else set()

    macros = [os.fsencode(f"define {each.replace('=', ' ', 1)}") for each in recipe.defines]
    written = {name for text in texts.values() for name in INCLUDE.findall(text)}
    written.update(
        name for text in (*macros, *map(outside.get, sources)) for name in _NAME_IN_MACRO.findall(text or b"")
    )
    ends = {path[at.end() :] for path in paths if normalize_path(path) in sources for at in re.finditer("/", path)}
    for start in (f"{each}/" for each in (*_OWN_FOLDERS, *is_users)):
        ends.update(path.removeprefix(start) for path in paths if path.startswith(start))
    folders = {*recipe.include, *folders_of_environment(), _LOCAL, *map(os.path.dirname, sources)}
    libraries = {path: stamp_of(path) for path in outside.keys() - sources}
    return Reads(sources, Lookups.of(folders, {*ends, *map(os.fsdecode, written)}, libraries))


def is_outside(path: str) -> bool:
    """Whether it is neither one of commsim's files, nor made for the build."""
    return os.path.isabs(path) and not path.startswith(f"{HOME}/")


def _files(folders: Iterable[str], names: Iterable[str]) -> set[str]:
    by_start: dict[str, list[str]] = {}
    for name in names:
        by_start.setdefault(name.partition("/")[0], []).append(name)
    found: set[str] = set()
    for folder in folders:
        with suppress(OSError):
            for start in by_start.keys() & {".", "..", *os.listdir(folder)}:
                found.update(filter(os.path.isfile, (f"{folder}/{name}" for name in by_start[start])))
    return found


def _owners(recipe: Recipe) -> dict[str, bool]:
    """Whether each folder is the user's, and not the system's. One may lie within another."""
    near = map(os.path.dirname, (recipe.source, *(path for _, path in recipe.forwards)))
    system = _system_folders(repr(toolchain()))
    return dict.fromkeys(recipe.include, True) | dict.fromkeys(system, False) | dict.fromkeys(near, True)


def _folders_above(path: str) -> Iterator[str]:
    while path := path.rpartition("/")[0]:
        yield path


@cache
def _system_folders(_toolchain: str) -> list[str]:
    output = run_tool("g++", "-E", "-Wp,-v", "-x", "c++", "-", environment={"CPATH": ""})
    listed = re.findall(r"^ (/.*)", output.stderr, re.MULTILINE)
    return [*map(os.path.normpath, listed), *map(os.path.realpath, listed)]


def stamp_of(path: str) -> Stamp:
    """A file's size and time."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
