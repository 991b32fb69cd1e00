"""Which kind of routing a JSON file holds: an array, responses, a log of tokens, or counts.

A placement map is refused, since it holds no load and no tokens. It is known by the key `device_expert`,
`physical_to_logical_map` or `logical_to_physical_map`.
"""

from pathlib import Path

import commsim

from . import responses
from .arrays import ARRAY, list_layers
from .counts import Counts, count_lists
from .json_items import items_of
from .logs import read_log
from .options import Replay
from .records import Recording, Shape, stacked

_PLACEMENT_KEYS = frozenset({"device_expert", "physical_to_logical_map", "logical_to_physical_map"})
"""vllm-ascend's, SGLang's and vLLM's. Their lists look like counts, but hold ids."""


def read_json(path: Path, shape: Shape, options: Replay) -> Recording | Counts:
    """The first record tells the kind."""
    items = [item for item in items_of(path) if not (isinstance(item.value, dict) and item.value.get("type") == "meta")]
    if not items:
        raise commsim.InputError(f"{path} holds no tokens")
    first = items[0].value
    if isinstance(first, list):
        return Recording(ARRAY, stacked({item.where: list_layers(item.value, item.where, shape) for item in items}))
    if isinstance(first, dict) and "topk_ids" not in first:
        if _is_response(first):
            return responses.read_responses(items, shape, options)
        counts = _counts(first, path)
        if len(items) == 1:
            return counts
    return read_log(items, path, shape, options)


def _is_response(document: dict[str, object]) -> bool:
    """Counts may have a `meta_info` of their own beside them."""
    keys = responses.KEYS & document.keys()
    info = document.get("meta_info")
    if keys == {"meta_info"}:
        return isinstance(info, dict) and bool({"routed_experts", "prompt_tokens"} & info.keys())
    return bool(keys)


def _counts(document: object, path: Path) -> Counts:
    lists = dict(count_lists(document))
    placement = {name: key for name in lists for key in name.split("/") if key in _PLACEMENT_KEYS}
    if not placement:
        return Counts("counts in JSON", lists)
    key = next(iter(placement.values()))
    counts = {name: each for name, each in lists.items() if name not in placement}
    if not any("count" in name or "load" in name for name in counts):
        raise commsim.InputError(
            f"{path} is a placement map: `{key}` says where each expert is placed, and holds no load and no tokens; "
            "give recorded routing or counts of tokens per expert, or name a generator such as `skewed`"
        )
    return Counts("counts in JSON", counts, notes=(f"`{key}` is a placement map, and was not read as counts",))
