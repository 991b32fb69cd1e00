"""C++ kernels: compiling them, and passing their calls to the machine."""
