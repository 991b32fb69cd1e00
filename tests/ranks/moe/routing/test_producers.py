"""Files as serving engines write them: what is replayed, what is skipped, and what the summary says of it."""

import base64
import json
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
from commsim.ranks.moe.routing import route
from hypothesis import given, settings, strategies as st
from kit import ROOT, SHARED, cli_here, needs_shared

import commsim

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)
seeds = st.integers(0, 2**32)


def load(source, files, **changes):
    """On one rank, so that a layer is one batch."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            if isinstance(content, np.ndarray):
                np.save(Path(folder, name), content)
            else:
                Path(folder, name).write_text(content if isinstance(content, str) else json.dumps(content))
        shape = {"ranks": 1, "tokens": None, "experts": 16, "top_k": 4, "layers": None} | changes
        return route(source, seed=0, folder=Path(folder), **shape)


def refusal(source, files, **changes):
    with pytest.raises(commsim.InputError) as caught:
        load(source, files, **changes)
    return str(caught.value)


def replayed(routing):
    """`[tokens, layers, K]`."""
    return np.stack([np.concatenate(layer) for layer in routing], axis=1).tolist()


def figures(routing):
    usage = routing.usage
    return usage.tokens_used, usage.tokens_skipped, usage.layers_used, usage.layers_skipped


def choices(tokens, layers=2, top_k=4, seed=0):
    return np.random.default_rng(seed).random((tokens, layers, 16)).argsort()[..., :top_k]


class TestUsage:
    def test_tokens_and_layers_that_were_not_asked_for_are_counted(self):
        ids = np.array([[[0, 1], [0, 1], [0, 4]]] * 3 + [[[2, 3]] * 3] * 2)
        routing = load("a.npy", {"a.npy": ids}, tokens=3, layers=2, top_k=2)
        assert figures(routing) == (6, 9, 2, 1)
        assert routing.usage.used == "3 tokens in each of layers 0-1"
        assert re.fullmatch(r"the last 4 tokens .*; layer 2 \(`--set layers=3` uses all\)", routing.usage.skipped)
        assert routing.usage.unused_experts == 11

    def test_layers_keep_their_numbers_and_repeats_are_named(self):
        routing = load("a.csv", {"a.csv": "layer,a\n7,1\n3,2\n"}, top_k=1, layers=5)
        assert routing.usage.used == "1 token in each of layers 3, 7, repeated to make 5 layers"
        assert routing.usage.skipped == "nothing"

    def test_lists_of_counts_that_were_not_used_are_named(self):
        counts = {"a": {"0": [0] * 16, "1": [1] * 5 + [0] * 11, "2": [1] * 4 + [0] * 12, "n": [1, 2]}, "b": [1] * 16}
        routing = load("c.json:select=a", {"c.json": counts})
        assert figures(routing) == (None, None, 1, 4)
        assert re.findall(r"layer ([\w/]+) \(", routing.usage.skipped) == ["b", "a/n", "a/0", "a/2"]
        assert routing.usage.unused_experts == 11

    def test_the_summary_counts_the_skipped_tokens(self, tmp_path):
        page = (ROOT / "docs/how-to/replay-my-models-routing.md").read_text()
        (tmp_path / "log.jsonl").write_text(re.search(r"(?s)`log.jsonl`:\n\n```json\n(.*?)```", page)[1])
        command = re.search(r"commsim (run .*log.jsonl .*)", page)[1].split()
        summary = json.loads(cli_here(*command, "--json", cwd=tmp_path).stdout)["summary"]
        assert (summary["routing_file"]["tokens_skipped"], summary["idle_experts"]) == (4, 12)


PLACEMENT = {"layer_list": [{"layer_id": 0, "device_list": [{"device_id": 0, "device_expert": [*range(16)]}]}]}


class TestPlacementMaps:
    @pytest.mark.parametrize("options", ["", ":stretch=true"])
    @pytest.mark.parametrize(
        "content",
        [PLACEMENT, {"model": PLACEMENT}, PLACEMENT["layer_list"] * 2, {"physical_to_logical_map": [[*range(16)]]}],
    )
    def test_they_are_refused(self, content, options):
        assert "m.json is a placement map" in refusal("m.json" + options, {"m.json": content})

    def test_counts_beside_one_are_used(self):
        content = {"physical_to_logical_map": [[*range(16)]], "logical_count": [[1] * 4 + [0] * 12]}
        assert np.unique(load("m.json", {"m.json": content})).tolist() == [0, 1, 2, 3]


class TestDenseLayers:
    @quick
    @given(seeds, st.integers(2, 8), st.lists(st.booleans(), min_size=1, max_size=6).filter(any))
    def test_they_are_skipped_wherever_they_are(self, seed, top_k, is_routed):
        ids = choices(5, len(is_routed), top_k, seed) * np.array(is_routed)[:, None]
        routing = load("a.npy", {"a.npy": ids.astype(np.uint8)}, top_k=top_k)
        assert replayed(routing) == ids[:, is_routed].tolist()
        assert figures(routing) == (5 * sum(is_routed), 0, sum(is_routed), is_routed.count(False))

    def test_only_zeros_are_a_failed_capture(self):
        assert "capture failed" in refusal("a.npy", {"a.npy": np.zeros((9, 3, 4), np.uint8)})

    def test_one_token_of_zeros_is_named(self):
        ids = choices(5)
        ids[3] = 0
        assert re.search("layer 0, row 3: .* capture missed", refusal("a.npy", {"a.npy": ids}))

    def test_0_is_an_expert_when_k_is_1(self):
        files = {"a.npy": np.array([[[0], [3]], [[0], [0]]])}
        routing = load("a.npy", files, top_k=1)
        assert replayed(routing) == files["a.npy"].tolist()
        assert "layer 0" in routing.usage.note
        assert replayed(load("a.npy:skip_zero_layers=true", files, top_k=1)) == [[[3]], [[0]]]


def bare(ids):
    return base64.b64encode(ids.astype("<i4").tobytes()).decode()


def meta_info(ids):
    return {"meta_info": {"prompt_tokens": 1, "completion_tokens": len(ids), "routed_experts": bare(ids)}}


def usage(*generations):
    return {"usage": {"prompt_tokens": 3, "completion_tokens": sum(len(ids) - 2 for ids in generations)}}


RESPONSES = {
    "batch": lambda a, b: [meta_info(a), meta_info(b)],
    "choices": lambda a, b: {"choices": [meta_info(a), meta_info(b)]},
    "choices and sglext": lambda a, b: {"choices": [meta_info(a), meta_info(b)], "sglext": {"routed_experts": bare(a)}},
    "usage": lambda a, b: {"choices": [{"sgl_ext": {"routed_experts": bare(x)}} for x in (a, b)], **usage(a, b)},
    "in the choice": lambda a, b: {"choices": [{"routed_experts": bare(x)} for x in (a, b)], **usage(a, b)},
    "sglext": lambda a, b: [{"choices": [{}], "sglext": {"routed_experts": bare(x)}, **usage(x)} for x in (a, b)],
}


class TestSglangResponses:
    @settings(quick, max_examples=150)
    @given(seeds, st.sampled_from(list(RESPONSES)), st.integers(1, 8), st.integers(1, 6), st.integers(3, 30))
    def test_the_shape_is_found(self, seed, form, top_k, layers, tokens):
        ids = choices(tokens + 5, layers, top_k, seed)
        routing = load("r.json", {"r.json": RESPONSES[form](ids[:tokens], ids[tokens:])}, top_k=top_k)
        assert replayed(routing) == ids.tolist()

    @pytest.mark.parametrize(("recorded", "top_k"), [(8, 4), (4, 2), (4, 1), (2, 4), (6, 4), (4, 8), (4, 5)])
    def test_another_k_is_refused(self, recorded, top_k):
        message = refusal("r.json", {"r.json": meta_info(choices(32, 6, recorded))}, top_k=top_k)
        assert re.search(rf"meta_info.routed_experts .*(K =|suggest) {recorded}\b", message)

    def test_dense_layers_are_skipped(self):
        ids = choices(32, 4)
        ids[:, :3] = 0
        assert replayed(load("r.json", {"r.json": meta_info(ids)})) == ids[:, 3:].tolist()
        assert "capture failed" in refusal("r.json", {"r.json": meta_info(ids * 0)})

    def test_the_layers_can_be_given_where_the_counts_do_not_tell(self):
        ids = choices(5)
        files = {
            "late.json": {"meta_info": meta_info(ids)["meta_info"] | {"prompt_tokens": 9}},
            "first.json": {"choices": [{}, {}], "sglext": {"routed_experts": bare(ids)}, **usage(ids, ids)},
            "ids.b64": bare(ids),
        }
        for name in files:
            assert "model_layers=N" in refusal(name, files)
            assert replayed(load(f"{name}:model_layers=2", files)) == ids.tolist()
        assert load("first.json:model_layers=2", files).usage.skipped == "choices that have no `routed_experts`: 1"

    def test_a_response_without_routing_names_the_switch(self):
        assert "return_routed_experts" in refusal("r.json", {"r.json": {"meta_info": {"prompt_tokens": 3}}})


def log(passes, first_layer=0, weights=True, runs_on=False):
    """A pass is `[tokens, layers, K]` ids, or the length of a start-up pass."""
    layers, top_k = next((each.shape[1:] for each in passes if not isinstance(each, int)), (1, 4))
    lines, start = [], 0
    for each in passes:
        is_dummy = isinstance(each, int)
        ids = np.repeat(choices(1, layers, top_k, seed=99), each, axis=0) if is_dummy else each
        for layer in range(layers):
            for number, row in enumerate(ids[:, layer].tolist()):
                line = {"layer": first_layer + layer, "token_idx": start * runs_on + number, "topk_ids": row}
                weight = 0.5 if is_dummy else 1 / (3 + len(lines))
                lines.append(json.dumps(line | ({"topk_weights": [weight] * top_k} if weights else {})))
        start += len(ids)
    return {"log.jsonl": "\n".join(lines)}


class TestLogs:
    @quick
    @given(seeds, st.integers(1, 4), st.integers(1, 3), st.permutations([40, 8, 2, 1, (0, 9), (9, 10), (10, 14)]))
    def test_startup_passes_of_any_length_and_place_are_skipped(self, seed, top_k, layers, order):
        ids = choices(14, layers, top_k, seed)
        passes = [each if isinstance(each, int) else ids[slice(*each)] for each in order]
        routing = load("log.jsonl", log(passes, first_layer=3), top_k=top_k)
        assert replayed(routing) == np.concatenate([each for each in passes if not isinstance(each, int)]).tolist()
        assert figures(routing) == (14 * layers, 51 * layers, layers, 0)

    @pytest.mark.parametrize("form", [{"weights": False}, {"runs_on": True}])
    def test_they_are_found_without_weights_or_without_passes(self, form):
        ids = choices(12)
        assert replayed(load("log.jsonl", log([16, 2, ids[:6], 8, ids[6:]], **form))) == ids.tolist()

    def test_they_are_found_in_appended_logs_whose_numbers_run_on(self):
        text = log([16, choices(6)], runs_on=True)["log.jsonl"]
        assert replayed(load("log.jsonl", {"log.jsonl": f"{text}\n{text}"})) == choices(6).tolist() * 2

    def test_an_option_keeps_them(self):
        routing = load("log.jsonl:keep_startup=true", log([8, choices(3, 1)]))
        assert figures(routing) == (11, 0, 1, 0)
        assert "8 start-up tokens in rows 1-8" in routing.usage.note

    def test_a_log_of_nothing_else_is_refused(self):
        assert re.search("only start-up passes.*keep_startup", refusal("log.jsonl", log([8, 4])))

    def test_too_few_real_tokens_name_the_skipped_ones(self):
        assert "40 start-up tokens" in refusal("log.jsonl", log([40, choices(3, 1)]), tokens=8)

    @pytest.mark.parametrize("weights", [True, False])
    def test_hot_experts_are_kept(self, weights):
        same = np.tile([5, 1, 2, 3], (16, 1, 1))
        hot_layer = np.concatenate([same, choices(16, 1)], axis=1)
        mostly_0 = np.array([0] * 15 + [7]).reshape(-1, 1, 1)
        for passes in [same, same], [hot_layer, hot_layer], [mostly_0, mostly_0 * 0, mostly_0]:
            routing = load("log.jsonl", log(passes, weights=weights), top_k=passes[0].shape[2])
            assert replayed(routing) == np.concatenate(passes).tolist()

    def test_a_hot_pass_is_told_from_a_startup_pass_by_its_weights(self):
        hot = np.repeat(choices(1, 1, seed=99), 16, axis=0)
        routing = load("log.jsonl", log([16, hot]))
        assert figures(routing) == (16, 16, 1, 0)
        assert "same ids" in routing.usage.note


def count_table(counts, header="layer_id,expert_id,count", row="{0},{1},{2}"):
    return "\n".join([header, *(row.format(*key, count) for key, count in counts.items())])


class TestCountTables:
    @quick
    @given(
        st.lists(st.dictionaries(st.tuples(st.integers(8, 11), st.integers(0, 15)), st.integers(1, 9999)), max_size=3),
        st.sampled_from([(), ("Counts;;\nCount;Layer;Expert ID", "{2};{0};{1}"), ("layer expert count", "{} {} {}")]),
    )
    def test_files_sum_to_the_same_counts_in_json(self, ranks, form):
        ranks = [*ranks, {(9, 3): 5}]
        sums = {layer: [0] * 16 for layer in sorted({layer for counts in ranks for layer, _ in counts})}
        for counts in ranks:
            for (layer, expert), count in counts.items():
                sums[layer][expert] += count
        files = {f"rank{n}.csv": count_table(counts, *form) for n, counts in enumerate(ranks)} | {"sums.json": sums}
        drawn = [replayed(load(name, files, top_k=1, tokens=50, layers=4)) for name in ("rank*.csv", "sums.json")]
        assert drawn[0] == drawn[1]

    def test_three_columns_are_not_three_ids(self):
        routing = load("c.csv", {"c.csv": count_table({(3, 0): 7, (3, 1): 8, (3, 2): 9})}, top_k=3)
        assert np.unique(routing).tolist() == [0, 1, 2]
        assert (routing.usage.used, routing.usage.unused_experts) == ("no tokens, only the counts of layer 3", 13)

    def test_one_ranks_file_names_the_others(self):
        files = {f"e_rank{n}_timestamp1.{n}.csv": count_table({(0, n): 1}) for n in range(2)}
        assert "`e_rank*.csv`" in load("e_rank0_timestamp1.0.csv", files, top_k=1).usage.note
        assert load("e_rank*.csv", files, top_k=1).usage.note is None

    @pytest.mark.parametrize(
        ("row", "words"),
        [
            ("3,16,5", "expert 16.*stretch"),
            ("3,1,-5", "row 3: -5 is no count"),
            ("3,1", "row 3 is ragged"),
            ("3,1,24,990", "row 3 is ragged"),
            ("3,1,1.000", "row 3: .*thousands"),
            ("3,x,1", "row 3: `x`"),
        ],
    )
    def test_damage_is_named(self, row, words):
        assert re.search(f"c.csv.*{words}", refusal("c.csv", {"c.csv": count_table({(3, 0): 7}) + "\n" + row}))


class TestPatterns:
    def test_tokens_are_joined_in_the_order_of_the_numbers(self):
        ids = choices(6)
        routing = load("[a]*.npy", {"[a]10.npy": ids[4:], "[a]9.npy": ids[:4]})
        assert replayed(routing) == ids.tolist()
        assert "2 files" in routing.usage.used

    @pytest.mark.parametrize(
        ("files", "words"),
        [
            ({}, "no file matches"),
            ({"a.csv": "0,1,2,3", "b.csv": count_table({(0, 0): 1})}, "different kinds: a.csv .* b.csv"),
            ({"a.csv": "0,1,2,3", "b.md": ""}, "b.md.* no routing file"),
            ({"a.csv": "0,1,2,3", "b.csv": "rank,a,b,c,d\n0,0,1,2,3"}, "b.csv gives ranks"),
            ({"a.npy": choices(2, 2), "b.npy": choices(2, 3)}, "layers 0-2, but .* layers 0-1"),
            ({"a.json": {"0": [1] * 16}, "b.json": {"0": [1] * 8}}, "b.json, 0 has counts of 8"),
        ],
    )
    def test_files_that_do_not_belong_together_are_refused(self, files, words):
        assert re.search(words, refusal("*", files))


@needs_shared
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("expert_map.json:stretch=true", None),
        ("expert_distribution_rank*.csv", [None, None, 1, 1, 8]),
        ("sglang_response.json", [64, 0, 2, 0, 0]),
        ("vllm_dense_layers.npy", [64, 0, 2, 3, 0]),
        ("moe_routes.jsonl", [32, 48, 1, 0, 0]),
    ],
)
def test_the_producers_samples(name, expected):
    done = cli_here("run", "moe-small", "--set", f"routing={SHARED}/cases/routing/formats/{name}", "--json")
    if expected is None:
        assert (done.returncode, "placement map" in done.stdout + done.stderr) == (2, True)
    else:
        used = json.loads(done.stdout)["summary"]["routing_file"]
        keys = ["tokens_used", "tokens_skipped", "layers_used", "layers_skipped", "unused_experts"]
        assert [used[key] for key in keys] == expected
