"""From addresses in a library to lines of source, through inlining."""

import os
import re
import sys
from collections.abc import Collection

from msgspec import Struct

from .tools import read_tool

_CALL = re.compile(r"\t(?:callq?|blr?)\s+(.*)\n *([0-9a-f]+):")
# Calls that are seldom or never a site: the bookkeeping hooks, and the packing of operands.
_RARE = re.compile(r"<(__tsan_func_|__sanitizer_cov|__ubsan|_ZN7commsim(7Address|6Number|4word))")
# The compiler writes these for a struct, at the line of its definition. The line that makes the copy says more.
_COPY = re.compile(r"(?:.*::)?(.+)::(?:operator=|\w+)\(\1(?: const)?&&?\)")
_POSITION = re.compile(r"(.*):(\d+|\?)(?: \(discriminator \d+\))?")


class Place(Struct, frozen=True, gc=False):
    file: str
    line: int
    function: str
    in_library: bool


def call_lines(library: str, sources: Collection[str]) -> dict[int, tuple[Place, ...]]:
    """The places of the library's calls, by return address. They are found once, so that no rank needs a tool."""
    code = read_tool("objdump", "--disassemble", "--no-show-raw-insn", "--section=.text", library)
    return look_up(
        library, [int(after, 16) for callee, after in _CALL.findall(code) if not _RARE.search(callee)], sources
    )


def look_up(library: str, return_offsets: list[int], sources: Collection[str]) -> dict[int, tuple[Place, ...]]:
    """Outermost first. `sources` are the user's files; any other is a library's."""
    stdin = "".join(f"{max(offset - 1, 0):#x}\n" for offset in return_offsets)
    answer = read_tool("addr2line", "--addresses", "--functions", "--inlines", "--demangle", "-e", library, stdin=stdin)
    entries = re.split(r"^0x[0-9a-f]+\n", answer, flags=re.MULTILINE)[1:]
    places = {entry: _places(entry.split("\n"), sources) for entry in {*entries}}
    return {offset: places[entry] for offset, entry in zip(return_offsets, entries, strict=True)}


def _places(lines: list[str], sources: Collection[str]) -> tuple[Place, ...]:
    places = []
    if len(lines) > 3 and lines[0] == lines[-3]:  # for an inlined static function, addr2line gives its host's name
        lines[0] = ""
    for function, position in zip(lines[::2], lines[1::2], strict=False):
        match = _POSITION.fullmatch(position)
        if match and match[2] not in ("?", "0"):
            file = sys.intern(normalize_path(match[1]))  # so that a build stores it once
            places.append(Place(file, int(match[2]), short_name(function), file not in sources or _is_copy(function)))
    return tuple(reversed(places))


def _is_copy(function: str) -> bool:
    """Whether it is a constructor or an assignment that copies or moves."""
    copy = _COPY.fullmatch(function)
    return copy is not None and short_name(function) in ("operator=", short_name(copy[1]))


def normalize_path(path: str) -> str:
    """A file's path without `..`, which only the file system can resolve."""
    return os.path.realpath(path) if "/../" in path else os.path.normpath(path)


def short_name(function: str) -> str:
    """Such as `Sum` for `void TileOp::Sum<float>(float*)`."""
    name, count = function, 1
    while count:
        name, count = re.subn(r"<[^<>]*>|\([^()]*\)", "", name)
    name = name.removesuffix(" const").rpartition("::")[2].rpartition(" ")[2]
    return "operator()" if name == "operator" else name
