"""The `__global__` functions in the device's build of a program, and a library that has nothing else."""

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from .lines import short_name
from .tools import read_tool

_CALLER = re.compile(r"_ZZ(.*)E\d+commsim_(vector|cube|mix|mix_\d+_\d+|unmarked)")
_RELOCATIONS = re.compile(r"^RELOCATION RECORDS FOR \[\.text\.(\S+)\]:\n.*\n((?:.+\n)*)", re.MULTILINE)
_TARGET = re.compile(r" (?:\.(?:text|bss|data(?:\.rel(?:\.ro)?(?:\.local)?)?)\.)?([\w.]+)(?:[-+]0x\w+)?$", re.MULTILINE)
_INITIALIZER = re.compile(r"_GLOBAL__sub_I|.*__static_initialization_and_destruction")
LINKING = ("-Wl,--gc-sections,--version-script=exports.map", "-Wl,--section-start=.text=0x1000000")
"""The debug information of dropped functions points to address 0, so the others must lie far from there."""


class GlobalFunction(Struct, frozen=True):
    encoding: str
    """The part of a mangled name that stands for it."""
    symbol: str
    caller: str
    """The variable that points to its `call_kernel`."""
    name: str
    kind: str
    """Of its launches."""


class DeviceObject:
    def __init__(self, path: Path) -> None:
        self._path = str(path)
        listed = read_tool("nm", "--portability", "--defined-only", self._path).splitlines()
        self._kinds: dict[str, str] = dict(line.split()[:2] for line in listed)
        records = _RELOCATIONS.findall(read_tool("objdump", "--reloc", self._path))
        self._uses = {function: set(_TARGET.findall(lines)) for function, lines in records}
        self.kernels = self._find_kernels()
        self.reached = self._reached_from([each.symbol for each in self.kernels])
        """The functions and variables that kernels can reach."""
        initialized = {name for each, uses in self._uses.items() if _INITIALIZER.match(each) for name in uses}
        self._constructed = {name for name in initialized if self._kinds.get(name, "T") in "bBdDuV"}

    def host_variables(self) -> tuple[str, ...]:
        """Those whose constructors would run, since a kernel needs that of another global variable."""
        others = self._constructed - self.reached if self._constructed & self.reached else ()
        names = read_tool("c++filt", stdin="".join(f"{each}\n" for each in others)).splitlines() if others else ()
        return tuple(sorted(short_name(each).partition("[")[0] for each in names if not each.startswith("std::")))

    def prepare_for_linking(self) -> None:
        """The constructors of global variables are host code, and go, unless a kernel uses such a variable."""
        is_needed = bool(self._constructed & self.reached)
        options = [f"--globalize-symbol={name}" for each in self.kernels for name in (each.symbol, each.caller)]
        read_tool("objcopy", *options, *([] if is_needed else ["--remove-section=.init_array*"]), self._path)
        Path(self._path).with_name("exports.map").write_text("{ global: commsim_*; local: *; };\n")

    def _find_kernels(self) -> list[GlobalFunction]:
        """One that nothing launches may have been left out by the compiler."""
        found = []
        for caller in filter(None, map(_CALLER.fullmatch, self._kinds)):
            encoding, kind = caller.groups()
            if symbol := next((s for s in (f"_Z{encoding}", encoding.lstrip("0123456789")) if s in self._kinds), None):
                found.append((encoding, symbol, caller[0], self._inferred_kind(symbol) if kind == "unmarked" else kind))
        names = read_tool("c++filt", stdin="".join(f"{each[1]}\n" for each in found)).splitlines()
        return [GlobalFunction(*each[:3], short_name(name), each[3]) for each, name in zip(found, names, strict=True)]

    def _inferred_kind(self, symbol: str) -> str:
        """As for an operator, a kernel that multiplies matrices is mixed."""
        return "mix" if any(each.startswith("_Z3mad") for each in self._reached_from([symbol])) else "vector"

    def _reached_from(self, roots: Sequence[str]) -> set[str]:
        """A constructor or a destructor has two symbols, and its section is named for the second."""
        found, waiting = set(roots), list(roots)
        while waiting:
            name = waiting.pop()
            new = (self._uses.get(name) or self._uses.get(re.sub(r"([CD])1(?=[EI])", r"\g<1>2", name), set())) - found
            found |= new
            waiting += new
        return found
