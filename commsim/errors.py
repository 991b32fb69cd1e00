"""The three ways in which something goes wrong, kept apart so that none passes for another."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Bad usage or bad input. The message names the culprit and the cure; the exit status is 2."""


class ShortageError(InputError):
    """The machine has too little memory or disk for the job. The part of the run that was logged is kept."""


class InternalError(RuntimeError):
    """commsim itself failed. This is never a verdict on the job; the exit status is 3."""


class Fault(BaseException):
    """The job did something that the hardware refuses. It stops the rank and becomes a finding.

    It is no `Exception`, because a kernel cannot catch a hardware trap either.
    """

    def __init__(self, kind: str, message: str, fix: str = "") -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message
        self.fix = fix
        self.site: int | None = None
        """Where it happened, if the Python traceback does not say."""
        self.earlier: tuple[int, str, str] | None = None
        """The site, the role and the subject of a call on the host that led to it."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown `word`: the nearest choice, or else all of them."""
    known = list(choices)
    nearest = difflib.get_close_matches(word, known, 1)
    if not known:
        return "there is none to choose from"
    return f"did you mean `{nearest[0]}`?" if nearest else "choose from " + ", ".join(known)
