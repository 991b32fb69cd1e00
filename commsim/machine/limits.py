"""How far a core may go. Callers read this before any hub exists, so it imports nothing heavy."""

from msgspec import Struct


class Limits(Struct, frozen=True):
    spin_turns: int = 5000
    """How often a spinning core repeats its loop, once nothing else can move, before it counts as hung."""
    instructions: int = 10_000_000
    """For one core in one launch. A core that does nothing new is stopped after a fifth of it."""
