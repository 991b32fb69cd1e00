"""Docstrings, signatures and fields as Markdown."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from enum import Enum
from functools import cache, cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import griffe
import msgspec

from commsim.isa.definition import Issued

_EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "python"
_INTERNAL_FIELDS = ("gap",)


def about(*names: str) -> str:
    """The docstrings of modules, or of their members as in `module:name`."""
    return "\n\n".join(inspect.getdoc(resolve_name(name)) or "" for name in names)


def details(*names: str) -> str:
    """As `about`, without each docstring's first sentence, which only says what the module is for."""
    return "\n\n".join(re.split(r"\.\s+", about(name), maxsplit=1)[1] for name in names)


def example(name: str) -> str:
    return f"`examples/python/{name}.py`:\n\n```python\n{(_EXAMPLES / f'{name}.py').read_text('utf-8')}```"


def assignments(values: Mapping[str, object]) -> str:
    return ", ".join(f"`{key}={msgspec.json.encode(value).decode()}`" for key, value in values.items())


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [[" ".join(str(cell).split()).replace("|", "\\|") for cell in row] for row in rows]
    return "\n".join([f"| {' | '.join(head)} |", "|---" * len(head) + "|", *(f"| {' | '.join(x)} |" for x in cells)])


def signature(function: Callable[..., object]) -> str:
    whole = inspect.signature(function)
    bare = [
        each.replace(annotation=each.empty, default=getattr(each.default, "value", each.default))
        for each in whole.parameters.values()
        if each.name != "self"
    ]
    if whole.return_annotation in (None, "None", Issued):
        return str(inspect.Signature(bare))
    returned = inspect.formatannotation(whole.return_annotation).strip("'")
    returned = re.sub(r"\b[a-z_.]+\.", "", returned).replace("[tuple[Any, ...], dtype[Any]]", "")
    return f"{inspect.Signature(bare)} -> {returned.replace('Iterator[None]', 'ContextManager')}"


@cache
def _source(module: str) -> griffe.Module:
    path = Path(inspect.getfile(resolve_name(module)))
    return griffe.visit(module.rpartition(".")[2], path, path.read_text("utf-8"))


def about_variable(module: str, name: str) -> str:
    """Python keeps no docstring of a variable or a field, so it is read from the source."""
    try:
        docstring = _source(module)[name].docstring
    except KeyError:
        return ""
    return docstring.value if docstring else ""


def fields(name: str, *, with_defaults: bool = False) -> Iterator[str]:
    """A struct's or a dataclass's docstring, and a table of its fields."""
    record = resolve_name(name)
    owners = {field: each for each in reversed(record.__mro__) for field in inspect.get_annotations(each)}
    defaults = {each.name: each.default for each in msgspec.structs.fields(record)} if with_defaults else {}
    rows = [
        (
            f"`{field}`",
            _toml(defaults.get(field)) if with_defaults else _type(owner, field),
            about_variable(owner.__module__, f"{owner.__name__}.{field}"),
        )
        for field, owner in owners.items()
        if not field.startswith("_") and not field.isupper() and field not in _INTERNAL_FIELDS
    ]
    yield _own_docstring(record)
    yield table(["Field", "Default" if with_defaults else "Type", "Meaning"], rows)


def _type(owner: type, field: str) -> str:
    attribute = _source(owner.__module__)[f"{owner.__name__}.{field}"]
    return re.sub(r"Annotated\[(\w+), .*\]", r"\1", f"`{attribute.annotation}`").replace(" | ", " or ")


def _toml(value: Any) -> str:
    return "" if value in (None, msgspec.NODEFAULT, (), "") else f"`{msgspec.json.encode(value).decode()}`"


def _own_docstring(kind: type) -> str:
    """Neither an inherited one, nor the signature that a dataclass or a named tuple makes up."""
    text = inspect.cleandoc(vars(kind).get("__doc__") or "")
    return "" if text.startswith(f"{kind.__name__}(") else text


def members(module: str, names: Iterable[str] | None = None) -> Iterator[str]:
    """An entry for each public name. Functions with one signature and one text share theirs."""
    home = resolve_name(module)
    values = {name: getattr(home, name) for name in names or home.__all__}
    if constants := [f"`{name}`" for name, value in values.items() if not callable(value)]:
        yield f"Constants: {', '.join(constants)}."
    functions: dict[tuple[str, str], list[str]] = {}
    for name, value in values.items():
        if callable(value) and not inspect.isclass(value):
            functions.setdefault((signature(value), inspect.getdoc(value) or ""), []).append(name)
    for (parameters, text), alike in functions.items():
        yield from ("### " + ", ".join(f"`{name}`" for name in alike), f"`{alike[0]}{parameters}`", text)
    for name, value in values.items():
        if inspect.isclass(value):
            yield f"### `{name}`"
            yield from _class(value)


def _class(kind: type) -> Iterator[str]:
    if issubclass(kind, Enum):
        yield from (_own_docstring(kind), f"Members: {', '.join(f'`{name}`' for name in kind.__members__)}.")
        return
    if any(not name.startswith("_") for name in inspect.get_annotations(kind)):
        yield from fields(f"{kind.__module__}:{kind.__name__}")
    else:
        yield _own_docstring(kind)
    for name, member in vars(kind).items():
        if member.__doc__ and (name == "__call__" or not name.startswith("_")):
            if inspect.isfunction(member):
                yield from (
                    f"#### `{kind.__name__}.{name}`",
                    f"`{name}{signature(member)}`",
                    inspect.getdoc(member) or "",
                )
            elif isinstance(member, property | cached_property):
                yield from (f"#### `{kind.__name__}.{name}`", inspect.getdoc(member) or "")
