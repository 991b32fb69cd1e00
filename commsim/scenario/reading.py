"""What every reader of users' files shares: the text, and records checked with messages that name the key."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ..errors import InputError, suggest

MOST_TEXT_BYTES = 16 << 20
Record = TypeVar("Record", bound=msgspec.Struct)
_COMPLAINT = re.compile(r"(?P<what>.*) - at `\$\.(?P<key>(?P<field>\w+).*)`", re.DOTALL)


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MOST_TEXT_BYTES:
            raise InputError(f"{path} is larger than the limit of {MOST_TEXT_BYTES >> 20} MiB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def to_record(values: Mapping[str, Any], record_type: type[Record], noun: str, hint: str = "") -> Record:
    """`noun` is what the user calls the keys, such as `parameter`. `hint` is for one that is unknown."""
    known = [field.encode_name for field in msgspec.structs.fields(record_type)]
    for key in values:
        if key not in known:
            cure = suggest(key, known) if known else "there are none"
            raise InputError(f"unknown {noun} `{key}`; {cure}" + (f" ({hint})" if hint else ""))
    try:
        return msgspec.convert(values, record_type)
    except msgspec.ValidationError as error:
        match = _COMPLAINT.fullmatch(str(error))
        if match is None:
            raise InputError(str(error).replace("Object missing required field", f"missing {noun}")) from None
        what = match["what"][0].lower() + match["what"][1:]
        raise InputError(
            f"`{match['key']}` is wrong in {match['field']} = {values[match['field']]!r}: {what}"
        ) from None
