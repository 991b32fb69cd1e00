"""A gallery of faults that real kernels have had, each cut down to a page.

An entry is a module here and a scenario in `scenarios/bugs/`. It holds its own fix: the lines that test `fixed` are all
that differs, and `--set fixed=true` runs the fixed version. Plain `run` reports every entry, and no fixed version has a
finding under 16 schedules.

The programs are reductions, and none was run on an NPU. Where a report gives no cause, it is inferred from the fix.
"""
