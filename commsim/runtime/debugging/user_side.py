"""The caller's answers to a rank's debugger. It holds the terminal, or the notebook's input box."""

import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ...errors import InputError
from ..job import Stream
from ..prompts import Prompt, Wish

_SELECT_FRAME = """
def select():
    for thread in gdb.selected_inferior().threads():
        thread.switch()
        frame = gdb.newest_frame()
        while frame is not None:
            place = frame.find_sal()
            if place.symtab and place.line == {line} and place.symtab.filename.endswith({name}):
                return frame.select()
            frame = frame.older()
select()"""
_OWN_SIGNALS = "handle SIGURG SIG35 SIG36 SIG37 nostop noprint pass"
_NO_INPUT = "note: there is no input for the debugger, so the job goes on without it (in pytest, pass -s)"


def answer(prompt: Prompt, stream: Stream, reply: Callable[[str | None], None]) -> None:
    if stream == "nowhere":
        reply(None)
    elif prompt.wish is Wish.QUIT:
        raise KeyboardInterrupt
    elif prompt.wish is Wish.GDB:
        print(prompt.text, file=sys.stderr, flush=True)
        _gdb(prompt, reply)
    else:
        reply(_typed(prompt.text, stream))


def _typed(text: str, stream: Stream) -> str | None:
    shown, _, last = text.rpartition("\n")
    output = sys.stdout if stream == "stdout" else sys.stderr
    print(shown, end="\n" * bool(shown), file=output, flush=True)
    try:
        if stream == "stdout":
            with suppress(ImportError):
                import readline  # noqa: F401 - it gives `input` a history
            return input(last)
        print(last, end="", file=output, flush=True)
        return input()
    except (EOFError, OSError, RuntimeError):
        if sys.stdin is not None and sys.stdin.isatty():
            raise KeyboardInterrupt from None
        print(f"\n{_NO_INPUT}", file=sys.stderr, flush=True)
        return None


def _gdb(prompt: Prompt, reply: Callable[[str | None], None]) -> None:
    """The rank is let go as soon as gdb holds it, so that gdb can step it."""
    if (program := shutil.which("gdb")) is None:
        raise InputError("stopping in C++ needs gdb on PATH; install it, as with `apt-get install gdb`")
    select = _SELECT_FRAME.format(line=prompt.line, name=ascii(Path(prompt.file).name))
    commands = (_OWN_SIGNALS, f"python exec({select!a})", "frame")
    command = [program, "-q", "-iex", "set debuginfod enabled off", "-p", str(prompt.process)]
    before = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for gdb
    try:
        with subprocess.Popen([*command, *(word for each in commands for word in ("-ex", each))], stdout=2) as gdb:
            while gdb.poll() is None and b"TracerPid:\t0\n" in Path(f"/proc/{prompt.process}/status").read_bytes():
                time.sleep(0.01)
            reply("")
    finally:
        signal.signal(signal.SIGINT, before)
