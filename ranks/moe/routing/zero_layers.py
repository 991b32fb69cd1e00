"""Layers in which every id is 0.

vLLM and SGLang capture into a buffer of zeros that has a place for every layer of the model. A dense layer never writes
its place, and a capture that failed writes none. With K = 1, such a layer may also be real routing to expert 0.

So these layers are skipped, and a file of only zeros is refused. With K = 1 they are replayed with a note, unless you
add `:skip_zero_layers=true`.
"""

from dataclasses import replace
from pathlib import Path

import commsim

from .options import Replay
from .records import Recording, Shape
from .usage import listed


def without_dense_layers(recording: Recording, path: Path, shape: Shape, options: Replay) -> Recording:
    zeros = [name for name, layer in recording.layers.items() if layer.ids.size and not layer.ids.any()]
    if not zeros:
        return recording
    if shape.top_k == 1 and not options.skip_zero_layers:
        note = (
            f"every id in {listed('layer', zeros)} is 0, which was read as expert 0, since `top_k` is 1; a dense layer "
            "or a failed capture looks the same, and `:skip_zero_layers=true` skips it"
        )
        return replace(recording, notes=(*recording.notes, note))
    if len(zeros) == len(recording.layers):
        raise commsim.InputError(
            f"every id in {path} is 0, so the capture failed: the engine never wrote the routing, as happens in some "
            "releases of vllm-ascend; capture it again with a release that supports this for your model"
        )
    return replace(
        recording,
        layers={name: layer for name, layer in recording.layers.items() if name not in zeros},
        skipped=(*recording.skipped, f"dense {listed('layer', zeros)} (every id is 0)"),
        layers_skipped=recording.layers_skipped + len(zeros),
    )
