"""The first error of g++, in a few lines."""

import re

from ...errors import InputError
from .absent_names import absent_header, absent_name
from .lookups import is_outside
from .tools import Output

_ERROR = re.compile(r"^(?:(.*?):(\d+):(?:\d+:)? )?.*?(?:fatal )?error: (.*)", re.MULTILINE)
_UNDECLARED = re.compile(
    r"'(\w+)'(?: in namespace '[\w:]+')? (?:was not declared|has not been|does not name|is not a member|that depend)"
)
_REQUIRED_FROM = re.compile(r"^(.*?):(\d+):\d+: +required from", re.MULTILINE)
_UNDEFINED = re.compile(r"^(?:\S*ld: )?(.*?:\d+)?.*undefined reference to `(.*)'", re.MULTILINE)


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
    if first[1] and not is_outside(first[1]) and (caller := next((c for c in callers if is_outside(c[0])), None)):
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
