"""The 950's SIMT unit. Its instructions are gathered in `commsim.simt`.

A vector function's source is lowered to a flat list of operations (`lowering`), which one block runs with a program
counter for each thread (`python_block`). A value that differs between threads is an array
(`machine/simt/thread_values`), on which `operators` and `builtin_functions` compute.
"""
