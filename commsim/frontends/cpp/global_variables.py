"""The global and `static` variables of a kernel library, of which each core has a view of its own.

On an NPU they lie in GM, behind each core's data cache. So a core sees the values of the launch's start and its own
stores, which reach the others only in the next launch. The process has one copy, so it is changed over between cores.
"""

import ctypes
from functools import cache

Stores = dict[int, int]
"""The bytes that one core has written, by address."""


class GlobalVariables:
    def __init__(self) -> None:
        self._launch: object = None
        self._at_start: Stores = {}
        self._written_back: Stores = {}
        self._shown: Stores = {}

    def start(self, launch: object) -> None:
        """A core enters a kernel."""
        if launch is not self._launch:
            self.show({})
            _write(self._written_back)
            self._at_start |= self._written_back  # a launch on another stream may still be running
            self._launch, self._written_back = launch, {}

    def show(self, stores: Stores) -> None:
        """Before the core with these stores runs."""
        if stores is not self._shown:
            if self._shown:
                self._shown.update(_read(self._shown))
                _write({address: self._at_start[address] for address in self._shown})
            if stores:
                _write(stores)
            self._shown = stores

    def note_store(self, stores: Stores, address: int, size: int) -> None:
        """It is about to be made."""
        self.show(stores)
        for at, value in enumerate(ctypes.string_at(address, size), address):
            self._at_start.setdefault(at, value)
            stores[at] = value

    def finish(self, stores: Stores) -> None:
        """The core has left its kernel."""
        self.show({})
        self._written_back |= stores


class OwnStores(dict[GlobalVariables, Stores]):
    """Those of one core, by library. A Python kernel may call several C++ kernels in one launch."""


@cache
def variables_of(library: object) -> GlobalVariables:
    return GlobalVariables()


def _read(addresses: Stores) -> Stores:
    return {address: ctypes.c_uint8.from_address(address).value for address in addresses}


def _write(stores: Stores) -> None:
    for address, value in stores.items():
        ctypes.c_uint8.from_address(address).value = value
