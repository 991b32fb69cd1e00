"""Numbers for which every test comes out the other way. A probe feeds them to a loop whose condition is unknown."""

import operator
from collections.abc import Callable
from typing import Any

_TESTS = ("eq", "ne", "lt", "le", "gt", "ge")
_ARITHMETIC = ("add", "sub", "mul", "floordiv", "truediv", "mod", "and", "or", "xor", "lshift", "rshift")


def contrary(value: Any) -> Any:
    return _KINDS[type(value)](value) if type(value) in _KINDS else value


def _plain(value: Any) -> Any:
    return next((kind(value) for kind, twin in _KINDS.items() if type(value) is twin), value)


def _twin(kind: type) -> type:
    def test(name: str) -> Callable[[Any, Any], bool]:
        return lambda self, other: not getattr(operator, name)(_plain(self), _plain(other))

    def arithmetic(name: str, is_reflected: bool) -> Callable[[Any, Any], Any]:
        function, order = getattr(operator, f"__{name}__"), -1 if is_reflected else 1
        return lambda self, other: contrary(function(*(_plain(self), _plain(other))[::order]))

    methods: dict[str, Any] = {f"__{name}__": test(name) for name in _TESTS}
    methods |= {f"__{'r' * side}{name}__": arithmetic(name, side) for name in _ARITHMETIC for side in (False, True)}
    methods |= {"__bool__": lambda self: not _plain(self), "__abs__": lambda self: contrary(abs(_plain(self)))}
    return type(f"contrary_{kind.__name__}", (kind,), {**methods, "__hash__": kind.__hash__})


_KINDS: dict[type, type] = {kind: _twin(kind) for kind in (int, float)}
