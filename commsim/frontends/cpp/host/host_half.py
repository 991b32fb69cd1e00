"""What an operator's host half makes of one call: its outputs, its tiling, and the kernel to launch."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from os.path import exists
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ....chips import Chip
from ....errors import InputError, Refused
from ..build_recipe import StrPath, contents, make_recipe
from ..coverage import Line, covered_lines
from .call_arguments import CallArguments, Input, shape_of
from .discovery import OperatorFiles
from .kernel_recipe import Variant, kernel_files, kernel_recipe
from .linking import Linker
from .op_def import OpDef
from .repository import Repository
from .requests import Request, Tensor, ask, encode_attribute
from .tensor_types import TYPES, UNDEFINED, type_name, type_number

if TYPE_CHECKING:
    from .operator_kernel import OperatorKernel


class Tiling(Struct, frozen=True):
    """What a tiling function has chosen."""

    key: int
    blocks: int
    workspace: int
    """In bytes, with the 16 MiB that the vendor's libraries keep."""
    data: bytes


class Coverage(Struct, frozen=True):
    """What has run of an operator's kernel."""

    tiling_keys: list[int]
    lines: list[Line]

    @staticmethod
    def union(parts: Iterable["Coverage"]) -> "Coverage":
        """Of several ranks or runs."""
        keys, lines = set[int](), dict[tuple[str, int], Line]()
        for part in parts:
            keys.update(part.tiling_keys)
            for line in part.lines:
                known = lines.get((line.file, line.line), line)
                lines[line.file, line.line] = max(known, line, key=lambda each: (each.has_run, each.is_compiled))
        return Coverage(sorted(keys), [lines[place] for place in sorted(lines)])


class Plan(Struct, frozen=True):
    outputs: tuple[tuple[Tensor, ...], ...]
    tiling: Tiling
    variant: Variant


