"""The functions that a preprocessed source declares in its namespaces and classes, as far as their text tells."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from .on_demand import TOKEN

QUALIFIER = re.compile(r"\b__(?:gm|ubuf|local_mem|cbuf|ca|cb|cc|fbuf|biasbuf|ssbuf)__\b")
_PLAIN_CODE = re.compile(r"""[^{}"'#]*[^{}"'#\w.]|""")  # whole tokens, none of which is or may hold a brace
_OPENING, _CLOSING = frozenset("([{"), frozenset(")]}")
_NOT_NAMES = frozenset(("__attribute__", "alignas", "decltype", "noexcept", "static_assert", "__launch_bounds__"))
_BUILT_IN = frozenset(
    ("bool", "char", "const", "double", "float", "int", "long", "short", "signed", "unsigned", "void")
)
_IGNORED = frozenset(("__restrict", "__restrict__", "struct", "typename", "std", "::"))
_ACCESS = ("public", "protected", "private")


class _Token(NamedTuple):
    text: str
    start: int
    end: int


_Tokens = Sequence[_Token]


class Parameter(NamedTuple):
    name: str
    type: tuple[str, ...]
    """Without its address space, and the same however the type is spelled."""
    space: str
    spelling: str
    """Without its default."""
    end: int

    @property
    def is_reference(self) -> bool:
        return "*" not in self.type


@dataclass
class Head:
    """Positions are places in the text."""

    signature: tuple[object, ...]
    """Equal for two heads that g++ takes for the same function."""
    parameters: list[Parameter]
    callee: str
    """Its name, with its template's own parameters as arguments."""
    prefix: str
    """All before the parameters, without the template's defaults."""
    is_member: bool
    start: int
    opening: int
    """After the `(`."""
    body: int
    """After the `{`, or 0 if it has none."""

    @property
    def spaces(self) -> tuple[str, ...]:
        return tuple(each.space for each in self.parameters)

    def declaration(self, first_parameter: str) -> str:
        """Of the same function with one more parameter, on one line."""
        return f"{self.prefix}({', '.join([first_parameter, *(each.spelling for each in self.parameters)])}); "


class _Function(NamedTuple):
    """A head that is known only by its name so far."""

    statement: _Tokens
    ending: _Token
    name: str
    opening: int
    """The place of its `(` in the statement."""
    scope: list[str]
    is_member: bool
    follows_template_class: bool
    aliases: int
    """How many were declared before it."""


def function_heads(text: str) -> Iterator[Head]:
    """Of the functions that share a name with one that may have an address space; no constructor or operator."""
    aliases: dict[str, list[str]] = {}
    functions = [*_functions(text, aliases)]
    spaces = {*QUALIFIER.findall(text)}
    spaces |= {name for name, meaning in aliases.items() if not spaces.isdisjoint(meaning)}
    names = {each.name for each in functions if any(token.text in spaces for token in each.statement)}
    counts = Counter(each.name for each in functions)
    for each in functions:
        if each.name in names and counts[each.name] > 1:
            yield _head(each, dict(islice(aliases.items(), each.aliases)))


def _functions(text: str, aliases: dict[str, list[str]]) -> Iterator[_Function]:
    scopes: list[tuple[list[str], bool]] = [([], False)]  # each with its path, and whether it is a class
    statement: list[_Token] = []
    depth = position = 0
    while found := TOKEN.search(text, position):
        word, position = found[0], found.end()
        if word[0] == "#":
            continue
        token = _Token(word, found.start(), position)
        if depth or word not in ("{", "}", ";"):
            depth += (word in _OPENING) - (word in _CLOSING)
            statement.append(token)
            if word == ":" and len(statement) == 2 and statement[0].text in _ACCESS:
                statement = []
            continue
        path, is_class = scopes[-1]
        if word == "}":
            del scopes[max(len(scopes) - 1, 1) :]
        elif word == ";" and statement and statement[0].text in ("typedef", "using"):
            _note_alias([each.text for each in statement], aliases)
        elif function := _function(statement, token, path, is_class, len(aliases)):
            yield function
            position = _after_body(text, token)
        elif word == "{" and (inner := _inner_scope(statement)):
            scopes.append((path + inner[0], inner[1]))
        else:
            position = _after_body(text, token)
        statement = []


def _after_body(text: str, first: _Token) -> int:
    depth, position = int(first.text == "{"), first.end
    while depth:
        position = _PLAIN_CODE.match(text, position).end()  # type: ignore[union-attr]
        if (found := TOKEN.search(text, position)) is None:
            return len(text)
        depth, position = depth + (found[0] == "{") - (found[0] == "}"), found.end()
    return position


def _outermost(tokens: _Tokens) -> Iterator[int]:
    """The places of the tokens that no brackets enclose. An opening bracket is one of them."""
    brackets = angles = 0
    for place, (text, _, _) in enumerate(tokens):
        if not brackets and not angles:
            yield place
        brackets += (text in _OPENING) - (text in _CLOSING)
        if not brackets:
            angles = max(0, angles + (text == "<") - (text == ">"))


def _group(tokens: _Tokens, opening: int) -> tuple[list[_Tokens], int]:
    """The items between the bracket at `opening` and its partner, each without its default; and where they end."""
    end = opening + next((place for place in _outermost(tokens[opening:]) if place), len(tokens) - opening)
    inside = tokens[opening + 1 : end - 1]
    commas = [place for place in _outermost(inside) if inside[place].text == ","]
    items = [inside[low + 1 : high] for low, high in zip([-1, *commas], [*commas, len(inside)], strict=True)]
    cuts = (next((at for at in _outermost(each) if each[at].text == "="), len(each)) for each in items)
    return [each[:cut] for each, cut in zip(items, cuts, strict=True) if cut], end


def _inner_scope(statement: _Tokens) -> tuple[list[str], bool] | None:
    words = [statement[place].text for place in _outermost(statement)]
    if "namespace" in words or (words[:1] == ["extern"] and len(words) == 2):
        return [each for each in words[1:] if each.isidentifier() and each != "namespace"], False
    keyword = next((place for place, each in enumerate(words) if each in ("class", "struct")), None)
    if keyword is None or "enum" in words or "=" in words:
        return None
    return [each for each in words[keyword + 1 :] if each.isidentifier() and each not in _NOT_NAMES][:1], True


def _note_alias(words: list[str], aliases: dict[str, list[str]]) -> None:
    if {"(", "[", "<"}.isdisjoint(words) and (words[0] == "typedef" or words[2:3] == ["="]):
        name, meaning = (words[-1], words[1:-1]) if words[0] == "typedef" else (words[1], words[3:])
        aliases.setdefault(name, [part for word in meaning for part in aliases.get(word, [word])])


def _function(statement: _Tokens, ending: _Token, path: list[str], is_class: bool, aliases: int) -> _Function | None:
    outermost = list(_outermost(statement))
    words = [statement[place].text for place in outermost]
    openings = (at for at in range(1, len(words)) if words[at] == "(" and words[at - 1] not in _NOT_NAMES)
    at = next(openings, 0)
    if at < 2 or not words[at - 1].isidentifier() or {"operator", "=", "friend"}.intersection(words[:at]):
        return None
    name, owners = words[at - 1], list[str]()
    before = [each for each in words[: at - 1] if each != "<"]
    while before[-1:] == ["::"] and len(before) > 1:
        owners.insert(0, before[-2])
        del before[-2:]
    if [name] == [*path, *owners][-1:]:
        return None
    facts = is_class or bool(owners), bool(owners) and "<" in words[at - 3 : at]
    return _Function(statement, ending, name, outermost[at], [*path, *owners], *facts, aliases)


def _head(function: _Function, aliases: dict[str, list[str]]) -> Head:
    statement, ending, name, opening = function[:4]
    prefix, template, start = "", list[_Tokens](), 0
    while [each.text for each in statement[start : start + 2]] == ["template", "<"]:
        template, start = _group(statement, start + 1)
        prefix += f"template <{', '.join(map(_spelled, template))}> "
    if function.follows_template_class and prefix.count("template <") == 1:
        template = []  # they are the parameters of its class
    known = [each[-1].text if len(each) > 1 and each[-1].text.isidentifier() else "" for each in template]
    meanings = aliases | {each: [f"#{place}"] for place, each in enumerate(known)}
    listed, end = _group(statement, opening)
    parameters = [_parameter(each, meanings) for each in listed]
    is_const = end < len(statement) and statement[end].text == "const"
    own = known[: [*known, ""].index("")]
    packs = ["..." * any(token.text == "." for token in each) for each in template]
    return Head(
        (*function.scope, name, len(template), is_const, *(each.type for each in parameters)),
        parameters,
        name + f"<{', '.join(map(str.__add__, own, packs))}>" * bool(own),
        prefix + _spelled(statement[start:opening]),
        function.is_member,
        statement[0].start,
        statement[opening].end,
        ending.end * (ending.text == "{"),
    )


def _spelled(tokens: _Tokens) -> str:
    gaps = (" " * (before.end < token.start) for before, token in zip([*tokens[:1], *tokens], tokens, strict=False))
    return "".join(gap + token.text for gap, token in zip(gaps, tokens, strict=True))


def _parameter(tokens: _Tokens, meanings: dict[str, list[str]]) -> Parameter:
    words = [each.text for each in tokens]
    if "[" in words[1:]:  # an array is a pointer
        words[words.index("[") - 1 :] = ["*", words[words.index("[") - 1]]
    has_type = any(each != "const" and not QUALIFIER.match(each) for each in words[:-1]) and words[-2] != "::"
    name = words.pop() if has_type and words[-1].isidentifier() and words[-1] not in _BUILT_IN | _IGNORED else ""
    words = [part for word in words for part in meanings.get(word, [word]) if part not in _IGNORED]
    space = next(filter(QUALIFIER.match, words), "")
    marks = [each for each in words if each in ("*", "&")]
    pointee = words[: words.index(marks[0])] if marks else [each for each in words if each != "const"]
    implied = {space, "int"} | ({"signed"} if "char" not in pointee else set())
    kept = [each for each in pointee if each not in implied]
    canonical = *sorted(each for each in kept if each in _BUILT_IN), *(each for each in kept if each not in _BUILT_IN)
    return Parameter(name, (*canonical, *marks), space, _spelled(tokens), tokens[-1].end)
