"""Finding the start-up passes in a log of tokens.

vLLM measures memory and warms up on batches of one dummy token, and a logging patch records these too. They may be
anywhere in a log that several runs appended to. Their rows are equal in ids and in weights. Real tokens that crowd on
the same experts still differ in their weights.

These are skipped:

- A pass of 4 or more equal rows, unless the rest of the log chooses that row so often that chance explains the pass.
- A shorter pass of the same row, if it is next to such a pass, or if the log's weights vary.
- 8 or more such rows within a pass, if the log's weights vary and the row occurs in no shorter run.

Identical requests in one batch look the same; keep them with `:keep_startup=true`. A log of only such passes is
refused. If it has no weights, it cannot be told from a hot expert, and is replayed with a note.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

_FEWEST_IN_A_PASS = 4
_FEWEST_IN_A_RUN = 8
_CHANCE = 1e-6
"""Equal rows are real if the rest of the log makes them likelier than this."""


class Token(NamedTuple):
    stream: tuple[int, int | None]
    """Its layer and its rank."""
    number: int | None
    """Starts again in each forward pass, or runs on through the log."""
    ids: tuple[int, ...]
    weights: str
    """As text, so that NaN equals NaN. Empty if the log has none."""


class _Run(NamedTuple):
    """Equal rows that follow each other: one or more whole passes, or a part of one."""

    rows: range
    longest_pass: int
    """0 for a part of a pass, as in a log whose `token_idx` runs on and so hides where passes end."""


def startup_rows(tokens: Sequence[Token]) -> set[int]:
    """Places in `tokens`. The layers of a rank are judged together if they have passes of the same lengths."""
    streams: dict[tuple[int, int | None], list[int]] = {}
    for place, token in enumerate(tokens):
        streams.setdefault(token.stream, []).append(place)
    groups: dict[tuple[int | None, tuple[range, ...]], list[list[int]]] = {}
    for (_, rank), places in streams.items():
        groups.setdefault((rank, _passes([tokens[place].number for place in places])), []).append(places)

    weights_vary = len({token.weights for token in tokens}) > 1
    found: set[int] = set()
    for (_, passes), layers in groups.items():
        # Only the first layer's weights are compared: rounding can make those of later layers differ.
        rows = [(tokens[row[0]].weights, *(tokens[each].ids for each in row)) for row in zip(*layers, strict=True)]
        first = tokens[layers[0][0]]
        has_weights = bool(first.weights) and (weights_vary or len(first.ids) > 1)  # a lone weight is often just 1
        for run in _startup_runs(rows, passes, has_weights, weights_vary):
            found.update(layer[row] for layer in layers for row in run.rows)
    return found


def _passes(numbers: Sequence[int | None]) -> tuple[range, ...]:
    pairs = enumerate(pairwise(numbers), 1)
    starts = [row for row, (last, number) in pairs if last is not None and number is not None and number <= last]
    return tuple(range(*ends) for ends in pairwise([0, *starts, len(numbers)]))


def _startup_runs(
    rows: Sequence[Hashable], passes: Sequence[range], has_weights: bool, weights_vary: bool
) -> list[_Run]:
    runs = list(_runs(rows, passes))
    suspects = [
        run
        for run in runs
        if run.longest_pass >= _FEWEST_IN_A_PASS or (weights_vary and len(run.rows) >= _FEWEST_IN_A_RUN)
    ]
    others = Counter(rows)
    others.subtract(rows[row] for run in suspects for row in run.rows)
    if not (total := others.total()):
        return suspects if has_weights else []

    def is_startup(run: _Run) -> bool:
        share = others[rows[run.rows[0]]] / total
        return share ** len(run.rows) < _CHANCE if run.longest_pass else share == 0

    found = list(filter(is_startup, suspects))
    if weights_vary:  # then a pass of any length is known by its dummy row
        dummies = {rows[run.rows[0]] for run in found}
        found += [run for run in runs if run.longest_pass and rows[run.rows[0]] in dummies]
    return found


def _runs(rows: Sequence[Hashable], passes: Sequence[range]) -> Iterator[_Run]:
    for values, group in groupby(passes, key=lambda each: set(rows[each.start : each.stop])):
        neighbours = list(group)
        span = range(neighbours[0].start, neighbours[-1].stop)
        if len(values) == 1:
            yield _Run(span, max(map(len, neighbours)))
        else:
            for _, equal in groupby(span, key=rows.__getitem__):
                places = list(equal)
                yield _Run(range(places[0], places[-1] + 1), 0)
