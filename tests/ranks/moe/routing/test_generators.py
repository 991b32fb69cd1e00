import json
from pathlib import Path

import numpy as np
import pytest
from commsim.ranks.moe.routing import route
from kit import SHARED, needs_shared

import commsim

NAMES = ["uniform", "skewed", "group-limited", "hot-expert", "empty-ranks"]


def draw(source, **changes):
    shape = {"ranks": 4, "tokens": 500, "experts": 32, "top_k": 4, "layers": None, "seed": 0, "folder": Path()}
    return route(source, **shape | changes)


def load(layer, experts=32):
    return np.bincount(np.concatenate(layer).ravel(), minlength=experts)


@pytest.mark.parametrize("name", NAMES)
def test_routing_is_legal_and_follows_the_seed(name):
    def drawn(seed):
        return [[ids.tolist() for ids in layer] for layer in draw(name, tokens=[0, 9, 0, 9], layers=2, seed=seed)]

    layers = drawn(-1)
    assert [[len(ids) for ids in layer] for layer in layers] == [[0, 9, 0, 9]] * 2
    assert all(len(set(token) & set(range(32))) == 4 for layer in layers for ids in layer for token in ids)
    assert layers[0] != layers[1]
    assert layers[0][1] != layers[0][3]
    assert layers == drawn(-1) != drawn(1)


def test_skew_grows_with_alpha():
    sources = ["uniform", "skewed:alpha=0.5", "skewed", "skewed:alpha=2"]
    hottest = [load(draw(source)[0]).max() / 250 for source in sources]
    assert hottest == sorted(hottest)
    assert hottest[0] < 1.2
    assert hottest[-1] > 7


def test_a_token_stays_within_its_groups():
    [layer] = draw("group-limited:groups=4,chosen=2")
    assert max(len(set(token // 8)) for token in np.concatenate(layer)) == 2
    assert load(layer).min() > 0


@pytest.mark.parametrize(
    ("experts", "top_k", "size", "chosen"), [(32, 8, 4, 4), (12, 5, 2, 3), (12, 7, 2, 4), (11, 3, 11, 1)]
)
def test_the_default_groups_fit_the_shape(experts, top_k, size, chosen):
    [layer] = draw("group-limited", experts=experts, top_k=top_k)
    assert max(len(set(token // size)) for token in np.concatenate(layer)) == chosen


def test_every_token_takes_the_hot_expert():
    assert load(draw("hot-expert:expert=7")[0])[7] == 2000


def test_empty_ranks_send_or_receive_nothing():
    [layer] = draw("empty_ranks:idle=2")
    assert [len(ids) for ids in layer] == [0, 500, 500, 500]
    assert (load(layer).reshape(4, 8).sum(axis=1) > 0).tolist() == [True, True, False, False]


def test_routes_are_dropped_and_special_ids_drawn():
    ids = np.array(draw("uniform:drop=0.25", special_ids=3))
    assert (ids == -1).mean() == pytest.approx(0.25, abs=0.02)
    assert ids.max() == 34


def test_counts_give_each_layer_its_weights(tmp_path):
    (tmp_path / "c.json").write_text(json.dumps({"a": {"0": [6, 3, 1, 0], "1": [0, 0, 0, 5]}, "b": [[1, 0]]}))
    layers = draw("c.json", experts=4, top_k=1, layers=2, folder=tmp_path)
    assert load(layers[0], 4) / 2000 == pytest.approx([0.6, 0.3, 0.1, 0], abs=0.03)
    assert load(layers[1], 4).tolist() == [0, 0, 0, 2000]
    assert "synthetic" in layers.description
    [layer] = draw("c.json:select=b,stretch=true", experts=4, top_k=2, folder=tmp_path)
    assert load(layer, 4).tolist() == [2000, 0, 2000, 0]
    for source, words in [("c.json:select=b", "counts of 2 experts"), ("c.json:select=z", "a/0"), ("c.json", "only 1")]:
        with pytest.raises(commsim.InputError, match=words):
            draw(source, experts=4, top_k=2, folder=tmp_path)


@needs_shared
def test_olmoes_counts_keep_their_order_of_experts():
    path = SHARED / "cases/routing/olmoe_mixtral_expert_counts.json"
    [layer] = draw(f"{path}:select=olmoe/github/7", experts=64, top_k=8)
    assert np.corrcoef(load(layer, 64), json.loads(path.read_text())["olmoe"]["github"]["7"])[0, 1] > 0.95


@pytest.mark.parametrize(
    ("source", "changes", "words"),
    [
        ("skewd", {}, "skewd.*skewed"),
        ("skewed:beta=1", {}, "beta.*alpha"),
        ("skewed:alpha=high", {}, "alpha"),
        ("uniform:drop=2", {}, "drop"),
        ("group-limited:groups=5", {}, "5 equal groups"),
        ("group-limited:groups=16,chosen=1", {}, "`top_k` is 4"),
        ("hot-expert:expert=32", {}, "only 32"),
        ("empty-ranks:idle=4", {}, "idle"),
        ("uniform", {"tokens": [1, 2]}, "4 ranks"),
        ("uniform", {"tokens": 10**9}, "limit"),
    ],
)
def test_refusals(source, changes, words):
    with pytest.raises(commsim.InputError, match=words):
        draw(source, **changes)
