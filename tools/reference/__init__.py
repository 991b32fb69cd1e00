"""The generated pages of docs/reference. `make reference` writes them."""

import inspect
from pathlib import Path

from . import cpp_names, instructions, interfaces, programs

FOLDER = Path(__file__).resolve().parents[2] / "docs" / "reference"
_PAGES = (
    interfaces.command_line,
    interfaces.finding_kinds,
    interfaces.json_output,
    interfaces.python_api,
    interfaces.operators,
    interfaces.saved_run_format,
    interfaces.chips,
    interfaces.registers_and_simt,
    interfaces.libraries,
    programs.scenario_files,
    programs.shipped_programs,
    programs.routing,
    programs.gallery,
    instructions.instructions,
    cpp_names.cpp_names,
)
"""Each gives its page's paragraphs. Its name is the file's, and its docstring the title."""
NOTICE = "This page is generated from the code by `make reference`."


def pages() -> dict[Path, str]:
    return {
        FOLDER / f"{page.__name__.replace('_', '-')}.md": "\n\n".join(
            filter(None, [f"# {inspect.getdoc(page)}", NOTICE, *page()])
        )
        + "\n"
        for page in _PAGES
    }
