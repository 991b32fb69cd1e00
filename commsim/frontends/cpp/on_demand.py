"""Which of the vendor's built-in names a source uses without declaring them.

Many kernels have their own `BLOCK_SIZE` or `min`. C++ has no declaration that gives way to another one: a name from a
using-directive is ambiguous with the user's global. So commsim declares such a name only for a source that needs it.

This file reads the preprocessed source and follows the declarations in namespaces. It ignores those in functions and
classes, because they hide a global of the same name, which then does no harm.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

HEADERS = {
    "commsim/built_ins.h": (
        "BLOCK_SIZE", "C0_SIZE", "CUBE_MATRIX_SIZE", "L0AB_PINGPONG_BUFFER_LEN", "L0C_PINGPONG_BUFFER_LEN",
        "L1_PINGPONG_BUFFER_LEN", "MIN", "ROUND", "__trap", "abs", "block_idx", "block_num", "dec", "float16_t",
        "get_sys_cnt", "inc", "likely", "max", "min", "sqrt", "trap", "unlikely",
    ),
    "commsim/indices.h": ("blockDim", "blockIdx", "gridDim", "threadIdx", "warpSize"),
    "commsim/fft_library.h": (
        "ArchType", "AsdopsBuffer", "BufferType", "FftsCrossCoreSync", "WaitFlagDev", "load_matrix_zN",
        "load_matrix_zZ",
    ),
}  # fmt: skip
"""The names that each header has in `commsim::on_demand`."""

_NAMES = frozenset(name for names in HEADERS.values() for name in names)
_ANY_NAME = re.compile(rf"\b(?:{'|'.join(_NAMES)})\b")
TOKEN = re.compile(
    r"""(?:u8|[uUL])?R"(?P<end>[^ (]*)\((?s:.*?)\)(?P=end)"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
    r"|^#.*|\d[\w.']*|\w+|::|->|<<|[<>=!]=|\S",
    re.MULTILINE,
)
_ATTRIBUTE = re.compile(r"__attribute__ \( \( .*?\) \) (\) )*|\[ \[ .*? \] \] ")
_NAMESPACE = re.compile(r"(inline )?namespace ([\w: ]*)$")
_OPEN_SCOPE = re.compile(r'extern "C(\+\+)?" $|\benum (?!class |struct )[\w: ]*$')
_AFTER_DECLARED_NAME = frozenset("=([{};,:") | {"__attribute__", "final"}
_OVERLOADS = {("std", "min"), ("std", "max")}  # these can be visible together with commsim's


class Passage(NamedTuple):
    """A part of the preprocessed text that comes from one file."""

    path: str
    text: str
    is_users: bool
    marker: str = ""
    """The line before it that names the file."""


@dataclass(eq=False)
class _Namespace:
    """Also stands for a function's or a class's body, which has only using-directives."""

    name: str = ""
    declared: set[str] = field(default_factory=set)
    used: list["_Namespace"] = field(default_factory=list)
    children: dict[str, "_Namespace"] = field(default_factory=dict)

    def reachable(self) -> list["_Namespace"]:
        """Itself, and the namespaces that its using-directives lead to."""
        found = [self]
        for namespace in found:
            found += [each for each in namespace.used if each not in found]
        return found


