import re
import textwrap

import pytest
from kit import ROOT, kinds
from steps import block, get, on, put, run

KERNELS = re.findall(r"(?ms)^```python\n(.*?)^```", (ROOT / "docs/concepts/memory-model.md").read_text())


@pytest.mark.parametrize("source", KERNELS, ids=range(len(KERNELS)))
def test_each_kernel_has_the_verdict_in_its_comment(source):
    def kernel(w):
        data, flag, ub = on(w.data, 1), on(w.flags, 1), block()
        if w.me == 0:
            put(data, 5)
            put(flag, 1)
            return
        names = {"data": data, "flag": flag, "out": w.out, "put": put, "get": lambda word: get(word, ub)}
        exec(f"def reader():\n{textwrap.indent(source, '    ')}\nreader()", names)

    assert set(kinds(run(kernel))) == {"race": {"race"}, "no finding": set()}[source.partition("# ")[2].strip()]
