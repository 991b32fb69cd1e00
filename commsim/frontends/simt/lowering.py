"""From a Python function to a flat list of operations, in which all control flow is jumps.

Expressions stay Python, compiled under the user's file name. Their operators become calls of helpers whose
names start with a dot, which no variable can hide. Each call gets an operation of its own.
"""

import ast
import sys
from copy import deepcopy
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

from ...errors import Fault
from ...machine.simt.operations import Kind, Names, Operation, names_in

_HOISTED = (ast.Call, ast.NamedExpr)


@dataclass
class _Loop:
    breaks: list[Operation] = field(default_factory=list)
    continues: list[Operation] = field(default_factory=list)


def _name(name: str) -> ast.expr:
    return ast.Name(name, ast.Load())


def _helper(name: str, *args: ast.expr) -> ast.Call:
    return ast.Call(_name(f".{name}"), list(args), [])


def _template(node: ast.expr | None, values: list[ast.expr]) -> str:
    """An f-string's, for `str.format`. Its values are added to `values`."""
    match node:
        case ast.JoinedStr(parts):
            return "".join(_template(part, values) for part in parts)
        case ast.FormattedValue(value, conversion, spec):
            values.append(value)
            return f"{{{'!' + chr(conversion) if conversion >= 0 else ''}:{_template(spec, values)}}}"
        case ast.Constant(str(text)):
            return text.replace("{", "{{").replace("}", "}}")
    return ""


