"""Random exchanges of rows with flags and acknowledgements, and whether some interleaving of their steps goes wrong.

Each step is complete before the next, so a handshake races exactly if two conflicting steps can be due at once.
"""

import itertools
from typing import NamedTuple

SLOTS, FLAGS, ACKS = range(3)


class Step(NamedTuple):
    kind: str
    owner: int
    area: int
    cell: int
    value: int = 0

    @property
    def word(self):
        return 16 * (self.cell + 6 * self.area)

    @property
    def place(self):
        return self[1:4]


def handshake(random, area, targets, sources):
    """Returns the makers of its signals and of its waits; each takes a rank and a turn."""
    style, test = random.choice(["count", "epoch", "clear", "subtract"]), random.choice(["at least", "exactly"])
    depth, short = random.choice([1, 2]), random.random() < 0.1 and test == "at least"
    is_shared = style in ("count", "subtract") and random.random() < 0.5

    def cell(sender, turn):
        return (0 if is_shared else sender) * 2 + turn % depth

    def signal(me, turn):
        kind, value = {"epoch": ("set", turn + 1), "clear": ("set", 1)}.get(style, ("add", 1))
        return [Step(kind, peer, area, cell(me, turn), value) for peer in targets(me)]

    def wait(me, turn):
        cells, each = dict.fromkeys(cell(peer, turn) for peer in sources(me)), len(sources(me)) if is_shared else 1
        due = {"count": each * (turn // depth + 1), "epoch": turn + 1}.get(style, each)
        resets = {"clear": [("set", 0)], "subtract": [("add", -due)]}.get(style, [])
        return [Step(kind, me, area, at, value) for kind, value in [(test, due - short), *resets] for at in cells]

    return signal, wait


def protocol(random):
    """Each rank's steps."""
    ranks, depth, turns = random.choice([2, 3]), random.choice([1, 2]), random.choice([2, 3, 5])
    offsets = random.choice([[1], range(1, ranks)])

    def targets(me):
        return [(me + offset) % ranks for offset in offsets]

    def sources(me):
        return [(me - offset) % ranks for offset in offsets]

    phases = [
        lambda me, turn: [Step("write", peer, SLOTS, me * 2 + turn % depth, 5) for peer in targets(me)],
        *handshake(random, FLAGS, targets, sources),
        lambda me, turn: [Step("read", me, SLOTS, peer * 2 + turn % depth) for peer in sources(me)],
        *(handshake(random, ACKS, sources, targets) if random.random() < 0.7 else ()),
    ]
    if random.random() < 0.25:
        at = random.randrange(len(phases) - 1)
        phases[at : at + 2] = phases[at + 1], phases[at]
    return [[step for turn in range(turns) for phase in phases for step in phase(me, turn)] for me in range(ranks)]


def is_due(step, memory):
    held = memory.get(step.place, 0)
    return {"at least": held >= step.value, "exactly": held == step.value}.get(step.kind, True)


def conflict(one, other):
    kinds = {one.kind, other.kind}
    flags_clash = kinds == {"set", "add"} or (kinds == {"set"} and one.value != other.value)
    return one.place == other.place and ("write" in kinds or flags_clash)


def can_go_wrong(programs):
    seen, pending = set(), [((0,) * len(programs), {})]
    while pending:
        counters, memory = pending.pop()
        nexts = {me: programs[me][at] for me, at in enumerate(counters) if at < len(programs[me])}
        due = {me: step for me, step in nexts.items() if is_due(step, memory)}
        if (nexts and not due) or any(conflict(*pair) for pair in itertools.combinations(due.values(), 2)):
            return True
        for me, step in due.items():
            effects = {"set": step.value, "add": memory.get(step.place, 0) + step.value}
            after = memory | {step.place: effects[step.kind]} if step.kind in effects else memory
            moved = tuple(at + (rank == me) for rank, at in enumerate(counters))
            if (state := (moved, frozenset(after.items()))) not in seen:
                seen.add(state)
                pending.append((moved, after))
    return False
