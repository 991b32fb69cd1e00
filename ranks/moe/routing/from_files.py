"""Routing that a file holds, or that is drawn from its counts."""

from pathlib import Path

import commsim

from .counts import Counts, Measured
from .dealing import deal
from .files import is_file_name, read
from .generators import GENERATORS, generate
from .options import Replay, configure, split_options
from .records import Routing, Shape
from .zero_layers import without_dense_layers


def from_files(source: str, shape: Shape, seed: int, folder: Path) -> Routing:
    name, options = split_options(source)
    path = folder / Path(name).expanduser()
    if not is_file_name(name, path):
        raise commsim.InputError(f"`routing` is `{source}`, which is no file and none of {', '.join(GENERATORS)}")
    for_readers = {key: value for key, value in options.items() if key in Replay.__struct_fields__}
    content = read(path, shape, configure(Replay, source, for_readers))
    if isinstance(content, Counts):
        weighted, usage = configure(Measured, source, options).of(content, path, shape)
        return Routing(generate(weighted, shape, seed), f"synthetic, drawn from the counts in {source}", usage)
    recording = without_dense_layers(content, path, shape, configure(Replay, source, options))
    dealt, usage = deal(recording, shape, path)
    return Routing(dealt, f"replayed from {source}", usage)
