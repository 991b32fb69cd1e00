"""Which variables a thread may still read at each operation, and where threads can rejoin."""

from ...machine.simt.operations import Kind, Names, Operation


def annotate(operations: list[Operation], captured: Names) -> None:
    """The usual backward analysis of live variables. A lambda may read the `captured` ones at any time."""
    is_changing = True
    while is_changing:
        is_changing = False
        for number, each in reversed(list(enumerate(operations))):
            successors = [each.to] * (each.to >= 0) + [number + 1] * (each.kind in (Kind.EVALUATE, Kind.BRANCH))
            live = frozenset[str]().union(*(operations[at].live for at in successors)) - {each.target} | each.reads
            is_changing |= live != each.live
            each.live = live
    for each in operations:
        each.live |= captured
        if each.to >= 0:
            operations[each.to].is_join = True
