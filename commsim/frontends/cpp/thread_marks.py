"""`__launch_bounds__`, and variables that are declared `__ubuf__`, rewritten as calls. Every line keeps its number."""

import re
from collections.abc import Collection

from .on_demand import Passage
from .program_text import Declaration, ProgramText

MARKS = re.compile(r"__launch_bounds__|\b__ubuf__\s[\w\s:]+\w\s*[\[;,]")
"""A quick look at a text. It may say yes where nothing then changes."""
USES_THREADS = re.compile(r"\bSimt\b|\bthreadIdx\s*\.|\basc_vf_call\s*<[^;]*\(\s*dim3\b")
"""The vendor's compiler needs no `#include` for SIMT. Its names are many, so other sources do not get them."""
_BEFORE_TYPE = frozenset(("extern", "static", "volatile"))
_STATEMENT_ENDS = frozenset(";{}")


def with_marks_as_calls(passages: Collection[Passage]) -> str:
    text = ProgramText(passages)
    for function in filter(lambda each: each.parameters, text.declarations()):
        _move_bound(text, function)
        for place in range(function.body, function.end) if function.body else ():
            if text.words[place] == "__ubuf__":
                _place_variables(text, place)
    return text.edited()


def _move_bound(text: ProgramText, function: Declaration) -> None:
    for place in range(function.start, function.parameters):
        if text.words[place] == "__launch_bounds__":
            end = text.partner(place + 1)
            text.replace(place, end)
            if function.body:
                text.insert_after(function.body, f" ::commsim::engine::launch_bound{text.spelled(place + 1, end)};")


def _place_variables(text: ProgramText, qualifier: int) -> None:
    """`__ubuf__ T a[N], b;` becomes a reference for each. A pointer into UB is an ordinary variable."""
    start = qualifier
    while text.word(start - 1) in _BEFORE_TYPE:
        start -= 1
    if text.word(start - 1) not in _STATEMENT_ENDS:
        return
    outer = []
    for place in text.outermost(qualifier + 1, len(text.words)):
        outer.append(place)
        if text.words[place] in ("*", "&", "(", "=", "{"):
            return
        if text.words[place] == ";":
            break
    declarators = []
    for end in (place for place in outer if text.words[place] in (",", ";")):
        name = end - 1
        while text.words[name] == "]":
            name = text.partner(name) - 1
        declarators.append((name, text.spelled(name + 1, end - 1)))
    kind = "volatile " * ("volatile" in text.words[start:qualifier]) + text.spelled(
        qualifier + 1, declarators[0][0] - 1
    )
    references = (f"auto& {text.words[name]} = __commsim_in_ub<{kind}{sizes}>([] {{}});" for name, sizes in declarators)
    text.replace(start, outer[-1], " ".join(references))
