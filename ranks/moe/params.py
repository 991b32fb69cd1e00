"""A scenario's parameters."""

from collections.abc import Collection

import msgspec

import commsim

from .fused import Fused
from .protocol import DEFAULT_BLOCKS, Protocol
from .shape import DTYPES, MOST_SHARED, MOST_TOKENS, within
from .symmetric import Shmem
from .v2 import V2

PROTOCOLS: dict[str, type[Protocol]] = {"fused": Fused, "shmem": Shmem, "v2": V2}
MOST_LAYERS = 4096
_MOST_BLOCKS = 65535
_SPELLINGS = {"bfloat16": "bf16", "float16": "fp16", "f16": "fp16", "half": "fp16"}
_V2_ONLY = ("quant_mode", "comm_quant_mode", "active_mask", "zero_experts", "copy_experts", "const_experts")


class Params(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A job may have 16,777,216 routes over all ranks and layers. The rows of one layer may take 4 GiB, and a run takes
    about six times their size in memory.
    """

    tokens: int | list[int] | None = None
    """For each rank: a number or a list, from 0 to 65,536. If absent, a routing file decides, and a generator makes 8.
    Under `shmem`, about 32,000 over all ranks fill the status window.
    """
    hidden: int = 256
    """The elements of a token, up to 1,048,576. It may be odd, or larger than UB."""
    experts: int = 16
    """The routed experts, up to 4,096. They are a multiple of the ranks that hold them."""
    top_k: int = 2
    """The experts that a token chooses."""
    dtype: str = "bf16"
    """Or `fp16`."""
    layers: int | None = None
    """Dispatches and combines on the same windows, up to 4,096. If absent, a routing file decides, and a generator
    makes one.
    """
    blocks: int = DEFAULT_BLOCKS
    """The cores of a launch. They wait for each other, so no more are used than the chip has, or under `v2` than 50."""
    protocol: str = "fused"
    """Or `shmem` or `v2`."""
    routing: str = "uniform"
    """A generator or a file. An id of -1 drops a route."""
    data_seed: int = 0
    """Selects tokens, weights, masks and generated routing."""
    shared_experts: int = 0
    """Experts that every token visits, up to 16. Their output is added last, unscaled."""
    shared_ranks: int = 0
    """The first ranks, which hold the shared experts and no others. With none, every rank runs them itself. Under `v2`
    they hold equally many copies of each, which sources take in rotation. Otherwise they hold copies of one, and each
    serves itself and an equal run of the other ranks.
    """
    quant_mode: int = 0
    """For `v2`: 2 dispatches int8, with one scale a row."""
    comm_quant_mode: int = 0
    """For `v2`: 2 returns int8, with one scale for eight elements."""
    active_mask: str = ""
    """For `v2`: `tokens` or `routes` switches a seeded quarter of them off."""
    zero_experts: int = 0
    """For `v2`, like the next two: special ids, which follow the routed ones in this order and are never sent."""
    copy_experts: int = 0
    const_experts: int = 0

    def __post_init__(self) -> None:
        _among("protocol", self.protocol, PROTOCOLS)
        _among("dtype", self.dtype_name, DTYPES)
        _among("quant_mode", self.quant_mode, (0, 2))
        _among("comm_quant_mode", self.comm_quant_mode, (0, 2))
        _among("active_mask", self.active_mask, ("", "tokens", "routes"))
        for count in self.batches:
            within("tokens", count, 0, MOST_TOKENS)
        if self.layers is not None:
            within("layers", self.layers, 1, MOST_LAYERS)
        within("blocks", self.blocks, 1, _MOST_BLOCKS)
        within("data_seed", self.data_seed, 0, 2**63 - 1)
        within("shared_experts", self.shared_experts, 0, MOST_SHARED)
        if self.protocol != "v2":
            self._refuse_v2_features()

    @property
    def dtype_name(self) -> str:
        return _SPELLINGS.get(self.dtype.lower(), self.dtype.lower())

    @property
    def batches(self) -> list[int]:
        """The numbers in `tokens`."""
        return [self.tokens] if isinstance(self.tokens, int) else self.tokens or []

    def _refuse_v2_features(self) -> None:
        for key in _V2_ONLY:
            if value := getattr(self, key):
                raise commsim.InputError(
                    f'`{key}` is {value!r}, which {self.protocol} does not have; use protocol = "v2"'
                )
        if self.shared_ranks and self.shared_experts > 1:
            raise commsim.InputError(
                f"`shared_experts` is {self.shared_experts}, but under {self.protocol} all `shared_ranks` hold "
                'copies of one; make it 1, or use protocol = "v2"'
            )


def _among(key: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise commsim.InputError(f"`{key}` is {value!r}; choose from {', '.join(map(repr, choices))}")
