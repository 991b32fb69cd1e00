"""The embedding hash table of hicann/ops-nn on the 950's SIMT unit: its five operators, and sharding over ranks.

Each step looks up, exports, imports and trains with AdamW. With several ranks, threads send keys to their owners'
windows, and rows back. It has upstream's bucket layout and hash, and differs in these ways:

- Either of upstream's two eviction bits evicts a key for all operators.
- A warp rejoins before the loser of a compare-and-swap waits.
- Duplicate keys in import and AdamW are refused, and so is a table with no columns. Key -1 is a key like any other.
- A full table raises `TableFull`, where upstream drops keys silently.
- Export sizes its output itself, and reads other cores' counts past the cache.
- No launch has more blocks than there are cores.

`buckets` has the layout and the claiming protocol; `lookup`, `checkpoints` and `adamw` the kernels; `table` and
`shards` the host's side.
"""

from .adamw import AdamW, Moments
from .checkpoints import Entries
from .lookup import Filter
from .params import Params, prepare
from .program import main, summarize
from .shards import ShardedTable
from .table import Table, TableFull, export_entries, import_entries

__all__ = [
    "AdamW",
    "Entries",
    "Filter",
    "Moments",
    "Params",
    "ShardedTable",
    "Table",
    "TableFull",
    "export_entries",
    "import_entries",
    "main",
    "prepare",
    "summarize",
]
