"""`report.html`. Every part has a limit and says what it leaves out, so the file's size does not follow the log's."""

import os
import shlex
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO

from ...diagnostics.findings import Finding, Site
from ...diagnostics.text import unpainted
from ...log.saved.reader import RunFiles
from ...log.saved.schema import Source
from ...log.saved.writer import CONTEXT_LINES
from ...query.index import Index
from ...query.order_questions import Explainer
from ...query.traffic import buffer_traffic
from ..operator_verdict import Reach
from ..terminal_figures import figure_lines
from .flag_tables import flag_histories
from .maps import MOST_WINDOWS, SHADES, heat_map, window_maps
from .render import render
from .timeline_diagram import Diagram, timeline_diagram
from .wait_graph import WaitGraph, wait_graph

_MOST_CARDS = 60
_MOST_ROWS = 200
_FROM_THE_LOG = ("bytes_on_busiest_link",)
"""A program may count only its payload. The page has its own figure, for every byte."""


@dataclass(frozen=True)
class Card:
    finding: Finding
    excerpts: list[dict[int, str]]
    """For each site, the lines around it."""
    timelines: Diagram | None
    waits: WaitGraph | None


def write_report(files: RunFiles, file: BinaryIO) -> None:
    index = Index(files)
    explainer = Explainer(index)
    cards = [
        Card(
            finding,
            [_excerpt(site, files.conclusion.sources.get(site.file)) for site in finding.sites],
            timeline_diagram(index, explainer, finding),
            wait_graph(finding),
        )
        for finding in files.findings[:_MOST_CARDS]
    ]
    steps = [step for card in cards if card.timelines for step in card.timelines.steps]
    summary = {key: value for key, value in files.conclusion.summary.items() if key not in _FROM_THE_LOG}
    coverage = summary.pop("coverage", {}) if "command" in files.manifest.recipe.options else {}
    page = render(
        "page.html",
        title=os.path.basename(files.manifest.recipe.target),
        folder=shlex.quote(str(files.folder)),
        files=files,
        launched_nothing=files.conclusion.statistics.get("launches") == 0,
        record_count=len(index.rows),
        settings=files.manifest.settings,
        levels=Counter(str(finding.severity) for finding in files.findings),
        figures="\n".join(figure_lines(summary, unpainted)),
        reaches={name: Reach.of(each) for name, each in coverage.items()},
        cards=cards,
        others=files.findings[_MOST_CARDS:],
        flags=flag_histories(index, [step.number for step in steps if step.number is not None]),
        heat=heat_map(index),
        shades=SHADES,
        buffers=buffer_traffic(index),
        windows=list(islice(window_maps(index), MOST_WINDOWS)),
        window_count=len({(each.group, each.window) for each in index.log.buffers if each.window}),
        most_rows=_MOST_ROWS,
        quote=shlex.quote,
    )
    file.write(page.encode())


def _excerpt(site: Site, source: Source | None) -> dict[int, str]:
    near = range(site.line - CONTEXT_LINES, site.line + CONTEXT_LINES + 1)
    lines = {number: source.lines[number] for number in near if source and number in source.lines}
    indent = min((len(line) - len(line.lstrip()) for line in lines.values() if line), default=0)
    return {number: line[indent:] for number, line in lines.items()} or {site.line: site.source}
