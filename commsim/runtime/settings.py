"""How a job is to be run. Every way of starting one checks its settings here."""

from operator import index

from msgspec import Struct
from msgspec.structs import replace

from ..chips import find_chip
from ..errors import InputError, suggest
from ..machine.limits import Limits
from ..waits.pauses import split_order
from .injections import Injection

SCHEDULES = ("early", "late", "random")
DEFAULT_WINDOW_BYTES = 200 << 20
DEFAULT_ORDERS = 8
MOST_RANKS = 768
MOST_WINDOW_BYTES = 8 << 30
MOST_SCHEDULES = 10_000


class Settings(Struct, frozen=True):
    ranks: int = 2
    schedule: str = "early"
    seed: int = 0
    chip: str = "910B2"
    window_bytes: int = DEFAULT_WINDOW_BYTES
    limits: Limits = Limits()
    faults: tuple[Injection, ...] = ()
    orders: int = 0
    """How many other orders may be tried after `schedule`, without the host's code."""

    def under(self, schedule: str | None) -> "Settings":
        """A schedule that is named is the only order. With none, `early` is the first of several."""
        if schedule is None:
            return replace(self, schedule="early", orders=DEFAULT_ORDERS)
        return replace(self, schedule=schedule, orders=0)

    def checked(self) -> "Settings":
        """The same settings in their normal form, or an `InputError` that names the wrong one."""
        schedule, pauses = split_order(str(self.schedule))
        if schedule not in SCHEDULES:
            raise InputError(f"unknown schedule `{self.schedule}`; {suggest(str(self.schedule), SCHEDULES)}")
        limits = Limits(
            within("spin_turns", self.limits.spin_turns, 1, 10**8),
            within("instruction_limit", self.limits.instructions, 1000, 2 * 10**9),
        )
        ranks = within("ranks", self.ranks, 1, MOST_RANKS)
        if beyond := [each for each in pauses if each.rank >= ranks]:
            raise InputError(f"`{beyond[0]}` in the schedule names rank {beyond[0].rank}, but the last is {ranks - 1}")
        for fault in self.faults:
            fault.check_ranks(ranks)
        return Settings(
            ranks,
            self.schedule,
            within("seed", self.seed, -(2**63), 2**63 - 1 - MOST_SCHEDULES),
            find_chip(self.chip).name,
            within("window_bytes", self.window_bytes, 1, MOST_WINDOW_BYTES),
            limits,
            self.faults,
            self.orders,
        )

    def placed_faults(self) -> list[Injection]:
        return [fault.placed(self.seed, self.ranks) for fault in self.faults]


def within(name: str, value: int, least: int, most: int) -> int:
    try:
        number = index(value)
    except TypeError:
        raise InputError(f"`{name}` must be a whole number, not {value!r}") from None
    if not least <= number <= most:
        raise InputError(f"`{name}` is {number}, but must be from {least} to {most}")
    return number


def exploration(base: Settings, count: int, is_one_kind: bool = False) -> list[Settings]:
    """The runs of `explore`: the two extremes first, and after the first of them other orders, as in `run`."""
    count, seed = within("schedules", count, 1, MOST_SCHEDULES), base.seed
    if is_one_kind:
        return [replace(base.under(base.schedule), seed=seed + number) for number in range(count)]
    first = replace(base.under(None), orders=max(DEFAULT_ORDERS, 2 * count))
    return [first, base.under("late"), *(replace(base.under("random"), seed=seed + n) for n in range(count - 2))][
        :count
    ]
