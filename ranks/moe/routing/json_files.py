"""Routing in JSON: lines that a logging patch wrote, vLLM's responses, or measured counts."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np

import commsim

from .arrays import array_layers, decode
from .counts import Counts
from .records import Layer, Row, Shape, joined, layers_of
from .storage import read_text

Record = TypeVar("Record")
_Experts = str | list[Any] | None


class _Item(NamedTuple):
    where: str
    value: Any


class _Token(msgspec.Struct):
    topk_ids: list[int]
    layer: int = 0
    token_idx: int | None = None
    rank: int | None = None


class _Choice(msgspec.Struct):
    routed_experts: _Experts = None


class _Response(msgspec.Struct):
    choices: list[_Choice]
    prompt_routed_experts: _Experts = None


def read_json(path: Path, shape: Shape) -> list[Layer] | Counts:
    """The first record tells which of the three the file is."""
    items = [item for item in _items(path) if not (isinstance(item.value, dict) and item.value.get("type") == "meta")]
    if not items:
        return []
    first = items[0].value
    if isinstance(first, list):
        return _expert_layers(first, str(path), shape)
    if isinstance(first, dict) and "choices" in first:
        return _responses(items, shape)
    if isinstance(first, dict) and "topk_ids" not in first and len(items) == 1:
        return Counts(path, first)
    return _tokens(items, shape)


def _items(path: Path) -> Iterator[_Item]:
    """The file's one document, the objects in its one list, or the document on each of its lines."""
    text = read_text(path)
    try:
        document = json.loads(text)  # which, like the Python that wrote the file, takes NaN for a weight
    except ValueError as error:
        if path.suffix.lower() == ".json" and "Extra data" not in str(error):
            raise commsim.InputError(f"{path}: {error}") from None
        yield from (_line(f"{path}, row {n}", line) for n, line in enumerate(text.split("\n"), 1) if line.strip())
    else:
        if isinstance(document, list) and all(isinstance(each, dict) for each in document):
            yield from (_Item(f"{path}, entry {number}", each) for number, each in enumerate(document))
        else:
            yield _Item(str(path), document)


def _line(where: str, text: str) -> _Item:
    try:
        return _Item(where, json.loads(text))
    except ValueError:
        raise commsim.InputError(f"{where} is not one JSON value: {text[:200]!r}") from None


def _convert(item: _Item, kind: type[Record]) -> Record:
    try:
        return msgspec.convert(item.value, kind, strict=False)
    except msgspec.ValidationError as error:
        raise commsim.InputError(f"{item.where}: {error}, in {str(item.value)[:200]}") from None


def _tokens(items: list[_Item], shape: Shape) -> list[Layer]:
    """`token_idx` gives the order, unless it starts over, as it does in a log of several batches."""
    tokens = [(item.where, _convert(item, _Token)) for item in items]
    numbered = {(token.layer, token.rank, token.token_idx) for _, token in tokens if token.token_idx is not None}
    if len(numbered) == len(tokens):
        tokens.sort(key=lambda pair: pair[1].token_idx or 0)
    return layers_of([Row(where, token.topk_ids, token.layer, token.rank) for where, token in tokens], shape.top_k)


def _responses(items: list[_Item], shape: Shape) -> list[Layer]:
    """The tokens of each prompt and choice, one after the other."""
    parts: dict[str, list[Layer]] = {}
    for item in items:
        response = _convert(item, _Response)
        fields = {"prompt_routed_experts": response.prompt_routed_experts}
        fields |= {f"choices[{n}].routed_experts": choice.routed_experts for n, choice in enumerate(response.choices)}
        if not any(fields.values()):
            raise commsim.InputError(
                f"{item.where} has no `routed_experts`; start vLLM with --enable-return-routed-experts"
            )
        for field, experts in fields.items():
            if experts:
                parts[f"{item.where}, {field}"] = _expert_layers(experts, f"{item.where}, {field}", shape)
    depth = len(next(iter(parts.values())))
    for name, layers in parts.items():
        if len(layers) != depth:
            raise commsim.InputError(f"{name} has {len(layers)} layers, but the first has {depth}")
    return [joined(layers) for layers in zip(*parts.values(), strict=True)]


def _expert_layers(experts: str | list[Any], name: str, shape: Shape) -> list[Layer]:
    """Base64 of a `.npy` file, or, from older releases, the array itself."""
    if isinstance(experts, str):
        return array_layers(decode(experts, name), name, shape)
    try:
        array = np.array(experts)
    except ValueError:
        ragged = (n for n, row in enumerate(experts) if _outline(row) != _outline(experts[0]))
        row = next(ragged, 0)
        raise commsim.InputError(f"{name}, row {row} is ragged: {str(experts[row])[:200]}") from None
    return array_layers(array, name, shape)


def _outline(row: object) -> object:
    return [_outline(each) for each in row] if isinstance(row, list) else None
