"""The words for the further orders that a run has tried."""

from collections.abc import Iterable
from enum import StrEnum


class Shortfall(StrEnum):
    """Why fewer were tried than the log asks for."""

    BUDGET = "budget"
    FLAGS = "flags"
    EARLIER_VALUES = "earlier values"
    NO_REPLAY = "no replay"
    NAMED = "named schedule"


_WHY = {
    Shortfall.BUDGET: "the budget cut the search short, and `commsim explore` has a larger one",
    Shortfall.FLAGS: "only some waits for many flags were tried with each flag late, and `commsim explore` tries more",
    Shortfall.EARLIER_VALUES: "not every wait could be tried on its flag's earlier values",
    Shortfall.NO_REPLAY: "the launches could not be repeated without the host's code, so use `commsim explore`",
    Shortfall.NAMED: "as the schedule was named, waits were not tried in other orders",
}


def further_orders(count: int) -> str:
    return f" and {count} other order{'s' * (count > 1)}" if count else ""


def joined(causes: Iterable[str], without: Iterable[Shortfall] = ()) -> str:
    """Each may be several, or none."""
    named = {name for each in causes for name in each.split(", ")}.difference(without)
    return ", ".join(each for each in Shortfall if each in named)


def shortfall(causes: str) -> str:
    return "; ".join(_WHY[Shortfall(each)] for each in causes.split(", ") if each)
