"""What a function's operations do with their values: which variables are live, and which loads are polls.

A wait is an ordinary loop, and often passes at its first try. Its source gives it away all the same: a value
that decides whether the loop goes on is read from addresses that are the same in every turn.
"""

from collections.abc import Iterable

from ...log.thread_steps import Purpose
from ...machine.simt.operations import Kind, Names, Operation


def annotate(operations: list[Operation], captured: Names) -> None:
    """A lambda may read the `captured` variables at any time."""
    _find_live(operations)
    for each in operations:
        if each.kind is Kind.EVALUATE and each.target is None and ".store" not in each.reads:
            each.purpose = Purpose.DISCARDED
        if each.to >= 0:
            operations[each.to].is_join = True
    for each in _slice(operations, [each for each in operations if each.kind is Kind.RETURN]):
        each.is_returned = True
    branches = [each for each in operations if each.kind is Kind.BRANCH]
    passed = frozenset[str]().union(*(each.passes for each in operations))
    handing = [each for each in operations if ".load" in each.passes or each.target in passed]
    for each in _slice(operations, branches + handing, through_all_stores=True):
        each.purpose = Purpose.PASSED
    for each in _slice(operations, branches):
        each.purpose = Purpose.TESTED
    for end, jump in enumerate(operations):
        if jump.kind is Kind.JUMP and jump.to <= end:
            _examine_loop(operations[: jump.to], operations[jump.to : end + 1], end)
    for number, each in enumerate(operations):
        each.has_one_use = each.target not in captured and _has_one_use(operations, number)
    for each in operations:
        each.live |= captured


def _successors(operations: list[Operation], number: int) -> list[int]:
    each = operations[number]
    return [each.to] * (each.to >= 0) + [number + 1] * (each.kind in (Kind.EVALUATE, Kind.BRANCH))


def _has_one_use(operations: list[Operation], number: int) -> bool:
    name, pending = operations[number].target, _successors(operations, number)
    reached: set[int] = set()
    while pending:
        if (at := pending.pop()) not in reached and name in operations[at].live:
            reached.add(at)
            pending += _successors(operations, at) * (operations[at].target != name)
    readers = [at for at in reached if name in operations[at].reads]
    if len(readers) != 1 or name in (reader := operations[readers[0]]).repeats:
        return False
    return reader.target == name or all(name not in operations[at].live for at in _successors(operations, readers[0]))


def _find_live(operations: list[Operation]) -> None:
    is_changing = True
    while is_changing:
        is_changing = False
        for number, each in reversed(list(enumerate(operations))):
            after = frozenset[str]().union(*(operations[at].live for at in _successors(operations, number)))
            live = after - {each.target} | each.reads
            is_changing |= live != each.live
            each.live = live


def _examine_loop(before: list[Operation], body: list[Operation], end: int) -> None:
    assigned = {each.target for each in body if each.target}
    carried = assigned & body[0].live
    varying = carried | _computed_from(body, carried)
    decisive = _slice(body, [each for each in body if each.kind is Kind.RETURN or each.to > end])
    polls = [each for each in decisive if each.places and not each.places & varying]
    deciding = carried & {each.target for each in decisive if each.target}
    body[-1].closes_wait = bool(polls)
    body[-1].is_counted = any(name in _computed_from(body, {name}) for name in deciding)
    polled = {each.target for each in polls if each.target}
    polled |= _computed_from(body, polled)
    # A loop gets on by itself if it draws tickets, or expects of a compare-and-swap what it has just read.
    is_lock_free = any(each.counts or each.expects & (polled | {".load"}) for each in decisive)
    purpose = Purpose.POLLED if body[-1].is_counted or is_lock_free else Purpose.AWAITED
    for each in polls + _priming(before, deciding & polled, polls):
        each.purpose = max(each.purpose, purpose)


def _priming(before: list[Operation], names: set[str], polls: list[Operation]) -> list[Operation]:
    """In `v = read(); while not v: v = read()`, the first read is a turn of the wait."""
    awaited = {name for each in polls for name in each.places if not name.startswith(".")}
    found: list[Operation] = []
    wanted = set(names)
    for each in reversed(before):
        if each.target in wanted:
            wanted.remove(each.target)
            wanted |= {name for name in each.reads if name.startswith(".")}
            found += [each] * all(name.startswith(".") or name in awaited for name in each.places)
    return found


def _computed_from(body: list[Operation], names: set[str]) -> set[str]:
    found: set[str] = set()
    while more := {each.target for each in body if each.target and each.reads & (names | found)} - found:
        found |= more
    return found


def _slice(body: list[Operation], roots: Iterable[Operation], through_all_stores: bool = False) -> set[Operation]:
    """`roots`, and the operations on whose values it depends whether they run and what they compute.

    A value is followed through a word such as `shared[0]`, by which one thread tells its block what it has read.
    """
    found: set[Operation] = set()
    more, stores = set(roots), [each for each in body if each.has_fixed_index or through_all_stores]
    while more:
        found |= more
        needed = {name for each in more for name in each.reads | each.guards}
        more = {each for each in body if each.target in needed}.union(each for each in stores if each.stores & needed)
        more -= found
    return found
