"""The hash table's operators, against upstream's worked examples and a dictionary."""

import csv

import numpy as np
import pytest
from commsim.ranks.hash_table import AdamW, Entries, Filter, Moments, Table, TableFull, export_entries, import_entries
from commsim.ranks.hash_table.buckets import FLAGS, SIZE, UNEXPORTED, find, murmur3
from commsim.ranks.hash_table.reference import Model, decode, hash_of, places
from jobs950 import clean, in_threads, ints
from kit import SHARED, needs_shared
from numpy.testing import assert_array_equal

import commsim
from commsim import simt

SAME_HASH = [582234356987038, 817757478762301]


def keys_on(table, keys):
    return table.rank.to_device(np.array(keys, np.int64), name="keys")


def look_up(table, keys, rule=None):
    return table.rank.to_host(table.lookup_or_insert(keys_on(table, keys), len(keys), rule))


def entries_for(table, keys, counters, rows):
    rank = table.rank
    on_device = [rank.to_device(np.array(counters, np.uint64)), rank.to_device(np.array(rows, np.float32))]
    return Entries(len(keys), keys_on(table, keys), *on_device)


def exported(table, mode="all"):
    (found,) = export_entries([table], mode)
    return [table.rank.to_host(each).tolist() for each in (found.keys, found.counters, found.values)]


def train(table, keys, grads, state, how):
    table.apply_adamw(keys_on(table, keys), len(keys), table.rank.to_device(grads), state, how)


def buckets_of(table):
    return decode(table.rank.to_host(table.buckets), table.layout.dim)


def hashes_in_threads(keys):
    def function(keys, out):
        out[simt.threadIdx.x] = murmur3(keys[simt.threadIdx.x])

    return clean([in_threads(function, len(keys), np.array(keys, np.int64), ints(len(keys), np.uint32))])[0][1].tolist()


@needs_shared
def test_the_hash_is_upstreams():
    with open(SHARED / "cases" / "murmur3-keys.csv") as file:
        keys, expected = zip(*((int(row["key"]), int(row["hash"])) for row in csv.DictReader(file)), strict=True)
    assert len(keys) == 50
    assert hashes_in_threads(keys) == list(map(hash_of, keys)) == list(expected)


def test_the_worked_example_of_lookup_export_and_import():
    def main(rank):
        table, steps = Table(rank, 8, 1, sampled=10 + np.arange(8)), []

        def note(output):
            steps.append((output, table.size, table.unexported))

        note([look_up(table, [key]).item() for key in (0, 1, 2, 3, 0)])
        note(exported(table, "new")[:2])
        note(exported(table, "new")[0])
        note(look_up(table, [4]).item())
        for key in (4, 5):
            import_entries([table], [entries_for(table, [key], [9], [[0.5]])])
        note(exported(table)[0])
        return steps, rank.to_host(table.buckets)

    ((steps, raw),) = clean([main])
    assert [hash_of(key) % 8 for key in range(9)] == [4, 4, 4, 3, 6, 7, 1, 3, 7]
    assert steps == [
        ([14, 15, 16, 13, 14], 4, 4),
        ([[3, 0, 1, 2], [1, 2, 1, 1]], 4, 0),
        ([], 4, 0),
        (17, 5, 1),
        ([5, 3, 0, 1, 2, 4], 6, 0),
    ]
    taken, free = raw[:28].tobytes(), raw[32:60].tobytes()
    assert taken == bytes.fromhex("0500000000000000 0900000000000000 01000000 00000005 0000003f")
    assert free == bytes.fromhex("ffffffffffffffff 0000000000000000 00000000 00000000 00003041")


def test_the_worked_example_of_adamw():
    def case(both_flags):
        def main(rank):
            table = Table(rank, 1, 1, constant_value=1)
            look_up(table, [-1])  # upstream never trains this key
            state = Moments(*(rank.to_device(np.float32([each])) for each in (0.1, 0.01, 0.04, 0.9, 0.999)))
            train(table, [-1], np.float32([0.5]), state, AdamW(amsgrad=both_flags, maximize=both_flags))
            return [rank.to_host(each)[0] for each in (state.m, state.v, state.beta1_power)], look_up(
                table, [-1]
            ).item()

        return main

    (plain, weight), (flagged, other_weight) = clean([case(False), case(True)])
    assert_array_equal([*plain, weight], np.float32([0.140000015, 0.0102399969, np.float32(0.9) ** 2, 0.995744467]))
    assert_array_equal([flagged[0], other_weight], np.float32([0.0399999842, 0.998529375]))


