"""The hub's side of saving a run."""

import pickle
import sys
from dataclasses import asdict

import msgspec

from ..log.records import Entry
from ..log.saved.destination import Destination
from ..log.saved.schema import RunSettings
from ..log.saved.writer import RunWriter
from ..log.tables import Log
from .inputs import OpenedFiles
from .job import Outcome
from .settings import Settings


class RunSaver:
    """Made before the job is loaded, so that it sees which files the job reads."""

    def __init__(self, destination: Destination) -> None:
        self._destination = destination
        self._opened = OpenedFiles()
        # Bytecode is trusted for a whole second, which an edit and its replay can outrun.
        sys.dont_write_bytecode = True

    def begin(self, settings: Settings) -> None:
        faults = [str(fault) for fault in settings.placed_faults()]
        saved = msgspec.convert({**msgspec.to_builtins(settings), "faults": faults}, RunSettings)
        self._writer = RunWriter(self._destination, saved)

    def write(self, entry: Entry) -> None:
        self._writer.log.write(entry)

    def finish(self, outcome: Outcome, log: Log) -> None:
        values = [None if output is None else pickle.loads(output) for output in outcome.outputs]
        inputs = self._opened.inputs() | {stack.file for stack in log.sites if not stack.in_library}
        self._writer.finish(outcome.findings, values, asdict(outcome.statistics), outcome.summary, inputs)
