"""Which of the operators under a path run together, and which cannot be driven.

Only its compiled definition gives an operator's signature. That takes seconds, so in a large checkout the names that
a definition's text spells decide whether it is worth compiling.
"""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path

from ...errors import InputError
from ...frontends.cpp.host.discovery import OperatorFiles, code_of, find_operators
from ...frontends.cpp.host.host_half import HostHalf
from .families import FAMILIES, Family, Role

_MOST_COMPILED_UNSEEN = 8
_MOST_AT_ONCE = 4  # each compiles its own sources side by side
_DECLARED = re.compile(r'\b(Input|Output|Attr)\s*\(\s*"(\w+)"')


@dataclass(frozen=True)
class Team:
    """One operator for each role of a family."""

    name: str
    family: Family
    members: tuple[HostHalf, ...]


@dataclass(frozen=True)
class Undriven:
    files: OperatorFiles
    reason: str
    signature: str = ""
    host: HostHalf | None = None
    """If it was compiled."""
    error: str = ""
    """Why it does not compile."""
    is_broken: bool = False
    """Whether that error keeps it from being driven."""


@dataclass(eq=False)
class _Candidate:
    files: OperatorFiles
    compile: Callable[[OperatorFiles], HostHalf]
    is_always_compiled: bool = False

    @cached_property
    def spelled(self) -> list[tuple[str, str]]:
        return list(dict.fromkeys(_DECLARED.findall(code_of(self.files.definition))))

    @cached_property
    def host(self) -> HostHalf | InputError:
        return self.compiled()

    def compiled(self) -> HostHalf | InputError:
        try:
            return self.compile(self.files)
        except InputError as error:
            return error

    def is_likely(self, role: Role) -> bool:
        return role.may_fit([name for _, name in self.spelled])

    def may_play(self, role: Role) -> bool:
        return self.is_always_compiled or not self.spelled or self.is_likely(role)

    def plays(self, role: Role) -> bool:
        return self.may_play(role) and isinstance(self.host, HostHalf) and role.fits(self.host.definition)

    def signature(self) -> str:
        arguments = ", ".join(name for kind, name in self.spelled if kind != "Output")
        return f"{self.files.name}({arguments}) -> {', '.join(name for kind, name in self.spelled if kind == 'Output')}"


@dataclass
class Lineup:
    include: Sequence[str]
    defines: Mapping[str, str]
    tell: Callable[[str], None]
    """Is told what takes time."""
    teams: list[Team] = field(default_factory=list)
    undriven: list[Undriven] = field(default_factory=list)
    _known: dict[OperatorFiles, _Candidate] = field(default_factory=dict)
    _beside: dict[Path, list[OperatorFiles]] = field(default_factory=dict)

    def add(self, operators: Sequence[OperatorFiles]) -> None:
        """Their partners may be elsewhere: in the same folder, or in one beside it."""
        wanted = [self._candidate(each) for each in operators]
        if len(wanted) <= _MOST_COMPILED_UNSEEN:
            with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_AT_ONCE)) as pool:
                for each, host in zip(wanted, pool.map(_Candidate.compiled, wanted), strict=True):
                    each.host, each.is_always_compiled = host, True
        for each in wanted:
            if not any(member.files == each.files for team in self.teams for member in team.members):
                self._place(each, wanted)

    def _place(self, candidate: _Candidate, wanted: Sequence[_Candidate]) -> None:
        roles = [(family, role) for family in FAMILIES for role in family.roles if candidate.may_play(role)]
        files, unknown = candidate.files, "commsim has no driver for its signature"
        if not roles:
            self.undriven.append(Undriven(files, unknown, candidate.signature()))
            return
        if isinstance(host := candidate.host, InputError):
            if candidate.spelled and not any(candidate.is_likely(role) for _, role in roles):
                self.undriven.append(Undriven(files, unknown, candidate.signature(), error=str(host)))
            else:
                self.undriven.append(Undriven(files, "it cannot be built", error=str(host), is_broken=True))
            return
        for family, own in roles:
            if candidate.plays(own):
                partners = [
                    candidate if role is own else self._partner(candidate, role, wanted) for role in family.roles
                ]
                if members := _hosts(partners):
                    self._add_team(family, members)
                else:
                    self.undriven.append(_alone(host, family, partners))
                return
        self.undriven.append(Undriven(files, unknown, str(host.definition), host))

    def _add_team(self, family: Family, members: tuple[HostHalf, ...]) -> None:
        name = "+".join(each.files.name for each in members[-2:])
        namesakes = Counter(team.name.partition("@")[0] for team in self.teams)[name]
        self.teams.append(Team(f"{name}@{namesakes + 1}" if namesakes else name, family, members))

    def _partner(self, one: _Candidate, role: Role, wanted: Sequence[_Candidate]) -> _Candidate | None:
        """The nearest, and of those the most alike. One that does not compile is not passed over for another."""

        def distance(other: _Candidate) -> tuple[object, ...]:
            shared = Path(os.path.commonpath([one.files.folder, other.files.folder]))
            likeness = SequenceMatcher(None, one.files.folder.name, other.files.folder.name).ratio()
            return -len(shared.parts), other not in wanted, len({*one.spelled} ^ {*other.spelled}), -likeness

        others = dict.fromkeys([*wanted, *map(self._candidate, self._neighbours(one.files.folder.parent))])
        for other in sorted(others, key=distance):
            if other is not one and (
                other.plays(role) or (other.is_likely(role) and isinstance(other.host, InputError))
            ):
                return other
        return None

    def _neighbours(self, parent: Path) -> list[OperatorFiles]:
        if parent not in self._beside:
            self._beside[parent] = list(_operators_in(parent))
        return self._beside[parent]

    def _candidate(self, files: OperatorFiles) -> _Candidate:
        return self._known.setdefault(files, _Candidate(files, self._compile))

    def _compile(self, files: OperatorFiles) -> HostHalf:
        self.tell(f"compiling {files.name}")
        return HostHalf(files, self.include, self.defines, None)


def _operators_in(parent: Path) -> Iterator[OperatorFiles]:
    for folder in sorted(parent.glob("*/op_host")):
        with suppress(InputError):
            yield from find_operators(folder)


def _hosts(partners: Sequence[_Candidate | None]) -> tuple[HostHalf, ...]:
    """All of them, or else none."""
    hosts = tuple(each.host for each in partners if each and isinstance(each.host, HostHalf))
    return hosts if len(hosts) == len(partners) else ()


def _alone(host: HostHalf, family: Family, partners: Sequence[_Candidate | None]) -> Undriven:
    for each in partners:
        if each and isinstance(each.host, InputError):
            return Undriven(
                host.files, f"its partner {each.files.name} cannot be built", "", None, str(each.host), True
            )
    missing = " or ".join(role.noun for role, each in zip(family.roles, partners, strict=True) if each is None)
    return Undriven(host.files, f"there is no {missing} for it in its folder or beside it", str(host.definition), host)
