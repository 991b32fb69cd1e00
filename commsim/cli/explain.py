"""`commsim explain`."""

import textwrap
from dataclasses import asdict, dataclass

import click

from ..diagnostics.findings import Kind
from ..diagnostics.text import Tone
from ..errors import InputError
from ..report.verdict import FORMAT
from ..scenario.acceptance import find_kind
from ..scenario.file import package_folder
from ..scenario.reading import read_text
from . import options
from .output import paint, show, show_json

_WIDTH = 100


@dataclass(frozen=True)
class _Explanation:
    kind: Kind
    summary: str
    meaning: str
    mending: str
    example: str

    @classmethod
    def of(cls, kind: Kind) -> "_Explanation":
        """From the kind's example job, whose docstring has those three paragraphs."""
        _, docstring, code = read_text(package_folder("ranks") / "kinds" / f"{kind.name.lower()}.py").split('"""', 2)
        summary, meaning, mending = (" ".join(paragraph.split()) for paragraph in docstring.split("\n\n"))
        return cls(kind, summary, meaning, mending, code.strip())

    def text(self) -> str:
        paragraphs = [
            f"{paint(Tone.BAD, self.kind)}: {paint(Tone.STRONG, self.summary)}",
            textwrap.fill(self.meaning, _WIDTH),
            paint(Tone.STRONG, "How it is usually fixed"),
            textwrap.fill(self.mending, _WIDTH),
            paint(Tone.STRONG, "An example, in which `# fix:` gives the line as it should be"),
            textwrap.indent(self.example, "    "),
            f"To try it: commsim explain {self.kind} --example > job.py && commsim run job.py",
        ]
        return "\n\n".join(paragraphs)


@click.command(epilog="KIND is one such as race; without it, all are listed.")
@click.argument("kind", required=False)
@click.option("--example", is_flag=True, help="Prints only the example, as a job file.")
@options.as_json
def explain(kind: str | None, example: bool, as_json: bool) -> None:
    """Say what a kind of finding means, and how it is usually fixed."""
    if example and kind is None:
        raise InputError("--example needs a kind, as in: commsim explain race --example")
    chosen = [_Explanation.of(each) for each in (Kind if kind is None else [find_kind(kind)])]
    if as_json:
        show_json({"format": FORMAT, "kinds": [asdict(each) for each in chosen]})
    elif kind is None:
        width = max(map(len, Kind))
        show("\n".join(f"{paint(Tone.STRONG, each.kind.ljust(width))}  {each.summary}" for each in chosen))
    else:
        show(chosen[0].example if example else chosen[0].text())
