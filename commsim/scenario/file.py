"""Scenario files, and those that ship with commsim."""

import tomllib
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from ..errors import InputError
from ..runtime.injections import parse_faults
from ..runtime.settings import Settings
from .quantities import assignment, byte_count
from .reading import read_text, to_record

_DEFAULTS = Settings()
_SETTABLE = ("ranks", "chip", "schedule", "window_bytes")  # not `seed`, which is often meant for the data


class Scenario(Struct, frozen=True):
    """A TOML file in UTF-8, of at most 16 MiB. An unknown key is refused. Paths are relative to the file, or for a
    shipped scenario to the working folder. The keys from `ranks` to `window_bytes` are as the options of those names.
    """

    program: str
    """A `.py` file, a shipped program such as `moe`, or a module that can be imported."""
    ranks: int = _DEFAULTS.ranks
    chip: str | int = _DEFAULTS.chip
    schedule: str | None = None
    seed: int = _DEFAULTS.seed
    window_bytes: int | str = _DEFAULTS.window_bytes
    params: dict[str, Any] = {}
    """The program's own parameters."""
    faults: list[str | dict[str, Any]] = []
    """Faults to inject: each as `--fault` spells it, or a table with `kind` and the same keys."""

    def settings(self) -> Settings:
        window_bytes = byte_count("window_bytes", self.window_bytes)
        faults = parse_faults(self.faults)
        settings = Settings(self.ranks, seed=self.seed, chip=str(self.chip), window_bytes=window_bytes, faults=faults)
        return settings.under(self.schedule).checked()

    def overridden(self, assignments: Iterable[str]) -> "Scenario":
        """With `--set` applied.

        - `tokens=8` and `dtype=fp16` give a TOML value, or else text. `tokens=3,0,7,1` is a list.
        - `tokens=` takes the parameter out, so that its default holds.
        - `ranks`, `chip`, `schedule` and `window_bytes` are the scenario's own, unless `[params]` has them.
          `params.ranks=8` is always a parameter.
        """
        fields, params = asdict(self), dict(self.params)
        for key, value in map(assignment, assignments):
            is_setting = key in _SETTABLE and key not in params
            table, name = fields if is_setting else params, key.removeprefix("params.")
            if value is None:
                table.pop(name, None)
            else:
                table[name] = value
        return to_record({**fields, "params": params}, Scenario, "key")


def read_scenario(path: Path) -> Scenario:
    text = read_text(path)
    try:
        scenario = to_record(tomllib.loads(text), Scenario, "key", "a program's own parameters go under [params]")
        scenario.settings()
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return scenario


def package_folder(name: str) -> Path:
    """Where `commsim.ranks` or `commsim.scenarios` is installed."""
    spec = find_spec(f"commsim.{name}")
    if spec is None or spec.origin is None:
        raise InputError(f"`commsim.{name}` is missing; install commsim with pip, and do not import it from a checkout")
    return Path(spec.origin).parent


def shipped_scenarios() -> dict[str, Path]:
    folder = package_folder("scenarios")
    return dict(sorted((str(path.relative_to(folder).with_suffix("")), path) for path in folder.rglob("*.toml")))


def description(path: Path) -> str:
    """The comment on a scenario's first line."""
    first = read_text(path).partition("\n")[0]
    return first.lstrip("# ") if first.startswith("#") else ""
