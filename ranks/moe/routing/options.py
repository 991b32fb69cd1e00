"""The options that follow a routing's name, as in `group-limited:groups=8,chosen=4`."""

from typing import TypeVar

import msgspec

import commsim

Options = TypeVar("Options", bound=msgspec.Struct)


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
