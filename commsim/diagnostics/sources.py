"""The text of the files that findings cite."""

import linecache
import os
import re
from contextlib import suppress
from functools import cache

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_PROGRAMS = [os.path.join(root, "ranks", "") for root in (_PACKAGE, os.path.dirname(_PACKAGE))]  # installed, or not
_ASCEND_C = re.compile(r"\bAscendC\b|kernel_operator\.h|\b(Local|Global)Tensor<")
_TPIPE = re.compile(r"\b(TPipe|TQue|TBuf|GetTPipePtr)\b")
_COPY = re.compile(r"\b(?:DataCopy(?:Pad)?|copy_\w+_to_\w+)(?:<[^()]*>)?\(")
_NESTED = re.compile(r"\[[^][()]*\]|(?<![\w>])\([^][()]*\)")  # indices and casts, but no calls
_OPERAND = re.compile(r"([A-Za-z_](?:\w|\.|->)*)\s*(?:[-+][^()]*)?")
_GET_VALUE, _SET_VALUE = (re.compile(rf"(\w+)\.{verb}Value\(") for verb in ("Get", "Set"))


def is_cpp(file: str) -> bool:
    """A C++ source may have any extension. Python without a file, as in a notebook, has any name."""
    return os.path.splitext(file)[1].lower() not in ("", ".py") and os.path.isfile(file)


def source_lines(file: str) -> list[str]:
    """C++ declares no encoding, and a comment that is not UTF-8 must not cost the code around it."""
    return _text_lines(file) if is_cpp(file) else linecache.getlines(file)


@cache
def _text_lines(file: str) -> list[str]:
    with suppress(OSError), open(file, encoding="utf-8-sig", errors="replace") as text:
        return text.readlines()
    return []


@cache
def is_ascend_c(file: str) -> bool:
    return is_cpp(file) and any(map(_ASCEND_C.search, source_lines(file)))


def uses_tpipe(file: str) -> bool:
    return is_ascend_c(file) and any(map(_TPIPE.search, source_lines(file)))


def shipped_program(file: str) -> str:
    """The folder of `ranks` that a file is in, or an empty string."""
    folder = os.path.dirname(file)
    return next((folder[len(root) :].split(os.sep)[0] for root in _PROGRAMS if folder.startswith(root)), "")


def global_operand(source: str, is_write: bool) -> str:
    """The tensor or variable through which a line reaches GM; empty unless the line makes that plain."""
    if copy := _COPY.search(source):
        operands = source[copy.end() :]
        while (flatter := _NESTED.sub("", operands)) != operands:
            operands = flatter
        operand = _OPERAND.fullmatch([*operands.split(","), ""][not is_write].strip())
        return operand[1] if operand else ""
    names = (_SET_VALUE if is_write else _GET_VALUE).findall(source)
    return names[0] if len(names) == 1 else ""
