"""What `commsim check` runs: several layers on CANN operators, judged against NumPy.

Start reading at `layers.py`. The workload is that of the `moe` program.
"""

from .layers import main, summarize
from .setting import Params, prepare

__all__ = ["Params", "main", "prepare", "summarize"]
