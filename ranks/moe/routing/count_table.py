"""Counts in a table, as older releases of SGLang write them for each rank: `layer_id,expert_id,count`.

An expert that was never chosen has no row, and the layers have the model's numbers.

The columns may be in any order, `_id` may be left out, and so may the layer. Rows for the same expert add up. A layer's
list ends at the highest expert that the table names.
"""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import commsim

from .cells import Line, is_comment, whole
from .counts import Counts

_COLUMN = re.compile(r"(layer|expert)(?:[ _-]?(?:id|idx|index))?|(count)s?")
_GROUPED_DIGITS = re.compile(r"[1-9]\d{0,2}(?:[.,'\s]\d{3})+")
_RANK_FILE = re.compile(r"(.*rank)\d+_timestamp.*")
_MOST_EXPERTS = 1 << 16


def is_count_header(line: Line) -> bool:
    return {"expert", "count"} <= _columns(line).keys()


def _columns(header: Line) -> dict[str, int]:
    matches = (_COLUMN.fullmatch(cell.lstrip("# ").lower()) for cell in header.cells)
    return {match[1] or match[2]: column for column, match in enumerate(matches) if match}


def read_counts(lines: Sequence[Line], path: Path) -> Counts:
    """`lines` start with the header. Rows for the same layer and expert add up, as when files were joined."""
    header, columns = lines[0], _columns(lines[0])
    layers: dict[int, Counter[int]] = {}
    for line in lines:
        if is_count_header(line):
            header, columns = line, _columns(line)
        elif not is_comment(line):
            where = f"{path}, row {line.number}"
            if len(line.cells) > len(header.cells) or len(line.cells) <= max(columns.values()):
                raise commsim.InputError(
                    f"{where} is ragged: it has [{', '.join(line.cells)}], "
                    f"but the header is [{', '.join(header.cells)}]"
                )
            row = {name: _number(where, name, line.cells[column]) for name, column in columns.items()}
            layers.setdefault(row.get("layer", 0), Counter())[row["expert"]] += row["count"]
    lists = {str(n): [float(layers[n][expert]) for expert in range(max(layers[n]) + 1)] for n in sorted(layers)}
    return Counts("a table of counts", lists, is_sparse=True, notes=_other_ranks(path))


def _number(where: str, name: str, cell: str) -> int:
    if _GROUPED_DIGITS.fullmatch(cell):
        raise commsim.InputError(f"{where}: `{cell}` may have a thousands separator; write the {name} in digits only")
    number = whole(where, cell)
    if number < 0 or (name == "expert" and number >= _MOST_EXPERTS):
        raise commsim.InputError(f"{where}: {cell} is no {name}")
    return number


def _other_ranks(path: Path) -> tuple[str, ...]:
    if match := _RANK_FILE.fullmatch(path.name):
        pattern = f"{match[1]}*{path.suffix}"
        if (files := len(list(path.parent.glob(pattern)))) > 1:
            return (f"this is one rank's file; `{pattern}` sums the {files} files in its folder",)
    return ()
