"""The JSON Lines that a logging patch writes: a token a line.

A line has `topk_ids`, and optionally `topk_weights`, `layer` (or `layer_id`, `layer_idx`), `token_idx` and `rank`.
Lines with `"type": "meta"` are ignored. `token_idx` gives the order if no number repeats. Otherwise the lines do, and a
new forward pass begins wherever `token_idx` starts again. The passes of a layer are joined.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

import commsim

from .json_items import Item, convert
from .options import Replay
from .records import Recording, Row, Shape, layers_of
from .startup import Token, startup_rows
from .usage import counted, listed

_KEEP = "`:keep_startup=true`"


class _Line(msgspec.Struct):
    topk_ids: list[int]
    topk_weights: Any = None
    layer: int | None = None
    layer_id: int | None = None
    layer_idx: int | None = None
    token_idx: int | None = None
    rank: int | None = None

    def token(self) -> Token:
        layer = self.layer or self.layer_id or self.layer_idx or 0
        return Token((layer, self.rank), self.token_idx, tuple(self.topk_ids), str(self.topk_weights or ""))


def read_log(items: Sequence[Item], path: Path, shape: Shape, options: Replay) -> Recording:
    """`token_idx` gives the order, unless it starts again, as it does in a log of several forward passes."""
    lines = [(item, convert(item, _Line).token()) for item in items]
    if len({(token.stream, token.number) for _, token in lines if token.number is not None}) == len(lines):
        lines.sort(key=lambda line: line[1].number or 0)
    rows = [Row(item.where, list(token.ids), *token.stream) for item, token in lines]
    layers = layers_of(rows, shape.top_k)
    startup = startup_rows([token for _, token in lines])
    if not startup:
        return Recording("a log of tokens", layers)

    places = listed("row", sorted(lines[place][0].number for place in startup))
    found = f"{counted(len(startup), 'start-up token')} in {places} of {path.name}"
    if options.keep_startup:
        return Recording("a log of tokens", layers, notes=(f"{found} are kept",))
    if len(startup) == len(rows):
        raise commsim.InputError(
            f"{path} holds only start-up passes: within each pass, every row has the same ids and weights, as in "
            f"{items[0].where}; log real requests too, or add {_KEEP} to the name to replay these"
        )
    real = layers_of([row for place, row in enumerate(rows) if place not in startup], shape.top_k)
    skipped = [f"{found} (all have the same ids; {_KEEP} keeps them)"]
    if emptied := [name for name in layers if name not in real]:
        skipped.append(f"{listed('layer', emptied)} (start-up tokens only)")
    return Recording("a log of tokens", real, tuple(skipped), tokens_skipped=len(startup), layers_skipped=len(emptied))
