"""The page of instructions, from the definitions in `commsim/isa`."""

import inspect
import textwrap
from collections import defaultdict
from collections.abc import Iterator

from commsim import cce, reg
from commsim.isa.catalog import SECTIONS, definition_of, exports
from commsim.pipes import Timeline

from .docstrings import about, example, signature, table

_UNITS = {"Vector settings": ("The vector unit", "vector"), "Cube: copies": ("The cube core", "cube")}
"""By its first section, each unit's title and its package."""


def _entry(names: list[str], parameters: str) -> Iterator[str]:
    """Instructions that differ only in their docstrings' first paragraphs share an entry."""
    texts = [inspect.getdoc(getattr(cce, name)) or "" for name in names]
    call = f"{names[0] if len(names) == 1 else '<name>'}{parameters}"
    yield "```\n" + textwrap.fill(call, 116, subsequent_indent="    ") + "\n```"
    if len(names) == 1:
        yield texts[0]
        return
    rows = defaultdict(list)
    for name, text in zip(names, texts, strict=True):
        rows[text.partition("\n\n")[0]].append(f"`{name}`")
    yield table(["Name", "Meaning"], [(", ".join(row), meaning) for meaning, row in rows.items()])
    if shared := texts[0].partition("\n\n")[2]:
        yield shared


def _section(title: str, names: list[str]) -> Iterator[str]:
    if title in _UNITS:
        unit, package = _UNITS[title]
        yield from (f"## {unit}", about(f"commsim.isa.{package}"), example(package))
    yield f"## {title}"
    if constants := [name for name in names if not callable(each := getattr(cce, name)) or inspect.isclass(each)]:
        yield textwrap.fill("Constants and types: " + ", ".join(f"`{name}`" for name in constants) + ".", 120)
    entries = defaultdict(list)
    for name in names:
        if name not in constants:
            function = getattr(cce, name)
            entries[signature(function), (inspect.getdoc(function) or "").partition("\n\n")[2]].append(name)
    for (parameters, _), members in entries.items():
        yield from _entry(members, parameters)


def _supported() -> Iterator[str]:
    """Instructions that agree in all columns share a row."""
    rows = defaultdict(list)
    for prefix, module in (("", cce), ("reg.", reg)):
        for name, function in vars(module).items():
            if definition := definition_of(function):
                call = definition.ascend_c
                ascend_c = "" if call is None else "`Cast`" if call.family == "CONVERSION" else f"`{call.arguments[0]}`"
                pipe = Timeline(definition.pipe).name if definition.is_hardware else "none; only in Python"
                rows[pipe, definition.chips, ascend_c].append(f"`{prefix}{name}`")
    yield "## What is supported"
    yield "S also stands for those that name their own pipes."
    lines = [(", ".join(names), *columns) for columns, names in rows.items()]
    yield table(["Instructions", "Pipe", "Chips", "Ascend C"], lines)


def instructions() -> Iterator[str]:
    """Instructions"""
    yield (
        "Everything that `commsim.cce` exports, with the vendor's names and argument order. Nothing was checked on an "
        "NPU. Where the vendor's pages are silent, an entry says what is assumed."
    )
    for title, module in SECTIONS.items():
        yield from _section(title, list(exports([module], cce.__name__)))
    yield from _supported()
