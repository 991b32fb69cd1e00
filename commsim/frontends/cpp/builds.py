"""A built library of kernels, with all that ranks need to know of it."""

from pathlib import Path

from .build_cache import Product, cached, digests, keep
from .build_recipe import Recipe
from .lines import Place, call_lines
from .parameters import OperatorFacts, Signature
from .program_kernels import GlobalFunction
from .written_calls import WrittenCall, written_calls


class Build(Product, eq=False):
    """A library of kernels."""

    recipe: Recipe
    signatures: list[Signature]
    lines: dict[int, tuple[Place, ...]]
    has_hidden_state: bool
    operator: OperatorFacts | None
    kernels: list[GlobalFunction]
    """Of a program, which has no signatures."""
    written: dict[str, list[WrittenCall]]
    """For an operator's coverage, by source."""
    compiled: dict[str, set[int]]
    """The lines of each of those that gave code, if any did."""
    writing: set[int]
    """The return offsets that lie at the lines of the `written` calls."""
    root: str = ""
    """If it was made from a copy of the user's files, what their paths there start with."""


def load_or_build(recipe: Recipe) -> Build:
    return cached(recipe.digest(), Build, lambda work: build_in(recipe, work))


def build_in(recipe: Recipe, work: Path) -> Build:
    from .compiler import compile_recipe  # reading debug information takes a library that is slow to import

    made = compile_recipe(recipe, work)
    library, sources = keep(made.library), made.reads.sources
    lines = call_lines(library, sources)
    written = {source: written_calls(source) for source in sources if recipe.wrapper}
    spans = {(file, line) for file, calls in written.items() for each in calls for line in each.lines}
    writing = {offset for offset, places in lines.items() if any((each.file, each.line) in spans for each in places)}
    compiled: dict[str, set[int]] = {}
    for place in (each for places in lines.values() for each in places if each.file in written):
        compiled.setdefault(place.file, set()).add(place.line)
    facts = made.has_hidden_state, made.operator, made.kernels
    product = library, digests(sources), made.reads.lookups
    return Build(*product, recipe, made.signatures, lines, *facts, written, compiled, writing)
