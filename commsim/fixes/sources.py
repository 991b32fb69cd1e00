"""The job's source files, read for editing."""

import linecache
import os
from codecs import BOM_UTF8
from functools import cache
from pathlib import Path

from ..diagnostics.sources import is_cpp
from .syntax.python_source import PythonSource
from .syntax.statements import Source


@cache
def source_of(file: str) -> Source:
    """It has no statements if the file cannot be read, as when the code came from `exec`."""
    try:
        text = Path(file).read_bytes() if os.path.isfile(file) else "".join(linecache.getlines(file)).encode()
        if not is_cpp(file):
            return PythonSource(file, text.removeprefix(BOM_UTF8))
    except (OSError, SyntaxError, ValueError):
        return PythonSource(file, b"")
    from .syntax.cpp_source import CppSource  # which takes time to import

    return CppSource(file, text.removeprefix(BOM_UTF8))
