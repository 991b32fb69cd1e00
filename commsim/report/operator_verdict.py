"""What `commsim check` says of one operator: the shapes that ran, and the lines that did not."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

from msgspec import Struct

from ..diagnostics.text import Paint, Tone, printable
from .verdict import CaseVerdict, Status

_KINDS = {"copy": "copies", "sync": "synchronising lines"}


class Share(Struct, frozen=True):
    ran: int
    total: int


class Reach(Struct, frozen=True):
    tiling_keys: Sequence[int]
    shares: Mapping[str, Share]
    """By the kind of line."""
    not_run: Sequence[Mapping[str, Any]]

    @classmethod
    def of(cls, coverage: Mapping[str, Any]) -> Self:
        """From a `cann.Coverage` as plain data, which is how a summary has it."""
        lines = coverage["lines"]
        marks = {kind: [line["has_run"] for line in lines if line["kind"] == kind] for kind in _KINDS}
        missed = [
            {key: each for key, each in line.items() if key != "has_run"} for line in lines if not line["has_run"]
        ]
        return cls(coverage["tiling_keys"], {kind: Share(sum(each), len(each)) for kind, each in marks.items()}, missed)

    def __str__(self) -> str:
        shares = [
            f"{each.ran} of {each.total} {_KINDS[kind]}" + (f" ({100 * each.ran // each.total}%)" if each.total else "")
            for kind, each in self.shares.items()
        ]
        keys = f"tiling key{'s' * (len(self.tiling_keys) != 1)} {', '.join(map(str, self.tiling_keys))}"
        unbuilt = sum(not line["is_compiled"] for line in self.not_run)
        return f"{' and '.join(shares)}; {keys}" + (
            f", whose builds leave out {unbuilt} of the rest" if unbuilt else ""
        )


class OperatorVerdict(CaseVerdict, frozen=True):
    folder: str
    signature: str = ""
    shapes: Sequence[CaseVerdict] = ()
    coverage: Reach | None = None
    """Over all shapes, if none had an error."""
    job: str = ""
    """One to start from, if it cannot be driven."""
    error: str = ""
    """Why it could not be built or run."""

    def details(self, told: set[CaseVerdict], paint: Paint) -> Iterator[str]:
        """The lines below its own. `told` collects the skipped shapes, which partners have in common."""
        skipped: dict[str, list[str]] = {}
        for shape in self.shapes:
            if shape.status is Status.SKIPPED and shape not in told:
                told.add(shape)
                skipped.setdefault(shape.detail, []).append(shape.name)
        rows = [("reached", str(self.coverage or "")), ("error", self.error)]
        rows += [("skipped", f"{', '.join(names)}: {reason}") for reason, names in skipped.items()]
        rows += [("takes", "" if self.shapes else self.signature)]
        for label, text in rows:
            for number, line in enumerate(printable(text).splitlines()):
                yield f"{'':11}{paint(Tone.LABEL, ('' if number else label).ljust(7))}  {line}"
        if self.job:  # at the margin, so that it can be pasted
            yield f"\n{printable(self.job)}"