@pytest.mark.parametrize(("seed", "schedule"), [(0, "early"), (1, "late"), (2, "random")])
def test_all_operators_agree_with_a_dictionary(seed, schedule):
    """37 keys in 40 buckets, a third of them with one home."""
    dim, dtype = [(3, np.float32), (16, np.float16), (33, np.float32)][seed]
    crowded = [key for key in range(2000) if hash_of(key) % 40 == 39][:12]
    pool = [*SAME_HASH, -1, *crowded, *range(5000, 5022)]

    def main(rank):
        random = np.random.default_rng(seed)
        sampled = random.standard_normal((40, dim), np.float32)
        table, model = Table(rank, 40, dim, sampled), Model(dtype)
        state = table.new_moments(dtype)
        for operator in [*random.permutation(["lookup", "import", "export", "adamw"] * 4), "fill", "export"]:
            distinct = random.permutation(pool)[: random.integers(0, 16)].tolist()
            rows = random.standard_normal((len(distinct), dim), np.float32)
            if operator in ("lookup", "fill"):
                keys = pool * 2 if operator == "fill" else random.choice(pool, random.integers(0, 24)).tolist()
                found, where = look_up(table, keys), places(buckets_of(table))
                model.look_up(keys, lambda key, where=where: sampled[where[key]])
                assert found.tolist() == [model.entries[key].row.tolist() for key in keys]
            elif operator == "import":
                import_entries([table], [entries_for(table, distinct, range(len(distinct)), rows)])
                for counter, key in enumerate(distinct):
                    model.overwrite(key, counter, rows[counter])
            elif operator == "adamw":
                how = AdamW(epsilon=1e-3, amsgrad=bool(random.integers(2)), maximize=bool(random.integers(2)))
                train(table, distinct, rows.astype(dtype), state, how)
                model.step(zip(distinct, rows.astype(dtype), strict=True), how)
            else:
                mode = random.choice(["all", "new"])
                chosen = model.export(mode == "new")
                keys = sorted(chosen, key=places(buckets_of(table)).get)
                expected = [keys, [chosen[k].counter for k in keys], [chosen[k].row.tolist() for k in keys]]
                assert exported(table, mode) == expected
            unexported = sum(not entry.is_exported for entry in model.entries.values())
            assert (table.size, table.unexported) == (len(model.entries), unexported)
        return table.size

    assert clean([main], schedule=schedule, seed=seed) == [37]


def test_either_eviction_bit_hides_a_key_until_a_lookup_revives_it():
    def evict(buckets, bit):
        buckets.field(find(buckets, np.int64(0)), FLAGS, np.int32)[0] |= bit
        simt.asc_atomic_sub(buckets.record + SIZE, 1)
        simt.asc_atomic_sub(buckets.record + UNEXPORTED, 1)

    def case(bit):
        def main(rank):
            table = Table(rank, 8, 1)
            look_up(table, [0, 3])
            rank.launch(simt.asc_vf_call, evict, 1, table.in_kernel, bit)
            before = exported(table)[0]
            look_up(table, [0, 0, 0])
            return before, table.size, exported(table, "new")[0]

        return main

    assert clean([case(0x8), case(0x08000000)]) == [([3], 2, [0])] * 2


def test_filters_and_several_tables():
    def filters(rank):
        table, keys = Table(rank, 8, 2, constant_value=1), rank.to_device(np.int64([5, 6, 5]))
        rows = rank.to_host(table.lookup_or_insert(keys, 3, Filter(5, default_value=9)))
        size = table.size
        table.lookup_or_insert(keys, 3, Filter(5, default_key=7))
        return rows[:, 0].tolist(), size, rank.to_host(keys).tolist(), sorted(exported(table)[0])

    def two_tables(rank):
        tables, keys = [Table(rank, 1024, 1), Table(rank, 700, 2)], [range(300), range(1000, 1200)]
        batches = [entries_for(t, k, k, np.ones((len(k), t.layout.dim))) for t, k in zip(tables, keys, strict=True)]
        import_entries(tables, batches)
        found = [rank.to_host(each.counters).tolist() for each in export_entries(tables)]
        return [list(places(buckets_of(table))) for table in tables] == found, list(map(len, found))

    assert clean([filters, two_tables]) == [([9, 1, 9], 1, [7, 6, 7], [6, 7]), (True, [300, 200])]


def test_what_upstream_passes_over_is_refused():
    def main(rank):
        table, messages = Table(rank, 8, 1), []
        attempts = [
            (TableFull, lambda: look_up(table, list(range(9)))),
            (commsim.InputError, lambda: import_entries([table], [entries_for(table, [7, 7], [0, 0], [[1], [2]])])),
            (
                commsim.InputError,
                lambda: train(table, [7, 7], np.ones(2, np.float32), table.new_moments("f4"), AdamW()),
            ),
            (commsim.InputError, lambda: Table(rank, 8, 0)),
            (commsim.InputError, lambda: Table(rank, 8, 2, sampled=np.ones(15))),
            (commsim.InputError, lambda: rank.launch(lambda: table.record.__setitem__(SIZE, 3)) or exported(table)),
        ]
        for error, attempt in attempts:
            try:
                attempt()
            except error as refusal:
                messages.append(str(refusal))
        return messages

    expected = ["full: 1 of", "key 7 2 times", "key 7 2 times", "`embedding_dim` is 0", "15 values", "5 more keys"]
    assert [words in message for words, message in zip(expected, clean([main])[0], strict=True)] == [True] * 6


def test_the_reference_checks_a_row_that_was_trained_before_it_was_seen():
    first_rows, grad = np.arange(80, dtype=np.float32).reshape(40, 2), np.ones(2, np.float32)

    def trained(first_row):
        model = Model()
        model.look_up([7], lambda key: first_row)
        model.step([(7, grad)], AdamW())
        return model

    rows = [trained(first_rows[3]).entries[7].row, first_rows[3]]
    assert [trained(None).learn(7, row, first_rows) for row in rows] == [True, False]
