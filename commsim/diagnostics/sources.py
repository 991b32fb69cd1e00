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
_cpp_lines: dict[str, list[str]] = {}


def is_cpp(file: str) -> bool:
    """A C++ source may have any extension. Python without a file, as in a notebook, has any name."""
    return _suffix(file) not in ("", ".py") and os.path.isfile(file)


@cache
def _suffix(file: str) -> str:
    return os.path.splitext(file)[1].lower()


def source_lines(file: str) -> list[str]:
    """C++ declares no encoding, and a comment that is not UTF-8 must not cost the code around it."""
    if file not in _cpp_lines and is_cpp(file):
        _cpp_lines[file] = read_lines(file)
    return _cpp_lines[file] if file in _cpp_lines else linecache.getlines(file)


def read_lines(file: str) -> list[str]:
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
