"""The places at which a fix's instructions could stand, the likeliest first."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

from ..diagnostics.call_sites import stack_of
from ..diagnostics.findings import Edit, Gap, Site
from ..log.records import StackEntry
from .sources import source_of
from .syntax.statements import Statement

Placement = tuple[Edit, ...]
"""The instructions as its file writes them, and then any import that they need."""
Line = tuple[str, int]


class _Spot(NamedTuple):
    file: str
    statement: Statement
    after: bool
    is_cheaper: bool = False
    """Whether an edit runs less often here than further in."""


def placements(edit: Edit, shared: Collection[Line]) -> list[Placement]:
    """`shared` are the lines that ran for more than one caller.

    An edit belongs just before the second of its two operations, but outside a loop or a shared helper that only the
    second is in. Failing that, it may work after the first, or further out. All cores must reach a barrier between
    cores, so that starts at the outermost statement. So does an edit for the kernel's end.
    """
    spots, gap = [*_spots((edit.file, edit.line), edit.after)][:1], edit.gap or Gap(None, None)
    if gap.first and gap.second:
        before = [*_around(gap.second, gap.first, shared, after=False)]
        after = [*_around(gap.first, gap.second, shared, after=True)]
        cheapest = [each for each in before if each.is_cheaper][-1:]
        named = [each for each in before if each.statement in (own.statement for own in spots)] or before[:1]
        nearest = cheapest + named + after[:1] + before + spots + after[1:]
        spots = before[::-1] + after[::-1] if gap.is_collective else nearest
    elif gap.first:
        spots = [spot for line in _lines(gap.first)[::-1] for spot in _spots(line, True)][::-1]
    elif gap.second:
        spots = [*_kernel_start(gap.second)][:1]
    return [*dict.fromkeys(_placement(spot, code) for spot in spots for code in (edit.insert, gap.plain_code) if code)]


def shared_lines(stacks: Iterable[StackEntry]) -> set[Line]:
    return {line for line, count in Counter((each.file, each.line) for each in stacks).items() if count > 1}


def _around(site: Site, other: Site, shared: Collection[Line], after: bool) -> Iterator[_Spot]:
    """From the site's own statement outwards, for as long as `other` is not within it too."""
    own, others = _lines(site), _lines(other)
    common = len([*takewhile(lambda pair: pair[0] == pair[1], zip(own[:-1], others[:-1], strict=False))])
    for depth in reversed(range(common, len(own))):
        is_with_other = depth == common and own[depth][0] == others[depth][0]
        calls_shared = depth + 1 < len(own) and own[depth + 1] in shared
        for number, spot in enumerate(_spots(own[depth], after)):
            if not (number and is_with_other and source_of(spot.file).holds(spot.statement, others[depth][1])):
                yield spot._replace(is_cheaper=spot.statement.is_loop if number else calls_shared)


def _kernel_start(site: Site) -> Iterator[_Spot]:
    for frame in stack_of(site):
        statement = None if frame.function.startswith("<") else source_of(frame.file).at(frame.line)
        body = statement.function.children if statement and statement.function else []
        yield from (_Spot(frame.file, each, False) for each in body if each.declared != "__doc__")


def _spots(line: Line, after: bool) -> Iterator[_Spot]:
    statement = source_of(line[0]).at(line[1])
    return (_Spot(line[0], each, after) for each in (statement.outwards() if statement else ()))


def _lines(site: Site) -> list[Line]:
    return [(each.file, each.line) for each in stack_of(site)]


def _placement(spot: _Spot, code: tuple[str, ...]) -> Placement:
    file, statement, after, _ = spot
    source = source_of(file)
    if after and statement is not statement.block[-1]:  # the same place, in the form that most tools can apply
        following = statement.block[statement.block.index(statement) + 1]
        between = source.text[statement.end : following.start]
        if b"\n" in between and b"#" not in between:
            statement, after = following, False
    spelled, imports = source.spell(code)
    return Edit(file, source.line_of(statement.start), spelled, after), *imports
