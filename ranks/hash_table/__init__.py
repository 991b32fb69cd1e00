"""The embedding hash table of hicann/ops-nn on the 950's SIMT unit: its five operators, and sharding over ranks.

`buckets` has the layout and the claiming protocol; `lookup`, `checkpoints` and `adamw` the kernels; `table` and
`shards` the host's side. See docs/ascend-950.md.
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
