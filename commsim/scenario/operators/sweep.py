"""The runs of a check: for each team of operators, the shapes at which such operators break.

The `plain` shape has 4 tokens a rank, `top_k` 2, two experts a rank, bf16 and 3 layers. A shape is left out if `--set`
or `--preset` fixes one of its parameters. It is skipped if the tiling refuses it, or the signature has no place for it.

Unless they are fixed, the sizes are the first that the tiling accepts: 4, 8 or 16 ranks, a `hidden` of 1024 or 7168,
and windows of 200 MiB or 4 GiB. The chip is A3 if the definitions list it.

`--set` takes a parameter of the `moe` program other than `protocol` and `blocks`, or the attribute `comm_alg` or
`tp_world_size`. `comm_alg=hierarchy`, the path between hosts, is refused.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import Any, ClassVar

from msgspec.structs import replace

from ...chips import find_chip
from ...errors import InputError, suggest
from ...frontends.cpp.build_recipe import absolute, make_recipe
from ...frontends.cpp.host.discovery import find_operators
from ...frontends.cpp.host.tensor_types import type_name
from ...runtime.job import Setup
from ..file import Scenario, read_scenario, shipped_scenarios
from ..program import Loader
from ..request import Request, Task
from .lineup import Lineup, Team

PLAIN = "plain"
_DRIVER = "operator_driver"
_NOT_THE_USERS = ("protocol", "blocks", "family", "operators", "include", "defines", "is_optional", "only_builds")
_RANKS, _HIDDEN, _TOKENS, _LAYERS = (4, 8, 16), (1024, 7168), 4, 3
_LARGE_WINDOW = 4 << 30
_DTYPES = {"bfloat16": "bf16", "float16": "fp16"}


def shape_changes(ranks: int) -> dict[str, dict[str, Any]]:
    """What each changes of the plain one."""
    return {
        PLAIN: {},
        "one-token": {"tokens": 1},
        "uneven": {"tokens": [(7, 1, 2, 5)[rank % 4] for rank in range(ranks)]},
        "empty-rank": {"tokens": [0, *[_TOKENS] * (ranks - 1)]},
        "idle-rank": {"routing": "empty-ranks:silent=0,idle=1"},
        "hot-expert": {"routing": "hot-expert"},
        "fp16": {"dtype": "fp16"},
        "int8": {"quant_mode": 2},
        "int8-combine": {"comm_quant_mode": 2},
        "token-mask": {"active_mask": "tokens"},
        "route-mask": {"active_mask": "routes"},
        "shared-expert": {"shared_experts": 1, "shared_ranks": 1, "experts": 2 * (ranks - 1)},
        "tp-group": {"tp_world_size": 2, "experts": max(ranks // 2, 1)},
    }


class CheckRequest(Request, frozen=True, kw_only=True, tag_field="command", tag="check"):
    """`case` is `OPERATORS/SHAPE`, or either half. OPERATORS is one name, or a team's."""

    COMMAND: ClassVar[str] = "check"
    preset: str | None = None

    def chosen(self) -> tuple[str, str]:
        """The operators and the shape of `case`; each may be empty."""
        operators, slash, shape = (self.case or "").partition("/")
        if not slash and operators in shape_changes(1):
            return "", operators
        if shape and shape not in shape_changes(1):
            raise InputError(f"--case {self.case}: there is no shape `{shape}`; {suggest(shape, shape_changes(1))}")
        return operators, shape

    def scenario(self) -> Scenario:
        """What the user has fixed, with --preset and --set. Its ranks are 0 and its chip is empty if they are free."""
        scenario = Scenario(_DRIVER, ranks=0, chip="")
        if self.preset is not None:
            preset = _read_preset(self.preset)
            params = {key: value for key, value in preset.params.items() if key not in _NOT_THE_USERS}
            scenario = replace(preset, program=_DRIVER, params=params, chip="")
        scenario = scenario.overridden(self.set)
        for key in scenario.params.keys() & _NOT_THE_USERS:
            raise InputError(f"--set {key}: the operators decide that; leave it out")
        if scenario.params.get("comm_alg") == "hierarchy":
            raise InputError(
                "--set comm_alg=hierarchy: `check` does not drive the hierarchical path, which is for RDMA between "
                "hosts; leave `comm_alg` out, or choose a full-mesh one"
            )
        return replace(
            scenario, ranks=scenario.ranks if self.ranks is None else self.ranks, chip=self.chip or scenario.chip
        )


def line_up(request: CheckRequest, tell: Callable[[str], None] = lambda _: None) -> Lineup:
    if not request.target:  # as from a shell variable that is not set
        raise InputError("PATH is empty; name an operator's folder, or `.` for this one")
    operators, (chosen, shape) = find_operators(request.target), request.chosen()
    request.scenario()  # bad options are refused before anything is compiled
    make_recipe(operators[0].definition, request.include, request.defines)
    lineup = Lineup([absolute("include", each) for each in request.include], request.defines, tell)
    names = chosen.partition("@")[0].split("+")
    if chosen and not any(each.name in names for each in operators):
        choices = sorted({each.name for each in operators})
        kinds, choices = ("operator", choices) if shape else ("shape or operator", [*choices, *shape_changes(1)])
        raise InputError(f"--case: there is no {kinds} `{chosen}` under {request.target}; {suggest(chosen, choices)}")
    lineup.add([each for each in operators if not chosen or each.name in names])
    if lineup.teams and ("+" in chosen or "@" in chosen):
        teams = {team.name: team for team in lineup.teams}
        if chosen not in teams:
            raise InputError(f"--case: no operators run together as `{chosen}`; {suggest(chosen, teams)}")
        lineup.teams, lineup.undriven = [teams[chosen]], []
    return lineup


