"""The arguments of one call of an operator, checked against its definition."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeGuard

import numpy as np

from ....errors import Fault, InputError, suggest
from ....machine.pointer import Pointer, as_dtype
from ....memory.buffer import GM
from ....memory.pattern import Array
from .op_def import Attribute, OpDef, TensorParameter
from .requests import Tensor
from .tensor_types import UNDEFINED, type_number

Input = Array | Pointer
_EXAMPLES = {"Int": "an integer", "Float": "a number", "Bool": "True or False", "String": "a string"}


class GroupHandle(Protocol):
    """What is needed here of a `Group`."""

    name: str
    members: tuple[int, ...]
    index: int
    rank_id: int


def _is_group(value: object) -> TypeGuard[GroupHandle]:
    return all(hasattr(value, name) for name in GroupHandle.__annotations__)


class CallArguments:
    def __init__(self, definition: OpDef, given: Mapping[str, object], outputs: object) -> None:
        self._name = definition.name
        parameters: list[TensorParameter | Attribute] = [*definition.inputs, *definition.attributes]
        self._refuse_unknown("input or attribute", given, [each.name for each in parameters])
        if missing := [each.name for each in parameters if not each.is_optional and given.get(each.name) is None]:
            raise InputError(f"{self._name} needs {', '.join(f'`{name}`' for name in missing)}; it is {definition}")
        self.inputs = {each.name: self._inputs(each, given.get(each.name)) for each in definition.inputs}
        self.attributes = {each.name: self._attribute(each, given.get(each.name)) for each in definition.attributes}
        handles = {name: value for name in self.attributes if _is_group(value := given.get(name))}
        self.groups = [handles.get(name) for name in definition.groups or handles]
        """In the order of GetHcclContext."""
        for name in definition.groups:
            if self.attributes.get(name) and name not in handles:
                raise InputError(f"`{name}` of {self._name} is {given.get(name)!r}; pass a group, such as rank.world")
        if not isinstance(outputs, Mapping):
            raise InputError(f"`outputs` must be a dict, such as {{'y': ((8, 64), np.float16)}}, but is {outputs!r}")
        self._refuse_unknown("output", outputs, [each.name for each in definition.outputs])
        self.buffers = {name: [self._input(name, each)] for name, each in outputs.items() if hasattr(each, "dtype")}
        """The outputs that the caller has made."""
        self.outputs = {
            each.name: self._outputs(each, outputs[each.name]) for each in definition.outputs if each.name in outputs
        }

    def _refuse_unknown(self, what: str, given: Mapping[str, object], known: Sequence[str]) -> None:
        for name in given:
            if name not in known:
                raise InputError(f"{self._name} has no {what} `{name}`; {suggest(str(name), known)}")

    def _inputs(self, parameter: TensorParameter, value: object) -> list[Input]:
        if value is None:
            return []
        values = value if parameter.is_list and isinstance(value, list | tuple) else [value]
        return [self._input(parameter.name, each) for each in values]

    def _input(self, name: str, value: Any) -> Input:
        if hasattr(value, "detach"):
            value = _from_torch(value)
        if isinstance(value, Pointer):
            buffer = value._buffer
            if buffer.space != GM or int(value) != buffer.start or value.dtype.itemsize != buffer.dtype.itemsize:
                raise InputError(
                    f"`{name}` of {self._name} is {value!r}, which has no shape; "
                    "pass an array, an output of another call, or what rank.to_device returned"
                )
        elif not isinstance(value, np.ndarray | np.generic):
            raise InputError(f"`{name}` of {self._name} must be an array, but is of type {type(value).__name__}")
        if type_number(value.dtype) == UNDEFINED:
            raise InputError(f"`{name}` of {self._name} is {value.dtype.name}, which is no type of a tensor")
        return value if isinstance(value, Pointer) else np.asarray(value, value.dtype.newbyteorder("="))

    def _attribute(self, attribute: Attribute, value: object) -> Any:
        kind = attribute.kind
        if value is None:
            empty: object = [] if "List" in kind else "" if kind == "String" else 0
            return empty if attribute.default is None else attribute.default
        value = value.name if _is_group(value) and kind == "String" else value
        if not _is_of_kind(value, kind):
            wanted = f"a list ({kind})" if "List" in kind else _EXAMPLES[kind]
            raise InputError(f"`{attribute.name}` of {self._name} must be {wanted}, but is {value!r}")
        return value

    def _outputs(self, parameter: TensorParameter, value: Any) -> tuple[Tensor, ...]:
        if buffers := self.buffers.get(parameter.name):
            return tuple(Tensor(type_number(each.dtype), shape_of(each)) for each in buffers)
        if value is None and parameter.is_optional:
            return ()
        try:
            pairs = [
                (np.atleast_1d(shape).tolist(), as_dtype(dtype))
                for shape, dtype in (value if parameter.is_list else [value])
            ]
            if all(type(size) is int and size >= 0 for shape, _ in pairs for size in shape):
                return tuple(Tensor(type_number(dtype), tuple(shape)) for shape, dtype in pairs)
        except (TypeError, ValueError, Fault):
            pass
        wanted = "a list of (shape, dtype)" if parameter.is_list else "(shape, dtype), an array or a pointer"
        raise InputError(f"`outputs` has {value!r} for `{parameter.name}`, but takes {wanted}")


def shape_of(value: Input) -> tuple[int, ...]:
    return value._buffer.shape if isinstance(value, Pointer) else value.shape


def _is_of_kind(value: object, kind: str) -> bool:
    if kind.startswith("List"):
        return isinstance(value, list | tuple | np.ndarray) and all(_is_of_kind(each, kind[4:]) for each in value)
    if kind == "Int":
        return isinstance(value, numbers.Integral) and -(1 << 63) <= int(value) < 1 << 63
    return isinstance(value, {"Float": numbers.Real, "Bool": bool | np.bool_, "String": str}[kind])


def _from_torch(tensor: Any) -> Array:
    """NumPy cannot take torch's bfloat16 or 8-bit floats, so every type travels as bytes."""
    import torch

    flat = tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8)
    array: Array = flat.numpy().view(str(tensor.dtype).removeprefix("torch.")).reshape(tuple(tensor.shape))
    return array
