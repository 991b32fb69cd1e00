"""What `commsim check` says of one operator: the shapes that ran, and the lines that did not."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from msgspec import Struct

from ..diagnostics.text import Paint, Tone, printable
from .verdict import CaseVerdict, Status

_KINDS = {"copy": "copies", "sync": "synchronising lines"}


class Share(Struct, frozen=True):
    ran: int
    compiled: int
    """The lines in the builds that ran."""
    total: int

    @classmethod
    def of(cls, lines: Sequence[Mapping[str, Any]]) -> Self:
        return cls(sum(line["has_run"] for line in lines), sum(line["is_compiled"] for line in lines), len(lines))


class Reach(Struct, frozen=True):
    tiling_keys: Sequence[int]
    shares: Mapping[str, Share]
    """By the kind of line, `copy` or `sync`: how many `ran`, were `compiled`, and there are in `total`."""
    not_run: Sequence[Mapping[str, Any]]
    """Each with `file`, `line`, `kind`, `source` and `is_compiled`."""

    @classmethod
    def of(cls, coverage: Mapping[str, Any]) -> Self:
        """From a `cann.Coverage` as plain data, which is how a summary has it."""
        lines = coverage["lines"]
        shares = {kind: Share.of([line for line in lines if line["kind"] == kind]) for kind in _KINDS}
        missed = [
            {key: each for key, each in line.items() if key != "has_run"} for line in lines if not line["has_run"]
        ]
        return cls(coverage["tiling_keys"], shares, missed)

    def __str__(self) -> str:
        """Of the lines that could have run. A production kernel has many more, for other chips and tiling keys."""
        shares = [
            f"{each.ran} of {each.compiled} {_KINDS[kind]}"
            + (f" ({100 * each.ran // each.compiled}%)" if each.compiled else "")
            for kind, each in self.shares.items()
        ]
        keys = f"tiling key{'s' * (len(self.tiling_keys) != 1)} {', '.join(map(str, self.tiling_keys))}"
        return f"{' and '.join(shares)}, as built for {keys}"

    @property
    def unbuilt(self) -> str:
        """What the shares leave out, if anything."""
        counts = [
            f"{each.total - each.compiled} of all {each.total} {_KINDS[kind]}"
            for kind, each in self.shares.items()
            if each.total > each.compiled
        ]
        cause = "they are for other chips, types, tiling keys or macros, or nothing calls them"
        return f"{' and '.join(counts)} were not checked: {cause}" if counts else ""


class OperatorVerdict(CaseVerdict, frozen=True):
    """An entry of `cases` for `check`."""

    folder: str
    signature: str = ""
    """Its inputs, attributes and outputs, as they are printed."""
    shapes: Sequence[CaseVerdict] = ()
    """A case for each shape."""
    coverage: Reach | None = None
    """Over all shapes, if none had an error."""
    job: str = ""
    """One to start from, if it cannot be driven."""
    error: str = ""
    """Why it could not be built or run."""
    kernel: str = ""
    """The source with its entry, if a shape ran."""
    findings: Sequence[int] = ()
    """The indices of the findings that count against it."""

    def details(self, told: set[CaseVerdict], paint: Paint) -> Iterator[str]:
        """The lines below its own. `told` collects the skipped shapes, which partners have in common."""
        skipped: dict[str, list[str]] = {}
        for shape in self.shapes:
            if shape.status is Status.SKIPPED and shape not in told:
                told.add(shape)
                skipped.setdefault(shape.detail, []).append(shape.name)
        rows = [("reached", str(self.coverage)), ("unbuilt", self.coverage.unbuilt)] if self.coverage else []
        rows += [("error", self.error)]
        rows += [("skipped", f"{', '.join(names)}: {reason}") for reason, names in skipped.items()]
        rows += [("takes", "" if self.shapes else self.signature)]
        for label, text in rows:
            for number, line in enumerate(printable(text).splitlines()):
                yield f"{'':11}{paint(Tone.LABEL, ('' if number else label).ljust(7))}  {line}"
        if self.job:  # at the margin, so that it can be pasted
            yield f"\n{printable(self.job)}"
