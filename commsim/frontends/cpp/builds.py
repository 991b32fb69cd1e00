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
    root: str = ""
    """If it was made from a copy of the user's files, what their paths there start with."""


def load_or_build(recipe: Recipe) -> Build:
    return cached(recipe.digest(), Build, lambda work: _build(recipe, work))


def _build(recipe: Recipe, work: Path) -> Build:
    from .compiler import compile_recipe  # reading debug information takes a library that is slow to import

    made = compile_recipe(recipe, work)
    library = keep(made.library)
    lines = call_lines(library, made.sources)
    written = {source: written_calls(source) for source in made.sources if recipe.wrapper}
    facts = made.has_hidden_state, made.operator, made.kernels
    return Build(library, digests(made.sources), recipe, made.signatures, lines, *facts, written)
