"""Builds `commsim._engine` from `engine/`. Everything else about the package is in pyproject.toml.

CXX names the compiler. COMMSIM_BUILD_FLAGS adds flags, such as `-Werror`, for compiling and for linking.
"""

import hashlib
import os
import shlex
import shutil
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nanobind
import numpy
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

NANOBIND = Path(nanobind.source_dir()).parent
LIBRARIES = [NANOBIND / "include", NANOBIND / "ext/robin_map/include", NANOBIND / "src", numpy.get_include()]
PYTHON_HEADERS = Path(sysconfig.get_path("include"))
INCLUDES = ["-Iengine", *(f"-isystem{each}" for each in [*LIBRARIES, PYTHON_HEADERS])]
ADDED_FLAGS = shlex.split(os.environ.get("COMMSIM_BUILD_FLAGS", ""))
BASE_FLAGS = [
    "-std=c++17",
    "-O2",
    "-ftree-vectorize",
    "-g1",
    "-fvisibility=hidden",
    "-fno-strict-aliasing",
    "-ffp-contract=off",
]
FLAGS = [*BASE_FLAGS, "-Wall", "-Wextra", *ADDED_FLAGS]
OBJECTS = Path("build/engine")  # not the command's own folder, which pip removes after each install


class BuildEngine(build_ext):
    """Compiles the folders side by side, and only those whose text or headers have changed."""

    def build_extension(self, extension: Extension) -> None:
        command = getattr(self.compiler, "compiler_so_cxx", self.compiler.compiler_so)
        require_tools(command[0])
        recipe = [*command, *FLAGS, sys.version, nanobind.__version__, numpy.__version__]
        folder = OBJECTS / digest(" ".join(recipe).encode())
        folder.mkdir(parents=True, exist_ok=True)
        update(OBJECTS / "flags", shlex.join(BASE_FLAGS + INCLUDES))  # for clang-tidy
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            objects = sorted(pool.map(lambda source: self.object_of(source, folder), units(extension.sources)))
        self.compiler.force = True  # the last link may have been of other objects
        library = self.get_ext_fullpath(extension.name)
        self.compiler.link_shared_object(objects, library, extra_postargs=ADDED_FLAGS, target_lang="c++")

    def object_of(self, source: str, folder: Path) -> str:
        [made] = self.compiler.object_filenames([source], output_dir=str(folder))
        inputs, stamp = Path(made).with_suffix(".d"), Path(made).with_suffix(".stamp")
        if self.force or not (stamp.exists() and stamp.read_text() == digest_of_listed(inputs)):
            stamp.unlink(missing_ok=True)
            self.compiler.compile([source], str(folder), extra_postargs=[*FLAGS, *INCLUDES, "-MMD", f"-MF{inputs}"])
            stamp.write_text(digest_of_listed(inputs))
        return made


def units(sources: list[str]) -> list[str]:
    """One for all files of a folder, since most of a file's time goes to its headers. The largest come first."""
    parts: dict[str, list[Path]] = {}
    for source in map(Path, sources):
        parts.setdefault(Path(source.parts[1]).stem, []).append(source)
    for name, files in parts.items():
        update(OBJECTS / f"{name}.cpp", "".join(f"#include <{each.relative_to('engine')}>\n" for each in files))
    largest_first = sorted(parts, key=lambda name: -sum(map(os.path.getsize, parts[name])))
    return [str(OBJECTS / f"{name}.cpp") for name in largest_first]


def update(file: Path, text: str) -> None:
    """Another build, or clang-tidy, may be reading it."""
    if not file.exists() or file.read_text() != text:
        file.write_text(text)


def require_tools(compiler: str) -> None:
    if not shutil.which(compiler):
        sys.exit(f"error: building commsim needs a C++ compiler, and `{compiler}` is absent; install g++, or set CXX")
    if not (PYTHON_HEADERS / "Python.h").exists():
        sys.exit("error: building commsim needs Python's headers; install python3-dev or python3-devel")


def digest_of_listed(inputs: Path) -> str:
    """`inputs` is the compiler's list of what it has read of engine/, as a rule for make."""
    files = map(Path, inputs.read_text().partition(":")[2].replace("\\\n", " ").split())
    return digest(b"\0".join(file.read_bytes() for file in files if file.exists()))


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


setup(
    ext_modules=[Extension("commsim._engine", sorted(map(str, Path("engine").rglob("*.cpp"))))],
    cmdclass={"build_ext": BuildEngine},
)
