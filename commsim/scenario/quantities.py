"""Values as people type them on a command line."""

import re
import tomllib
from contextlib import suppress
from fractions import Fraction

from ..errors import InputError

_SIZE = re.compile(r"\s*(\d[\d_]*(?:\.\d+)?)\s*(?:([KMG])(?:i?B)?|B)?\s*", re.IGNORECASE)
_WORD = re.compile(r"\s*[\w.+-]+\s*")


def assignment(text: str) -> tuple[str, object]:
    """The key and the value of `KEY=VALUE`; None if the value is left out."""
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set {text}: write KEY=VALUE, such as tokens=8")
    return key.strip(), _value(value.strip()) if value.strip() else None


def _value(text: str) -> object:
    """A TOML value; else a list, whose brackets and quotes may be missing; else the text itself."""
    with suppress(tomllib.TOMLDecodeError):
        value = tomllib.loads(f"value = {text}")["value"]
        if isinstance(value, int | float | str | list | dict):  # and not a date
            return value
    items = text.removeprefix("[").removesuffix("]").split(",")
    if items != [text] and all(_WORD.fullmatch(item) for item in items):
        return [_value(item.strip()) for item in items]
    return {"true": True, "false": False}.get(text.lower(), text)


def byte_count(name: str, size: int | str) -> int:
    """K, M and G count in 1024s however they are spelt, as HCCL_BUFFSIZE does."""
    if isinstance(size, int):
        return size
    with suppress(ValueError):
        if match := _SIZE.fullmatch(size):
            return int(Fraction(match[1]) * (1 << 10 * " KMG".index((match[2] or " ").upper())))
        return int(size, 0)
    raise InputError(f"`{name}` is {size!r}; give a number of bytes, or a size such as 512MiB")
