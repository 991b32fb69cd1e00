"""Where a run is to be saved, and what only its caller knows about it."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ...diagnostics.findings import Finding
from .places import final_place
from .schema import Recipe


@dataclass(frozen=True)
class Destination:
    folder: Path
    """The draft of a `Replacement`, or a sibling within that."""
    recipe: Recipe
    again: str
    """What each finding gives as the way to see it again."""
    review: Callable[[list[Finding]], list[Finding]] = list
    """What the caller does to findings before it shows them."""
    arrays: Mapping[str, Any] = field(default_factory=dict)
    """Those among `recipe.args`."""
    cwd: Path = field(default_factory=Path.cwd)
    """The caller's, to which the target is relative. The job may change its own as it loads."""

    def located_recipe(self) -> Recipe:
        """With the paths that let `replay` find the job, whether or not it has moved along with the run."""
        here, target = final_place(self.folder), self.cwd / self.recipe.target
        is_path = target.is_file() or "command" in self.recipe.options  # `check` takes a folder
        return replace(
            self.recipe,
            cwd=str(self.cwd),
            cwd_from_run=os.path.relpath(self.cwd, here),
            target_from_run=os.path.relpath(target.resolve(), here) if is_path else "",
        )
