"""The hub's side of `caller.py`: giving the modules that it has imported the values that they have in the caller."""

import importlib
from collections.abc import Callable, Iterator
from functools import lru_cache
from types import CellType, CodeType, FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

from ...errors import InputError

SCALARS = (bool, int, float, str, bytes, type(None))
_MARKS = ("__tracebackhide__", "__ordering_fix__")


class Route(NamedTuple):
    """The way from a module to an object: a string is an attribute, and a tuple holds a key."""

    module: str
    steps: tuple[Any, ...]

    def __str__(self) -> str:
        return self.module + "".join(f".{step}" if isinstance(step, str) else f"[{step[0]!r}]" for step in self.steps)

    def then(self, step: Any) -> "Route":
        return Route(self.module, (*self.steps, step))


def members_of(owner: object) -> dict[str, Any]:
    """The attributes of a module or class that a program may have set, and not those that Python keeps for itself."""
    is_class = isinstance(owner, type)
    managed = {*getattr(owner, "_member_map_", ()), *getattr(owner, "_fields", ())} if is_class else set()
    return {
        name: value
        for name, value in list(vars(owner).items())
        if name not in managed
        and not isinstance(value, MemberDescriptorType | GetSetDescriptorType)
        and not name.startswith(("@", "_abc_"))
        and (
            not (name[:1] == name[-1:] == "_")
            or name in _MARKS
            or (isinstance(value, FunctionType) and name[:2] == "__")
        )
    }


def classes_of(owner: object, module: str) -> Iterator[type]:
    for value in list(vars(owner).values()):
        if isinstance(value, type) and value.__module__ == module:
            is_inner = isinstance(owner, type) and value.__qualname__.startswith(f"{owner.__qualname__}.")
            if is_inner or not isinstance(owner, type):
                yield value
                yield from classes_of(value, module)


def overwrite(owner: object, members: dict[str, Any]) -> None:
    for name, value in members_of(owner).items():
        if name not in members and not isinstance(value, ModuleType):
            delattr(owner, name)
    for name, value in members.items():
        if vars(owner).get(name, members) is not value:
            setattr(owner, name, value)


def follow(path: Route, otherwise: object) -> object:
    try:
        found: Any = importlib.import_module(path.module)
        for step in path.steps:
            found = getattr(found, step) if isinstance(step, str) else found[step[0]]
        return found
    except (AttributeError, LookupError, TypeError):
        return otherwise


def own_copy(path: Route, kind: str, refusal: str) -> object:
    if type(found := follow(path, None)).__name__ != kind or kind in ("function", "Mock", "MagicMock"):
        raise InputError(refusal)
    return found


def cannot_send(label: str, value: object) -> str:
    return (
        f"`{label}` has been set to a {type(value).__name__}, which cannot be sent to the ranks; "
        "use a plain function or plain data, or make the change inside `main`"
    )


def outline_of(module: ModuleType) -> dict[str, object]:
    """The code and the simple values of a module, in a form that compares equal across processes."""

    def outline(value: object) -> object:
        if isinstance(value, FunctionType):
            return value.__code__.co_firstlineno, value.__code__.co_name, value.__code__.co_names
        if isinstance(value, type) and value.__module__ == module.__name__:
            return {name: outline(each) for name, each in members_of(value).items() if not isinstance(each, type)}
        if isinstance(value, dict | list | tuple):
            items = value.values() if isinstance(value, dict) else value
            return [repr(each) for each in items if isinstance(each, SCALARS)]
        return repr(value) if isinstance(value, SCALARS) else type(value).__name__

    return {name: outline(value) for name, value in members_of(module).items() if not isinstance(value, ModuleType)}


def refuse_if_changed(held: dict[str, object], module: ModuleType) -> None:
    found = outline_of(module)
    if changed := sorted(name for name in held.keys() | found.keys() if held.get(name) != found.get(name)):
        raise InputError(
            f"the job imports `{module.__name__}` by a computed name, and `{changed[0]}` in it has been changed; "
            f"write `import {module.__name__}` in `main`, so that the change is sent to the ranks"
        )


def new_function(code: CodeType, names: dict[str, Any], closure: tuple[CellType, ...] | None) -> FunctionType:
    return FunctionType(code, names, closure=closure)


def set_all(owner: object, state: dict[str, Any]) -> None:
    for name, value in state.items():
        setattr(owner, name, value)


def new_cell() -> CellType:
    return CellType()


def fill_cell(cell: CellType, contents: tuple[object]) -> None:
    cell.cell_contents = contents[0]


def cached(function: Callable[..., object], parameters: dict[str, Any]) -> object:
    return lru_cache(**parameters)(function)
