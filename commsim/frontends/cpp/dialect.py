"""What the vendor's compiler takes and g++ does not, rewritten in the preprocessed text. Every line keeps its number.

g++ has no address spaces, so overloads that differ only in `__gm__` and `__ubuf__` are one function to it. Here the
first of them that has a body stays as it is. The others get a tag as their first parameter, and the first one passes
a call on to them if its pointers lie in their spaces.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from .function_heads import QUALIFIER, Head, Parameter, function_heads
from .wire import Where

KEEP_SPACES = "-DCOMMSIM_KEEP_SPACES"
"""With this option the preprocessor leaves the qualifiers in the text."""

_Edit = tuple[int, str]
"""A place in the text, and what is inserted there."""
_UNIT = re.compile(r"\[ *(?:host *, *)?aicore *\](?=\s*(?:[\w#]|::|\[\[))")
"""The older spelling of `__aicore__`. Unlike a subscript, it has a word after it."""
_DECLARATOR = re.compile(r"(?<=[\w>*&]\s)(\w+)\s*\(((?:[^(){};]|\([^(){};]*\))*)\)")
_WHERE = {"": Where.OWN, "__gm__": Where.GM, "__ubuf__": Where.VECTOR_CORE, "__local_mem__": Where.VECTOR_CORE}


def needs_rewriting(texts: Iterable[str]) -> bool:
    """A quick look at the user's part of the text. It may say yes where `rewritten` then changes nothing."""
    seen: dict[object, list[list[str]]] = {}
    for text in texts:
        if _UNIT.search(text):
            return True
        for name, listed in _DECLARATOR.findall(text):
            parameters = listed.split(",")
            shape = name, *("*" in each or "&" in each for each in parameters)
            spaces = [QUALIFIER.findall(each) for each in parameters]
            if seen.setdefault(shape, spaces) != spaces:
                return True
    return False


def rewritten(text: str) -> str:
    text = _UNIT.sub(" ", text)
    overloads: dict[object, list[Head]] = defaultdict(list)
    for head in function_heads(text):
        overloads[head.signature].append(head)
    edits = [edit for heads in overloads.values() for edit in _dispatch(heads)]
    pieces, done = [], 0
    for place, inserted in sorted(edits, key=lambda edit: edit[0]):
        pieces += [text[done:place], inserted]
        done = place
    return QUALIFIER.sub("", "".join([*pieces, text[done:]]))


def _dispatch(heads: list[Head]) -> Iterator[_Edit]:
    """For the declarations and definitions that g++ would take for one function."""
    bodies = {each.spaces: each for each in reversed(heads) if each.body}
    variants = list(dict.fromkeys(each.spaces for each in heads))
    if len(variants) < 2 or not bodies:
        return
    deciding = [place for place, spaces in enumerate(zip(*variants, strict=True)) if len(set(spaces)) > 1]
    wheres = {each: tuple(_WHERE.get(each[place], Where.CUBE_CORE) for place in deciding) for each in variants}
    if len(set(wheres.values())) < len(variants):  # an offset in L0A looks like one in L0B
        return
    first = next(each for each in heads if each.body)
    tags = {each: f"::commsim::Overload<{number}>" for number, each in enumerate(variants) if each != first.spaces}
    for head in heads:
        if head.spaces in tags:
            yield head.opening, f"{tags[head.spaces]}, "
    names = [each.name or f"__commsim_{place}" for place, each in enumerate(first.parameters)]
    yield from ((each.end, f" {name}") for each, name in zip(first.parameters, names, strict=True) if not each.name)
    passed = ", ".join(f"static_cast<decltype({name})&&>({name})" for name in names)
    for spaces in (each for each in tags if each in bodies):
        tests = (
            _is_in(first.parameters[at], names[at], where) for at, where in zip(deciding, wheres[spaces], strict=True)
        )
        yield first.body, f" if ({' && '.join(tests)}) return {first.callee}({tags[spaces]}(), {passed});"
        if not first.is_member:
            yield first.start, first.declaration(tags[spaces])


def _is_in(parameter: Parameter, name: str, where: Where) -> str:
    return f"::commsim::lies_in({'&' * parameter.is_reference}{name}, {where:d})"
