"""The options that follow a routing's name, as in `group-limited:groups=8,chosen=4`."""

from typing import Annotated, TypeVar

import msgspec

import commsim

Options = TypeVar("Options", bound=msgspec.Struct)


class Replay(msgspec.Struct, frozen=True):
    """The options of a file of recorded routing."""

    keep_startup: bool = False
    """Whether the start-up passes of a log are replayed too."""
    skip_zero_layers: bool = False
    """Whether a layer of zeros is dense even when K is 1."""
    model_layers: Annotated[int, msgspec.Meta(ge=1, le=4096)] | None = None
    """The layers in SGLang's bare int32 ids, if the response's token counts do not tell."""


def split_options(source: str) -> tuple[str, dict[str, str]]:
    """A colon with no `=` after it is part of a file's name."""
    name, colon, tail = source.rpartition(":")
    if not colon or "=" not in tail:
        return source, {}
    pairs = (item.partition("=") for item in tail.split(","))
    return name, {key.strip(): value.strip() for key, _, value in pairs}


def configure(kind: type[Options], source: str, options: dict[str, str]) -> Options:
    for key in options:
        if key not in kind.__struct_fields__:
            raise commsim.InputError(
                f"the routing `{source}` has no option `{key}`; choose from {', '.join(kind.__struct_fields__)}"
            )
    try:
        return msgspec.convert(options, kind, strict=False)
    except msgspec.ValidationError as error:
        raise commsim.InputError(f"the routing `{source}` has a wrong option: {error}".replace("$.", "")) from None
