"""The `for` loops of a function, as found in its bytecode."""

import dis

from hypothesis import given, settings, strategies as st

from commsim.waits.iterators import for_loops

BLOCKS = st.recursive(
    st.sampled_from([["x = f(x)"], ["x = 93"], ["x.a += y[x]"] * 40, ["x = [y for y in x]"], ["if x: return"]]),
    lambda inner: st.builds(
        lambda head, body, rest: [head, *(f" {line}" for line in body), *rest],
        st.sampled_from(["for x in y:", "for x, y in f(x):", "while x:", "with x:", "if y:"]),
        inner,
        inner,
    ),
    max_leaves=8,
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(BLOCKS)
def test_loops_are_where_dis_has_them(lines):
    names = {}
    exec("def kernel(x, y):\n for z in y:\n  " + "\n  ".join(lines), names)
    code = names["kernel"].__code__
    listed = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    expected = [
        (listed[n - 1].offset, each.offset, each.argval) for n, each in enumerate(listed) if each.opname == "FOR_ITER"
    ]
    assert expected and for_loops(code) == expected
