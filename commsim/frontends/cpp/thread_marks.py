"""`__launch_bounds__`, variables in local memory and threads' endless loops, as calls. Lines keep their numbers."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise

from .on_demand import Passage
from .program_text import Declaration, ProgramText

_SPACES = ("__ubuf__", "__cbuf__", "__ca__", "__cb__", "__cc__", "__biasbuf__", "__fbuf__")
"""In the order of `commsim::Space`."""
_MARKS = re.compile(rf"__launch_bounds__|\b(?:{'|'.join(_SPACES)})\b(?:(?![\w\s:<>]*[*&])|[^;(){{}}]*,\s*\w+\s*[\[;,])")
_ENDLESS = re.compile(r"\bwhile\s*\(|;\s*\)")
_THREADS = re.compile(r"\bSimt\b|\bthreadIdx\s*\.|\basc_vf_call\s*<[^;]*\(\s*dim3\b")
_ATTRIBUTES = frozenset(("alignas", "__attribute__"))
_NOT_OF_TYPE = frozenset(("extern", "static", *_SPACES))
_BEFORE_STATEMENT = frozenset(";{}:")
_OTHER_STATEMENTS = frozenset(("using", "typedef", "return"))
_NO_INITIALIZER = "a __ubuf__ variable cannot have an initializer; let one thread assign it, then call asc_syncthreads"


def uses_threads(texts: Iterable[str]) -> bool:
    """The vendor's compiler needs no `#include` for SIMT. Its names are many, so other sources do not get them."""
    return any(map(_THREADS.search, texts))


def may_have_marks(texts: Collection[str]) -> bool:
    """A quick look at the user's part of the text. It may say yes where nothing then changes."""
    return any(map(_MARKS.search, texts)) or (any(map(_ENDLESS.search, texts)) and uses_threads(texts))


def with_marks_as_calls(passages: Collection[Passage]) -> str:
    text, has_threads = ProgramText(passages), uses_threads(each.text for each in passages if each.is_users)
    for function in filter(lambda each: each.parameters, text.declarations()):
        _move_bound(text, function)
        for place in range(function.body, function.end) if function.body else ():
            if text.words[place] in _SPACES:
                _place_variables(text, place, has_threads)
            elif has_threads:
                _give_condition(text, place)
    return text.edited()


def _move_bound(text: ProgramText, function: Declaration) -> None:
    for place in range(function.start, function.parameters):
        if text.words[place] == "__launch_bounds__":
            end = text.partner(place + 1)
            text.replace(place, end)
            if function.body:
                text.insert_after(function.body, f" ::commsim::engine::launch_bound{text.spelled(place + 1, end)};")


def _give_condition(text: ProgramText, place: int) -> None:
    """Without one to test, each path through a loop jumps back by itself, and the earliest would run ahead."""
    if text.words[place] not in ("while", "for") or text.word(place + 1) != "(":
        return
    before, after = place + 1, text.partner(place + 1)
    if text.words[place] == "for":
        ends = [each for each in text.outermost(before + 1, after) if text.words[each] == ";"]
        if ends[1:] != [after - 1]:  # a last clause is such an end already
            return
        before, after = ends
    if before + 1 == after:
        text.insert_after(before, "__commsim_go_on()")
    elif {"=", "{"}.isdisjoint(text.words[before:after]):  # it may then be a constant, which the compiler drops
        condition = text.spelled(before + 1, after - 1)
        text.insert_after(before, "(")
        text.insert_after(after - 1, f") && (!__builtin_constant_p(!({condition})) || __commsim_go_on())")


def _place_variables(text: ProgramText, qualifier: int, has_threads: bool) -> None:
    """`__ubuf__ T a[N], b;` becomes a reference for each. A pointer into such memory is an ordinary variable."""
    if (start := _statement_start(text, qualifier)) is None:
        return
    ends = [start - 1]
    for place in text.outermost(start, len(text.words)):
        if text.words[place] in (",", ";"):
            ends.append(place)
            if text.words[place] == ";":
                break
    parts = [[*_without_attributes(text, after + 1, end)] for after, end in pairwise(ends)]
    if not parts or not all(parts) or (name := _declarator_start(text, parts[0])) is None:
        return
    kind = " ".join(text.words[each] for each in parts[0] if each < name and text.words[each] not in _NOT_OF_TYPE)
    parts[0] = [each for each in parts[0] if each >= name]
    statements, is_changed = [], False
    for part, end in zip(parts, ends[1:], strict=True):
        outer = [text.words[each] for each in text.outermost(part[0], end) if each in part]
        is_pointer, has_initializer = outer[0] in "*&(", any(each in "={(" for each in outer)
        if is_pointer or (has_initializer and not has_threads):
            statements.append(f"{kind} {text.spelled(part[0], end - 1)};")
            continue
        is_changed = True
        if has_initializer:
            check = f'static_assert(std::is_pointer_v<decltype({outer[0]})>, "{_NO_INITIALIZER}");'
            statements.append(f"{kind} {text.spelled(part[0], end - 1)}; {check}")
        else:
            sizes = text.spelled(part[1], part[-1]) if part[1:] else ""
            alias, space = f"__commsim_type_of_{outer[0]}", _SPACES.index(text.words[qualifier])
            placed = f'__commsim_local<{alias}, {space}>([] {{}}, "{outer[0]}")'
            statements.append(f"using {alias} = {kind} {sizes}; auto& {outer[0]} = {placed};")
    if is_changed:
        text.replace(start, ends[-1], " ".join(statements))


def _statement_start(text: ProgramText, qualifier: int) -> int | None:
    """None unless all that precedes the qualifier is part of a type, or an attribute."""
    start = qualifier
    while (word := text.word(start - 1)) not in _BEFORE_STATEMENT:
        opening = text.partner(start - 1)
        if (word == ")" and text.word(opening - 1) in _ATTRIBUTES) or (word == "]" and text.word(opening + 1) == "["):
            start = opening
        elif (word.isidentifier() or word == "::") and word not in _OTHER_STATEMENTS:
            start -= 1
        else:
            return None
    return start


def _without_attributes(text: ProgramText, place: int, end: int) -> Iterator[int]:
    while place < end:
        if text.words[place] in _ATTRIBUTES:
            place = text.partner(place + 1)
        elif text.words[place : place + 2] == ["[", "["]:
            place = text.partner(place)
        else:
            yield place
        place += 1


def _declarator_start(text: ProgramText, part: list[int]) -> int | None:
    """Where the type ends: at a `*` or a `&`, or else at the last name before any bracket or initializer."""
    name = None
    for place in (each for each in text.outermost(part[0], part[-1] + 1) if each in part):
        word = text.words[place]
        if word in "*&" or (word == "(" and text.word(place + 1) in "*&"):
            return place
        if word in "[={(" and text.word(place - 1) != "decltype":
            break
        name = place
    return name
