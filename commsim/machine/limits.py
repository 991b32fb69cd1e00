"""How far a core may go. Callers read this before any hub exists, so it imports nothing heavy."""

from msgspec import Struct


class Limits(Struct, frozen=True):
    spin_turns: int = 5000
    """How often a spinning core repeats its loop, once nothing else can move, before commsim looks for its end.

    If it finds none, the core counts as hung. With fewer than the default, it does not look.
    """
    instructions: int = 10_000_000
    """For one core in one launch. A core that does nothing new is stopped after a fifth of it."""
