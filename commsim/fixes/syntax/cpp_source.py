"""The statements of a C++ file. tree-sitter reads it as it stands, with its macros unexpanded."""

import re
from collections.abc import Sequence

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

from ...diagnostics.advice import in_cpp
from ...diagnostics.findings import Edit
from ...diagnostics.sources import is_ascend_c
from .statements import Source, Statement

_NOT_CPP = re.compile(
    rb"\b__(?:launch_bounds|mix)__\s*\((?:[^()]|\([^()]*\))*\)"
    rb"|\b__(?!attribute__)[a-z][a-z0-9_]*__\b|\[aicore\]|<<<[^;]*?>>>|^[ \t]*#[ \t]*pragma.*",
    re.M,
)
_BARE_CONDITION = re.compile(rb"\b(if\s+)ASCEND_IS_\w+")
_FUNCTIONS = ("function_definition", "lambda_expression")
_LOOPS = ("for_statement", "for_range_loop", "while_statement", "do_statement")
_BLOCKS = ("compound_statement", "case_statement")
_PLAIN = ("expression_statement", "return_statement", "declaration", "field_declaration", "condition_clause")
_CALLEE = re.compile(rb"(\w+)\s*(?:<.*>)?$", re.DOTALL)
_ASCEND_C_NAME = re.compile(r"\b(?=(?:PipeBarrier|SetFlag|WaitFlag|SyncAll|HardEvent)\b)")
_USING = re.compile(rb"using\s+namespace\s+AscendC\b")
_QUALIFIED = re.compile(rb"\bAscendC::")
_UNQUALIFIED = re.compile(rb"(?<!::)\b(?:LocalTensor<|GlobalTensor<|DataCopy\(|PipeBarrier<|HardEvent::)")


class CppSource(Source):
    comment, nothing, separator = b"//", b"{}", b" "

    def __init__(self, file: str, text: bytes) -> None:
        super().__init__(file, text)
        plain = _NOT_CPP.sub(lambda match: re.sub(rb"[^\r\n]", b" ", match[0]), text)
        plain = _BARE_CONDITION.sub(lambda match: (match[1] + b"(1)").ljust(len(match[0])), plain)
        self._unread: dict[Statement, Node] = {}  # the outermost functions
        self._walk([Parser(Language(tree_sitter_cpp.language())).parse(plain).root_node], None)

    def spell(self, code: Sequence[str]) -> tuple[tuple[str, ...], list[Edit]]:
        is_bare = _UNQUALIFIED.search(self.text) or (_USING.search(self.text) and not _QUALIFIED.search(self.text))
        spelled = (in_cpp(each, is_ascend_c(self.file)) + ";" for each in code)
        return tuple(_ASCEND_C_NAME.sub("" if is_bare else "AscendC::", each) for each in spelled), []

    def _read(self, low: int, high: int) -> None:
        for function in [each for each in self._unread if each.start < high and low < each.end]:
            self._walk(self._unread.pop(function).named_children, function)

    def _walk(self, nodes: list[Node], parent: Statement | None) -> None:
        block: list[Statement] = []
        pending = [(node, parent, block) for node in reversed(nodes)]
        while pending:
            node, parent, block = pending.pop()
            if node.type in _FUNCTIONS:
                parent = self.add(Statement(node.start_byte, node.end_byte, parent, [], is_function=True))
                if parent.parent is None:
                    self._unread[parent] = node
                    continue
            elif parent is not None and _is_statement(node):
                before = _unbraced_after(node)
                own = (False, node.type in _LOOPS, _callee(node), _declared(node), before)
                parent = self.add(Statement(node.start_byte, node.end_byte, parent, [] if before else block, *own))
            if not _may_hold_statements(node, self.text):
                continue
            inner = block if node.type.startswith("preproc") else []
            pending += [(child, parent, inner) for child in reversed(node.named_children)]


def _may_hold_statements(node: Node, text: bytes) -> bool:
    """Most nodes are parts of expressions. Only a lambda or a block has statements there, and both have braces."""
    is_plain = node.type in _PLAIN or node.type.endswith(("_expression", "_declarator", "_list"))
    return not is_plain or text.find(b"{", node.start_byte, node.end_byte) >= 0


def _is_statement(node: Node) -> bool:
    """The braces of a body are none, and nor is the `if` of an `else if`, or the start of a `for`."""
    assert node.parent is not None
    if node.parent.type in (*_BLOCKS, "labeled_statement") or node.parent.type.startswith("preproc"):
        is_kind = node.type.endswith("_statement") or node.type in ("declaration", "for_range_loop")
        return is_kind and node.type != "case_statement"
    is_else_if = node.parent.type == "else_clause" and node.type == "if_statement"
    return _unbraced_after(node) is not None and not is_else_if


def _unbraced_after(node: Node) -> int | None:
    parent = node.parent
    assert parent is not None
    is_branch = node in (parent.child_by_field_name("consequence"), parent.child_by_field_name("body"))
    is_kind = node.type.endswith("_statement") or node.type == "for_range_loop"
    if not (is_branch or parent.type == "else_clause") or not is_kind or node.type == "compound_statement":
        return None
    before = node.prev_sibling
    while before is not None and before.type == "comment":
        before = before.prev_sibling
    return None if before is None else before.end_byte


def _callee(node: Node) -> str:
    call = node.named_child(0) if node.type == "expression_statement" and node.named_child_count else None
    function = call.child_by_field_name("function") if call and call.type == "call_expression" else None
    name = _CALLEE.search(function.text or b"") if function else None
    return name[1].decode() if name else ""


def _declared(node: Node) -> str:
    declarators = node.children_by_field_name("declarator") if node.type == "declaration" else []
    name = declarators[0].child_by_field_name("declarator") if len(declarators) == 1 else None
    return (name.text or b"").decode(errors="replace") if name else ""
