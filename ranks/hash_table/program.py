"""The scenario: each step looks up, exports, imports and trains; and a dictionary judges every result."""

from functools import cache
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from commsim import Rank

from . import reference
from .checkpoints import Entries
from .params import Batch, Plan
from .shards import ShardedTable
from .table import Table, export_entries, import_entries


class Session:
    """A rank's model holds all keys, and the rows of those that it owns or has seen."""

    def __init__(self, rank: Rank, plan: Plan) -> None:
        params = plan.params
        sampled = plan.sampled(rank.id) if params.initializer_mode == "random" else None
        self.shard = Table(rank, plan.bucket_size, params.embedding_dim, sampled, params.constant_value)
        self._table = ShardedTable(self.shard, params.keys) if plan.ranks > 1 else self.shard
        self._rank = rank
        self._plan = plan
        self._own = slice(rank.id, None, plan.ranks)
        self._model = reference.Model(plan.dtype)
        self._moments = self.shard.new_moments(plan.dtype)
        self._sampled = cache(plan.sampled)

    def look_up(self, batch: Batch) -> None:
        rank, rule, dim = self._rank, self._plan.rule, self.shard.layout.dim
        given = batch.looked_up[self._own]
        keys = rank.to_device(given, name="keys")
        found = self._table.lookup_or_insert(keys, len(given), rule, self._plan.params.threads)
        rows = rank.to_host(found, len(given) * dim).reshape(-1, dim)
        meant = [rule.default_key if rule and key == rule.key else key for key in batch.looked_up.tolist()]
        answers = {key: row for key, row in zip(meant[self._own], rows, strict=True) if key is not None}
        places, sampled = self._places(), self._sampled(rank.id)
        self._model.look_up(
            (key for key in meant if key is not None), lambda key: sampled[places[key]] if key in places else None
        )
        for key, row in answers.items():
            if self._model.entries[key].unseen_steps is not None:
                self._check_first_sight(key, row)
        default = np.full(dim, rule.default_value if rule else 0, np.float32)
        expected = [default if key is None else self._model.entries[key].row for key in meant[self._own]]
        self._expect("looked-up rows", rows, expected)
        written_back = [old if new is None else new for old, new in zip(given.tolist(), meant[self._own], strict=True)]
        self._expect("the keys after the lookup", rank.to_host(keys), written_back)

    def export(self, mode: Literal["all", "new"]) -> int:
        (found,) = export_entries([self.shard], mode)
        chosen, places = self._model.export(mode == "new"), self._places()
        keys = sorted((key for key in chosen if self._owner(key) == self._rank.id), key=lambda key: places.get(key, -1))
        self._expect("exported keys", self._rank.to_host(found.keys), keys)
        self._expect("exported counters", self._rank.to_host(found.counters), [chosen[key].counter for key in keys])
        self._expect("exported rows", self._rank.to_host(found.values), [chosen[key].row for key in keys])
        live = sum(self._owner(key) == self._rank.id for key in self._model.entries)
        self._expect("size and unexported", np.array([self.shard.size, self.shard.unexported]), [live, 0])
        return found.count

    def import_(self, batch: Batch) -> None:
        columns: dict[str, NDArray[Any]] = {
            "imported_keys": batch.imported,
            "imported_counters": batch.counters,
            "imported_rows": batch.rows,
        }
        own = [self._rank.to_device(column[self._own], name=name) for name, column in columns.items()]
        entries = Entries(len(batch.imported[self._own]), *own)
        if isinstance(self._table, ShardedTable):
            self._table.import_entries(entries)
        else:
            import_entries([self._table], [entries])
        for key, counter, row in zip(batch.imported.tolist(), batch.counters.tolist(), batch.rows, strict=True):
            self._model.overwrite(key, counter, row)

    def train(self, batch: Batch) -> None:
        keys = self._rank.to_device(batch.trained[self._own], name="trained_keys")
        grads = self._rank.to_device(batch.grads[self._own], name="grads")
        self._table.apply_adamw(keys, len(batch.trained[self._own]), grads, self._moments, self._plan.optimizer)
        self._model.step(zip(batch.trained.tolist(), batch.grads, strict=True), self._plan.optimizer)

    def _owner(self, key: int) -> int:
        return reference.hash_of(key) * self._plan.ranks >> 32

    def _places(self) -> dict[int, int]:
        return reference.places(reference.decode(self._rank.to_host(self.shard.buckets), self.shard.layout.dim))

    def _check_first_sight(self, key: int, row: reference.Row) -> None:
        """Only a key's owner knows its bucket. Others check that its row has come from one that init left there."""
        owner = self._owner(key)
        if not self._model.learn(key, row, self._sampled(owner)) or owner == self._rank.id:
            self._rank.mismatch("new keys", f"key {key} has no bucket of rank {owner}, or not that bucket's row")

    def _expect(self, subject: str, found: NDArray[Any], expected: list[Any]) -> None:
        if len(found) != len(expected):
            self._rank.mismatch(subject, f"there are {len(found)} {subject}, not {len(expected)}")
            return
        wanted = np.array(expected, found.dtype).reshape(found.shape)
        if len(wrong := np.argwhere((found != wanted) & ((found == found) | (wanted == wanted)))):
            at = tuple(wrong[0].tolist())
            self._rank.mismatch(
                subject, f"{len(wrong)} of {subject} are wrong: {list(at)} is {found[at]}, not {wanted[at]}"
            )


def main(rank: Rank, plan: Plan) -> int:
    """Returns how many keys this rank's shard ends with."""
    session = Session(rank, plan)
    for step in range(plan.params.steps):
        batch = plan.batch(step)
        session.look_up(batch)
        session.export(plan.params.export_mode)
        session.import_(batch)
        session.train(batch)
    session.look_up(batch)
    return session.export("all")


def summarize(plan: Plan, outputs: list[int]) -> dict[str, Any]:
    return {
        "keys": sum(outputs),
        "buckets_per_rank": plan.bucket_size,
        "highest_load": round(max(outputs) / plan.bucket_size, 3),
    }
