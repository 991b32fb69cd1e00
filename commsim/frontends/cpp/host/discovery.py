"""Finding the operators under a path, and the files of each.

Build files are not run. The host sources are those in `op_host/` with an `OP_ADD`, `IMPL_OP...` or `REGISTER_...` of
the operator, and those in `op_graph/` that infer for it. The kernel is the `__global__` function in `op_kernel/` with
the operator's name, or the one that `opInterface.value` names.
"""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from ....errors import InputError, suggest
from ..build_recipe import StrPath, absolute, contents
from .repository import sources_under

_COMMENT = re.compile(r'("[^"\\\n]*(?:\\.[^"\\\n]*)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_OP_ADD = re.compile(r"^\s*OP_ADD\s*\(\s*(\w+)", re.MULTILINE)
_ENTRY = re.compile(r"\b__global__\b[^;{}]*?\bvoid\s+(?:__\w+__\s+)*(\w+)\s*\(")
_AUTO_SYNC = re.compile(rb"^[^#\n]*--cce-auto-sync(=off|=false)?", re.MULTILINE)


def code_of(path: Path | str) -> str:
    """A source without its comments."""
    return _COMMENT.sub(lambda match: match[1] or " ", os.fsdecode(contents(str(path))))


@dataclass(frozen=True)
class OperatorFiles:
    name: str
    definition: Path
    """The source with its OP_ADD."""
    folder: Path
    """The one that holds op_host/ and op_kernel/."""

    def host_sources(self) -> list[str]:
        """Those that register something for the operator. What they call is found when they are linked."""
        registers = re.compile(rf'\b(?:IMPL_OP|REGISTER_)\w*\s*\(\s*"?{self.name}\b')
        infers = re.compile(r"\.\s*Infer(Shape|DataType)\s*\(")
        own = _sources(self.folder / "op_host", self.name)
        rivals = {path.parent for path, code in own.items() if self.name in _OP_ADD.findall(code)}
        rivals -= set(self.definition.parents)
        found = [path for path, code in own.items() if registers.search(code) and rivals.isdisjoint(path.parents)]
        graph = _sources(self.folder / "op_graph", self.name)
        found += [path for path, code in graph.items() if registers.search(code) and infers.search(code)]
        return list(map(str, dict.fromkeys([self.definition, *found])))

    def kernel(self, file: str, entry: str) -> tuple[str, str]:
        """The source and the name of its entry. Unless the definition names them, both are the operator's name."""
        folder = self.folder / "op_kernel"
        sources = sorted(_sources(folder).items(), key=lambda each: len(each[0].parts))
        sources.sort(key=lambda each: _folded(each[0].stem) != _folded(file or self.name))
        for path, code in sources:
            for name in _ENTRY.findall(code):
                if _folded(name) == _folded(entry or self.name):
                    return str(path), name
        raise InputError(
            f"{folder} has no `__global__` function that is named after {entry or self.name}; "
            "give the kernel's entry the operator's name, in lower case with underscores"
        )

    def has_auto_sync(self) -> bool:
        """The vendor's builds have it, unless the operator's own build files do nothing but turn it off."""
        texts = (contents(str(self.folder / part / "CMakeLists.txt")) for part in (".", "op_host", "op_kernel"))
        settings = [setting for text in texts for setting in _AUTO_SYNC.findall(text)]
        return not settings or not all(settings)


def find_operators(path: StrPath) -> list[OperatorFiles]:
    """Of two definitions with one name in one op_host/, the outer counts."""
    start = Path(absolute("path", path))
    if not start.is_dir():
        state = "is no folder" if start.exists() else "does not exist"
        raise InputError(f"{start} {state}; an operator is a folder with op_host/ and op_kernel/")
    start = start.parent if start.name in ("op_host", "op_kernel") else start
    found: dict[tuple[str, Path], OperatorFiles] = {}
    for source in sources_under(start):
        home = next((each.parent for each in source.parents if each.name == "op_host"), None)
        if home and b"OP_ADD" in contents(str(source)):
            for name in _OP_ADD.findall(code_of(source)):
                found.setdefault((name, home), OperatorFiles(name, source, home))
    if not found:
        raise InputError(f"there is no operator under {start}: no source in an op_host/ folder has an OP_ADD")
    return [found[key] for key in sorted(found)]


def find_operator(path: StrPath, name: str | None) -> OperatorFiles:
    operators = find_operators(path)
    names = sorted({each.name for each in operators})
    chosen = [each for each in operators if name is None or _folded(each.name) == _folded(str(name))]
    if not chosen:
        raise InputError(f"there is no operator `{name}` under {path}; {suggest(str(name), names)}")
    if name is None and len(names) > 1:
        raise InputError(f"there are {len(names)} operators under {path}; pass `name`, one of {', '.join(names)}")
    if len(chosen) > 1:
        folders = ", ".join(str(each.folder) for each in chosen)
        raise InputError(f"{chosen[0].name} is defined {len(chosen)} times under {path}; pass one of {folders}")
    return chosen[0]


def _sources(folder: Path, word: str = "") -> dict[Path, str]:
    """The code of those that have the word."""
    return {path: code_of(path) for path in sources_under(folder) if word.encode() in contents(str(path))}


def _folded(name: str) -> str:
    return name.replace("_", "").lower()
