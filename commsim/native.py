"""C++ kernels, compiled as they stand and checked by the same engine as those in Python."""

from .frontends.cpp.module import Kernel, Module, load

__all__ = ["Kernel", "Module", "load"]
