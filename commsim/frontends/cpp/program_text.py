"""The user's part of a preprocessed program, as tokens that can be edited without moving a line."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from .on_demand import TOKEN, Passage

_OPENING, _CLOSING = frozenset("([{"), frozenset(")]}")
_NOT_NAMES = frozenset(("__attribute__", "alignas", "decltype", "noexcept", "__mix__", "__launch_bounds__"))
_LINE_ENDS = re.compile(r"\n(?:#.*)?")


class Declaration(NamedTuple):
    """Of anything in a namespace or a class. All numbers are places among the tokens."""

    start: int
    end: int
    """Its `;`, the last `}` of a function, the `{` of a namespace or a class, or the `:` of a label."""
    parameters: int
    """The `(` of a function, or else 0."""
    body: int
    """The `{` of a function, or else 0."""
    is_member: bool


class ProgramText:
    def __init__(self, passages: Collection[Passage]) -> None:
        """A macro of a system header counts as that header's text, even in a user's file, so the file decides."""
        users, self._spans, offset = {each.path for each in passages if each.is_users}, list[tuple[int, int]](), 0
        self.words: list[str] = []
        for each in passages:
            offset += len(each.marker)
            for token in TOKEN.finditer(each.text) if each.path in users else ():
                if token[0][0] != "#":
                    self.words.append(token[0])
                    self._spans.append((offset + token.start(), offset + token.end()))
            offset += len(each.text)
        self._text = "".join(each.marker + each.text for each in passages)
        self._edits: list[tuple[int, int, str]] = []
        self._partners: dict[int, int] = {}
        opened = []
        for place, word in enumerate(self.words):
            if word in _OPENING:
                opened.append(place)
            elif word in _CLOSING and opened:
                first = opened.pop()
                self._partners[first], self._partners[place] = place, first

    def word(self, place: int) -> str:
        return self.words[place] if 0 <= place < len(self.words) else ""

    def partner(self, place: int) -> int:
        """The other bracket of a pair. Any other token is its own partner."""
        return self._partners.get(place, place)

    def spelled(self, first: int, last: int) -> str:
        """On one line."""
        return _LINE_ENDS.sub(" ", self._text[self._spans[first][0] : self._spans[last][1]]) if first <= last else ""

    def replace(self, first: int, last: int, text: str = "") -> None:
        """An edit within an earlier, larger one is left out."""
        self._edits.append((self._spans[first][0], self._spans[last][1], text))

    def insert_before(self, place: int, text: str) -> None:
        self._edits.append((self._spans[place][0], self._spans[place][0], text))

    def insert_after(self, place: int, text: str) -> None:
        self._edits.append((self._spans[place][1], self._spans[place][1], text))

    def edited(self) -> str:
        pieces, done = [], 0
        for start, end, text in sorted(self._edits, key=lambda edit: (edit[0], edit[0] < edit[1], -edit[1])):
            if start >= done:
                pieces += [self._text[done:start], text, *_LINE_ENDS.findall(self._text, start, end)]
                done = end
        return "".join([*pieces, self._text[done:]])

    def outermost(self, start: int, end: int) -> Iterator[int]:
        """The tokens in [start, end) that no brackets enclose. An opening bracket is one of them."""
        place, angles = start, 0
        while place < end:
            word = self.words[place]
            if not angles or word == ";":
                yield place
            if self.word(place - 1) != "operator" and word in ("<", ">", ";"):
                angles = angles + 1 if word == "<" else max(angles - 1, 0) if word == ">" else 0
            place = max(self.partner(place), place) + 1

    def declarations(self, start: int = 0, end: int | None = None, is_member: bool = False) -> Iterator[Declaration]:
        """With those in inner namespaces and classes."""
        end = len(self.words) if end is None else end
        while start < end:
            declaration = self._declaration(start, end, is_member)
            last = self.partner(declaration.end)
            yield declaration
            if self.words[declaration.end] == "{":
                head = self.words[start : declaration.end]
                is_class = "namespace" not in head and not (len(head) == 2 and head[0] == "extern")
                yield from self.declarations(declaration.end + 1, last, is_class)
            start = max(last, declaration.end) + 1

    def name(self, function: Declaration) -> str:
        return self.words[[*self.outermost(function.start, function.parameters)][-1 - self._has_arguments(function)]]

    def _has_arguments(self, function: Declaration) -> bool:
        """Whether its name ends in template arguments, as that of a specialization does."""
        return self.words[function.parameters - 1] == ">" and self.words[function.parameters - 2] != "operator"

    def _declaration(self, start: int, end: int, is_member: bool) -> Declaration:
        parameters, is_value, has_initializers = 0, False, False
        for place in self.outermost(start, end):
            word, before = self.words[place], self.word(place - 1)
            if word == ";" or (word == ":" and before in ("public", "protected", "private")):
                return Declaration(start, place, parameters, 0, is_member)
            if word == "(" and not parameters and not is_value and place > start and before not in _NOT_NAMES:
                parameters = place
            elif word == "{" and not is_value:
                if not parameters:
                    return Declaration(start, place, 0, 0, is_member)
                if not has_initializers or before in (")", "}", "."):
                    return Declaration(start, max(self.partner(place), place), parameters, place, is_member)
            is_value |= word == "=" and "operator" not in (before, self.word(place - 2))
            has_initializers |= word == ":"
        return Declaration(start, end - 1, 0, 0, is_member)
