"""Kernels built from edited sources. The compiler is given a copy of the user's files, so theirs stay as they are."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ...errors import InputError, Refused
from ...waits.changes import EditedFile
from .build_cache import cached
from .build_recipe import contents, digest_of
from .builds import Build, build_in
from .library import edited_builds, opened_builds
from .tools import Killed


def rebuild(files: Sequence[EditedFile], rank: int) -> None:
    """Each rank starts with another build, so that they are made side by side."""
    texts = {each.file: _with_old_numbers(each) for each in files}
    builds = [each for each in opened_builds() if not texts.keys().isdisjoint(each.sources)]
    for number in range(rank, rank + len(builds)):
        build = builds[number % len(builds)]
        edited_builds[build] = _from_copy(build, {path: texts[path] for path in texts if path in build.sources})


def _from_copy(build: Build, texts: dict[str, bytes]) -> Build:
    try:
        edited = _build_copy(build, texts)
    except Killed as error:
        raise Refused(str(error)) from None
    except InputError:
        try:
            _build_copy(build, {})
        except InputError as error:  # so the edits are not to blame
            raise Refused(str(error)) from None
        raise
    if not texts.keys().isdisjoint(edited.sources):
        raise Refused("an edited file is included by its absolute path")
    return edited


def _build_copy(build: Build, texts: dict[str, bytes]) -> Build:
    """A build says what it was made from, so the user's files are read only to compile."""
    made_from = build.path, sorted(build.sources.items()), sorted(build.lookups.found)
    edits = {path: digest_of(text) for path, text in texts.items()}
    return cached(digest_of((made_from, edits)), Build, lambda work: _compile_copy(build, texts, work))


def _compile_copy(build: Build, texts: dict[str, bytes], work: Path) -> Build:
    recipe, paths = build.recipe, [*build.recipe.reachable_files(), *build.sources, *build.lookups.found]
    files = {os.path.realpath(path): contents(path) for path in paths}
    if any(digest_of(files[os.path.realpath(path)]) != digest for path, digest in build.sources.items()):
        raise Refused("a source was changed while the job ran")
    files |= {os.path.realpath(path): text for path, text in texts.items()}
    root = os.path.realpath(work.parent / "copy")
    _copy_folders_and_links(root, [*map(Path, dict.fromkeys((*recipe.include, *paths)))])
    for path, text in files.items():
        Path(root + path).write_bytes(text)
    copied = replace(
        recipe,
        source=root + recipe.source,
        linked=tuple(root + each for each in recipe.linked),
        include=tuple(root + each for each in recipe.include),
        forwards=tuple((name, root * (path in build.sources) + path) for name, path in recipe.forwards),
    )
    return replace(build_in(copied, work), root=root)


def _copy_folders_and_links(root: str, paths: Sequence[Path]) -> None:
    """So that `..` in an `#include` leads where it did."""
    for part in dict.fromkeys(part for path in paths for part in (*reversed(path.parents), path)):
        real = part.resolve()
        os.makedirs(root + str(real if real.is_dir() else real.parent), exist_ok=True)
        if part.is_symlink() and not os.path.lexists(root + str(part)):
            os.symlink(root + str(real), root + str(part))


def _with_old_numbers(edited: EditedFile) -> bytes:
    lines, expected = [], 1
    for text, number in zip(edited.lines, edited.numbers, strict=True):
        lines += [b"#line %d\n" % number] * (number != expected) + [text]
        expected = number + 1
    return b"".join(lines)
