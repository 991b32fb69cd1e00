"""Routing in a table, as people type it or spreadsheets save it: a token a row, with or without a header.

Commas, semicolons, tabs, bars or spaces separate the cells. Titles above the table, empty rows and lines that start
with `# ` are passed over.

In a header, `rank` and `layer` name those columns, in any case. `token`, `token_idx`, `index`, `weight_0`, `score_0`
and the like are ignored, and so is an unnamed first column. Any other column holds expert ids. A header of numbers
alone is read as a token.
"""

import re
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import commsim

from .cells import Line, is_comment, is_numeric, numbers, read_lines, whole
from .count_table import is_count_header, read_counts
from .counts import Counts
from .options import Replay
from .records import Recording, Row, Shape, layers_of, wrong_width

_NO_ID = re.compile(r"token(?:[ _]?(?:idx|id|index))?|index|unnamed: 0|(?:topk_)?(?:weight|score)s?[ _]?\d*")


@dataclass(frozen=True)
class _Columns:
    width: int
    ids: list[int]
    rank: int | None
    layer: int | None
    hint: str
    """What may have led to a wrong number of ids."""


def read_table(path: Path, shape: Shape, options: Replay) -> Recording | Counts:
    lines = read_lines(path)
    for index, line in enumerate(takewhile(lambda line: not is_numeric(line), lines)):
        if is_count_header(line):
            return read_counts(lines[index:], path)
    start = _first_token(lines, shape.top_k)
    if start == len(lines):
        raise commsim.InputError(
            f"{path} has no row of numbers only; give each token a row of {shape.top_k} ids, with no column of text"
        )
    header = _header(lines[:start], lines[start])
    columns = _columns(header, lines[start], shape.top_k)
    tokens = [line for line in lines[start:] if line.cells != header and not is_comment(line)]
    rows = [_row(f"{path}, row {line.number}", line.cells, columns, shape) for line in tokens]
    return Recording("a table of tokens", layers_of(rows, shape.top_k))


def _first_token(lines: list[Line], top_k: int) -> int:
    """Where titles and the header end. A token with a mistyped id is neither, and must not be lost as one."""
    start = next((index for index, line in enumerate(lines) if is_numeric(line)), len(lines))
    if start == len(lines):
        return start
    first, *rest = lines[start : start + 2]
    is_pandas_header = first.cells == ["", *map(str, range(top_k))] and not _header(lines[:start], first)
    if is_pandas_header and rest and rest[0].cells[0]:
        return start + 1
    while start and _is_mistyped(lines[start - 1], len(first.cells)):
        start -= 1
    return start


def _is_mistyped(line: Line, width: int) -> bool:
    """A header may number the columns of ids, if it names another. A title may hold numbers, but starts with none."""
    is_header = any(name in ("rank", "layer") or _NO_ID.fullmatch(name) for name in _names(line.cells))
    is_like_a_token = bool(numbers(line)) and (len(line.cells) == width or line.cells[0] in numbers(line))
    return is_like_a_token and not is_header and not is_comment(line)


def _names(cells: list[str]) -> list[str]:
    return [cell.lstrip("# ").lower() for cell in cells]


def _header(preamble: list[Line], first: Line) -> list[str]:
    """The last row above the tokens that names a rank column or, failing that, is as wide as they are.

    One that starts with the rank may be narrower, since a spreadsheet saves a merged cell as one name and then none.
    """
    above, width = [line.cells for line in reversed(preamble)], len(first.cells)
    above = [cells[1:] if cells[0] == "#" and len(cells) == width + 1 else cells for cells in above]  # NumPy's mark
    with_rank = [cells for cells in above if "rank" in _names(cells) and len(cells) >= width]
    merged = [cells for cells in above[:1] if _names(cells)[0] == "rank"]
    return next(iter(with_rank + merged + [cells for cells in above if len(cells) == width]), [])


def _columns(header: list[str], first: Line, top_k: int) -> _Columns:
    """Every column holds ids, whatever its name, but for the rank, the layer, a token's number and its weights."""
    names = _names(header) + [""] * (len(first.cells) - len(header))
    margin = next(column for column, cell in enumerate(first.cells) if cell or names[column])
    rank, layer = (names.index(name) if name in names else None for name in ("rank", "layer"))
    others = [column for column in range(margin, len(names)) if column not in (rank, layer)]
    ids = [column for column in others if not _NO_ID.fullmatch(names[column])] or others
    if len(ids) == top_k + 1 and not names[ids[0]] and any(names[column] for column in ids):
        del ids[0]  # an index with no name
    unused = [f"`{header[column]}`" for column, name in enumerate(names) if name and column not in (rank, *ids)]
    hint = ""
    if len(ids) < top_k and unused:
        hint = f"; if {' or '.join(unused)} is a column of ids, rename it"
    elif len(ids) == top_k + 1 and rank is None:
        hint = "; if one column is the rank, head it `rank`"
    return _Columns(len(names), ids, rank, layer, hint)


def _row(where: str, cells: list[str], columns: _Columns, shape: Shape) -> Row:
    if len(cells) != columns.width and len(columns.ids) == shape.top_k:
        raise commsim.InputError(
            f"{where} is ragged: it has {len(cells)} cells, [{', '.join(cells)}], where {columns.width} are expected; "
            "write -1 for a dropped route"
        )
    ids = [whole(where, cells[column]) for column in columns.ids if column < len(cells)]
    if len(columns.ids) != shape.top_k:
        raise wrong_width(where, ids, shape.top_k, columns.hint)
    layer, rank = (None if column is None else whole(where, cells[column]) for column in (columns.layer, columns.rank))
    return Row(where, ids, layer or 0, rank)