class HostHalf:
    def __init__(
        self, files: OperatorFiles, include: Iterable[StrPath], defines: Mapping[str, object], auto_sync: bool | None
    ) -> None:
        self.files = files
        self._repository = Repository(files.folder)
        self._options = make_recipe(files.definition, include, defines)
        self._auto_sync = files.has_auto_sync() if auto_sync is None else auto_sync
        self._program = Linker(files, self._repository, self._options).program()
        self.definition = msgspec.convert(ask(self._program, files.name, "describe"), OpDef)
        if not self.definition.has_tiling:
            raise InputError(
                f"{files.name} has no tiling function: no source in {files.folder / 'op_host'} has "
                f"IMPL_OP_OPTILING({files.name}), and its definition does not call SetTiling"
            )
        self._plans: dict[Request, Plan] = {}
        self._kernels: dict[Variant, OperatorKernel] = {}
        self._entries: dict[tuple[str, str], tuple[str, str]] = {}

    def plan(self, chip: Chip, window_bytes: int, arguments: CallArguments, read: Callable[[Input], bytes]) -> Plan:
        """`read` gives the elements of an input."""
        definition, inputs = self.definition.on(chip), []
        for place, each in enumerate(definition.inputs):
            is_read = each.is_by_value or place in definition.inputs_by_value
            values = arguments.inputs[each.name]
            inputs.append(tuple(Tensor(type_number(v.dtype), shape_of(v), read(v) if is_read else b"") for v in values))
        request = Request(
            chip,
            window_bytes,
            tuple((group.name, len(group.members)) for group in arguments.groups if group),
            tuple(inputs),
            tuple(arguments.outputs.get(each.name, (Tensor(UNDEFINED, (-1,)),)) for each in definition.outputs),
            tuple(encode_attribute(each.kind, arguments.attributes[each.name]) for each in definition.attributes),
        )
        if request not in self._plans:
            self._plans[request] = self._plan(definition, request, set(arguments.outputs))
        return self._plans[request]

    def kernel(self, variant: Variant) -> "OperatorKernel":
        from .operator_kernel import OperatorKernel  # which only a rank needs

        if variant not in self._kernels:
            definition = self.definition.on(variant.chip)
            source, entry = self.entry(variant.chip)
            options = replace(self._options, source=source)
            recipe = kernel_recipe(options, self._repository, definition, entry, variant, self._auto_sync)
            self._kernels[variant] = OperatorKernel(recipe, entry, variant.task_type)
        return self._kernels[variant]

    def entry(self, chip: Chip) -> tuple[str, str]:
        """The kernel's source, and the name of its entry."""
        [config] = self.definition.on(chip).chips
        return self._entry(config.file, config.entry)

    def read_ahead(self) -> None:
        """Find the kernels' sources and their headers, which every rank would otherwise do for itself."""
        for config in self.definition.chips:
            with suppress(InputError):  # it is raised again if that chip is used
                options = replace(self._options, source=self._entry(config.file, config.entry)[0])
                kernel_files(options, self._repository)

    def coverage(self) -> Coverage:
        builds = {build for kernel in self._kernels.values() for build in kernel.builds}
        return Coverage(sorted({each.key for each in self._kernels}), covered_lines(builds, self.files.folder))

    def _entry(self, file: str, entry: str) -> tuple[str, str]:
        if (file, entry) not in self._entries:
            self._entries[file, entry] = self.files.kernel(file, entry)
        return self._entries[file, entry]

    def _plan(self, definition: OpDef, request: Request, given: set[str]) -> Plan:
        if not exists(self._program.path):  # it has travelled to another machine, or outlived the cache
            self._program = Linker(self.files, self._repository, self._options).program()
        for source in self._program.sources:  # a saved run's inputs are the files that its job has read
            contents(source)
        inputs = {each.name: tensors for each, tensors in zip(definition.inputs, request.inputs, strict=True)}
        definition.complete_types(_types(inputs), {})
        outputs = self._outputs(definition, request, inputs, given)
        types = definition.complete_types(_types(inputs), _types(outputs))
        typed = tuple(
            tuple(each._replace(type=number) for each in tensors)
            for tensors, number in zip(outputs.values(), types[len(inputs) :], strict=True)
        )
        for name, number in zip(outputs, types[len(inputs) :], strict=True):
            if outputs[name] and not TYPES[number].numpy:
                raise InputError(f"output `{name}` of {definition.name} is {type_name(number)}, which commsim lacks")
        answer = ask(self._program, definition.name, "tile", replace(request, outputs=typed))
        if not answer["blocks"]:
            raise InputError(f"the tiling of {definition.name} chooses no blocks; it must call SetBlockDim")
        tiling = Tiling(answer["key"], answer["blocks"], answer["workspace"], bytes(answer["data"]))
        return Plan(
            typed,
            tiling,
            msgspec.convert({**answer, "chip": request.chip, "types": types}, Variant, from_attributes=True),
        )

    def _outputs(
        self, definition: OpDef, request: Request, inputs: Mapping[str, tuple[Tensor, ...]], given: set[str]
    ) -> dict[str, tuple[Tensor, ...]]:
        """As the call gives them, or else as they are inferred. Their types may still be undefined."""
        outputs = {each.name: tensors for each, tensors in zip(definition.outputs, request.outputs, strict=True)}
        wanted = [each for each in definition.outputs if each.name not in given]
        inferred = dict(outputs)
        if wanted:
            blank = tuple(tuple(each._replace(shape=()) for each in tensors) for tensors in request.outputs)
            answers = iter(ask(self._program, definition.name, "infer", replace(request, outputs=blank)))
            for name, tensors in outputs.items():
                inferred[name] = tuple(Tensor(n, tuple(shape)) for _, (n, shape) in zip(tensors, answers, strict=False))
        for each in wanted:
            number, shape, _ = inferred[each.name][0]
            number = followed[0].type if (followed := inputs.get(each.type_from)) else number
            if followed := inputs.get(each.name):  # an output with an input's name is that input
                outputs[each.name] = followed
            elif followed := inputs.get(each.shape_from):
                outputs[each.name] = tuple(Tensor(number, tensor.shape) for tensor in followed)
            elif definition.infers_shapes and not each.is_list and min(shape, default=0) >= 0:
                outputs[each.name] = (Tensor(number, shape),)
            elif each.is_optional and not each.is_list:
                outputs[each.name] = ()
            else:
                raise (Refused if definition.infers_shapes else InputError)(
                    f"{definition.name} does not infer the shape of `{each.name}`; "
                    f"pass outputs={{name: (shape, dtype)}} for {', '.join(each.name for each in wanted)}"
                )
        return outputs


def _types(tensors: Mapping[str, tuple[Tensor, ...]]) -> dict[str, int]:
    return {name: each[0].type for name, each in tensors.items() if each and each[0].type != UNDEFINED}
