"""Saving one run: the manifest first, the log as it grows, and the conclusion last."""

import hashlib
import os
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from msgspec.structs import replace

from ...diagnostics.findings import Finding
from ...diagnostics.sources import source_lines
from . import schema
from .destination import Destination
from .folder import explained, write_json
from .places import final_place
from .schema import Conclusion, InputFile, Manifest, RunSettings, Source
from .stream import LogWriter
from .values import Packer, save_arrays

CONTEXT_LINES = 3


class RunWriter:
    def __init__(self, destination: Destination, settings: RunSettings) -> None:
        self._destination = destination
        self._folder = folder = destination.folder
        with explained(folder):
            folder.mkdir(exist_ok=True)
        manifest = Manifest(schema.MARK, schema.FORMAT, version("commsim"), settings, destination.located_recipe())
        write_json(folder / schema.MANIFEST, manifest)
        save_arrays(folder / schema.ARGUMENT_ARRAYS, destination.arrays)
        self.log = LogWriter(folder / schema.LOG)

    def finish(
        self,
        findings: list[Finding],
        outputs: Sequence[object],
        statistics: dict[str, int],
        summary: Mapping[str, Any],
        inputs: Iterable[str],
    ) -> None:
        packer = Packer()
        write_json(self._folder / schema.OUTPUTS, [packer.pack(output) for output in outputs])
        save_arrays(self._folder / schema.OUTPUT_ARRAYS, packer.arrays)
        findings = [replace(each, again=self._destination.again) for each in self._destination.review(findings)]
        own = f"{final_place(self._folder)}{os.sep}"
        target = os.path.abspath(self._destination.cwd / self._destination.recipe.target)
        inputs = [path for path in (*inputs, target) if not path.startswith(own)]
        conclusion = Conclusion(
            findings, statistics, dict(summary), self.log.size, _digests(inputs), _cited_sources(findings)
        )
        write_json(self._folder / schema.RESULT, conclusion)
        self.log.close()


def _digests(paths: Iterable[str]) -> list[InputFile]:
    found = []
    for path in sorted(set(paths)):
        with suppress(OSError), open(path, "rb") as file:
            found.append(InputFile(path, hashlib.file_digest(file, "sha256").hexdigest()))
    return found


def _cited_sources(findings: Iterable[Finding]) -> dict[str, Source]:
    cited: defaultdict[str, set[int]] = defaultdict(set)
    for site in (site for finding in findings for site in finding.sites):
        cited[site.file].update(range(site.line - CONTEXT_LINES, site.line + CONTEXT_LINES + 1))
    sources = {}
    for file, numbers in cited.items():
        lines = [line.rstrip() for line in source_lines(file)]
        shown = {number: lines[number - 1] for number in sorted(numbers) if 1 <= number <= len(lines)}
        sources[file] = Source(shown, [zlib.crc32(line.strip().encode()) for line in lines])
    return sources
