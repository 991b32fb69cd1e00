"""The two rewritings of a program's text, on sources made of random pieces."""

import re

from hypothesis import given, settings, strategies as st

from commsim.frontends.cpp.on_demand import Passage
from commsim.frontends.cpp.sides import for_device, for_host

CALLEES = [
    "k",
    ":: k",
    "a :: k < T , ( N > 1 ) >",
    "b < c < 2 > > :: template k < 1 >",
    "table [ i ]",
    "( * p )",
    "s . k",
]
SHAPES = ["1", "n , 0 , stream", "( n >> 1 ) , nullptr , streams [ i ]", "dim3 { 1 , 2 } , f ( a < b ) , 0 , s"]
BEFORE = ["", "if ( a < b )", "x ++ ;", "return", "if ( a ) { } else", "case 1 :"]
DEVICE = [
    "__aicore__ inline int on_device ( int a = ( 1 < 2 ) ) { return a ; }",
    "template < class T , int N = 1 > __aicore__ T on_device ( T ) ;",
    "struct S { __aicore__ S ( ) : on_device { 1 } , b ( 2 ) { } public : int on_host ; } ;",
    "namespace n { __aicore__ bool operator < ( A on_device , A ) { return 1 ; } int on_host ( ) { } }",
    'extern "C" { __simd_vf__ void on_device ( ) { } void on_host ( ) ; }',
    "__global__ __mix__ ( 1 , 2 ) void kernel ( int , M < 1 , 2 > m = { } ) { on_device ( ) ; }",
    'const char * on_host = "<<< __aicore__ }" ; int table [ ] = { 1 , 2 } ;',
]
launches = st.tuples(*map(st.sampled_from, (BEFORE, CALLEES, SHAPES)))
quick = settings(max_examples=100, derandomize=True, deadline=None)


def both_sides(text):
    passages = [Passage("a.asc", text, True, '# 1 "a.asc"\n')]
    return for_host(passages, "a.asc"), for_device(passages)


def spread(text, random):
    return re.sub(r'"<<<.*?"| ', lambda gap: gap[0] if gap[0] != " " else random.choice("  \n"), text)


def lines_of(word, text):
    return [number for number, line in enumerate(text.splitlines()) for _ in re.findall(word, line)]


@quick
@given(st.lists(launches, min_size=1, max_size=3), st.randoms(use_true_random=False))
def test_a_launch_becomes_a_call_and_its_arguments_keep_their_lines(parts, random):
    body = " ".join(f"{before} {callee} <<< {shape} >>> ( on_host ) ;" for before, callee, shape in parts)
    calls = [f"{before}(::commsim::host::configure({shape}),{callee}(on_host));" for before, callee, shape in parts]
    text = spread(f"void f ( ) {{ {body} }}", random)
    for side in both_sides(text):
        assert "".join(side.split()[3:]) == f"voidf(){{{''.join(calls)}}}".replace(" ", "")
        assert lines_of("on_host", side) == lines_of("on_host", "\n" + text)


@quick
@given(st.lists(st.sampled_from(DEVICE), max_size=5), st.randoms(use_true_random=False))
def test_only_the_host_loses_the_devices_functions(declarations, random):
    text = spread(" ".join(declarations), random)
    host, device = both_sides(text)
    assert "on_device" not in host
    assert lines_of("on_host", host) == lines_of("on_host", device) == lines_of("on_host", "\n" + text)
    assert lines_of("on_device", device) == lines_of("on_device", "\n" + text)
    assert host.count(", commsim_argument0, m);") == device.count("commsim_mix") == text.count("kernel")


@quick
@given(st.lists(st.sampled_from(" ".join([*DEVICE, *CALLEES, "<<< >>> using :"]).split()), max_size=30))
def test_any_text_is_left_for_the_compiler_to_refuse(words):
    assert [side.count("\n") for side in both_sides("\n".join(words))] == [max(len(words), 1)] * 2
