"""Reading a routing file's bytes or text. A text file may have 256 MiB, and any other 1 GiB."""

from pathlib import Path

import commsim

MOST_BYTES = 1 << 30
MOST_TEXT_BYTES = 256 << 20


def read_bytes(path: Path) -> bytes:
    return _within(path, MOST_BYTES).read_bytes()


def read_text(path: Path) -> str:
    """Only titles and names can be other than ASCII, so a wrong guess at their encoding does no harm."""
    text = _within(path, MOST_TEXT_BYTES).read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise commsim.InputError(f"{path} is not UTF-8 text; save it as UTF-8")
    return text


def _within(path: Path, limit: int) -> Path:
    if path.stat().st_size > limit:
        raise commsim.InputError(f"{path} is larger than the limit of {limit >> 20} MiB; cut it down")
    return path
