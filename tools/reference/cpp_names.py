"""The page of the names that C++ sources can use, read from the headers themselves."""

import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

from commsim.frontends.cpp.build_recipe import HOME
from commsim.frontends.cpp.declarations import generated_headers

from .docstrings import about

_INCLUDE = HOME / "include"
_GROUPS = ("declaration_list", "template_declaration", "translation_unit", "linkage_specification")


def cpp_names() -> Iterator[str]:
    """C++ names"""
    yield "Every [instruction](instructions.md) is a C++ function too. Macros are not listed."
    namespaces = defaultdict(set)
    tree = Parser(Language(tree_sitter_cpp.language())).parse(_expanded("kernel_operator.h"))
    for namespace, name in _declared(tree.root_node, ""):
        if namespace.startswith("AscendC") and not name.startswith("_"):
            namespaces[namespace].add(name)
    for namespace, names in sorted(namespaces.items()):
        yield from (f"## {namespace}", _listed(names))
    c_api = set(re.findall(r"\b(?:void|u?int\d+_t|vector_bool) (asc_\w+)\(", _expanded("c_api/asc_simd.h").decode()))
    yield from ("## The C API", "Most calls of a pipe also have a `_sync` form, which then waits for all pipes.")
    yield _listed({name for name in c_api if name.removesuffix("_sync") not in c_api - {name}})
    acl = (_INCLUDE / "acl" / "acl.h").read_text("utf-8")
    yield from ("## ACL", about("commsim.runtime.acl.acl_calls"))
    yield _listed(set(re.findall(r"(?:COMMSIM_CALL\(| (?=\w+\())(acl(?:rt|mdl)?[A-Z]\w+)", acl)))
    yield from ("## ACL Graph", about("commsim.runtime.acl.captures"))
    aclshmem = (HOME / "program" / "aclshmem_host.cpp").read_text("utf-8")
    yield from ("## aclshmem", about("commsim.runtime.acl.aclshmem_calls"))
    yield _listed(set(re.findall(r"(?m)^\w\S* (aclshmem\w+)\(", aclshmem)))


def _listed(names: set[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names)) + "."


def _expanded(header: str) -> bytes:
    """commsim's headers with their macros expanded, and without the system's."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in generated_headers().items():
            Path(folder, name).write_text(text, encoding="utf-8")
        options = ["-std=gnu++17", "-w", "-E", f"-I{_INCLUDE}", f"-I{folder}", "-include", "commsim/prelude.h"]
        expanded = subprocess.check_output(["g++", *options, "-x", "c++", _INCLUDE / header])
    parts = re.split(rb'(?m)^# \d+ "(.*)".*$', expanded)
    own = (bytes(HOME), folder.encode())
    return b"".join(text for path, text in zip(parts[1::2], parts[2::2], strict=True) if path.startswith(own))


def _declared(node: Node, namespace: str) -> Iterator[tuple[str, str]]:
    if node.type == "namespace_definition":
        inner = "::".join(filter(None, [namespace, _text(node.child_by_field_name("name"))]))
        yield from _declared(node.children[-1], inner)
    elif node.type in _GROUPS:
        for child in node.named_children:
            yield from _declared(child, namespace)
    elif node.type == "using_declaration":
        yield from ((namespace, name) for name in re.findall(r"(?<!namespace) [\w:]*::(\w+)(?=[,;])", _text(node)))
    elif node.type in ("identifier", "type_identifier"):
        yield namespace, _text(node)
    else:
        for child in node.children_by_field_name("declarator") or node.children_by_field_name("name"):
            yield from _declared(child, namespace)


def _text(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""
