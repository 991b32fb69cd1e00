"""The rows and cells of a table, as people type it or spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import commsim

from .storage import read_text

_SEPARATORS = ",;\t| "
_SAMPLE_LINES = 200
_NUMBER = re.compile(r"[+-]?\d+(?:\.\d*|,\d\d?)?(?:e[+-]?\d+)?", re.IGNORECASE)


class Line(NamedTuple):
    number: int
    """From 1, as an editor or a spreadsheet shows it."""
    cells: list[str]


def read_lines(path: Path) -> list[Line]:
    text = read_text(path).replace("\N{MINUS SIGN}", "-")
    try:
        return list(_lines(text, max(_SEPARATORS, key=lambda separator: _fit(text, separator))))
    except csv.Error as error:
        raise commsim.InputError(f"{path} is no table: {error}") from None


def _lines(text: str, separator: str) -> Iterator[Line]:
    """Without empty rows, and without the empty cells at the end of a row."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Line(reader.line_num, cells)


def _fit(text: str, separator: str) -> tuple[int, int]:
    """The right separator gives the most numbers in rows that hold nothing else or, with none, the widest header."""
    lines = list(islice(_lines(text, separator), _SAMPLE_LINES))
    found = sum(len(numbers(line)) for line in lines if is_numeric(line))
    return found, len(lines[-1].cells) if lines and not found else 0


def numbers(line: Line) -> list[str]:
    return list(filter(_NUMBER.fullmatch, line.cells))


def is_numeric(line: Line) -> bool:
    return len(numbers(line)) == len(list(filter(None, line.cells)))


def is_comment(line: Line) -> bool:
    """A spreadsheet's `#N/A` is none."""
    return line.cells[0].partition(" ")[0] == "#"


def whole(where: str, cell: str) -> int:
    if _NUMBER.fullmatch(cell) and (number := float(cell.replace(",", "."))).is_integer():
        return int(number)
    raise commsim.InputError(f"{where}: {f'`{cell}`' if cell else 'an empty cell'} is no whole number")
