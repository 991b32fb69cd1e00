"""From a case file to one job for each row. Every row is checked before the first one runs."""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ...chips import find_chip
from ...errors import InputError, suggest
from ...runtime.host import Rank
from ...runtime.job import Program, Setup
from ...runtime.settings import MOST_WINDOW_BYTES, Settings
from ..request import Request, Task
from . import collectives, moe
from .case import Case
from .case_files import read_cases
from .compare import compare
from .golden import Golden
from .operation import Arrays, Operation, Unsupported

MOST_CASE_BYTES = 8 << 30
_OPERATIONS = {**moe.OPERATIONS, **collectives.OPERATIONS}


def case_tasks(request: Request, path: Path) -> list[Task]:
    if request.set:
        raise InputError(f"--set does not apply to pypto's cases; edit the columns of {path}")
    cases = read_cases(path)
    chosen = [case for case in cases if request.case in (None, case.name)]
    if not chosen:
        raise InputError(f"{path} has no case `{request.case}`; {suggest(str(request.case), (c.name for c in cases))}")
    request.settings(Settings())  # so that a bad option is not blamed on a row
    tasks = []
    for case in chosen:
        try:
            tasks.append(_task(request, path, case))
        except Unsupported as reason:
            tasks.append(Task(None, request.settings(Settings()), case.name, str(reason)))
        except InputError as error:
            raise InputError(f"{path}, case {case.name}: {error}") from None
    return tasks


def _task(request: Request, path: Path, case: Case) -> Task:
    operation = _operation(case)
    if request.ranks not in (None, case.ranks):
        raise InputError(f"`world_size` is {case.ranks}, but -n is {request.ranks}; leave -n out")
    tensors = [*operation.inputs, *operation.outputs]
    if (size := case.ranks * sum(tensor.nbytes for tensor in tensors)) > MOST_CASE_BYTES:
        raise InputError(f"its tensors take {size} bytes over all ranks, but the limit is {MOST_CASE_BYTES >> 30} GiB")
    settings = request.settings(
        Settings(case.ranks, window_bytes=MOST_WINDOW_BYTES).under(None)
    )  # unused pages are free
    golden = None if request.golden is None else Golden.find(Path(request.golden), path, case)
    if golden is not None:
        golden.check(tensors)
    setup = Setup(case.ranks, find_chip(settings.chip), settings.window_bytes, path.absolute().parent)
    judge = "a NumPy reference" if golden is None else "the golden"
    return Task(_Row(operation, golden, setup, path).load, settings, case.name, f"{case.ranks} ranks, against {judge}")


def _operation(case: Case) -> Operation:
    if case.flag("skip") or not case.flag("enable", default=True):
        raise Unsupported("the file marks it as skipped")
    for name, kind in _OPERATIONS.items():
        if name.lower() == case.operation.lower():
            return kind(case)
    raise Unsupported(f"commsim has no operation `{case.operation}`; {suggest(case.operation, _OPERATIONS)}")


@dataclass(frozen=True)
class _Row:
    operation: Operation
    golden: Golden | None
    setup: Setup
    path: Path

    def load(self) -> Program:
        """Called in the hub."""
        operation = self.operation
        try:
            if self.golden is None:
                inputs = operation.generate(np.random.default_rng(0))
            else:
                inputs = self.golden.read(operation.inputs)
            operation.prepare(inputs, self.setup)
            with np.errstate(all="ignore"):
                expected = operation.expect(inputs) if self.golden is None else self.golden.read(operation.outputs)
        except InputError as error:
            raise InputError(f"{self.path}, case {operation.case.name}: {error}") from None
        return Program(self._main, (inputs, expected), _summarize)

    def _main(self, rank: Rank, inputs: list[Arrays], expected: list[Arrays]) -> int:
        outputs, differing = self.operation.run(rank, inputs[rank.id]), 0
        for tensor in self.operation.outputs:
            comparison = compare(tensor, outputs[tensor.name], expected[rank.id][tensor.name])
            differing += comparison.differing
            if comparison.complaint:
                rank.mismatch(tensor.name, f"{self.operation.case.name}: on rank {rank.id}, {comparison.complaint}")
        return differing


def _summarize(differing: list[bytes]) -> dict[str, Any]:
    return {"is_exact": not any(map(pickle.loads, differing))}
