"""Remove each synchronising instruction of some kernels in turn, and see whether commsim notices.

    jobs = [mutation.scenario(moe, ranks=3, layers=2)]
    assert mutation.survivors([moe.fused, moe.flags], jobs, calls=["sync"]) == []

A removal is one of these, by source line: a call of an instruction in `INSTRUCTIONS` or of a helper named in
`calls`, made as a statement; a `set_flag` together with the `wait_flag` that follows it; or a `while` loop, which
in a kernel is a wait. No file is changed: each rank swaps in the mutated code before its `main` starts.
"""

import ast
import gc
import resource
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType

import cloudpickle

import commsim
from commsim.chips import find_chip

cloudpickle.register_pickle_by_value(sys.modules[__name__])

_MOST_BYTES = 2 << 30
INSTRUCTIONS = (
    "set_flag",
    "wait_flag",
    "pipe_barrier",
    "sync_all",
    "dcci",
    "dsb",
    "ffts_cross_core_sync",
    "wait_flag_dev",
)


@dataclass(frozen=True)
class Removal:
    file: str
    lines: tuple[int, ...]
    """Where each removed statement starts."""
    source: str

    def __repr__(self):
        return f"{Path(self.file).name}:{self.lines[0]} {self.source}"


@dataclass(frozen=True)
class Job:
    """A correct job that runs the kernels. `options` are those of `commsim.run`."""

    main: Callable
    ranks: int = 2
    args: tuple = ()
    options: dict = field(default_factory=dict)

    def run(self, removal=None, **options):
        main = self.main if removal is None else partial(_mutated_main, removal, self.main)
        return commsim.run(main, self.ranks, args=self.args, **{"try_fixes": False, **self.options, **options})


def scenario(program, ranks, *, chip="910B2", window_bytes=200 << 20, **params):
    """The job of a scenario's program, such as `commsim.ranks.moe`."""
    plan = program.Params(**params)
    if hasattr(program, "prepare"):
        plan = program.prepare(plan, commsim.Setup(ranks, find_chip(chip), window_bytes, Path.cwd()))
    return Job(program.main, ranks, (plan,), {"chip": chip, "window_bytes": window_bytes})


def removals(modules, calls=()):
    """All removals in these modules, in the order of their lines."""
    found = []
    for module in modules:
        text = Path(module.__file__).read_text()
        lines = [each for body in _bodies(ast.parse(text)) for each in _synchronising(body, {*INSTRUCTIONS, *calls})]
        found += [Removal(module.__file__, each, text.splitlines()[each[0] - 1].strip()) for each in sorted(lines)]
    return found


def reported(removal, jobs, schedules=("early", "late")):
    """The kinds of error in the first run that has any. A wrong result or a crash alone explains nothing."""
    for schedule in schedules:
        for job in jobs:
            findings = job.run(removal, schedule=schedule).findings
            if kinds := {str(each.kind) for each in findings if each.severity == "error"} - {"mismatch", "crash"}:
                return sorted(kinds)
    return []


def survivors(modules, jobs, calls=(), schedules=("early", "late")):
    """The removals that no job reports. Each is redundant, or not reached by the jobs, or a miss of the checker."""
    for job in jobs:
        assert job.run().findings == [], "a job has findings even with nothing removed"
    return [each for each in removals(modules, calls) if not reported(each, jobs, schedules)]


def _bodies(tree):
    """Every list of statements."""
    for node in list(ast.walk(tree)):
        for name in ("body", "orelse", "finalbody"):
            if isinstance(body := getattr(node, name, None), list):
                yield body


def _synchronising(body, names):
    statements = list(body)
    while statements:
        statement = statements.pop(0)
        if _called(statement) == "set_flag" and statements and _is_partner(statement, statements[0]):
            yield statement.lineno, statements.pop(0).lineno
        elif _called(statement) in names or isinstance(statement, ast.While):
            yield (statement.lineno,)


def _called(statement):
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        return ast.unparse(statement.value.func).rpartition(".")[2]
    return None


def _is_partner(setting, following):
    return ast.unparse(setting).replace("set_flag", "wait_flag", 1) == ast.unparse(following)


def _mutated_main(removal, main, rank, *args):
    tree = ast.parse(Path(removal.file).read_text())
    for body in _bodies(tree):
        for index, statement in enumerate(body):
            if statement.lineno in removal.lines:  # kept under `if False`, so that closures keep their variables
                body[index] = ast.copy_location(ast.If(ast.Constant(False), [statement], []), statement)
    mutated = dict(_functions(compile(ast.fix_missing_locations(tree), removal.file, "exec")))
    resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))  # a mutant may take junk for a count
    gc.unfreeze()
    for function in gc.get_objects():
        if type(function) is FunctionType and (code := function.__code__).co_filename == removal.file:
            function.__code__ = mutated.get((code.co_qualname, code.co_firstlineno), code)
    return main(rank, *args)


def _functions(code):
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            if not inner.co_name.startswith("<"):  # a lambda holds no statement
                yield (inner.co_qualname, inner.co_firstlineno), inner
            yield from _functions(inner)