@dataclass
class _Scope:
    """What one pair of braces encloses."""

    namespaces: list[_Namespace]
    """Outermost first."""
    is_local: bool = False
    statement: list[str] = field(default_factory=list)
    """The tokens since the last statement ended."""

    def inner(self) -> "_Scope":
        """The scope that a brace after `statement` opens."""
        head = "" if self.is_local else _ATTRIBUTE.sub("", " ".join([*self.statement, ""]))
        if match := _NAMESPACE.search(head):
            namespaces = self.namespaces.copy()
            for name in re.findall(r"\w+", match[2]) if not match[1] else ():
                namespaces.append(namespaces[-1].children.setdefault(name, _Namespace(name)))
            return _Scope(namespaces)
        if _OPEN_SCOPE.search(head):
            return _Scope(self.namespaces)
        return _Scope([*self.namespaces, _Namespace()], is_local=True)

    def end_statement(self) -> None:
        match self.statement:
            case ["using", "namespace", *path]:
                self.namespaces[-1].used += self._find(path)
            case ["namespace", alias, "=", *path]:
                self.namespaces[-1].children.update((alias, each) for each in self._find(path))
        self.statement = []

    def _find(self, path: list[str]) -> list[_Namespace]:
        found = self.namespaces
        for name in filter(str.isidentifier, path):
            found = [each.children[name] for outer in found for each in outer.reachable() if name in each.children]
        return found[-1:]

    def declares(self, following: str) -> bool:
        """Whether a name between `statement` and the token `following` is declared here, in a namespace."""
        if self.is_local or following not in _AFTER_DECLARED_NAME:
            return False
        if self.statement[-1:] == ["::"]:
            return self.statement[0] == "using" and "=" not in self.statement
        is_next_variable = self.statement[-1:] == [","] and following == "="  # even after a `<` that compares
        return is_next_variable or not self.is_in_expression()

    def is_in_expression(self) -> bool:
        """Whether `statement` ends inside brackets, a variable's value, or a constructor's list of members."""
        brackets, angles, is_value = 0, 0, False
        for before, token in pairwise(["", *self.statement]):
            brackets += (token in ("(", "[")) - (token in (")", "]"))
            if not brackets and (before, token) in ((")", ":"), ("noexcept", ":")):
                return True
            if not brackets and before != "operator":
                angles = max(0, angles + (token == "<") - (token == ">"))
                if not angles and token in ("=", ","):
                    is_value = token == "="
        return bool(brackets or angles or is_value)


def undeclared_names(passages: Sequence[Passage]) -> set[str]:
    if not any(each.is_users and _ANY_NAME.search(each.text) for each in passages):
        return set()
    root = _Namespace()
    missing: set[str] = set()
    ambiguous: set[str] = set()
    for name, scope, following, is_users in _occurrences(passages, root):
        if scope.declares(following):
            scope.namespaces[-1].declared.add(name)
        elif is_users and not _is_qualified(scope.statement):
            if any(name in each.declared for each in scope.namespaces):
                continue
            owners = [each for outer in scope.namespaces for each in outer.reachable() if name in each.declared]
            if not owners:
                missing.add(name)
            elif any((each.name, name) not in _OVERLOADS for each in owners):
                ambiguous.add(name)
    return missing - ambiguous - root.declared


def _occurrences(passages: Sequence[Passage], root: _Namespace) -> Iterator[tuple[str, _Scope, str, bool]]:
    """Each of the names in the text, with its scope, the next token, and whether it is in a file of the user's."""
    tokens = [
        (match[0], each.is_users) for each in passages for match in TOKEN.finditer(each.text) if match[0][0] != "#"
    ]
    scopes = [_Scope([root])]
    for (token, is_users), (following, _) in pairwise(tokens):
        scope = scopes[-1]
        if token == "{":
            scopes.append(scope.inner())
            is_body = scope.is_local or scope.statement[-1:] in ([")"], ["}"]) or not scope.is_in_expression()
            scope.statement = [] if is_body else [*scope.statement, "}"]
        elif token == "}" and len(scopes) > 1:
            scopes.pop()
        elif token == ";":
            scope.end_statement()
        else:
            if token in _NAMES:
                yield token, scope, following, is_users
            scope.statement.append(token)


def _is_qualified(before: list[str]) -> bool:
    """Whether the name after these tokens is a member, as in `x.min` and `std::min`."""
    match before:
        case [*_, owner, "::"]:
            return owner == ">" or (owner.isidentifier() and owner not in ("return", "else", "case", "using"))
        case _:
            return before[-1:] in (["."], ["->"])
