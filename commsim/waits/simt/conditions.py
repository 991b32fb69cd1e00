"""Rewrites of a test's source, after which `leeway` can try the test on other values than those that were read."""

import ast
from collections.abc import Callable


def as_condition(node: ast.expr) -> ast.expr:
    """For a value of which only the truth matters: each part of it ends in a comparison or a `not`."""
    match node:
        case ast.BoolOp(operator, values):
            return ast.BoolOp(operator, [as_condition(each) for each in values])
        case ast.UnaryOp(ast.Not(), ast.BoolOp() as operand):
            return ast.UnaryOp(ast.Not(), as_condition(operand))
        case ast.Compare() | ast.UnaryOp(ast.Not()) | ast.Constant():
            return node
    return ast.UnaryOp(ast.Not(), ast.UnaryOp(ast.Not(), node))


def without_reads(node: ast.expr, reads: dict[str, ast.expr], new_name: Callable[[], str]) -> ast.expr:
    """Only its arithmetic, with a name for each operand that may have come from memory. Those go into `reads`."""
    match node:
        case ast.Constant() | ast.Attribute(ast.Name()):
            return node
        case ast.BinOp(left, operator, right):
            return ast.BinOp(without_reads(left, reads, new_name), operator, without_reads(right, reads, new_name))
    reads[name := new_name()] = node
    return ast.Name(name, ast.Load())
