"""The name of a raw window's operand, from sources as people write them."""

import pytest
from hypothesis import given, settings, strategies as st

from commsim.diagnostics.findings import Frame, Site
from commsim.diagnostics.operand_names import global_operand

HELPER = """\
template <typename T>
__aicore__ inline void Kernel<T>::Move(LocalTensor<T> row, Pair<int, int> sizes,
                                       GlobalTensor<T>& to, int count = 8)
{
    DataCopy(to[Offset(1, 2)], row, count);
}
"""


def written_through(path, call):
    path.write_text(HELPER + call)
    return global_operand(Site(str(path), 5, 0, 0, "vector", "MTE3", "Move", "", (Frame(str(path), 7),)), True)


@pytest.mark.parametrize(
    ("call", "name"),
    [
        ("Move(row, {1, 2}, inboxGm);", "inboxGm"),
        ("Move(row, Sizes(1, 2), inboxGm_[rank * 8], 8);", "inboxGm_"),
        ("this->Move<float>(rows[i], sizes,\n    windows.Flag(peer, 1));", "windows.Flag(...)"),
        ("Move(row, sizes, (__gm__ float*)state + 8);", "state"),
        ("Move(row, sizes, reinterpret_cast<__gm__ float*>(base));", "base"),
        ("Move(row, sizes, odd ? first : second);", "to"),
        ("MOVE_ROW(inboxGm);", "to"),
    ],
)
def test_a_parameter_is_followed_to_the_caller_where_that_is_plain(tmp_path, call, name):
    assert written_through(tmp_path / "kernel.h", call) == name


def test_any_text_gives_one_of_its_own_names(tmp_path):
    @settings(max_examples=200, derandomize=True, deadline=None)
    @given(st.text("ab.,()[]<>?: \n", max_size=20))
    def check(text):
        name = written_through(tmp_path / f"{len([*tmp_path.iterdir()])}.h", f"Move(a, b, {text}")
        assert name == "to" or name.removesuffix("(...)") in text

    check()
