"""The instructions that kernels call, by the vendor's names and in the vendor's argument order."""

# ruff: noqa: F403
from .core.instructions.addressing import *
from .core.instructions.dma import *
from .core.instructions.sync import *
