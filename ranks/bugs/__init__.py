"""A gallery of faults that real kernels have had, each cut down to a page. See docs/gallery.md.

An entry is a module here and a scenario in `scenarios/bugs/`. It holds its own fix: the lines that test `fixed`
are all that differs, and `--set fixed=true` runs the fixed version.
"""
