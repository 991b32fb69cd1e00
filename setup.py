"""Builds `commsim._engine` from `engine/`. Everything else about the package is in pyproject.toml."""

from pathlib import Path

import nanobind
import numpy
from setuptools import Extension, setup

NANOBIND = Path(nanobind.source_dir()).parent
LIBRARIES = [NANOBIND / "include", NANOBIND / "ext/robin_map/include", NANOBIND / "src", numpy.get_include()]
FLAGS = ["-std=c++17", "-O2", "-g1", "-fvisibility=hidden", "-fno-strict-aliasing", "-ffp-contract=off"]

setup(
    ext_modules=[
        Extension(
            "commsim._engine",
            sources=sorted(map(str, Path("engine").rglob("*.cpp"))),
            depends=sorted(map(str, Path("engine").rglob("*.h"))),
            include_dirs=["engine"],
            extra_compile_args=[*FLAGS, "-Wall", "-Wextra", *(f"-isystem{each}" for each in LIBRARIES)],
        )
    ]
)
