"""Finding and importing a program's module. This happens in the hub, so that every rank inherits it."""

import pkgutil
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType

from ..errors import InputError, suggest
from ..runtime.signals import Stopped
from .file import package_folder

_SHIPPED = "commsim.ranks"


def import_program(program: str, folder: Path) -> ModuleType:
    """`program` is a file relative to `folder`, a shipped program's name or a module's, tried in that order."""
    ranks = package_folder("ranks")
    if program.lower().endswith(".py"):
        path = folder / Path(program).expanduser()
        if not path.resolve().is_relative_to(ranks.resolve()):
            return _import_file(path)
        program = str(path.resolve().relative_to(ranks.resolve()).with_suffix("")).removesuffix("/__init__")
    shipped = [module.name for module in pkgutil.iter_modules([str(ranks)])]
    name = program.replace("-", "_").replace("/", ".")
    if name.partition(".")[0] in shipped:
        name = f"{_SHIPPED}.{name}"
    else:
        sys.path[:0] = [str(folder), ""]
    with users_code(f"cannot import the program `{program}`"):
        try:
            if all(name.split(".")):
                return import_module(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise
    choices = [each.replace("_", "-") for each in shipped]
    raise InputError(
        f"`program` is `{program}`, which is no .py file, module or shipped name; {suggest(program, choices)}"
    )


def _import_file(path: Path) -> ModuleType:
    """As `python FILE` would, but not as `__main__`; and with no cached bytecode, which a quick edit outruns."""
    try:
        source = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    is_taken = path.stem in sys.modules or path.stem in sys.stdlib_module_names or "." in path.stem
    module = ModuleType("commsim_job" if is_taken else path.stem)
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(path.resolve().parent))
    sys.argv = [str(path)]
    with users_code(f"cannot load {path}"):
        exec(compile(source, path, "exec"), vars(module))
    return module


@contextmanager
def users_code(failure: str) -> Iterator[None]:
    """What the user's code raises outside a rank is bad input, told in one line. Our own errors pass."""
    try:
        yield
    except (InputError, Stopped):
        raise
    except SyntaxError as error:
        where = f" ({error.filename}:{error.lineno})" if error.filename else ""
        raise InputError(f"{failure}: {type(error).__name__}: {error.msg}{where}") from None
    except BaseException as error:
        theirs = [frame for frame in traceback.extract_tb(error.__traceback__) if _is_users(frame.filename)]
        if not theirs:
            raise
        where = f"{theirs[-1].filename}:{theirs[-1].lineno}"
        raise InputError(f"{failure}: {type(error).__name__}: {error} ({where})") from None


def _is_users(file: str) -> bool:
    """Whether it is neither commsim's, a library's nor Python's own."""
    homes = (Path(__file__).parent.parent, package_folder("ranks"), Path(sysconfig.get_path("stdlib")))
    path = Path(file)
    return not (file.startswith("<") or "site-packages" in path.parts or any(map(path.is_relative_to, homes)))
