"""Every routing file gives the same batches, and every damaged one a message that leads to the damage."""

import base64
import io
import json

import numpy as np
import pytest
from commsim.ranks.moe.routing import route
from kit import SHARED, needs_shared

import commsim

TOKENS = [[0, 1], [7, 2], [3, -1], [5, 4], [-1, -1], [6, 0]]
DEALT = [[TOKENS[:3], TOKENS[3:]]]
CLEAN = "".join(f"{a},{b}\n" for a, b in TOKENS)


@pytest.fixture
def load(tmp_path):
    def load(name, content=None, **changes):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        shape = {"ranks": 2, "tokens": None, "experts": 8, "top_k": 2, "layers": None} | changes
        layers = route(name, seed=0, folder=tmp_path, **shape)
        assert all(ids.dtype == np.int32 and ids.shape[1] == shape["top_k"] for layer in layers for ids in layer)
        return [[ids.tolist() for ids in layer] for layer in layers]

    return load


def npy(array, dtype=np.int16):
    data = io.BytesIO()
    np.save(data, np.array(array, dtype))
    return data.getvalue()


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def response(*arrays):
    return {"choices": [{"routed_experts": base64.b64encode(npy(array)).decode()} for array in arrays]}


def numbered(header, template):
    return (
        header + "\n" + "".join(template.format(n=n, rank=n // 3, a=a, b=b) + "\n" for n, (a, b) in enumerate(TOKENS))
    )


BY_LAYER = np.array(TOKENS)[:, None]
FORMS = {
    "clean.csv": CLEAN,
    "spreadsheet.csv": "\ufeffRouting, layer 3;\r\n;\r\nFirst;Second\r\n"
    + CLEAN.replace(",", ";").replace("\n", "\r\n;\r\n"),
    "title-only.csv": "Routing of 2 ranks,\n" + CLEAN,
    "old-mac.csv": CLEAN.replace("\n", "\r"),
    "gbk.csv": ("专家一,专家二\n" + CLEAN).encode("gbk"),
    "quoted.csv": numbered('"a","b"', '"{a}", "{b}",'),
    "decimal.csv": numbered("a;b", "{a},0;{b},00"),
    "savetxt.txt": numbered("# a b", "{a:.18e} {b:.18e}"),
    "savetxt-rank.txt": numbered("# rank a b", "{rank} {a} {b}"),
    "tabs.tsv": numbered("Token\ta\tb\tweight_0", "{n}\t{a}\t{b}\t0.5"),
    "pandas.csv": numbered(",0,1", "{n},{a},{b}"),
    "margin.csv": numbered(",a,b", ",{a},{b}"),
    "rank-last.csv": numbered("a,b, RANK ", "{a},{b},{rank}"),
    "rank-numbers.csv": numbered("Rank,1,2", "{rank},{a},{b}"),
    "merged-header.csv": numbered("Rank,Experts,", "{rank},{a},{b}"),
    "only-rank-named.csv": numbered("rank,,", "{rank},{a},{b}"),
    "any-names.csv": numbered("rank,Score 1,Score 2", "{rank},{a},{b}"),
    "flat.npy": npy(TOKENS),
    "big-endian.npy": npy(BY_LAYER, ">i8"),
    "encoded.b64": base64.encodebytes(npy(BY_LAYER)),
    "whole.bin": np.array(TOKENS, "<i4").tobytes(),
    "array.json": json.dumps(TOKENS),
    "response.json": json.dumps(response(BY_LAYER[:2], BY_LAYER[2:]), indent=1),
    "responses.jsonl": lines([response(BY_LAYER[:5]), response(BY_LAYER[5:])]),
    "older.json": json.dumps(
        {"prompt_routed_experts": BY_LAYER[:4].tolist(), "choices": [{"routed_experts": BY_LAYER[4:].tolist()}]}
    ),
    "shuffled.jsonl": lines(
        [{"type": "meta"}, *({"layer": 3, "token_idx": n, "topk_ids": TOKENS[n]} for n in (5, 0, 2, 1, 4, 3))]
    ),
    "batches.jsonl": lines(
        {"token_idx": n % 4, "topk_ids": ids, "topk_weights": [2, np.nan]} for n, ids in enumerate(TOKENS)
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_clean_files_batches(load, name):
    assert load(name, FORMS[name]) == DEALT


def test_tokens_are_dealt_in_order(load):
    assert load("a.csv", CLEAN, tokens=2) == [[TOKENS[:2], TOKENS[2:4]]]
    assert load("a.csv", ranks=3, tokens=[1, 0, 4]) == [[TOKENS[:1], [], TOKENS[1:5]]]
    assert load("a.csv", ranks=4) == [[TOKENS[:2], TOKENS[2:4], TOKENS[4:5], TOKENS[5:]]]


def test_a_rank_column_decides(load):
    assert load("a.csv", "rank,a,b\n2,0,1\n0,2,3\n2,4,5\n", ranks=3) == [[[[2, 3]], [], [[0, 1], [4, 5]]]]
    assert load("a.csv", ranks=3, tokens=[1, 0, 1]) == [[[[2, 3]], [], [[0, 1]]]]


def test_layers_are_replayed_in_turn(load):
    first, second = [[[0, 1]], [[2, 3]]], [[[4, 5]], [[6, 7]]]
    assert load("a.npy", npy([[[0, 1], [4, 5]], [[2, 3], [6, 7]]])) == [first, second]
    assert load("a.npy", layers=1) == [first]
    assert load("a.npy", layers=3) == [first, second, first]
    assert load("a.csv", "layer,a,b\n10,4,5\n9,0,1\n9,2,3\n10,6,7\n") == [first, second]


def test_255_is_an_expert_in_uint8(load):
    assert load("a.npy", npy([[255, 0], [1, 255]], np.uint8), experts=256) == [[[[255, 0]], [[1, 255]]]]


def test_special_ids_follow_the_experts(load):
    assert load("a.csv", "8,9\n", ranks=1, special_ids=2) == [[[[8, 9]]]]


@pytest.mark.parametrize("name", ["expert_ids_rank_0.bin", "expert_ids_rank_{rank}.bin", "expert_ids_rank_*.bin", "."])
def test_each_rank_has_its_own_bin_file(load, tmp_path, name):
    for rank, tokens in enumerate([TOKENS[:1], TOKENS[1:]]):
        np.array(tokens, "<i4").tofile(tmp_path / f"expert_ids_rank_{rank}.bin")
    assert load(name) == [[TOKENS[:1], TOKENS[1:]]]
    for ranks, culprit in [(1, "rank_1.bin"), (3, "rank_2.bin")]:
        with pytest.raises(commsim.InputError, match=culprit):
            load(name, ranks=ranks)


@needs_shared
def test_a_golden_folder_routes_as_upstream_counted():
    folder = SHARED / "cases/pypto-golden"
    [layer] = route(
        "combine_w4_b8_h256_e16_k4", ranks=4, tokens=8, experts=16, top_k=4, layers=1, seed=0, folder=folder
    )
    assert np.bincount(np.ravel(layer) // 4).tolist() == [29, 45, 26, 28]


DAMAGED = [
    ("past.csv", "a,b\n\n0,1\n2,8\n", {}, ["row 4", "id 8"]),
    ("negative.csv", "0,1\n2,-2\n", {}, ["row 2", "id -2"]),
    ("huge.csv", "0,1\n2,1e30\n", {}, ["row 2", "id 1000"]),
    ("unused.csv", "0,1\n0,1\n9,1\n", {"tokens": 1}, ["row 3", "id 9"]),
    ("twice.csv", "0,1\n5,5\n", {}, ["row 2", "id 5 is repeated"]),
    ("short.csv", "0,1\n4\n", {}, ["row 2", "ragged", "[4]"]),
    ("long.csv", "0,1\n4,5,6\n", {}, ["row 2", "ragged", "4, 5, 6"]),
    ("short-first.csv", "rank,a,b\n0,4\n1,2,3\n", {}, ["row 2", "ragged"]),
    ("hole.csv", "0,1,2\n4,,6\n", {"top_k": 3}, ["row 2", "empty"]),
    ("typo.csv", "1,x\n2,3\n", {}, ["row 1", "`x`"]),
    ("typo-and-short.csv", "rank,a,b\n0,x\n1,2,3\n", {}, ["row 2", "ragged", "0, x"]),
    ("rank-is-no-id.csv", "rank,experts\n0,1,2\n", {"top_k": 3}, ["row 2", "[1, 2]"]),
    ("unnamed-id.csv", "rank\n0,1,2,3\n", {}, ["row 2", "[1, 2, 3]"]),
    ("named-layer.csv", "Layer,b\n0,1\n", {}, ["row 2", "`Layer`", "rename"]),
    ("typo-in-rank.csv", "rank,a,b\nNaN,0,1\n1,2,3\n", {}, ["row 2", "`NaN`"]),
    ("no-rank.csv", "rank,a,b\n,0,1\n1,2,3\n", {}, ["row 2", "empty"]),
    ("formula.csv", "0,1\n#N/A,2\n", {}, ["row 2", "`#N/A`"]),
    ("fraction.csv", "1,2.5\n", {}, ["row 1", "`2.5`"]),
    ("wide.csv", "0,1,2\n", {}, ["row 1", "3 ids", "`top_k` is 2", "`rank`"]),
    ("few.csv", CLEAN, {"tokens": 4}, ["6 rows", "asks for 8"]),
    ("few-ranked.csv", "rank,a,b\n0,1,2\n", {"tokens": 1}, ["0 rows for rank 1"]),
    ("rank.csv", "rank,a,b\n2,1,2\n", {}, ["row 2", "no rank 2"]),
    ("empty.csv", "a,b\n", {}, ["no row"]),
    ("utf16.csv", CLEAN.encode("utf-16"), {}, ["UTF-8"]),
    ("byte.npy", npy([[[0, 1]], [[255, 1]]], np.uint8), {}, ["layer 0, row 1", "id 255"]),
    ("wrapped.npy", npy([[2**32, 1]], np.int64), {}, ["row 0", "4294967296"]),
    ("wide.npy", npy([[0, 1, 2]]), {}, ["row 0", "3 ids"]),
    ("float.npy", npy(TOKENS, np.float32), {}, ["float32"]),
    ("pickled.npy", npy([None], object), {}, ["no .npy array"]),
    ("cut.npy", npy(TOKENS)[:-3], {}, ["no .npy array"]),
    ("none.npy", npy(np.zeros((0, 3, 2))), {}, ["no tokens"]),
    ("cut.bin", bytes(20), {}, ["20 bytes", "row 2"]),
    ("cut.jsonl", '{"topk_ids": [0, 1]}\n{"topk_ids": [0', {}, ["row 2"]),
    ("key.jsonl", '{"topk_ids": [0, 1]}\n{"ids": [0, 1]}', {}, ["row 2", "topk_ids"]),
    ("ragged.jsonl", '{"type": "meta"}\n{"topk_ids": [0, 1]}\n{"topk_ids": [5]}', {}, ["row 3", "[5]"]),
    ("ragged.json", "[[0, 1], [5]]", {}, ["row 1", "[5]"]),
    ("off.json", '{"choices": [{"text": "hi"}]}', {}, ["--enable-return-routed-experts"]),
    ("second.json", json.dumps(response([[[0, 1]]], [[[0, 1]], [[9, 1]]])), {}, ["choices[1]", "row 1", "id 9"]),
    ("other.json", '{"model": "x"}', {}, ["no routing"]),
    ("absent.csv", None, {}, ["No such file"]),
    ("book.xlsx", "PK", {}, [".csv"]),
]


@pytest.mark.parametrize(("name", "content", "changes", "words"), DAMAGED, ids=[case[0] for case in DAMAGED])
def test_damage_is_named(load, name, content, changes, words):
    with pytest.raises(commsim.InputError) as refusal:
        load(name, content, **changes)
    assert [word for word in [name, *words] if word not in str(refusal.value)] == []


def test_a_file_past_the_limit_is_refused_unread(load, tmp_path):
    with open(tmp_path / "large.csv", "wb") as file:
        file.truncate(1 << 32)
    with pytest.raises(commsim.InputError, match="limit of 256 MiB"):
        load("large.csv")


class TestSglang:
    @pytest.fixture
    def save(self, tmp_path):
        torch = pytest.importorskip("torch")

        def save(name, *passes, **more):
            records = []
            for number, rank, tokens in passes:
                ids = torch.full((2, len(tokens), 8), -1, dtype=torch.int32)  # layer 0 is dense
                ids[1, :, :2] = torch.tensor(tokens)
                records.append({"forward_pass_id": number, "rank": rank, "topk_ids_of_layer": ids})
            tensors = {key: torch.tensor(value) if isinstance(value, list) else value for key, value in more.items()}
            torch.save({"records": records, **tensors}, tmp_path / name)

        return save

    def test_passes_are_replayed_in_turn_on_their_ranks(self, load, save):
        save("r_0.pt", (8, 0, TOKENS[:1]), (7, 0, TOKENS[:3]))
        save("r_1.pt", (7, 1, TOKENS[3:]))
        assert load("r_*.pt") == [*DEALT, [TOKENS[:1], []]]
        assert load("r_1.pt", tokens=1) == [[TOKENS[3:4], TOKENS[4:5]]]
        for top_k in (1, 3):
            with pytest.raises(commsim.InputError, match=f"2 ids.*`top_k` is {top_k}"):
                load("r_0.pt", top_k=top_k)

    def test_replicas_become_their_experts(self, load, save):
        save("r.pt", (0, 0, [[8, 1], [0, -1]]), last_physical_to_logical_map=[[0] * 9, [*range(8), 5]])
        assert load("r.pt", ranks=1) == [[[[5, 1], [0, -1]]]]

    def test_counts_seed_synthetic_routing(self, load, save):
        save("r.pt", logical_count=[[[0] * 8, [0, 9, 0, 0, 0, 0, 0, 0]], [[0] * 8, [0, 0, 0, 0, 0, 0, 4, 0]]])
        assert np.sort(load("r.pt", tokens=1)).tolist() == [[[[1, 6]], [[1, 6]]]]

    def test_dense_layers_are_named_and_modes_are_not_mixed(self, load, save, tmp_path):
        save("r_0.pt", (7, 0, TOKENS))
        usage = route("r_*", ranks=1, tokens=None, experts=8, top_k=2, layers=None, seed=0, folder=tmp_path).usage
        assert usage.used == "6 tokens in layer 1 of pass 7"
        assert usage.skipped.startswith("dense layer 0 of pass 7")
        save("r_1.pt", logical_count=[[[1] * 8]])
        with pytest.raises(commsim.InputError, match="different kinds"):
            load("r_*.pt")

    def test_objects_are_never_unpickled(self, load, save):
        save("r.pt", (0, 0, TOKENS), extra=io.BytesIO())
        with pytest.raises(commsim.InputError, match=r"r\.pt .* never unpickles"):
            load("r.pt")
