"""The repository around an operator, which has the headers and the common sources that its build files would name.

It is the git checkout, or else the outermost folder above with a `CMakeLists.txt`, without its `tests`, `stub` and
`build` folders. A header is looked for beside the source, then in `include`, then among commsim's for the vendor's
names, and then nearest in the repository.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from ..build_recipe import INCLUDE, contents, digest_of
from ..lines import normalize_path

SOURCE_SUFFIXES = (".cpp", ".cc", ".cxx")
_CPP_SUFFIXES = (*SOURCE_SUFFIXES, ".h", ".hh", ".hpp", ".hxx", ".inc", ".inl")
_SKIPPED = frozenset(("test", "tests", "stub", "build", "build_out", "node_modules", "__pycache__"))
_PRIVATE = frozenset(("op_host", "op_kernel", "op_api", "op_graph", "examples"))
_SYSTEM = ("/usr/include", "/usr/local/include")
_COARSEST_TICK_NS = 3 * 10**9
_listings: dict[str, tuple[int, tuple[list[str], list[str]]]] = {}


def sources_under(folder: Path) -> Iterator[Path]:
    """In a fixed order, and without tests, stubs and what a build has left."""
    return (Path(parent, name) for parent, names in _walk(folder) for name in names if name.endswith(SOURCE_SUFFIXES))


class Reached(NamedTuple):
    """What a source may come to include."""

    forwards: tuple[tuple[str, str], ...]
    """The file for each name that no folder of `include` has."""
    files: dict[str, str]
    """The digest of each of the user's."""


class Repository:
    def __init__(self, operator: Path) -> None:
        """`operator` is the folder that holds op_host/."""
        self._operator = operator
        self._reached: dict[object, Reached] = {}

    def __reduce__(self) -> tuple[type["Repository"], tuple[Path]]:
        return Repository, (self._operator,)

    @cached_property
    def root(self) -> Path:
        """The checkout. Without git, the outermost of the enclosing CMake projects."""
        root = self._operator
        for folder in (root, *root.parents):
            if (folder / ".git").exists():
                return folder
            root = folder if (folder / "CMakeLists.txt").exists() else root
        return root

    @cached_property
    def _folders(self) -> dict[str, list[str]]:
        """For each name, those that have such a file."""
        found: dict[str, list[str]] = {}
        above = [
            each
            for each in (self._operator, *self._operator.parents)
            if self.root in each.parents and _is_skipped(each.name)
        ]
        for parent, names in (each for start in (*above, self.root) for each in _walk(start)):
            for name in names:
                found.setdefault(name, []).append(parent)
        return found

    def _named(self, name: str) -> list[Path]:
        return [Path(folder, name) for folder in self._folders.get(name, ())]

    def sources(self) -> list[Path]:
        """The host's, with the likeliest to belong to the operator first."""
        paths = (path for name in self._folders if name.endswith(SOURCE_SUFFIXES) for path in self._named(name))
        return sorted((path for path in paths if "op_kernel" not in path.parts), key=self._distance)

    def layout(self) -> str:
        """A digest of the paths of all C++ files."""
        return digest_of([each for each in self._folders.items() if each[0].endswith(_CPP_SUFFIXES)])

    def reached(
        self, source: str, include: Iterable[str], own_header: Callable[[str], str | None], is_kernel: bool
    ) -> Reached:
        if (key := (source, tuple(include), own_header, is_kernel)) not in self._reached:
            self._reached[key] = self._reach(*key)
        return self._reached[key]

    def _reach(
        self, source: str, include: Iterable[str], own_header: Callable[[str], str | None], is_kernel: bool
    ) -> Reached:
        found: dict[str, str | None] = {}
        seen, waiting, folders = dict[str, str](), [source], list(include)
        while waiting:
            if (path := waiting.pop()) in seen:
                continue
            seen[path] = digest_of(text := contents(path))
            for name in map(os.fsdecode, INCLUDE.findall(text)):
                places = (normalize_path(os.path.join(each, name)) for each in (os.path.dirname(path), *folders))
                if direct := next(filter(os.path.isfile, places), None):
                    waiting.append(direct)
                elif name not in found and not os.path.isabs(name):
                    found[name] = own_header(name)
                    if found[name] is None and (header := self._header(name, is_kernel)):
                        found[name] = header
                        waiting.append(header)
        return Reached(tuple(sorted((name, path) for name, path in found.items() if path)), seen)

    def _header(self, name: str, is_kernel: bool) -> str | None:
        """An installed kernel has no op_kernel/ in its path, so sources name their siblings without it."""
        if "." not in name or any(os.path.exists(os.path.join(folder, name)) for folder in _SYSTEM):
            return None
        wanted = _plain(part for part in Path(name).parts if part != "..")
        named = self._named(Path(name).name)
        fitting = [each for each in named if _plain(each.parts)[-len(wanted) :] == wanted]
        if not fitting and len(wanted) > 2:  # it starts at a folder that only the build has
            return self._header(name.partition("/")[2], is_kernel)
        fitting.sort(key=lambda each: (("kernel" in each.parent.name) != is_kernel, self._distance(each)))
        return str(fitting[0]) if fitting else None

    def _distance(self, path: Path) -> tuple[bool, int, int]:
        """The operator's own files come first, then the common ones, and last those of other operators."""
        shared = Path(os.path.commonpath([path, self._operator]))
        is_foreign = shared != self._operator and not _PRIVATE.isdisjoint(path.relative_to(shared).parts)
        return is_foreign, -len(shared.parts), len(path.parts)


def _walk(top: Path) -> Iterator[tuple[str, list[str]]]:
    waiting = [str(top)]
    while waiting:
        with suppress(OSError):
            folders, names = _listing(parent := waiting.pop())
            waiting += reversed(folders)
            yield parent, names


def _listing(folder: str) -> tuple[list[str], list[str]]:
    """The paths of the folders to go into, and the names of the files. Each operator of a checkout asks for them."""
    changed = os.stat(folder).st_ctime_ns
    if (known := _listings.get(folder)) and known[0] == changed:
        return known[1]
    is_settled = time.time_ns() - changed > _COARSEST_TICK_NS  # or else the next change may get the same time
    with os.scandir(folder) as found:
        entries = sorted(found, key=attrgetter("name"))
    folders = [each.path for each in entries if each.is_dir(follow_symlinks=False) and not _is_skipped(each.name)]
    listing = folders, [each.name for each in entries if not _is_folder(each)]
    if is_settled:
        _listings[folder] = changed, listing
    return listing


def _is_folder(entry: os.DirEntry[str]) -> bool:
    """A link may lead nowhere, or to itself."""
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()


def _is_skipped(folder: str) -> bool:
    return folder in _SKIPPED or folder.startswith(".")


def _plain(parts: Iterable[str]) -> list[str]:
    return [part for part in parts if part != "op_kernel"]
