"""The statements of a Python file, and the names under which it has imported commsim's instructions."""

import ast
import io
import re
import tokenize
from collections.abc import Iterator, Sequence

from ...diagnostics.findings import Edit
from .statements import Source, Statement

_NAME = re.compile(r"\b(cce|reg|simt|shmem)\.(\w+)")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class PythonSource(Source):
    comment, nothing, separator = b"#", b"pass", b"; "

    def __init__(self, file: str, text: bytes) -> None:
        super().__init__(file, text)
        self._tree = ast.parse(text, file)
        self._encoding = tokenize.detect_encoding(io.BytesIO(text).readline)[0]
        self._add_block(self._tree.body, None)
        self._imported = dict(_imported_names(self._tree))

    def spell(self, code: Sequence[str]) -> tuple[tuple[str, ...], list[Edit]]:
        missing: set[str] = set()

        def own_name(match: re.Match[str]) -> str:
            module, name, imported = f"commsim.{match[1]}", match[2], self._imported
            if f"{module}.{name}" in imported or f"{module}.*" in imported:
                return imported.get(f"{module}.{name}", name)
            if module not in imported:
                missing.add(match[1])
            return f"{imported.get(module, match[1])}.{name}"

        spelled = tuple(_NAME.sub(own_name, each) for each in code)
        return spelled, [self._import(f"from commsim import {module}") for module in sorted(missing)]

    def _import(self, code: str) -> Edit:
        """It follows the imports at the top."""
        body = self._tree.body[ast.get_docstring(self._tree) is not None :]
        first = next(place for place, each in enumerate(body) if not isinstance(each, ast.Import | ast.ImportFrom))
        return Edit(self.file, _first_line(body[max(first - 1, 0)]), (code,), after=first > 0)

    def _offset(self, line: int, column: int) -> int:
        """`ast` counts columns in bytes of UTF-8, whatever the file's encoding."""
        if self._encoding != "utf-8":
            column = len(self.lines[line - 1].decode(self._encoding).encode()[:column].decode().encode(self._encoding))
        return self.line_starts[line - 1] + column

    def _add_block(self, body: list[ast.stmt], parent: Statement | None) -> None:
        block: list[Statement] = []
        for node in body:
            start = self._offset(_first_line(node), node.col_offset)
            end = self._offset(node.end_lineno or 0, node.end_col_offset or 0)
            inner = parent
            if not (isinstance(node, ast.If) and self.text.startswith(b"elif", start)):
                kind = (
                    isinstance(node, _FUNCTIONS),
                    isinstance(node, ast.For | ast.While),
                    _callee(node),
                    _declared(node),
                )
                inner = self.add(Statement(start, end, parent, block, *kind))
            for part in (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())):
                for name in ("body", "orelse", "finalbody"):
                    self._add_block(getattr(part, name, []), inner)


def _first_line(node: ast.stmt) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def _callee(node: ast.stmt) -> str:
    match node:
        case ast.Expr(ast.Call(ast.Name(name) | ast.Attribute(attr=name))):
            return name
    return ""


def _declared(node: ast.stmt) -> str:
    match node:
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            return name
        case ast.Expr(ast.Constant(str())):
            return "__doc__"
    return ""


def _imported_names(tree: ast.Module) -> Iterator[tuple[str, str]]:
    """Each dotted name with its name in the file. Only the module's own imports can be used in every function."""
    for node in tree.body:
        if isinstance(node, ast.Import):
            yield from ((each.name, each.asname or each.name) for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((f"{node.module}.{each.name}", each.asname or each.name) for each in node.names)
