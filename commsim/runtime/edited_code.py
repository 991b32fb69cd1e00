"""In a replay: putting the code of edited sources in the place of the code that the rank has run."""

import ast
import builtins
import gc
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType

from ..diagnostics.sources import is_cpp
from ..errors import InputError, Refused
from ..waits.changes import EditedFile

_OF_COMMSIM = re.compile(r"(from|import) commsim\b")
_Place = tuple[str, int]
"""A function's name and first line."""


def use_edited(files: Sequence[EditedFile], rank: int) -> None:
    """`InputError` if they do not compile, and `Refused` if their code cannot take the old code's place."""
    if in_cpp := [each for each in files if is_cpp(each.file)]:
        from ..frontends.cpp.edited_builds import rebuild  # which a Python job does not import

        rebuild(in_cpp, rank)
    if in_python := {each.file: each for each in files if each not in in_cpp}:
        gc.unfreeze()
        holders = gc.get_referrers(vars(builtins))  # a list of all objects would copy every page of the process
        gc.freeze()
        functions = [each for each in holders if type(each) is FunctionType]
        for file, edited in in_python.items():
            _replace_code([each for each in functions if each.__code__.co_filename == file], edited)


def _replace_code(functions: list[FunctionType], edited: EditedFile) -> None:
    old = {_place(code): code for each in functions for code in _within(each.__code__)}
    try:
        tree = _tree(edited, old)
        new = {_place(code): code for code in _within(compile(tree, edited.file, "exec", dont_inherit=True))}
    except SyntaxError as error:
        raise InputError(str(error)) from None
    for function in functions:
        if (code := new.get(_place(function.__code__))) is not None:
            if code.co_freevars != function.__code__.co_freevars:
                raise Refused(f"the edits give `{code.co_qualname}` other variables")
            function.__code__ = code
    for variables in {id(each.__globals__): each.__globals__ for each in functions}.values():
        _import_instructions(tree, variables)
    if routines := sys.modules.get("commsim.frontends.simt.routines"):
        routines.use_tree(edited.file, partial(_tree, edited, {}))


def _tree(edited: EditedFile, old: dict[_Place, CodeType]) -> ast.Module:
    """With the old numbers of its lines. A function keeps a variable of its closure that it no longer uses."""
    tree = ast.parse(b"".join(edited.lines), edited.file)
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt | ast.expr | ast.arg | ast.keyword | ast.alias | ast.excepthandler | ast.pattern):
            node.lineno, node.end_lineno = (edited.numbers[(line or 1) - 1] for line in (node.lineno, node.end_lineno))
            if node.lineno == node.end_lineno:
                node.end_col_offset = max(node.col_offset, node.end_col_offset or 0)
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef):
            code = old.get((node.name, min([node.lineno, *(each.lineno for each in node.decorator_list)])))
            if code is not None and code.co_freevars:
                uses = ast.Expr(ast.Tuple([ast.Name(name, ast.Load()) for name in code.co_freevars], ast.Load()))
                node.body.append(ast.copy_location(ast.If(ast.Constant(False), [uses], []), node.body[-1]))
    return ast.fix_missing_locations(tree)


def _import_instructions(tree: ast.Module, variables: dict[str, object]) -> None:
    """The edits may have added an import, and a function that was sent by value has only the names that it used."""
    for node in tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom) and _OF_COMMSIM.match(ast.unparse(node)):
            imported: dict[str, object] = {}
            with suppress(ImportError):
                exec(ast.unparse(node), imported)
            variables.update(imported | variables)


def _within(code: CodeType) -> Iterator[CodeType]:
    """A lambda or a comprehension holds no statement, so no edit is in one."""
    if not code.co_name.startswith("<"):
        yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _within(inner)


def _place(code: CodeType) -> _Place:
    return code.co_name, code.co_firstlineno
