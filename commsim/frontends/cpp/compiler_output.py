"""What g++ leaves behind: the files that it read, and its first error, in a few lines."""

import os
import re
from pathlib import Path

from ...errors import InputError
from .absent_names import absent_header, absent_name
from .build_recipe import HOME
from .lines import normalize_path
from .tools import Output

_ERROR = re.compile(r"^(?:(.*?):(\d+):(?:\d+:)? )?.*?(?:fatal )?error: (.*)", re.MULTILINE)
_UNDECLARED = re.compile(
    r"'(\w+)'(?: in namespace '[\w:]+')? (?:was not declared|has not been|does not name|is not a member|that depend)"
)
_REQUIRED_FROM = re.compile(r"^(.*?):(\d+):\d+: +required from", re.MULTILINE)
_UNDEFINED = re.compile(r"^(?:\S*ld: )?(.*?:\d+)?.*undefined reference to `(.*)'", re.MULTILINE)


def sources_of(rule: Path) -> set[str]:
    """The files that a make rule depends on, other than commsim's own."""
    words = re.findall(r"(?:\\[ \t#]|\S)+", os.fsdecode(rule.read_bytes()).replace(" \\\n", " "))
    paths = (re.sub(r"\\([ \t#])", r"\1", word).replace("$$", "$") for word in words)
    return {normalize_path(path) for path in paths if _is_users(path)}


def _is_users(path: str) -> bool:
    return os.path.isabs(path) and not path.startswith(str(HOME))


def undeclared_name(output: Output) -> str | None:
    """If that is the first error."""
    first = _ERROR.search(output.stderr)
    missing = first and _UNDECLARED.search(first[3])
    return missing[1] if missing else None


def compile_error(source: str, output: Output, option: str = "`include`") -> InputError:
    first = _ERROR.search(output.stderr)
    if first is None:
        return InputError(f"g++ fails on {source}: {output.stderr.strip() or 'it gives no reason'}")
    message = f"cannot compile {source}: {first[0]}"
    callers = _REQUIRED_FROM.findall(output.stderr, 0, first.start())
    if first[1] and not _is_users(first[1]) and (caller := next((c for c in callers if _is_users(c[0])), None)):
        message += f" (for the call at {caller[0]}:{caller[1]})"
    missing, header = undeclared_name(output), first[3].partition(": No such file")[0]
    if part := absent_name(missing) if missing else absent_header(header):
        message += f"; `{missing or header}` belongs to {part}, which commsim does not model"
    elif missing:
        message += f"; if `{missing}` is the vendor's, then commsim lacks it"
    elif "No such file" in first[3]:
        message += f"; list its folder in {option}"
    return InputError(message)


def link_error(source: str, output: Output) -> InputError:
    missing = _UNDEFINED.search(output.stderr)
    if missing is None:
        return InputError(f"cannot link {source}: {output.stderr.strip()}")
    where = f" at {missing[1]}" if missing[1] else ""
    if missing[2].startswith("__tsan_atomic"):
        return InputError(f"cannot link {source}: an atomic of C++ is used{where}; use an atomic instruction")
    return InputError(
        f"cannot link {source}: `{missing[2]}` is used{where}, but neither the source nor commsim defines it"
    )