def check_tasks(request: CheckRequest) -> list[Task]:
    """The one run that a saved request names."""
    lineup = line_up(request)
    if not lineup.teams:
        first = lineup.undriven[0]
        raise InputError(f"{first.files.name} cannot be run: {first.error or first.reason}")
    return [Sweep(request, lineup.teams[0]).task(request, request.chosen()[1] or PLAIN)]


@dataclass(frozen=True)
class Sweep:
    request: CheckRequest
    team: Team

    def shapes(self) -> list[str]:
        """Those that change nothing which the user has fixed."""
        fixed = {*self.request.scenario().params, *(["tokens"] * self._is_recorded())}
        fixed |= {"dtype"} if self._dtypes() != list(_DTYPES.values()) else set()
        names = (
            [PLAIN] if self._is_barrier else [name for name, each in shape_changes(1).items() if fixed.isdisjoint(each)]
        )
        shape = self.request.chosen()[1]
        return [name for name in names if shape in ("", name)]

    def sizes(self) -> Iterator[CheckRequest]:
        """The request, with each of the sizes to try until the tiling accepts one. The smallest is first."""
        request, fixed = self.request, self.request.scenario()
        is_free = "hidden" not in fixed.params and not self._is_barrier
        hidden = [(f"hidden={size}",) for size in _HIDDEN] if is_free else [()]
        counts = [len(tokens)] if isinstance(tokens := fixed.params.get("tokens"), list) else _RANKS
        is_given = request.ranks is not None or fixed.ranks
        for ranks, assignments in product([fixed.ranks] if is_given else counts, hidden):
            yield replace(request, ranks=ranks, chip=self.chip(), set=(*request.set, *assignments))

    def with_larger_window(self, sized: CheckRequest) -> CheckRequest | None:
        is_free = sized.window_bytes is None and sized.scenario().window_bytes == Scenario(_DRIVER).window_bytes
        return replace(sized, window_bytes=_LARGE_WINDOW) if is_free else None

    def chip(self) -> str:
        """The user's, or else A3 if all definitions list it, or else the first that they do list."""
        if chip := self.request.scenario().chip:
            return str(chip)
        lists = [each.definition.families for each in self.team.members]
        return next((family for family in ("A3", *lists[0]) if all(family in each for each in lists)), "A3")

    def task(self, sized: CheckRequest, shape: str, only_builds: bool = False) -> Task:
        scenario = sized.scenario()
        settings = sized.settings(scenario.settings())
        params: dict[str, Any] = {} if self._is_recorded() else {"tokens": _TOKENS, "layers": _LAYERS}
        shared_ranks = each if isinstance(each := scenario.params.get("shared_ranks"), int) else 0
        tp = 2 if scenario.params.get("tp_world_size") == 2 else 1
        ranks = settings.ranks // tp  # of an EP group
        params |= {"experts": 2 // tp * max(ranks - shared_ranks, 1), "dtype": (*self._dtypes(), "bf16")[0]}
        params |= shape_changes(ranks)[shape] | scenario.params
        if params["experts"] == 1:  # as in a TP group of two ranks
            params.setdefault("top_k", 1)
        params |= {
            "family": self.team.family.driver,
            "operators": [(str(each.files.folder), each.files.name) for each in self.team.members],
            "include": [absolute("include", each) for each in sized.include],
            "defines": sized.defines,
            "is_optional": shape != PLAIN,
            "only_builds": only_builds,
        }
        is_own_file = sized.preset is not None and sized.preset.endswith(".toml")
        is_typed = any(each.lstrip().startswith("routing") for each in sized.set)
        folder = Path(sized.preset or "").absolute().parent if is_own_file and not is_typed else Path.cwd()
        setup = Setup(settings.ranks, find_chip(settings.chip), settings.window_bytes, folder)
        return Task(Loader(_DRIVER, params, setup, ""), settings, f"{self.team.name}/{shape}", "against NumPy")

    @property
    def _is_barrier(self) -> bool:
        return self.team.family.driver == "barrier"

    def _is_recorded(self) -> bool:
        """A routing file has tokens and layers of its own."""
        if (routing := self.request.scenario().params.get("routing")) is None:
            return False
        name = str(routing).partition(":")[0]
        generators = import_module("commsim.ranks.moe.routing.generators").GENERATORS
        return name.strip().lower().replace("_", "-") not in generators

    def _dtypes(self) -> list[str]:
        """Those of the tokens that all definitions list."""
        inputs = (each for member in self.team.members for each in member.definition.inputs)
        rows = [{*map(type_name, each.types)} for each in inputs if each.name in ("x", "expand_x", "recv_x")]
        return [short for name, short in _DTYPES.items() if all(name in each for each in rows)]


def _read_preset(name: str) -> Scenario:
    presets = {key: path for key, path in shipped_scenarios().items() if read_scenario(path).program == "moe"}
    if not name.endswith(".toml") and name not in presets:
        raise InputError(f"--preset {name} is no .toml file and no shipped preset; {suggest(name, presets)}")
    scenario = read_scenario(presets.get(name, Path(name)))
    if scenario.program != "moe":
        raise InputError(f'--preset {name} is a scenario of `{scenario.program}`; it needs program = "moe"')
    return scenario
