"""The files of a saved run, and what its JSON files hold."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from ...diagnostics.findings import Finding

FORMAT = 1
MARK = "commsim saved run"

MANIFEST = "run.json"
LOG = "log.bin"
RESULT = "result.json"
OUTPUTS = "outputs.json"
OUTPUT_ARRAYS = "outputs.npz"
ARGUMENT_ARRAYS = "args.npz"
REPORT = "report.html"
TRACE = "trace.json"
FILES = (MANIFEST, LOG, RESULT, OUTPUTS, OUTPUT_ARRAYS, ARGUMENT_ARRAYS, REPORT, TRACE)
PARTIAL = ".partial"
"""The suffix of a file that is still being written."""
SIBLING = "also-"
"""The prefix of a folder within, which holds another run of the same command."""
UNFINISHED = "unfinished"
"""The folder within, to which a new run is written until it has a verdict."""
FINISHED = ".commsim-finished"
"""Its name from then on, while its files take the place of the old run's."""
DISCARDED = ".commsim-discarded"
"""Its name while it is being removed."""
CLAIM = ".commsim-saving"
"""The file that the saving command locks. It marks the three folders above as commsim's."""
KEPT = "kept-"
"""The prefix given to somebody else's file that was in the way of a run's."""


class Stamp(Struct, frozen=True):
    """What the manifest of every format, present or future, begins with."""

    kind: str
    """`commsim saved run`."""
    format: int
    """1."""


class Recipe(Struct, frozen=True, omit_defaults=True):
    """How the job was started, which is all that `replay` needs beside the settings."""

    target: str
    """As the command line was given it, or the file that defines `main`."""
    cwd: str = ""
    """The working directory, to which `target` and the job's own paths may be relative."""
    cwd_from_run: str = ""
    """The same as seen from the saved run, for when the two have moved together."""
    target_from_run: str = ""
    """Likewise; empty if the target is a shipped scenario's name."""
    options: dict[str, Any] = {}
    """As the command line takes them: those that choose the program and its inputs, and the accepted findings."""
    function: str = ""
    """For `commsim.run`: `module:name` of `main`."""
    args: list[Any] = []
    path: tuple[str, ...] = ()
    """For `commsim.run`: the user's own entries of `sys.path`."""
    obstacle: str = ""
    """Why the run cannot be replayed, if it cannot."""


class RunSettings(Struct, frozen=True):
    ranks: Annotated[int, Meta(ge=1, le=1 << 16)]
    schedule: str
    seed: int
    chip: str
    window_bytes: Annotated[int, Meta(ge=1)]
    limits: dict[str, int]
    """The values of `--spin-turns` and `--instruction-limit`."""
    faults: tuple[str, ...] = ()
    """As `--fault` spells them."""
    orders: int = 0
    """The most other orders that may follow."""


class Manifest(Stamp, frozen=True):
    """Written before the first round."""

    commsim: str
    """The version that wrote it."""
    settings: RunSettings
    recipe: Recipe


class InputFile(Struct, frozen=True):
    """A file of the program, or one that it read."""

    path: str
    sha256: str


class Source(Struct, frozen=True):
    """A file that a finding cites."""

    lines: dict[int, str]
    """The cited lines, and a few around each."""
    marks: list[int]
    """The CRC-32 of every stripped line, by which a line is found again after an edit."""


class Conclusion(Struct, frozen=True):
    """Written last, so a run that has none did not finish."""

    findings: list[Finding] = []
    """As in `commsim run --json`, like the next two."""
    statistics: dict[str, int] = {}
    summary: dict[str, Any] = {}
    log_bytes: int = 0
    """The length of `log.bin`, by which a shortened one is known."""
    inputs: list[InputFile] = []
    sources: dict[str, Source] = {}
