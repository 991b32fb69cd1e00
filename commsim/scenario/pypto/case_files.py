"""pypto's case files. The JSON form is derived from the CSV, so both are read into the CSV's cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from ...errors import InputError
from ..reading import read_text
from .case import Case

_SEPARATORS = ",;\t|"
_UNUSED = " \t[],'\""


class _Tensor(msgspec.Struct):
    shape: list[Any] = []
    dtype: str = ""
    data_range: dict[str, Any] | None = None


class _JsonCase(msgspec.Struct):
    operation: str
    case_name: str | None = None
    case_index: float | str = ""
    input_tensors: list[_Tensor] = []
    output_tensors: list[_Tensor] = []
    tile_shape: list[Any] = []
    params: dict[str, Any] = {}
    skip: Any = ""
    enable: Any = ""


def read_cases(path: Path) -> list[Case]:
    text = read_text(path)
    try:
        rows = list(_json_rows(text) if path.suffix.lower() == ".json" else _csv_rows(text))
        cases = [_case(number, row) for number, row in enumerate(rows)]
    except (InputError, csv.Error, msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from None
    if not cases:
        raise InputError(f"{path} holds no case")
    return cases


def _case(number: int, row: Mapping[str, object]) -> Case:
    texts = {column: str(value).strip() for column, value in row.items() if value is not None}
    cells = {column: text for column, text in texts.items() if text.strip(_UNUSED)}
    return Case(Case(number, cells).number("case_index", number, least=0), cells)


def _csv_rows(text: str) -> Iterator[dict[str, object]]:
    """The header is the first row with an `operation` column, and shows which separator is in use."""
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        header = next((names for names in map(_names, reader) if "operation" in names and len(names) > 1), None)
        if header is not None:
            break
    else:
        raise InputError("no row has a column `operation`, so this is not one of pypto's case files")
    for name, count in Counter(filter(None, header)).items():
        if count > 1:
            raise InputError(f"the column `{name}` appears {count} times")
    for row in reader:
        if not "".join(row).strip() or row[0].startswith("#") or _names(row) == header:
            continue
        if "".join(row[len(header) :]).strip():
            raise InputError(
                f"line {reader.line_num} has {len(row)} cells, but the header has {len(header)}; "
                'put lists in quotes, as in "[64, 256]"'
            )
        yield dict(zip(header, row, strict=False))


def _names(row: list[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in row]


def _json_rows(text: str) -> Iterator[dict[str, object]]:
    document = msgspec.json.decode(text)
    if isinstance(document, dict):
        document = document.get("test_cases", [document])
    for case in msgspec.convert(document, list[_JsonCase]):
        source, result = ([*tensors, _Tensor()][0] for tensors in (case.input_tensors, case.output_tensors))
        yield {
            **msgspec.structs.asdict(case),
            "input_shape": source.shape,
            "input_dtype": source.dtype,
            "input_datarange": [(source.data_range or {}).get(end, "") for end in ("min", "max")],
            "output_shape": result.shape,
            "output_dtype": result.dtype,
            **case.params,
        }
