"""Mixture-of-experts dispatch and combine, under three protocols. See docs/moe.md.

Start reading at `fused.py`. The other protocols, `symmetric.py` and `v2.py`, are built from the same steps.
"""

from .params import Params
from .plan import prepare
from .program import main
from .summary import summarize

__all__ = ["Params", "main", "prepare", "summarize"]
