"""Writes docs/instructions.md from the signatures and docstrings of `commsim.cce`."""

import inspect
import re
import sys
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from commsim import cce

PAGE = Path(__file__).resolve().parent.parent / "docs" / "instructions.md"
_PACKAGE = "commsim.isa."
_TITLES = {
    "addressing": "Cores, memory and addresses",
    "sync": "Flags and barriers",
    "dma": "Copies",
    "atomic_mode": "Atomic copies",
    "scalar_atomic": "Atomic scalar stores",
    "fetch_atomics": "Scalar atomics of the 950",
    "vector.state": "Vector settings",
    "vector.arithmetic": "Vector arithmetic",
    "vector.conversions": "Conversions",
    "vector.reductions": "Reductions",
    "vector.selection": "Comparison and selection",
    "vector.gathers": "Gathers",
    "cube.copies": "Cube: copies",
    "cube.loads": "Cube: loads into L0",
    "cube.mmad": "Cube: multiplication",
    "cube.fixpipe": "Cube: Fixpipe",
    "cube.quantize": "Cube: quantisation",
    "subroutine": "Subroutines",
}
"""In the page's order. A module that is not listed comes last, under its own name."""
_INTRODUCTION = """\
# Instructions

Everything that `commsim.cce` exports. Instructions have the vendor's names and argument order.
[The vector unit](vector.md) explains `repeat`, the strides and the mask. Nothing here was checked on an NPU; where the
vendor's pages are silent, an entry says what is assumed.

`python tools/instruction_reference.py` writes this page from the docstrings.
"""


def _exports() -> dict[str, list[str]]:
    """The names of `cce`, by the module that defines them."""
    found = {}
    for name, module in sorted(sys.modules.items()):
        if name.startswith(_PACKAGE):
            listed = getattr(module, "__all__", None)
            public = [each for each in vars(module) if (each in listed if listed else each[0].isalpha())]
            if public and all(getattr(cce, each, None) is getattr(module, each) for each in public):
                found[name.removeprefix(_PACKAGE)] = public
    return {module: found[module] for module in [*_TITLES, *found] if module in found}


def _signature(function: Callable[..., object]) -> str:
    signature = inspect.signature(function)
    bare = [
        each.replace(annotation=each.empty, default=getattr(each.default, "value", each.default))
        for each in signature.parameters.values()
    ]
    returned = signature.return_annotation
    result = "" if returned is None else " -> " + re.sub(r"\b[a-z_.]+\.", "", inspect.formatannotation(returned))
    return f"{inspect.Signature(bare)}{result}"


def _entry(names: list[str], signature: str) -> Iterator[str]:
    """Instructions that differ only in their docstrings' first paragraphs share an entry."""
    texts = [inspect.getdoc(getattr(cce, name)) or "" for name in names]
    call = f"{names[0] if len(names) == 1 else '<name>'}{signature}"
    yield "```\n" + textwrap.fill(call, 116, subsequent_indent="    ") + "\n```"
    if len(names) == 1:
        yield texts[0]
        return
    rows = defaultdict(list)
    for name, text in zip(names, texts, strict=True):
        rows[text.partition("\n\n")[0].replace("\n", " ").replace("|", "\\|")].append(f"`{name}`")
    yield "\n".join(
        ["| Name | Meaning |", "|---|---|", *(f"| {', '.join(row)} | {key} |" for key, row in rows.items())]
    )
    if shared := texts[0].partition("\n\n")[2]:
        yield shared


def _section(module: str, names: list[str]) -> Iterator[str]:
    yield f"## {_TITLES.get(module, module)}"
    if constants := [name for name in names if not callable(each := getattr(cce, name)) or inspect.isclass(each)]:
        yield textwrap.fill("Constants and types: " + ", ".join(f"`{name}`" for name in constants) + ".", 120)
    entries = defaultdict(list)
    for name in names:
        if name not in constants:
            function = getattr(cce, name)
            entries[_signature(function), (inspect.getdoc(function) or "").partition("\n\n")[2]].append(name)
    for (signature, _), members in entries.items():
        yield from _entry(members, signature)


def page() -> str:
    paragraphs = [text for module, names in _exports().items() for text in _section(module, names)]
    return _INTRODUCTION + "\n" + "\n\n".join(paragraphs) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
