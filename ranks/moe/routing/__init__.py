"""Where a MoE workload's routing comes from: a generator, or a file that a serving engine saved."""

from collections.abc import Sequence
from pathlib import Path

import commsim

from .counts import Counts, Measured
from .dealing import deal
from .files import is_file_name, read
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
    """
    batches = [tokens] * ranks if isinstance(tokens, int) else tokens
    shape = Shape(ranks, batches, experts, top_k, layers, special_ids)
    name, options = split_options(source)
    if generator := GENERATORS.get(name.strip().lower().replace("_", "-")):
        return Routing(generate(configure(generator, source, options), shape, seed), f"{source} (synthetic)")
    path = folder / Path(name).expanduser()
    if not is_file_name(name, path):
        raise commsim.InputError(f"`routing` is `{source}`, which is no file and none of {', '.join(GENERATORS)}")
    content = read(path, shape)
    if isinstance(content, Counts):
        drawn = generate(configure(Measured, source, options).of(content, shape), shape, seed)
        return Routing(drawn, f"synthetic, drawn from the counts in {source}")
    if options:
        raise commsim.InputError(f"{path} holds recorded routing, which takes no options; drop what follows the colon")
    return Routing(deal(content, shape, path), f"replayed from {source}")
