"""The control plane's two messages. In a round the hub sends a rank one `Turn`, and gets one `Report`."""

from msgspec import Struct

from ..log.records import Chunk
from ..machine.device import Arrival
from ..memory.footprint import Bursts
from ..memory.stores import Fetched, Store


class GroupRequest(Struct, frozen=True, array_like=True):
    """Members mean the same group if they agree on all three fields, whatever the order of `members`."""

    members: tuple[int, ...]
    name: str
    nth: int


class GroupGrant(Struct, frozen=True, array_like=True):
    first_slot: int
    """Negative if the job has no windows left."""
    members: tuple[int, ...]
    """In the order that the first member to ask gave."""


class Turn(Struct, array_like=True):
    landed: int = 0
    """How many stores of the whole job have landed."""
    own_landed: int = 0
    wake: list[int] = []
    """The sleeping cores whose watched bytes have changed."""
    push: bool = False
    """Nothing else can move, so sleeping cores may take more turns of their loops."""
    released: list[int] = []
    """The keys of barriers at which all have arrived."""
    group: GroupGrant | None = None
    earlier: bytes | None = None
    """In a probe: the bytes from before the racing store."""
    is_fed: bool = False
    """In a probe: the feeding has begun."""
    stop: bool = False
    fetched: dict[int, Fetched] = {}
    """The results of the rank's atomics that have landed since its last turn."""


class Report(Struct, omit_defaults=True):
    chunk: Chunk
    stores: list[Store] = []
    arrivals: list[Arrival] = []
    sleepers: dict[int, list[Bursts]] = {}
    """What each sleeping core watches."""
    can_run: bool = False
    can_be_pushed: bool = False
    needs: int = 0
    """The first of its stores whose landing would let a core go on."""
    is_about_to_poll: bool = False
    """That core loads a window next. It may be waiting for a count that includes its own signal, so the schedules
    treat it as a spinning core: if all such ranks went on together, none would see the count short or overtaken."""
    is_draining: bool = False
    """Its launch waits only for its stores to land."""
    group: GroupRequest | None = None
    instructions: int = 0
    is_fed: bool = False
    is_poll: bool | None = None
    """A probe's verdict."""
    is_farewell: bool = False
    """The rank has run its exit handlers and closed its files. This follows its last report."""
    refusal: str = ""
    """The message of an `InputError`, which ends the job."""
    failure: str = ""
    """The traceback of a fault in commsim itself."""
