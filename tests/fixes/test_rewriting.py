"""Whatever the layout of a function, an edit lands next to its statement and changes nothing else.

Each random function notes its statements as they run. With edits in it, the notes must change as the edits say.
"""

import re
import subprocess

from hypothesis import HealthCheck, given, settings, strategies as st

from commsim.diagnostics.findings import Edit
from commsim.fixes.rewriting import edited_files

LAYOUTS = st.sampled_from(["plain", "long", "comment"])
BLOCKS = st.recursive(
    st.lists(st.tuples(LAYOUTS, st.sampled_from(["keep", "before", "after", "remove"])), min_size=1, max_size=2),
    lambda inner: st.lists(
        st.one_of(st.tuples(st.sampled_from(["if", "else", "elif", "for"]), st.booleans(), inner), inner), min_size=1
    ).map(lambda parts: [each for part in parts for each in (part if isinstance(part, list) else [part])]),
    max_leaves=6,
)
PYTHON = {
    "if": "if True:",
    "else": "if False: pass\n@else:",
    "elif": "if False: pass\n@elif 1:",
    "for": "for _ in 'ab':",
}
CPP = {"if": "if (true)", "else": "if (0) {} else", "elif": "if (0) {} else if (1)", "for": "for (int i : {0, 1})"}


def written(block, is_cpp, indent, wanted):
    """The text of a block, and the notes that it makes once it is edited."""
    text, notes = "", []
    for kind, *rest in block:
        if len(rest) == 1:
            number = len(wanted)
            wanted.append(rest[0])
            comment = " // a remark" if is_cpp else "  # a remark"
            gap = f"\n{indent}  " * (kind == "long")
            text += f"{indent}note({gap}{number}){';' * is_cpp}{comment * (kind == 'comment')}\n"
            notes += {"keep": [number], "before": [-1, number], "after": [number, -1], "remove": []}[rest[0]]
            continue
        body, inner = written(rest[1], is_cpp, indent + "    ", wanted)
        head, is_single = (
            (CPP if is_cpp else PYTHON)[kind].replace("@", indent),
            len(rest[1]) == len(rest[1][0]) - 1 == 1,
        )
        if is_cpp and not (is_single and rest[0]):
            head, body = f"{head} {{", f"{body}{indent}}}\n"
        text += f"{indent}{head}\n{body}"
        notes += inner * (2 if kind == "for" else 1)
    return text, notes


def edited(path, text, wanted, end):
    path.write_text(text)
    edits = []
    for call in re.finditer(r"note\(\s*(\d+)", text):
        line, how = text.count("\n", 0, call.start()) + 1, wanted[int(call[1])]
        code = () if how == "remove" else (f"note(-1){end}",)
        edits += [Edit(str(path), line, code, after=how == "after", remove=how == "remove")] * (how != "keep")
    return b"".join(edited_files(edits)[0].lines).decode() if edits else text


def examples(count):
    return settings(max_examples=count, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


def test_python(tmp_path):
    @examples(150)
    @given(BLOCKS)
    def check(block):
        text, expected = written(block, False, "    ", wanted := [])
        notes, path = [], tmp_path / f"{len([*tmp_path.iterdir()])}.py"
        exec(edited(path, f"def function():\n{text}function()", wanted, ""), {"note": notes.append})
        assert notes == expected

    check()


def test_cpp(tmp_path):
    functions, expected, wanted = [], [], []

    @examples(150)
    @given(BLOCKS)
    def add(block):
        text, notes = written(block, True, "    ", wanted)
        functions.append(f"__aicore__ inline void function{len(functions)}()\n{{\n{text}}}\n")
        expected.extend(notes)

    add()
    start = (
        '#include <cstdio>\n#include <initializer_list>\n#define __aicore__\nvoid note(int n) { printf("%d ", n); }\n'
    )
    calls = "".join(f"function{number}();" for number in range(len(functions)))
    program = start + edited(tmp_path / "a.cpp", "".join(functions), wanted, ";") + f"int main() {{ {calls} }}"
    subprocess.run(["g++", "-w", "-xc++", "-", "-o", tmp_path / "a"], input=program.encode(), check=True)
    assert [*map(int, subprocess.check_output(tmp_path / "a").split())] == expected
