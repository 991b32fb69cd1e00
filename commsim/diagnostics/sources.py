"""The text of the files that findings cite."""

import linecache
import os
from contextlib import suppress
from functools import cache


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
