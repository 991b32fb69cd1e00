"""Faults to inject into a run, as the command line and scenario files spell them.

Faults are saved with the run and replayed, and a finding that follows one names it. A *signal* is a store or an atomic
to the named buffer that is not all zeros.

- `slow:rank=1,rounds=20`: the rank and its stores sit out 20 rounds at a time, unless nothing else can move. With
  `core=3`, only that core does.
- `exit:rank=1,launch=2`: the rank exits in place of its second launch.
- `delay:flag=ready,nth=2,rounds=1000`: the signal arrives after 1,000 rounds, or once all waits with a time-out have
  given up. Its rank's later stores wait behind it.
- `drop:flag=ready,nth=2`: the signal changes nothing.
- `double:flag=ready,nth=2`: the signal takes effect twice, which only an atomic add shows.

`nth` counts signals from 1 in the order of the log; `rank=` counts only one sender's, and `to=` only one owner's. `nth`
and `launch` default to 1, and `rounds` to the values above. If `slow` or `exit` has no rank, the seed picks one. A
fault that never takes effect in a job that runs to its end is refused, since it would pass for one that the job
survived.
"""

import re
from collections.abc import Iterable, Mapping
from enum import StrEnum
from random import Random
from typing import Annotated

import msgspec
from msgspec.structs import asdict, replace

from ..errors import InputError, suggest

_FromZero = Annotated[int, msgspec.Meta(ge=0)]
_FromOne = Annotated[int, msgspec.Meta(ge=1)]
_Rounds = Annotated[int, msgspec.Meta(ge=1, le=100_000)]
_NEXT_KEY = re.compile(r"\s*,\s*(?=\w+\s*=)")


class InjectionKind(StrEnum):
    SLOW = "slow"
    EXIT = "exit"
    DELAY = "delay"
    DROP = "drop"
    DOUBLE = "double"


_SIGNAL_KEYS = {"flag": None, "nth": 1, "rank": None, "to": None}
_KEYS: dict[InjectionKind, Mapping[str, int | None]] = {
    InjectionKind.SLOW: {"rank": None, "core": None, "rounds": 20},
    InjectionKind.EXIT: {"rank": None, "launch": 1},
    InjectionKind.DELAY: {**_SIGNAL_KEYS, "rounds": 1000},
    InjectionKind.DROP: _SIGNAL_KEYS,
    InjectionKind.DOUBLE: _SIGNAL_KEYS,
}
"""The keys that each kind takes, with their defaults."""


class Injection(msgspec.Struct, frozen=True):
    kind: InjectionKind
    flag: str | None = None
    nth: _FromOne | None = None
    """Counted among the signals that `rank` and `to` select, in the order of the log."""
    rank: _FromZero | None = None
    """The rank that is slow, exits, or sends the signal."""
    to: _FromZero | None = None
    core: _FromZero | None = None
    launch: _FromOne | None = None
    rounds: _Rounds | None = None

    def __str__(self) -> str:
        given = [f"{key}={value}" for key, value in asdict(self).items() if key != "kind" and value is not None]
        return f"{self.kind}:{','.join(given)}"

    def check_ranks(self, ranks: int) -> None:
        if max(self.rank or 0, self.to or 0) >= ranks:
            raise InputError(f"the fault `{self}` names a rank that the job lacks; its ranks are 0 to {ranks - 1}")

    def placed(self, seed: int, ranks: int) -> "Injection":
        """With its rank chosen by the seed, if it needs one and was given none."""
        if self.rank is not None or self.flag is not None:
            return self
        return replace(self, rank=Random(f"{self} {seed}").randrange(ranks))


Spelling = str | Mapping[str, object]


def parse_faults(spellings: Iterable[Spelling] | str) -> tuple[Injection, ...]:
    """Each is text such as `drop:flag=ready,nth=2`, or a table with `kind` and the same keys."""
    return tuple(_parse(each) for each in ([spellings] if isinstance(spellings, str | Mapping) else spellings))


def _parse(spelling: Spelling) -> Injection:
    fields = dict(spelling) if isinstance(spelling, Mapping) else _fields(str(spelling))
    kind = str(fields.pop("kind", ""))
    if kind not in _KEYS:
        raise InputError(f"the fault `{spelling}` is of no known kind; {suggest(kind, InjectionKind)}")
    defaults = _KEYS[InjectionKind(kind)]
    for key in fields:
        if key not in defaults:
            raise InputError(f"the fault `{spelling}` takes no key `{key}`; {suggest(key, defaults)}")
    if "flag" in defaults and not fields.get("flag"):
        raise InputError(f"the fault `{spelling}` needs the name of a flag, as in `{kind}:flag=ready,nth=1`")
    try:
        return msgspec.convert({"kind": kind, **defaults, **fields}, Injection, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"the fault `{spelling}` has a wrong value: {str(error).replace('$.', '')}") from None


def _fields(text: str) -> dict[str, object]:
    kind, _, rest = text.partition(":")
    pairs = [part.partition("=") for part in _NEXT_KEY.split(rest.strip()) if part]
    return {"kind": kind.strip(), **{key.strip(): value.strip() for key, _, value in pairs}}
