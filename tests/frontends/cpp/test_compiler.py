"""The user's macros and declarations, beside those of commsim's headers."""

import re

import pytest
from hypothesis import given, settings, strategies as st
from kit import ROOT

import commsim
from commsim import native
from commsim.frontends.cpp.declarations import generated_headers
from commsim.frontends.cpp.on_demand import Passage, undeclared_names

HEADERS = ROOT / "commsim/frontends/cpp/include"
KEYWORDS = {
    "bool", "char", "const", "extern", "if", "inline", "int", "reinterpret_cast", "true", "unsigned", "using", "void",
    "and", "defined", "not", "or", "xor",
}  # fmt: skip
USES_MACROS = """
INLINE int one_() { return 1; }
TILEOP inline int two_() { return 2; }
__simd_vf__ void scope_() { __VEC_SCOPE__ {} }
extern "C" __global__ __aicore__ void kernel_(GM_ADDR tiling_) {
    REGISTER_TILING_DEFAULT(int);
    GET_TILING_DATA(first_, tiling_);
    GET_TILING_DATA_WITH_STRUCT(int, second_, tiling_);
    ASSERT(ASCEND_IS_AIV || ASCEND_IS_AIC || ASCEND_IS_NOT_AIV || ASCEND_IS_NOT_AIC);
    assert(block_idx + BLOCK_SIZE, "two arguments");
    SET_FLAG(MTE2, V, 0);
    WAIT_FLAG(MTE2, V, 0);
    PIPE_BARRIER(ALL);
    WaitFlagDev(0);
    __builtin_memset(&first_, 0, 4);
    __builtin_memcpy(&first_, &second_, 4);
}
"""


def load(folder, text, **options):
    (folder / "kernel.cpp").write_text(text)
    return native.load(folder / "kernel.cpp", **options)


@pytest.mark.parametrize("place", ["defines", "before", "after"])
def test_every_identifier_of_the_headers_can_be_a_macro(tmp_path, place):
    headers = sorted(HEADERS.rglob("*.h"))
    text = "\n".join([*(each.read_text() for each in headers), *generated_headers().values()])
    spelled = {*re.findall(r"\w+", USES_MACROS), "MTE2_V", "PIPE_ALL", "NDEBUG"} - {"MTE2", "V"}
    names = sorted(set(re.findall(r"\b(?!COMMSIM_)[A-Za-z]\w*", text)) - spelled - KEYWORDS)
    assert {"M", "T", "count", "dst", "AscendC", "commsim"} <= set(names)
    macros = "".join(f"#define {name} @\n" for name in names)
    public = [each for each in headers if each.parent.name not in ("ascendc", "commsim")]
    includes = "".join(f'#include "{each.relative_to(HEADERS)}"\n' for each in public)
    start = {"defines": includes, "before": macros + includes, "after": includes + macros}[place]
    defines = dict.fromkeys(names, "@") if place == "defines" else {}
    assert dir(load(tmp_path, start + USES_MACROS, defines=defines)) == ["kernel_"]


def test_macros_with_parameters_and_an_earlier_cassert(tmp_path):
    text = """#include <cassert>
        #define Add(a) (a + 1)
        #include "kernel_operator.h"
        static_assert(Add(1) == 2 && Mul(3) == 6 && __NPU_ARCH__ == 3101);
        extern "C" void kernel() { assert(true, "two arguments"); }"""
    assert dir(load(tmp_path, text, defines={"Mul(a)": "(a * 2)", "__NPU_ARCH__": 3101})) == ["kernel"]


def test_a_source_without_ascend_c_may_take_its_names(tmp_path):
    text = """#if 0
        #include "kernel_operator.h"
        #endif
        int AscendC, g_coreType, ASSERT;
        extern "C" int kernel() { return min(block_idx, BLOCK_SIZE); }"""
    assert dir(load(tmp_path, text)) == ["kernel"]


OWN = """
#include "kernel_operator.h"
struct Early { int min, trap; int max() { return min + trap; } };
constexpr int FIRST = 1 << 2, SECOND = FIRST < 2, BLOCK_SIZE = 7;
enum { C0_SIZE = 3, inc };
namespace { constexpr int dec{9}; }
extern "C" { int block_num[2]; }
template <typename A, typename B> constexpr int min(A, B) { return -1; }
namespace outer::inner { constexpr int CUBE_MATRIX_SIZE = 5; }
namespace outer::inner { template <class A, class B> constexpr int max(A, B) { return -2; } }
namespace alias = outer::inner;
namespace other { constexpr int trap = 4; }
using other::trap;
enum class BufferType : int { MINE };
using ArchType = int;
#define likely(x) 11
using namespace alias;
static_assert(BLOCK_SIZE + C0_SIZE + inc + dec + CUBE_MATRIX_SIZE + trap + likely(0) == 43 && sizeof block_num == 8);
static_assert(min(1, 2) == -1 && max(1, 2) == -2 && ArchType(BufferType::MINE) == 0);
"""
BUILT_IN = """
#include <algorithm>
#include "kernel_operator.h"
using namespace AscendC;
const char* text = "int BLOCK_SIZE; {"; const char* raw = R"x(" int C0_SIZE; { )x"; char brace = '{';
template <int, int, int> struct Three {};
Three<1, BLOCK_SIZE, 1'000> three;
int array[C0_SIZE], copy = CUBE_MATRIX_SIZE;
template <int ROUND = 2> struct Parameter {};
enum class Scoped { inc };
enum { VALUE = MIN(3, 4) };
namespace hidden { constexpr int BLOCK_SIZE = 1; static_assert(BLOCK_SIZE == 1); }
int local(int block_idx) { using namespace std; return min(block_idx, 2); }
int built_in() { return likely(block_idx) + inc + ::block_num; }
BufferType kind();
struct Range { Range(); int min, max; };
Range::Range() : max{1}, min(0) {}
int product = int{2} * BLOCK_SIZE;
void defaults(Range range = {}, int inc = 1);
static_assert(BLOCK_SIZE == 16 && min(1, 2L) == 1 && ROUND(3, 4) == 4);
"""
STANDARD = """
#include <algorithm>
#include <cmath>
#include <ios>
using namespace std;
struct Counter { int dec; };
static_assert(is_same_v<decltype(min(1, 2)), const int&> && is_same_v<decltype(sqrt(2.0)), double>);
auto format = dec;
int size = abs(-BLOCK_SIZE);
"""
ASCEND_STD = """
#include "kernel_operator.h"
using namespace AscendC;
using namespace Std;
int smaller(int max) { return min(max, 2); }
int larger() { return max(1, 2); }
"""


@pytest.mark.parametrize("text", [OWN, BUILT_IN, STANDARD, ASCEND_STD], ids=["own", "built in", "std", "Std"])
def test_a_built_in_name_is_declared_only_where_it_is_missing(tmp_path, text):
    assert dir(load(tmp_path, text + 'extern "C" void kernel() {}')) == ["kernel"]


def test_a_bad_value_in_defines_is_named(tmp_path):
    with pytest.raises(commsim.InputError, match=r"<defines>.*'oops' was not declared"):
        load(tmp_path, "int size = N;", defines={"N": "oops"})


PIECES = ["{", "}", "(", ")", "<", ">", ";", "::", "=", ",", '"', "'", "using", "namespace", "enum", "a", "min", "inc"]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.sampled_from(PIECES)))
def test_any_text_gives_only_names_that_it_has(pieces):
    assert undeclared_names([Passage("kernel.cpp", " ".join(pieces), True)]) <= {"min", "inc"} & set(pieces)