class Lowering(ast.NodeTransformer):
    """Visiting an expression rewrites it, and emits the operations that must come before it."""

    def __init__(self, code: CodeType, body: list[ast.stmt]) -> None:
        self.operations: list[Operation] = []
        self.captured: Names = frozenset()
        """The variables that its lambdas read."""
        self._code = code
        self._line = code.co_firstlineno
        self._loops: list[_Loop] = []
        self._temporaries = 0
        self._is_nested = False  # in a lambda or a set's or dict's comprehension, from which nothing can be hoisted
        self._block(body)
        self._emit(Kind.RETURN)

    def _block(self, body: list[ast.stmt]) -> None:
        for node in body:
            self._line = node.lineno
            self._statement(node)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Pass() | ast.Expr(ast.Constant()) | ast.AnnAssign(value=None):
                pass
            case ast.Expr(value):
                self._emit(Kind.EVALUATE, self._outermost(value))
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), value=ast.expr() as value):
                self._emit(Kind.EVALUATE, self._outermost(value), name)
            case ast.Assign(targets, value):
                held = self._hold(self._outermost(value))
                for target in targets:
                    self._assign(target, _name(held))
            case ast.AugAssign(ast.Subscript(container, index), operator, value):
                places = [_name(self._hold(self.visit(each))) for each in (container, index)]
                result = _helper(type(operator).__name__, _helper("load", *places), self.visit(value))
                self._emit(Kind.EVALUATE, _helper("store", *places, result))
            case ast.AugAssign(ast.Name(name), operator, value):
                self._emit(Kind.EVALUATE, _helper(type(operator).__name__, _name(name), self.visit(value)), name)
            case ast.If(test, body, orelse):
                self._if(self._condition(test), body, orelse)
            case ast.While(test):
                start = len(self.operations)
                self._loop(node, start, self._emit(Kind.BRANCH, self.visit(test)))
            case ast.For():
                self._for(node)
            case ast.Break():
                self._loops[-1].breaks.append(self._emit(Kind.JUMP))
            case ast.Continue():
                self._loops[-1].continues.append(self._emit(Kind.JUMP))
            case ast.Return(value):
                self._emit(Kind.RETURN, value and self.visit(value))
            case ast.Raise(ast.expr() as error):
                self._emit(Kind.EVALUATE, _helper("raise", self.visit(error)))
            case ast.Assert(test, message):
                error = ast.Call(_name("AssertionError"), [message or ast.Constant(ast.unparse(test))], [])
                self._if(self._condition(test), [], [ast.copy_location(ast.Raise(error), node)])
            case _:
                raise self._unsupported(node)

    def _assign(self, target: ast.expr, value: ast.expr) -> None:
        match target:
            case ast.Name(name):
                self._emit(Kind.EVALUATE, value, name)
            case ast.Subscript(container, index):
                self._emit(Kind.EVALUATE, _helper("store", self.visit(container), self.visit(index), value))
            case ast.Tuple(parts) | ast.List(parts):
                held = self._hold(_helper("unpack", value, ast.Constant(len(parts))))
                for number, part in enumerate(parts):
                    self._assign(part, ast.Subscript(_name(held), ast.Constant(number), ast.Load()))
            case _:
                raise self._unsupported(target)

    def _condition(self, test: ast.expr) -> str:
        return self._hold(self.visit(test))

    def _if(self, condition: str, body: list[ast.stmt], orelse: list[ast.stmt]) -> None:
        skip, line = self._emit(Kind.BRANCH, _name(condition)), self._line
        self._block(body)
        if orelse:
            skip.to, skip = len(self.operations) + 1, self._emit(Kind.JUMP)
            self._block(orelse)
        skip.to, self._line = len(self.operations), line

    def _for(self, node: ast.For) -> None:
        match node.iter:
            case ast.Call(ast.Name("range"), args, []):
                items, limits = None, self._hold(_helper("range", *map(self.visit, args)))
            case ast.Call(ast.Name("reversed"), [ast.Call(ast.Name("range"), args, [])], []):
                items, limits = None, self._hold(_helper("reversed_range", *map(self.visit, args)))
            case other:
                items = self._hold(_helper("items", self._outermost_held(other)))
                limits = self._hold(_helper("range", ast.Call(_name(".len"), [_name(items)], [])))
        counter, end, step = (self._hold(ast.Subscript(_name(limits), ast.Constant(n), ast.Load())) for n in range(3))
        start = len(self.operations)
        leave = self._emit(Kind.BRANCH, _helper("in_range", _name(counter), _name(end), _name(step)))
        self._assign(node.target, _name(counter) if items is None else _helper("load", _name(items), _name(counter)))
        self._loop(node, start, leave, (counter, step))

    def _loop(
        self, node: ast.For | ast.While, start: int, leave: Operation, advance: tuple[str, str] | None = None
    ) -> None:
        """Threads that `continue` rejoin the others before the jump back, so a loop has only one."""
        self._loops.append(loop := _Loop())
        self._block(node.body)
        self._loops.pop()
        self._line = node.lineno
        for jump in loop.continues:
            jump.to = len(self.operations)
        if advance is not None:
            self._emit(Kind.EVALUATE, _helper("Add", *map(_name, advance)), advance[0])
        self._emit(Kind.JUMP).to = start
        leave.to = len(self.operations)
        self._block(node.orelse)
        for jump in loop.breaks:
            jump.to = len(self.operations)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        return _helper(type(node.op).__name__, *self._in_order([node.left, node.right]))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.operand, ast.Constant):
            return node
        return _helper(type(node.op).__name__, self.visit(node.operand))

    def visit_Tuple(self, node: ast.Tuple | ast.List) -> ast.AST:
        return type(node)(self._in_order(node.elts), node.ctx)

    visit_List = visit_Tuple

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if node.attr in ("bit_count", "bit_length"):
            return _helper("bit_method", self.visit(node.value), ast.Constant(node.attr))
        return self.generic_visit(node)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        values: list[ast.expr] = []
        template = _template(node, values)
        return _helper("text", ast.Constant(template), *self._in_order(values))

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        return _helper("load", self.visit(node.value), self.visit(node.slice))

    def visit_Slice(self, node: ast.Slice) -> ast.AST:
        parts = (node.lower, node.upper, node.step)
        return _helper("slice", *(self.visit(each or ast.Constant(None)) for each in parts))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        return self.generic_visit(node) if self._is_nested else self._outermost_held(node)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        if self._is_nested:
            raise self._unsupported(node)
        self._emit(Kind.EVALUATE, self._outermost(node.value), node.target.id)
        return _name(node.target.id)

    def visit_Compare(self, node: ast.Compare) -> Any:
        if len(node.ops) > 1 and not self._is_nested:
            middle = self._temporary()
            first = ast.Compare(node.left, node.ops[:1], [ast.NamedExpr(ast.Name(middle), node.comparators[0])])
            rest = ast.Compare(_name(middle), node.ops[1:], node.comparators[1:])
            return self.visit(ast.BoolOp(ast.And(), [first, rest]))
        if len(node.ops) > 1:
            return self.generic_visit(node)
        operator = type(node.ops[0]).__name__.replace("NotIn", "In")
        test = _helper(operator, *self._in_order([node.left, *node.comparators]))
        return _helper("Not", test) if isinstance(node.ops[0], ast.NotIn) else test

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        if self._is_nested:
            return self.generic_visit(node)
        result = self._hold(self._outermost(node.values[0]))
        for operand in node.values[1:]:
            rest: list[ast.stmt] = [self._assignment(result, operand)]
            self._if(result, *((rest, []) if isinstance(node.op, ast.And) else ([], rest)))
        return _name(result)

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if self._is_nested:
            return self.generic_visit(node)
        condition, result = self._condition(node.test), self._temporary()
        self._if(condition, [self._assignment(result, node.body)], [self._assignment(result, node.orelse)])
        return _name(result)

    def _visit_scope(self, node: ast.AST) -> ast.AST:
        outer, self._is_nested = self._is_nested, True
        self.generic_visit(node)
        self._is_nested = outer
        return node

    visit_SetComp = visit_DictComp = _visit_scope

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        self.captured |= names_in([node.body]) - {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
        return self._visit_scope(node)

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> ast.AST:
        """As the loops that it stands for, so that threads can part in it. A generator's result is a list too."""
        if self._is_nested:
            return self._visit_scope(node)
        node, result = deepcopy(node), self._hold(ast.List([], ast.Load()))
        own = {name: self._temporary() for name in sorted(names_in(each.target for each in node.generators))}
        outside = set(ast.walk(node.generators[0].iter))
        for each in ast.walk(node):
            if isinstance(each, ast.Name) and each not in outside:
                each.id = own.get(each.id, each.id)
        body: ast.stmt = self._assignment(result, ast.BinOp(_name(result), ast.Add(), ast.List([node.elt], ast.Load())))
        for loop in reversed(node.generators):
            for test in reversed(loop.ifs):
                body = ast.If(test, [body], [], lineno=self._line)
            body = ast.For(loop.target, loop.iter, [body], [], lineno=self._line)
        self._statement(body)
        return _name(result)

    visit_GeneratorExp = visit_ListComp

    def _in_order(self, nodes: list[ast.expr]) -> list[ast.expr]:
        """An operand is held if those behind it need operations, which come first and may change what it reads."""
        rewritten = []
        for number, node in enumerate(nodes):
            value = self.visit(node)
            hoisted = [each for later in nodes[number + 1 :] for each in ast.walk(later) if isinstance(each, _HOISTED)]
            changed = {".load", *(each.target.id for each in hoisted if isinstance(each, ast.NamedExpr))}
            if hoisted and changed & names_in([value]) and not (self._is_nested or isinstance(value, ast.Starred)):
                value = _name(self._hold(value))
            rewritten.append(value)
        return rewritten

    def _outermost(self, node: ast.expr) -> ast.expr:
        """For the whole expression of an operation, which may be a call."""
        if not isinstance(node, ast.Call):
            rewritten: ast.expr = self.visit(node)
            return rewritten
        given = self._in_order([node.func, *node.args, *(each.value for each in node.keywords)])
        count = 1 + len(node.args)
        named = [ast.keyword(each.arg, value) for each, value in zip(node.keywords, given[count:], strict=True)]
        return ast.Call(_helper("call", given[0]), given[1:count], named)

    def _outermost_held(self, node: ast.expr) -> ast.expr:
        return _name(self._hold(self._outermost(node)))

    def _assignment(self, name: str, value: ast.expr) -> ast.stmt:
        return ast.Assign([ast.Name(name, ast.Store())], value, lineno=self._line)

    def _temporary(self) -> str:
        self._temporaries += 1
        return f".{self._temporaries}"

    def _hold(self, value: ast.expr) -> str:
        self._emit(Kind.EVALUATE, value, name := self._temporary())
        return name

    def _emit(self, kind: Kind, value: ast.expr | None = None, target: str | None = None) -> Operation:
        tree = ast.Expression(value or ast.Constant(None))
        for node in ast.walk(tree):
            node.lineno = node.end_lineno = self._line  # type: ignore[attr-defined]
            node.col_offset = node.end_col_offset = 0  # type: ignore[attr-defined]
        code = compile(tree, self._code.co_filename, "eval").replace(co_name=self._code.co_name)
        target = target and sys.intern(target)
        variable = sys.intern(value.id) if isinstance(value, ast.Name) else None
        self.operations.append(operation := Operation(kind, self._line, code, target, names_in([tree]), variable))
        return operation

    def _unsupported(self, node: ast.stmt | ast.expr) -> Fault:
        statement = ast.unparse(node).splitlines()[0]
        return Fault("cannot-lower", function=self._code.co_name, line=node.lineno, statement=statement)
