"""The task of a whole C++ program."""

import os
from functools import partial

from ..chips import find_chip
from ..errors import InputError
from ..runtime.job import Program
from ..runtime.settings import MOST_WINDOW_BYTES, Settings
from .request import CPP_SUFFIXES, Request, Task


def program_task(request: Request) -> Task:
    if request.set or request.golden is not None or request.case is not None:
        raise InputError("a C++ program takes no --set, --golden or --case; give it arguments after `--`, or use -D")
    for source in request.sources:
        if not source.lower().endswith(CPP_SUFFIXES):
            raise InputError(f"`{source}` is no C++ source; the program's own arguments go after `--`")
    for folder in request.include:
        if not os.path.isdir(folder):
            raise InputError(f"-I {folder}: there is no such folder")
    settings = request.settings(Settings(ranks=1, window_bytes=MOST_WINDOW_BYTES).under(None))
    return Task(partial(_load, request, request.defines, settings.chip), settings)


def _load(request: Request, defines: dict[str, str], chip: str) -> Program:
    """In the hub, so that the program is built once. Only there is it worth importing the engine."""
    from ..frontends.cpp.program.built_program import build_program
    from ..runtime.acl.program_main import run_program

    built = build_program([request.target, *request.sources], request.include, defines, find_chip(chip))
    return Program(run_program, (built, (request.target, *request.arguments)))
