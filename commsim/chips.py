"""The chips, as data. Adding one is adding a row."""

from dataclasses import dataclass, replace

from .errors import InputError, suggest

KIB = 1 << 10
GIB = 1 << 30


@dataclass(frozen=True, slots=True)
class Chip:
    """What commsim needs to know of one SoC. Sizes are in bytes."""

    name: str
    family: str
    cube_cores: int
    gm: int
    ub: int = 192 * KIB
    reserved_ub: int = 0
    """What follows `ub`. The vendor keeps it for the stacks of vector functions, and for its library."""
    l1: int = 512 * KIB
    l0a: int = 64 * KIB
    l0b: int = 64 * KIB
    l0c: int = 128 * KIB
    bt: int = KIB
    fb: int = 2 * KIB
    delivery_block: int = 32
    """A store is seen whole within an aligned block of this size, and in no larger one."""
    orders_vector_pipe: bool = False
    """Whether the hardware orders one vector instruction after another (R7)."""

    @property
    def architecture(self) -> int:
        """As `__NPU_ARCH__` gives it."""
        return 3510 if self.family == "950" else 2201

    @property
    def vector_cores(self) -> int:
        return 2 * self.cube_cores


_A2 = Chip("910B2", "A2", 24, 64 * GIB)
_A3 = Chip("910_9391", "A3", 24, 64 * GIB, delivery_block=512)
_950 = Chip(
    "950PR_9599", "950", 36, 128 * GIB, ub=248 * KIB, reserved_ub=8 * KIB, l0c=256 * KIB, bt=4 * KIB, fb=4 * KIB,
    orders_vector_pipe=True,
)  # fmt: skip

CHIPS = {
    chip.name: chip
    for chip in (
        replace(_A2, name="910B1"),
        _A2,
        replace(_A2, name="910B3", cube_cores=20),
        replace(_A2, name="910B4", cube_cores=20, gm=32 * GIB),
        _A3,
        replace(_A3, name="910_9372", cube_cores=20),
        replace(_950, name="950PR_9579", cube_cores=28),
        replace(_950, name="950PR_9589", cube_cores=32),
        _950,
        replace(_950, name="950DT_9572", cube_cores=28, gm=96 * GIB),
        replace(_950, name="950DT_9582", cube_cores=32, gm=96 * GIB),
    )
}
_ALIASES = {
    "A2": _A2,
    "910B": _A2,
    "A3": _A3,
    "910C": _A3,
    "910_93": _A3,
    "950": _950,
    "950PR": _950,
    "950DT": CHIPS["950DT_9582"],
}


def find_chip(name: str) -> Chip:
    """The chip of that SoC or family name, in any case, with or without `Ascend` in front."""
    key = str(name).upper().removeprefix("ASCEND").strip(" _-")
    chip = CHIPS.get(key) or _ALIASES.get(key)
    if chip is None:
        raise InputError(f"unknown chip `{name}`; {suggest(key, [*CHIPS, *_ALIASES])}")
    return chip
