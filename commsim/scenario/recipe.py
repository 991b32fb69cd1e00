"""From a saved run back to the request that made it."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ..errors import InputError
from ..log.saved import schema
from ..log.saved.places import final_place
from ..log.saved.reader import RunFiles
from ..runtime.settings import Settings
from .function import FunctionLoader
from .operators.sweep import CheckRequest
from .request import Request, Task


class Place(NamedTuple):
    cwd: Path
    target: str


def locate(saved: RunFiles, job: str | None) -> Place:
    """Where the job is now. A run may have moved with its project, without it, or to another machine."""
    recipe = saved.manifest.recipe
    if recipe.obstacle:
        raise InputError(
            f"{saved.folder} cannot be replayed, since {recipe.obstacle}; make the call again with the same "
            "schedule and seed, which repeats the run, or call a function at the top level of a file with plain data"
        )
    if job is not None:
        return Place(Path.cwd(), job)
    places = [each for each in _places(saved) if not recipe.target_from_run or (each.cwd / each.target).exists()]
    if not places:
        raise InputError(
            f"{saved.folder} cannot be replayed, since its source file {Path(recipe.cwd, recipe.target)} is missing; "
            "name your copy of it with --job"
        )
    paths = [Path(each.path) for each in saved.conclusion.inputs]
    needed = [path.relative_to(recipe.cwd) for path in paths if recipe.cwd and path.is_relative_to(recipe.cwd)]
    return max(places, key=lambda place: all((place.cwd / path).exists() for path in needed))


def request_of(saved: RunFiles, target: str) -> tuple[Request, list[Task]]:
    """The tasks are given only for a function, which no command line can name."""
    recipe, settings = saved.manifest.recipe, msgspec.to_builtins(saved.manifest.settings)
    kind = CheckRequest if "command" in recipe.options else Request
    try:
        request = msgspec.convert({**recipe.options, "target": target}, kind)
        if not recipe.function:
            return request, []
        request = replace(request, fault=saved.manifest.settings.faults)
        defaults = msgspec.convert({**settings, "faults": ()}, Settings)
    except msgspec.ValidationError as error:
        raise InputError(
            f"{saved.folder / schema.MANIFEST} is damaged ({error}); copy it again, or save a new run"
        ) from None
    args = tuple(saved.read_args())
    loader = FunctionLoader(Path(target).absolute(), recipe.function, args, recipe.path)
    return request, [Task(loader, request.settings(defaults))]


def _places(saved: RunFiles) -> Iterator[Place]:
    recipe, here, folder = saved.manifest.recipe, Path.cwd(), final_place(saved.folder)
    moved = os.path.normpath(folder / recipe.target_from_run) if os.path.isabs(recipe.target) else recipe.target
    for cwd, target in (
        (Path(os.path.normpath(folder / recipe.cwd_from_run)), moved),
        (Path(recipe.cwd or here), recipe.target),
        (here, recipe.target),
        (here, os.path.basename(recipe.target) if recipe.target_from_run else recipe.target),
    ):
        yield Place(cwd if cwd.is_dir() else here, target)
