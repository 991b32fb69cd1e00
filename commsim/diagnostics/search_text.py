"""The words for the further orders that a run has tried."""

from enum import StrEnum

from msgspec.structs import replace

from .findings import Finding, Severity


class Shortfall(StrEnum):
    """Why fewer were tried than the log asks for."""

    BUDGET = "budget"
    NO_REPLAY = "no replay"
    TOO_LARGE = "too large"


_WHY = {
    Shortfall.BUDGET: "the budget cut the search short, and `commsim explore` has a larger one",
    Shortfall.NO_REPLAY: "the launches could not be repeated without the host's code, so use `commsim explore`",
    Shortfall.TOO_LARGE: "the uploads were too large to keep, so only the first launches were repeated",
}


def unsettled(race: Finding) -> Finding:
    why = "nothing orders the two. Earlier launches drop the value, but the uploads were too large to try this one"
    fix = "run this launch with smaller uploads, to learn whether it uses the value"
    return replace(race, severity=Severity.WARNING, why=why, fix=fix, edits=())


def further_orders(count: int) -> str:
    return f" and {count} other order{'s' * (count > 1)}" if count else ""


def shortfall(cause: str) -> str:
    return _WHY[Shortfall(cause)] if cause else ""
