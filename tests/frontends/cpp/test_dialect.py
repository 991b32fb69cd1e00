"""Overloads on address spaces, and `[aicore]`."""

from pathlib import Path

import numpy as np
from hypothesis import given, settings, strategies as st

import commsim
from commsim import native
from commsim.frontends.cpp.dialect import QUALIFIER, needs_rewriting, rewritten

SOURCE = Path(__file__).with_name("address_spaces.cpp")


def test_a_call_reaches_the_overload_for_its_pointers_and_findings_keep_their_lines():
    kernels = native.load(SOURCE)

    def main(rank):
        out = rank.zeros(12, np.int32)
        rank.launch(kernels.overrun if rank.id else kernels.choose, out)
        return rank.to_host(out).tolist()

    result = commsim.run(main, 2)
    assert result.outputs[0] == [100, 609, 1, 2, 3, 4, 5, 6, 7, 0, 100, 100]
    [finding] = result.findings
    assert finding.kind == "out-of-bounds"
    assert (finding.sites[0].function, finding.sites[0].source) == ("copy", "COPIES(int32_t)")


def test_a_source_without_such_overloads_is_left_alone():
    text = "void f(__gm__ int* a, int n); void f(__ubuf__ int* a); void f(__gm__ int* b, int m) { f(b, x[aicore]); }"
    assert not needs_rewriting([text])
    assert rewritten(text) == QUALIFIER.sub("", text)


WORDS = "template < > ( ) { } [ ] ; , = * & :: : namespace struct typedef using int f T __gm__ __ubuf__ const [aicore]"
HEADS = ["void f(__gm__ int* a) {", "void f(__ubuf__ int*)", "template <typename T>", "\n"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(WORDS.split() + HEADS * 3), max_size=25))
def test_any_text_keeps_its_lines(words):
    text = " ".join(words)
    assert rewritten(text).count("\n") == text.count("\n")
