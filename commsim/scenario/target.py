"""What a command's TARGET means."""

from difflib import get_close_matches
from pathlib import Path

from ..chips import find_chip
from ..errors import InputError, suggest
from ..runtime.job import Setup
from .cpp_program import program_task
from .file import Scenario, read_scenario, shipped_scenarios
from .program import Loader
from .request import CPP_SUFFIXES, Request, Task

_CASE_FILES = (".csv", ".json")


def tasks(request: Request) -> list[Task]:
    if request.COMMAND == "check":
        from .operators.sweep import CheckRequest, check_tasks  # which imports NumPy

        assert isinstance(request, CheckRequest)
        return check_tasks(request)
    path = _locate(request.target)
    if path.suffix.lower() in CPP_SUFFIXES:
        return [program_task(request)]
    if request.sources:
        raise InputError(f"unexpected argument `{request.sources[0]}`; only a C++ program has further sources")
    if request.include or request.define:
        raise InputError(f"-I and -D are for a C++ program, and {path} is none; a job passes them to native.load")
    if path.suffix.lower() in _CASE_FILES:
        from .pypto.tasks import case_tasks  # which imports NumPy

        return case_tasks(request, path)
    if request.golden is not None or request.case is not None:
        raise InputError(f"--golden and --case are for pypto's .csv and .json case files, and {path} is none")
    scenario = Scenario(path.name) if path.suffix.lower() == ".py" else read_scenario(path)
    scenario = scenario.overridden(request.set)
    settings = request.settings(scenario.settings())
    is_shipped = path != Path(request.target)  # then any path among its parameters is one that the user typed
    folder = Path.cwd() if is_shipped else path.absolute().parent
    setup = Setup(settings.ranks, find_chip(settings.chip), settings.window_bytes, folder)
    return [Task(Loader(scenario.program, scenario.params, setup, request.target), settings)]


def _locate(target: str) -> Path:
    path = Path(target)
    if path.suffix.lower() in (".py", ".toml", *_CASE_FILES, *CPP_SUFFIXES):
        try:
            path.stat()
        except OSError as error:
            raise InputError(f"cannot read {target}: {error.strerror}") from None
        return path
    shipped = shipped_scenarios()
    for name in (target, target.lower().replace("_", "-"), target.lower().replace("-", "_")):
        if name in shipped:
            return shipped[name]
    cure = suggest(target, shipped) if get_close_matches(target, shipped) else "see `commsim list` and `commsim --help`"
    raise InputError(f"`{target}` is no .py, .toml, .csv, .json, .asc or .cpp file, and no shipped scenario; {cure}")
