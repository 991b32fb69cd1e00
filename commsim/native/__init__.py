"""C++ kernels, compiled as they stand and checked by the same engine as those in Python."""

from .module import Kernel, Module, load

__all__ = ["Kernel", "Module", "load"]
