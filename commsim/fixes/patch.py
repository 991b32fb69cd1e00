"""Edits as a unified diff, for `git apply` or `patch -p1`."""

import difflib
import io
import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ..diagnostics.findings import Edit
from ..diagnostics.fix_text import PATCH_TITLE
from .rewriting import edited_files
from .sources import source_of

_UNUSUAL = re.compile(rb'[^ -~]|["\\]')


class Patch(NamedTuple):
    text: bytes
    """Empty if there is no edit."""
    root: Path
    """The folder to which its paths are relative."""


def make_patch(edits: Iterable[Edit], folder: Path) -> Patch:
    """The root is the files' git checkout. If they have none, it is `folder`, or the folder that holds them all."""
    source_of.cache_clear()
    on_disk = (replace(each, file=os.path.realpath(each.file)) for each in edits if os.path.isfile(each.file))
    files = {Path(each.file): each for each in edited_files(on_disk)}  # links may give one file several names
    if not files:
        return Patch(b"", folder)
    common = Path(os.path.commonpath([each.parent for each in files]))
    checkout = next((each for each in (common, *common.parents) if (each / ".git").exists()), None)
    root = checkout or (folder.resolve() if common.is_relative_to(folder.resolve()) else common)
    diffs = (_diff(path, path.relative_to(root), b"".join(edited.lines)) for path, edited in files.items())
    return Patch(PATCH_TITLE + b"".join(line for diff in diffs for line in diff), root)


def _diff(path: Path, name: Path, new: bytes) -> Iterator[bytes]:
    old = path.read_bytes()
    new = BOM_UTF8 * old.startswith(BOM_UTF8) + new
    a, b = (_quoted(side + bytes(name)) for side in (b"a/", b"b/"))
    yield b"diff --git %s %s\n" % (a, b)
    for line in difflib.diff_bytes(difflib.unified_diff, [*io.BytesIO(old)], [*io.BytesIO(new)], a, b):
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _quoted(name: bytes) -> bytes:
    escaped = _UNUSUAL.sub(lambda match: b"\\%03o" % match[0][0], name)
    return name if escaped == name and b" " not in name else b'"%s"' % escaped
