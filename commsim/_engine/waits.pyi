"""What a core has loaded and stored. engine/waits/trail.h says what each part does."""

from ..log.records import Stall
from ..memory.footprint import Bursts
from ..waits.core_waits import Observer
from .machine import Core, Loaded

class Load:
    """The last load from one call stack and footprint."""

    site: int
    footprint: Bursts
    seen: bytes | None
    dtype: str
    """That of its allocation, or of a thread's pointer."""
    loaded: Loaded | None
    is_repeated: bool
    position: int
    time: int
    def __init__(self, site: int, footprint: Bursts, seen: bytes, dtype: str, /) -> None: ...

class Progress:
    progress: int

class Trail:
    may_pause: bool
    is_changed: bool
    changed_sites: set[int] | None
    other_loads: int
    """Than those."""
    is_polling: bool
    time: int
    effects: int
    last_new: int
    is_new: bool
    has_repeats: bool
    """While it is set, `forget_repeats` is called before anything new."""
    observer: Observer | None
    given_up: Stall | None
    """The wait that has just ended by itself."""
    length: int
    def __init__(self, core: Core, progress: Progress, /) -> None: ...
    def progressed(self) -> None: ...
    def signalled(self) -> None: ...
    def passed_barrier(self) -> None: ...
    def since(self, position: int, /) -> list[Load]: ...
    def restart_with(self, loads: list[Load], /) -> None: ...
    def made_with(self, load: Load, /) -> list[Load]: ...
    def sites_of_stores_after(self, time: int, /) -> set[int]: ...
    def has_news(self, load: Load, /) -> bool: ...
    def held(self, footprint: Bursts, /) -> bytes: ...
