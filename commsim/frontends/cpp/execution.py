"""One core inside a C++ kernel. engine/cpp/execution.cpp answers the calls that the kernel makes."""

from functools import partial

from ..._engine import Execution as CompiledExecution, Position
from ...errors import Fault
from ...isa.registers.vector_function import on_950_vector_core
from ...machine.core import Core
from ...machine.crosscore import Signals
from ...machine.simt.thread_context import dim3
from ...waits.spin import spin_of
from ..simt.vf_call import checked_shape, submit
from . import scratch
from .calls import call_table
from .global_variables import variables_of
from .library import Library, signal_watch
from .services import Services
from .thread_calls import NO_LAUNCH, Body, Launch
from .threads.compiled_block import CompiledBlock, Kernel


class Execution(CompiledExecution):
    def __init__(self, core: Core, library: Library, has_null_argument: bool, launch: Launch = NO_LAUNCH) -> None:
        self._core = core
        self._library = library
        self._launch = launch
        sites = library.sites(core.recorder.stacks, core.locate())
        met = sites.looked_up_in(core.units[Signals])
        self._position = Position(sites, met)
        self._variables = variables_of(library)
        self._start_threads = partial(_start_threads, library, self._position, launch)
        self._services = Services(core, self._position, met, self._variables, launch, self._start_threads)
        self._services.addresses.may_be_null = has_null_argument or bool(launch.threads)
        self._error: BaseException | None = None
        parts = self._position, self._services.addresses, self._services.scalars
        super().__init__(core, call_table(), *parts, library.mailbox_address)

    def run(self, kernel: int, arguments: bytes) -> None:
        core = self._core
        variables = spin_of(core).variables
        variables.is_visible &= not self._library.has_hidden_state
        variables.compared = self._library.compared
        outer = core.locate, variables.compiled_state, variables.compiled_stack
        variables.compiled_stack = self._position.stack
        core.locate, variables.compiled_state = self._position, self._position.take_stack
        try:
            with scratch.in_use:
                self._run(kernel, arguments)
        except Fault as fault:
            fault.site = core.locate() if fault.site is None else fault.site
            raise
        finally:
            core.locate, variables.compiled_state, variables.compiled_stack = outer

    def _run(self, kernel: int, arguments: bytes) -> None:
        services, library, is_mixed = self._services, self._library, self._core.placement.is_mixed
        self._variables.start(self._core.units[Signals])
        self._variables.show(services.global_stores)
        if self._launch.threads:
            self._start_threads(services, Body(kernel, arguments), dim3(*self._launch.threads))
            return
        with signal_watch.in_kernel(library):
            self.enter(library.entry, kernel, arguments, is_mixed, services, services.constructions.objects)
        if self._error is not None:
            raise self._error
        self._variables.finish(services.global_stores)
        if services.constructions.objects:
            services.constructions.collect()
        services.scalars.settle()

    def collect_constructions(self) -> None:
        self._services.constructions.collect()

    def announce(self, address: int, size: int, is_store: bool) -> None:
        self._services.constructions.announced(address, size, is_store)

    def resume(self) -> None:
        """Before the kernel goes on, if other cores may have run or an object is being made."""
        self._services.constructions.restore()
        self._variables.show(self._services.global_stores)
        if signal_watch.library is not self._library:
            signal_watch.hand_to(self._library)

    def failed(self, error: BaseException) -> None:
        """The runtime is about to leave the kernel."""
        self._error = error
        self._core.recorder.leaving_cpp(error, self._core.number, self._position())


def _start_threads(
    library: Library, position: Position, launch: Launch, services: Services, body: Body, shape: dim3
) -> None:
    core = on_950_vector_core("a SIMT function")
    kernel = Kernel(library, services, position.sites, position.frame, launch.grid)
    submit(core, partial(CompiledBlock, core, checked_shape(shape), kernel, body))
