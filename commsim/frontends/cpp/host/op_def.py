"""An operator's definition, as its OpDef gives it."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ....chips import Chip
from ....errors import InputError
from .tensor_types import UNDEFINED, type_name

SOC_NAMES = {"A2": ("Ascend910B",), "A3": ("Ascend910_93",), "950": ("Ascend950", "Ascend910_95")}
"""What the vendor calls each family of chips."""


class TensorParameter(Struct, frozen=True):
    name: str
    is_optional: bool
    is_list: bool
    types: tuple[int, ...]
    is_free: bool
    """Whether any of its types goes with any combination. Otherwise type i belongs to combination i."""
    is_by_value: bool
    """Whether the host half reads its elements."""
    type_from: str
    shape_from: str
    """The inputs that an output follows, if any."""
    initial: int | None
    """What an output is filled with before the launch."""

    def types_in(self, combination: int) -> tuple[int, ...]:
        return self.types if self.is_free or len(self.types) == 1 else self.types[combination : combination + 1]

    def __str__(self) -> str:
        return f"{self.name}=None" if self.is_optional else self.name


class Attribute(Struct, frozen=True):
    name: str
    kind: str
    """As the definition spells it: Int, ListFloat, String and so on."""
    is_optional: bool
    default: Any

    def __str__(self) -> str:
        return f"{self.name}={self.default!r}" if self.is_optional else self.name


class ChipConfig(Struct, frozen=True):
    name: str
    inputs: tuple[TensorParameter, ...]
    outputs: tuple[TensorParameter, ...]
    file: str
    entry: str


class OpDef(Struct, frozen=True):
    name: str
    inputs: tuple[TensorParameter, ...]
    outputs: tuple[TensorParameter, ...]
    attributes: tuple[Attribute, ...]
    chips: tuple[ChipConfig, ...]
    groups: tuple[str, ...]
    """The attributes that name groups, in the order of GetHcclContext."""
    inputs_by_value: tuple[int, ...]
    infers_shapes: bool
    has_tiling: bool

    def __str__(self) -> str:
        arguments = ", ".join(map(str, (*self.inputs, *self.attributes)))
        return f"{self.name}({arguments}) -> {', '.join(each.name for each in self.outputs)}"

    @property
    def families(self) -> list[str]:
        """Those of its chips that commsim has."""
        return [family for family in SOC_NAMES if self._config(family)]

    def on(self, chip: Chip) -> "OpDef":
        """With the parameters that hold on this chip, and no other chip."""
        config = self._config(chip.family)
        if config is None:
            listed = ", ".join(each.name for each in self.chips) or "no chip"
            cure = f"run with --chip {' or '.join(self.families)}" if self.families else "commsim has none of them"
            raise InputError(f"{self.name} is defined for {listed}, but the job runs on {chip.name}; {cure}")
        inputs, outputs = _overridden(self.inputs, config.inputs), _overridden(self.outputs, config.outputs)
        return replace(self, inputs=inputs, outputs=outputs, chips=(config,))

    def complete_types(self, inputs: Mapping[str, int], outputs: Mapping[str, int]) -> list[int]:
        """The type of every input and then every output, from the first combination that has the given ones."""
        known = [(each, inputs.get(each.name)) for each in self.inputs]
        known += [(each, outputs.get(each.name)) for each in self.outputs]
        fitting = list(range(max((len(each.types) for each, _ in known if not each.is_free), default=1) or 1))
        for each, given in known:
            allowed = dict.fromkeys(number for row in fitting for number in each.types_in(row))
            if given is not None and allowed and given not in allowed:
                company = " with the types before it" if given in each.types else ""
                raise InputError(
                    f"`{each.name}` of {self.name} is {type_name(given)}, which its definition does not list{company}; "
                    f"choose from {', '.join(map(type_name, allowed))}"
                )
            fitting = [row for row in fitting if given in each.types_in(row)] or fitting
        return [(*each.types_in(fitting[0]), UNDEFINED)[0] if given is None else given for each, given in known]

    def _config(self, family: str) -> ChipConfig | None:
        return next((each for each in self.chips if each.name.lower() in map(str.lower, SOC_NAMES[family])), None)


def _overridden(common: tuple[TensorParameter, ...], own: tuple[TensorParameter, ...]) -> tuple[TensorParameter, ...]:
    return tuple({each.name: each for each in (*common, *own)}.values())
