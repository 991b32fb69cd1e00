"""One core inside a C++ kernel: the engine's side of the calls that the kernel makes."""

import re

from ..core.core import Core
from ..errors import Fault
from .calls import calls
from .library import Engine, Library
from .services import Services
from .wire import BITS, CALL, FRAME, TYPES, as_word, integer

_PYTHON_SPELLING = re.compile(r"\b(cce|reg)\.")


class Execution:
    def __init__(self, core: Core, library: Library) -> None:
        self._core = core
        self._library = library
        self._mailbox = library.mailbox
        self._calls = calls()
        self._services = Services(core)
        self._sites = library.sites(core.recorder.stacks, core.locate())
        self._frame = 0
        self._error: BaseException | None = None

    def run(self, kernel: int, arguments: bytes) -> None:
        core, services = self._core, self._services
        core.spin.repetition.is_possible = False
        is_cube = core.seat.kind == "cube"
        is_mixed = core.seat.is_mixed
        locate, core.locate = core.locate, self._locate
        try:
            self._library.run(kernel, arguments, Engine(self._answer), services.addresses.local_base, is_cube, is_mixed)
            if self._error is not None:
                raise self._error
            if services.scalars.pending:
                services.scalars.settle()
        except Fault as fault:
            fault.site = self._locate() if fault.site is None else fault.site
            fault.fix = _PYTHON_SPELLING.sub("", fault.fix)
            raise
        finally:
            core.locate = locate

    def _locate(self) -> int:
        return self._sites[self._frame]

    def _answer(self) -> bool:
        """Called from C++. ctypes would swallow an exception, so it is kept, and the runtime leaves the kernel."""
        try:
            mailbox, services = self._mailbox, self._services
            call, self._frame = self._calls[mailbox[CALL]], mailbox[FRAME]
            count = len(call.operands)
            operands, types = mailbox[BITS : BITS + count].tolist(), mailbox[TYPES : TYPES + count].tolist()
            # From here on other cores may run, and they share the mailbox.
            if services.scalars.pending and call.function is not Services.load:
                services.scalars.settle()
            if count and min(operands) < 0:
                operands = [
                    bits if each.decode else integer(bits, high)
                    for each, bits, high in zip(call.operands, operands, types, strict=True)
                ]
            for place, decode in call.decoders:
                operands[place] = decode(services, operands[place], types[place])
            result = call.function(services, *operands) if call.is_service else call.function(*operands)
            if result is not None:
                mailbox[BITS] = as_word(result)
        except BaseException as error:
            self._error = error
            return True
        return False
