"""The `routed_experts` in the responses of vLLM's and SGLang's servers.

A file holds one response, a list of them, or one a line. The tokens of all prompts and choices are replayed one after
the other.

- vLLM has `prompt_routed_experts` and `choices[i].routed_experts`: base64 of a `.npy` file, or lists.
- SGLang has `routed_experts` in `meta_info`, `sglext` or `sgl_ext`, at the top or in `choices[i]`. Each choice holds
  the prompt again.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

import commsim

from .arrays import encoded_layers, from_base64, list_layers
from .flat_ids import ID_BYTES
from .json_items import Item, convert
from .options import Replay
from .records import Layer, Recording, Shape, stacked

KEYS = frozenset({"choices", "meta_info", "routed_experts", "prompt_routed_experts"})
"""An object with one of these is a response."""
_Experts = str | list[Any] | None


class _Info(msgspec.Struct):
    routed_experts: _Experts = None
    prompt_tokens: int | None = None
    completion_tokens: int | None = None

    def tokens(self, choices: int = 1) -> int | None:
        """Each choice holds the prompt again. Its last token was never fed to the model."""
        if self.prompt_tokens is None or self.completion_tokens is None:
            return None
        return choices * (self.prompt_tokens - 1) + self.completion_tokens


class _Choice(_Info):
    meta_info: _Info | None = None
    sglext: _Info | None = None
    sgl_ext: _Info | None = None


class _Response(_Choice):
    choices: list[_Choice] = []
    prompt_routed_experts: _Experts = None
    usage: _Info | None = None


class _Part(NamedTuple):
    key: str
    experts: str | list[Any]
    tokens: int | None = None


def read_responses(items: Sequence[Item], shape: Shape, options: Replay) -> Recording:
    """The tokens of each prompt and choice, one after the other."""
    found: dict[str, list[Layer]] = {}
    silent_choices = 0
    for item in items:
        response = convert(item, _Response)
        parts = _generations(response, item.where)
        silent_choices += max(len(response.choices) - len(parts), 0)
        if response.prompt_routed_experts:
            parts.insert(0, _Part("prompt_routed_experts", response.prompt_routed_experts))
        if not parts:
            raise commsim.InputError(
                f"{item.where} has no `routed_experts`; start the server with --enable-return-routed-experts "
                "and, for SGLang, set `return_routed_experts` in the request"
            )
        for key, experts, tokens in parts:
            name = f"{item.where}, {key}"
            if isinstance(experts, str):
                found[name] = encoded_layers(experts, tokens, name, shape, options)
            else:
                found[name] = list_layers(experts, name, shape)
    skipped = (f"choices that have no `routed_experts`: {silent_choices}",) if silent_choices else ()
    return Recording("responses", stacked(found), skipped)


def _generations(response: _Response, where: str) -> list[_Part]:
    """SGLang may repeat the first choice's routing at the top of the response, so the choices come first."""
    parts = [part for n, choice in enumerate(response.choices) for part in _part(choice, f"choices[{n}].")]
    parts = parts or _part(response, "")
    total = response.usage and response.usage.tokens(len(parts))
    if not total or len(parts) != max(len(response.choices), 1) or all(part.tokens for part in parts):
        return parts
    # `usage` is the sum over the choices, whose sizes tell each one's share of it.
    sizes = [
        len(from_base64(part.experts, where)) // ID_BYTES if isinstance(part.experts, str) else 0 for part in parts
    ]
    if not sum(sizes) or any(size * total % sum(sizes) for size in sizes):
        return parts
    return [part._replace(tokens=size * total // sum(sizes)) for part, size in zip(parts, sizes, strict=True)]


def _part(choice: _Choice, prefix: str) -> list[_Part]:
    places = {"": choice, "meta_info.": choice.meta_info, "sglext.": choice.sglext, "sgl_ext.": choice.sgl_ext}
    counts = (info.tokens() for info in places.values() if info)
    tokens = next((count for count in counts if count is not None), None)
    return [
        _Part(f"{prefix}{key}routed_experts", info.routed_experts, tokens)
        for key, info in places.items()
        if info and info.routed_experts
    ][:1]
