"""Where a MoE workload's routing comes from: a generator, or a file that a serving engine saved.

Options follow a colon, as in `skewed:alpha=1.5,drop=0.1`. Of a file, only the ids are replayed; the tokens' values and
weights come from `data_seed`. An id of -1 is a dropped route.
"""

from collections.abc import Sequence
from pathlib import Path

from .generators import GENERATORS, generate
from .options import configure, split_options
from .records import Routing, Shape

__all__ = ["Routing", "route"]


def route(
    source: str,
    *,
    ranks: int,
    tokens: int | Sequence[int] | None,
    experts: int,
    top_k: int,
    layers: int | None,
    seed: int,
    folder: Path,
    special_ids: int = 0,
) -> Routing:
    """Expert ids by layer, then by rank, each `[tokens, top_k]`. -1 is a dropped route.

    `source` names a generator, or a file relative to `folder`; options follow a colon, as in `skewed:alpha=1.2`.
    Ids below `experts + special_ids` are legal. Without `tokens` or `layers`, a file gives all that it has,
    and synthetic routing one layer of 8 tokens a rank.
    The result's `description` says, for a report, whether the routing was recorded or made up.
    For a file, its `usage` says what was used and what was skipped.
    """
    batches = [tokens] * ranks if isinstance(tokens, int) else tokens
    shape = Shape(ranks, batches, experts, top_k, layers, special_ids)
    name, options = split_options(source)
    if generator := GENERATORS.get(name.strip().lower().replace("_", "-")):
        return Routing(generate(configure(generator, source, options), shape, seed), f"{source} (synthetic)")
    from .from_files import from_files  # whose readers take time to import

    return from_files(source, shape, seed, folder)
