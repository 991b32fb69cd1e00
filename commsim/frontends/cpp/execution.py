"""One core inside a C++ kernel: the engine's side of the calls that the kernel makes."""

import ctypes
from array import array
from functools import partial

from ...errors import Fault
from ...isa.registers.vector_function import on_950_vector_core
from ...machine.core import Core
from ...machine.crosscore import Signals
from ...machine.simt.thread_context import dim3
from ...waits.spin import spin_of
from ..simt.vf_call import checked_shape, submit
from . import scratch
from .calls import Call, calls
from .global_variables import variables_of
from .library import Engine, Library, signal_watch
from .position import Position
from .services import Services
from .thread_calls import NO_LAUNCH, Body, Launch
from .threads.compiled_block import CompiledBlock, Kernel
from .wire import BITS, CALL, FRAME, LOAD, STACK_HIGH, STACK_LOW, STORE, TYPES, UNSIGNED, as_word, integer


class Execution:
    def __init__(self, core: Core, library: Library, has_null_argument: bool, launch: Launch = NO_LAUNCH) -> None:
        self._core = core
        self._library = library
        self._launch = launch
        self._mailbox = library.mailbox
        self._calls = calls()
        self._position = Position(library.sites(core.recorder.stacks, core.locate()))
        self._variables = variables_of(library)
        self._services = Services(core, self._position, self._variables, launch, self._start_threads)
        self._services.addresses.may_be_null = has_null_argument or bool(launch.threads)
        self._scalars = self._services.scalars
        self._stack = self._frames = (0, 0)
        self._error: BaseException | None = None

    @scratch.in_use()
    def run(self, kernel: int, arguments: bytes) -> None:
        core, scalars, local_base = self._core, self._scalars, self._services.addresses.local_base
        variables = spin_of(core).variables
        variables.is_visible &= not self._library.has_hidden_state
        variables.compared = self._library.compared
        outer = core.locate, variables.compiled_state, variables.compiled_stack
        variables.compiled_stack = lambda: self._frames
        core.locate, variables.compiled_state = self._position.locate, self._stack_bytes
        try:
            is_cube = core.placement.kind == "cube"
            self._variables.start(core.units[Signals])
            self._variables.show(self._services.global_stores)
            if self._launch.threads:
                self._start_threads(Body(kernel, arguments), dim3(*self._launch.threads))
                return
            with signal_watch.in_kernel(self._library):
                self._library.run(kernel, arguments, Engine(self._answer), local_base, is_cube, core.placement.is_mixed)
            self._stack = (0, 0)
            if self._error is not None:
                raise self._error
            self._variables.finish(self._services.global_stores)
            self._services.constructions.collect()
            if scalars.pending:
                scalars.settle(scalars.pending)
        except Fault as fault:
            fault.site = core.locate() if fault.site is None else fault.site
            raise
        finally:
            core.locate, variables.compiled_state, variables.compiled_stack = outer

    def _start_threads(self, body: Body, shape: dim3) -> None:
        core = on_950_vector_core("a SIMT function")
        kernel = Kernel(self._library, self._services, self._position.sites, self._position.frame, self._launch.grid)
        submit(core, partial(CompiledBlock, core, checked_shape(shape), kernel, body))

    def _stack_bytes(self) -> bytes | None:
        """Only once for each call from C++: during a long one, such as a `memcpy`, the stack stands still."""
        (low, high), self._stack = self._stack, (0, 0)
        return ctypes.string_at(low, high - low) if low else None

    def _answer(self) -> bool:
        """Called from C++. ctypes would swallow an exception, so it is kept, and the runtime leaves the kernel."""
        mailbox = self._mailbox
        number, self._position.frame = mailbox[CALL], mailbox[FRAME]
        self._stack = self._frames = mailbox[STACK_LOW], mailbox[STACK_HIGH]
        constructions = self._services.constructions
        try:
            request = mailbox.tolist() if constructions.objects else None
            if request:
                constructions.collect()
                mailbox[:] = array("q", request)  # other cores may have run
            if number == LOAD:
                self._scalars.load(mailbox[BITS] & UNSIGNED, mailbox[BITS + 1] & UNSIGNED, mailbox[BITS + 2])
            elif number == STORE:
                self._scalars.store(mailbox[BITS] & UNSIGNED, mailbox[BITS + 1] & UNSIGNED, mailbox[BITS + 2])
            else:
                self._call(self._calls[number])
            if request and number in (LOAD, STORE):
                constructions.announced(request[BITS], request[BITS + 1], number == STORE)
            if constructions.objects:
                constructions.restore()
            self._variables.show(self._services.global_stores)
            if signal_watch.library is not self._library:
                signal_watch.hand_to(self._library)
        except BaseException as error:
            self._error = error
            self._core.recorder.leaving_cpp(error, self._core.number, self._position.locate())
            return True
        return False

    def _call(self, call: Call) -> None:
        mailbox, services, count = self._mailbox, self._services, len(call.operands)
        operands, types = mailbox[BITS : BITS + count].tolist(), mailbox[TYPES : TYPES + count].tolist()
        # From here on other cores may run, and they share the mailbox.
        if self._scalars.pending:
            self._scalars.settle(self._scalars.pending)
        if count and min(operands) < 0:
            words = zip(call.operands, operands, types, strict=True)
            operands = [bits if each.decode else integer(bits, high) for each, bits, high in words]
        for place, decode in call.decoders:
            operands[place] = decode(services, operands[place], types[place])
        result = call.function(services, *operands) if call.is_service else call.function(*operands)
        if result is not None:
            mailbox[BITS] = as_word(result)
