"""A `Result` in Jupyter."""

from ...diagnostics.text import unpainted
from ..terminal import report_text
from ..verdict import Verdict
from .render import render


def verdict_html(verdict: Verdict) -> str:
    *figures, conclusion = report_text(verdict, unpainted).rpartition("\n\n")[2].split("\n")
    return render("notebook.html", verdict=verdict, figures="\n".join(figures), conclusion=conclusion)
