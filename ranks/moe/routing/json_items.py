"""The values in a JSON or JSON Lines file, each with its place for messages."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

import commsim

from .storage import read_text

Record = TypeVar("Record")


class Item(NamedTuple):
    where: str
    value: Any
    number: int = 1
    """Of its row or entry."""


def items_of(path: Path) -> Iterator[Item]:
    """The file's one document, the objects in its one list, or the document on each of its lines."""
    text = read_text(path)
    try:
        document = json.loads(text)  # which, like the Python that wrote the file, takes NaN for a weight
    except ValueError as error:
        if path.suffix.lower() == ".json" and "Extra data" not in str(error):
            raise commsim.InputError(f"{path} is not valid JSON: {error}") from None
        yield from (_line(path, n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip())
    else:
        if isinstance(document, list) and all(isinstance(each, dict) for each in document):
            yield from (Item(f"{path}, entry {number}", each, number) for number, each in enumerate(document))
        else:
            yield Item(str(path), document)


def _line(path: Path, number: int, text: str) -> Item:
    where = f"{path}, row {number}"
    try:
        return Item(where, json.loads(text), number)
    except ValueError:
        raise commsim.InputError(f"{where} is not one JSON value: {text[:200]!r}") from None


def convert(item: Item, kind: type[Record]) -> Record:
    try:
        return msgspec.convert(item.value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise commsim.InputError(f"{item.where}: {error}, in {str(item.value)[:200]}") from None
