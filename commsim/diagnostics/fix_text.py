"""The words for a fix once it has been tried."""

from collections.abc import Sequence

from msgspec.structs import replace

from .advice import in_cpp
from .findings import Edit, Finding, Frame, place
from .sources import is_ascend_c, is_cpp

PATCH_TITLE = b"Edits that commsim has tried. Apply them with `git apply`.\n\n"


def tried_fix(finding: Finding, edits: Sequence[Edit], is_as_told: bool) -> str:
    """`is_as_told` says whether the edits stand where the finding's own sentence puts them."""
    if is_as_told:
        return finding.fix
    added = (
        f"add {' '.join(each.insert) if each.insert[0].endswith(';') else '; '.join(each.insert)}".removesuffix(";")
        + f" {'after' if each.after else 'before'} {place(Frame(each.file, each.line))}"
        for each in dict.fromkeys(edits)
        if not each.insert[0].startswith("from ")
    )
    return ", or ".join(filter(None, [", and ".join(added), _otherwise(finding)]))


def without_fix(finding: Finding) -> Finding:
    """Advice that is no edit stays."""
    return replace(finding, fix=_otherwise(finding), edits=())


def untried(finding: Finding) -> Finding:
    def plain(edit: Edit) -> Edit:
        code = tuple(in_cpp(each, is_ascend_c(edit.file)) + ";" for each in edit.insert)
        return replace(edit, insert=code if is_cpp(edit.file) else edit.insert, gap=None)

    return replace(finding, edits=tuple(map(plain, finding.edits)))


def _otherwise(finding: Finding) -> str:
    return next((each.gap.otherwise for each in finding.edits if each.gap and each.gap.otherwise), "")
