"""An operator's kernel, ready to be launched."""

from ....errors import InputError
from ..build_recipe import Recipe
from ..module import Module
from .kernel_recipe import WRAPPER

_TASK_TYPES = {0: "vector", 1: "cube", 4: "vector", 5: "cube", 6: "mix_1_1", 7: "mix"}


class OperatorKernel:
    """Takes the inputs, the outputs, the workspace and the tiling data, and then three arguments for each group."""

    def __init__(self, recipe: Recipe, entry: str, task_type: int) -> None:
        module = Module(recipe)
        self._kernel = getattr(module, WRAPPER)
        self.__name__ = entry
        self.builds = set(module._builds.values())
        facts = module._build_for("vector").operator
        assert facts is not None
        self.contexts = facts.contexts
        self.kind = _TASK_TYPES.get(task_type, facts.task_type)
        if self.kind not in ("vector", "cube", "mix", "mix_1_1"):
            raise InputError(f"{entry} asks for {self.kind}, but commsim lacks that kind of launch")

    def __call__(self, *arguments: object) -> None:
        self._kernel(*arguments)
