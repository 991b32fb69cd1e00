"""The three ways in which something goes wrong, kept apart so that none passes for another."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad usage or bad input. The message names the culprit and the cure; the exit status is 2."""


class ShortageError(InputError):
    """The machine has too little memory or disk for the job. The part of the run that was logged is kept."""


class Refused(InputError):
    """An operator's shape inference or tiling does not accept its arguments."""


class InternalError(RuntimeError):
    """commsim itself failed. This is never a verdict on the job; the exit status is 3."""


class Fault(BaseException):
    """The job did something that the hardware refuses. It stops the rank and becomes a finding.

    Its words are in `diagnostics/faults`, under its code. It is no `Exception`, because a kernel cannot catch a
    hardware trap either.
    """

    def __init__(self, code: str, /, **facts: object) -> None:
        super().__init__(code, facts)
        self.code = code
        self.facts = facts
        self.site: int | None = None
        """Where it happened, if the Python traceback does not say."""
        self.pipe: int | None = None
        """If it is not that of the instruction which is being issued."""
        self.freed: tuple[int, str] | None = None
        """The site of the `rank.free` that led to it, and the buffer's name."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown `word`: the nearest choice, or else all of them."""
    known = list(choices)
    nearest = difflib.get_close_matches(word, known, 1)
    if not known:
        return "there is none to choose from"
    return f"did you mean `{nearest[0]}`?" if nearest else "choose from " + ", ".join(known)
