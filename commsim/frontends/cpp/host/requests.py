"""Asking an operator's host program for its definition, its outputs and its tiling. driver.cpp is the other end."""

import json
import os
import re
import struct
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from ....chips import Chip
from ....errors import InputError, Refused
from ..build_cache import forget
from ..lines import look_up
from ..tools import read_tool, run_program
from .linking import HostProgram
from .op_def import SOC_NAMES

_MIB = 1 << 20
_L2_BYTES = {"A2": 192 * _MIB, "A3": 192 * _MIB, "950": 128 * _MIB}
_ELEMENTS = {"Int": "<i8", "Float": "<f4", "Bool": "?"}
_STOP = re.compile(r"^\[(CRASH|UNDEFINED)\] (.*)\n\[STACK\] (.*)", re.MULTILINE)
_MOST_LOG_LINES = 6


class Tensor(NamedTuple):
    type: int
    shape: tuple[int, ...]
    data: bytes = b""
    """Only if the host half reads it."""


class Request(Struct, frozen=True):
    chip: Chip
    window_bytes: int
    group_sizes: tuple[tuple[str, int], ...]
    inputs: tuple[tuple[Tensor, ...], ...]
    outputs: tuple[tuple[Tensor, ...], ...]
    """For each parameter: no tensor if it is absent, and several for a list."""
    attributes: tuple[bytes, ...]

    def encode(self) -> bytes:
        rows = chip_figures(self.chip, self.window_bytes)
        figures = [b"".join(_sized(str(part).encode()) for part in row) for row in rows]
        groups = [_sized(name.encode()) + _number(size) for name, size in self.group_sizes]
        tensors = [[_counted(map(_tensor, each)) for each in side] for side in (self.inputs, self.outputs)]
        return b"".join(map(_counted, (figures, groups, *tensors, self.attributes)))


def encode_attribute(kind: str, value: Any) -> bytes:
    """As in the vendor's, an Int has 64 bits and a Float 32."""
    if kind == "String":
        return _number(0) + _sized(value.encode())
    element, depth = _ELEMENTS[kind.replace("List", "")], kind.count("List")
    if depth == 0:
        return _number(0) + _sized(np.array(value, element).tobytes().ljust(8, b"\0"))
    rows = [_number(len(row)) + _sized(np.array(row, element).tobytes()) for row in ([value], value)[depth - 1]]
    return _number(depth) + (rows[0] if depth == 1 else _counted(rows))


def ask(program: HostProgram, operator: str, command: str, request: Request | None = None) -> Any:
    """The answer, as JSON gives it."""
    step = {"describe": "definition", "infer": "shape inference", "tile": "tiling"}[command]
    environment = {} if request is None else {"HCCL_BUFFSIZE": str(request.window_bytes // _MIB)}
    stdin = b"" if request is None else request.encode()
    output = run_program([program.path, command, operator], stdin, environment=environment)
    if stop := _STOP.search(output.stderr):
        raise _stopped(program, f"the {step} of {operator}", stop, output.stderr[: stop.start()])
    if not output.is_ok or not output.text:
        raise InputError(f"the {step} of {operator} ends the process{_log(output.stderr)}")
    if (answer := json.loads(output.text)) is not None:
        return answer
    if request is None:
        raise InputError(f"the OP_ADD of {operator} is not compiled; see the `#if` around it, and pass `defines`")
    cure = "\n  --window-bytes (window_bytes= in Python) sets HCCL_BUFFSIZE" if "HCCL_BUFFSIZE" in output.stderr else ""
    raise Refused(f"the {step} of {operator} refuses these arguments{_log(output.stderr) or ' without a word'}{cure}")


def _stopped(program: HostProgram, subject: str, stop: re.Match[str], log: str) -> InputError:
    cause, detail, stack = stop.groups()
    addresses = [int(each, 16) for each in stack.split()]
    if cause == "CRASH":  # after the handler and its trampoline comes the very instruction, not a return address
        addresses = [addresses[2] + 1, *addresses[3:]]
    frames = look_up(program.path, addresses, program.sources)
    places = [place for address in addresses for place in reversed(frames[address]) if not place.in_library]
    where = f" at {places[0].file}:{places[0].line}" if places else ""
    if cause == "CRASH":
        words = {"Illegal instruction": "a division by zero, or a missing `return`"}.get(detail, detail.lower())
        return InputError(f"{subject} crashes{where}: {words}{_log(log)}")
    forget(program)  # a source that is added or mended may define it
    obstacle = program.obstacles.get(detail, "neither its repository nor commsim defines it")
    return InputError(f"{subject} calls `{read_tool('c++filt', '--no-params', detail).strip()}`{where}, but {obstacle}")


def _log(text: str) -> str:
    """The errors, if they are marked. The first is the cause, and the later ones are its callers."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    errors = [line.removeprefix("[ERROR] ") for line in lines if "ERROR" in line] or lines[-_MOST_LOG_LINES:]
    shown = [re.sub(r"^/\S*/(?=\S+:\d+: )", "", line) for line in errors[:_MOST_LOG_LINES]]
    return "".join([":", *(f"{os.linesep}  {line}" for line in shown)]) if shown else ""


def chip_figures(chip: Chip, window_bytes: int) -> list[tuple[str, str, object]]:
    """By the sections and keys of the vendor's description of a chip."""
    cores = {"ai_core_cnt": chip.cube_cores, "cube_core_cnt": chip.cube_cores, "vector_core_cnt": chip.vector_cores}
    memories = {"memory_size": chip.gm, "l2_size": _L2_BYTES[chip.family]}
    sections: dict[str, dict[str, object]] = {
        "version": {
            "SoC_version": f"Ascend{chip.name}",
            "Short_SoC_version": SOC_NAMES[chip.family][0],
            "NpuArch": chip.architecture,
        },
        "SoCInfo": {**cores, "core_type_list": "CubeCore,VectorCore", **memories},
        "AICoreSpec": {
            "l0_a_size": chip.l0a, "l0_b_size": chip.l0b, "l0_c_size": chip.l0c, "l1_size": chip.l1,
            "ub_size": chip.ub, "ubblock_size": 32, "fb0_size": chip.fb, "bt_size": chip.bt,
        },
        "hccl": {"window_bytes": window_bytes},
    }  # fmt: skip
    return [(section, key, value) for section, values in sections.items() for key, value in values.items()]


def _tensor(tensor: Tensor) -> bytes:
    return _number(tensor.type) + _counted(map(_number, tensor.shape)) + _sized(tensor.data)


def _number(value: int) -> bytes:
    return struct.pack("<q", value)


def _sized(data: bytes) -> bytes:
    return _number(len(data)) + data


def _counted(items: Iterable[bytes]) -> bytes:
    listed: Sequence[bytes] = list(items)
    return _number(len(listed)) + b"".join(listed)
