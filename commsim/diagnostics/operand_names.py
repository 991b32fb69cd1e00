"""The name through which a line reaches GM, read from the source. A helper's parameter is followed to its caller."""

import re
from collections.abc import Iterator
from itertools import pairwise

from .call_sites import stack_of
from .findings import Frame, Site
from .sources import source_lines

_COPY = r"DataCopy(?:Pad)?|copy_\w+_to_\w+"
_ELEMENT = {False: re.compile(r"(\w+)\.GetValue\("), True: re.compile(r"(\w+)\.SetValue\(")}
_INNERMOST = re.compile(r"\([^][()]*\)|\[[^][()]*\]|\{[^][(){}]*\}|<[^][()<>;]*>(?=[\s&(])")
_CAST = re.compile(r"\([^()]*\)\s*(?=\w)|\w+_cast<[^()]*>\(")
_START = re.compile(r"([A-Za-z_](?:\w|\.|->)*)(\(?)")
_MOST_LINES = 8  # of one call or one list of parameters


def global_operand(site: Site, is_write: bool) -> str:
    """Such as `inboxGm`, or `Slot(...)` for what a function returns. Empty unless the source makes it plain."""
    frames, names = stack_of(site)[::-1], _ELEMENT[is_write].findall(site.source)
    name = _name(_arguments(site, _COPY), int(not is_write)) or (names[0] if len(names) == 1 else "")
    for inner, caller in pairwise(frames):
        parameters = [*_parameters(inner)]
        if name not in parameters:
            break
        if not (passed := _name(_arguments(caller, re.escape(inner.function)), parameters.index(name))):
            break
        name = passed
    return name


def _name(arguments: list[str], place: int) -> str:
    text = _CAST.sub("", arguments[place]).strip() if place < len(arguments) else ""
    start = None if re.search(r"\bif\b|\?|^\w+\s*=", text) else _START.match(text)
    return "" if start is None else start[1] + "(...)" * bool(start[2])


def _parameters(frame: Frame) -> Iterator[str]:
    """From the nearest line above that starts to define the frame's function."""
    lines, function = source_lines(frame.file)[: frame.line], re.escape(frame.function)
    head = re.compile(rf"(?:\w[\s*&]+|>\s+|::){function}\s*\(")
    number = next(
        (n for n in range(len(lines), 0, -1) if head.search(lines[n - 1]) and "return" not in lines[n - 1]), 0
    )
    for each in _arguments(Frame(frame.file, number), function) if number else ():
        declared = each.partition("=")[0]
        words = re.findall(r"\w+", declared.partition(":")[0] if frame.file.endswith(".py") else declared) or [""]
        if words[-1] != "self":
            yield words[-1]


def _arguments(at: Site | Frame, function: str) -> list[str]:
    """Of the first call of the function from that line on."""
    text = "".join(source_lines(at.file)[at.line - 1 : at.line - 1 + _MOST_LINES])
    call = re.match(rf"[^\n]*?\b(?:{function})\s*(?:<[^()]*>)?\(", text)
    text = flat = text[call.end() :] if call else ""
    while (flatter := _INNERMOST.sub(lambda match: " " * len(match[0]), flat)) != flat:
        flat = flatter
    ends = [-1, *(each.start() for each in re.finditer(r"[,)]", flat[: flat.find(")") + 1]))]
    return [text[start + 1 : end] for start, end in pairwise(ends)]
