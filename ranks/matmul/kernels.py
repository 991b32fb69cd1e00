"""The two matmul kernels, which overlap loading, multiplying and copying out through ping-pong buffers."""

from commsim import Pointer, cce
from commsim.cce import EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID7, PIPE_FIX, PIPE_M, PIPE_MTE1, PIPE_MTE2

from .outputs import Output, copy_out
from .pingpong import PingPong, follow
from .problem import ITEM_FLOATS, L0_FLOATS, L1_FLOATS, SIDE, Item, Matmul, cut, up
from .tiles import Buffers, feed_a, feed_b, load_a, load_b, multiply


def matmul(problem: Matmul, buffers: Buffers, a: Pointer, b: Pointer, output: Output) -> None:
    """This cube core's share of `problem`. On return its pipes are idle and its buffers can be used again."""
    (SplitN if problem.kernel == "split-n" else SplitK)(problem, buffers, b, output).run(a)


class Pipeline:
    """GM to L1 on MTE2, L1 to L0A and L0B on MTE1, into L0C on M, and out on FIX."""

    def __init__(self, problem: Matmul, buffers: Buffers, b: Pointer, output: Output) -> None:
        self.problem, self.buffers, self.b, self.output = problem, buffers, b, output
        self.l1 = PingPong(PIPE_MTE2, PIPE_MTE1, (EVENT_ID3, EVENT_ID2))
        self.l0 = PingPong(PIPE_MTE1, PIPE_M, (EVENT_ID3, EVENT_ID2))
        self.l0c = PingPong(PIPE_M, PIPE_FIX, (EVENT_ID1, EVENT_ID0))
        # C's transpose is B's transpose times A's, so with `trans_c` the two swap buffers.
        self.l0_of_a, self.l0_of_b = (buffers.l0b, buffers.l0a) if problem.trans_c else (buffers.l0a, buffers.l0b)
        self.tile_floats = problem.tile_k * problem.tile_n

    def run(self, a: Pointer) -> None:
        self.place_a(a)
        for item in self.problem.items(cce.get_block_idx(), cce.get_block_num()):
            self.compute(item)
        self.output.close()
        for halves in (self.l1, self.l0, self.l0c):
            halves.drain()
        cce.pipe_barrier(cce.PIPE_ALL)

    def place_a(self, a: Pointer) -> None:
        load_a(self.problem, self.buffers.l1_a, a)
        follow(PIPE_MTE2, PIPE_MTE1, EVENT_ID7)  # A is in L1 for good

    def compute(self, item: Item) -> None:
        raise NotImplementedError


class SplitN(Pipeline):
    """For a small A, which stays in L0. An item is cut by columns and matrices, and each round is copied out."""

    def place_a(self, a: Pointer) -> None:
        """The first round's "filled" event covers this move too, since both are on MTE1."""
        super().place_a(a)
        feed_a(self.problem, self.l0_of_a, self.buffers.l1_a, range(self.problem.m), range(self.problem.k))

    def compute(self, item: Item) -> None:
        problem = self.problem
        tiles = self.buffers.l1_b + self.l1.half * L1_FLOATS // 2
        with self.l1.filling():
            load_b(problem, tiles, self.b, item, range(problem.k))
        width = min(_part(L0_FLOATS // problem.tile_k, problem.tile_n), up(problem.n), problem.tile_n)
        place = None
        with self.l1.reading():
            for matrices in cut(len(item.matrices), L0_FLOATS // (problem.tile_k * width)):
                for columns in cut(len(item.columns), width):
                    c = self._round(tiles + matrices.start * self.tile_floats, len(matrices), columns)
                    place = place or self.output.claim(item)
                    corner = (columns.start, 0) if problem.trans_c else (0, columns.start)
                    with self.l0c.reading():
                        copy_out(problem, place.at(matrices.start, *corner), c, len(matrices), problem.m, len(columns))
        self.output.publish()

    def _round(self, tiles: Pointer, matrices: int, columns: range) -> Pointer:
        problem, width = self.problem, up(len(columns))
        b, c = self.l0_of_b + self.l0.half * L0_FLOATS, self.buffers.l0c + self.l0c.half * ITEM_FLOATS
        b_floats, c_floats = up(problem.k) * width, up(problem.m) * width
        with self.l0.filling():
            for t in range(matrices):
                feed_b(problem, b + t * b_floats, tiles + t * self.tile_floats, columns, range(problem.k))
        with self.l0.reading(), self.l0c.filling():
            for t in range(matrices):
                product, factor = c + t * c_floats, b + t * b_floats
                multiply(problem, product, self.l0_of_a, factor, problem.m, problem.k, len(columns), True)
        return c


class SplitK(Pipeline):
    """For a large A. An item is cut by depth, accumulates in L0C, and is copied out once."""

    def compute(self, item: Item) -> None:
        problem, c = self.problem, self.buffers.l0c + self.l0c.half * ITEM_FLOATS
        widest = max(up(len(item.rows)), len(item.matrices) * up(len(item.columns)))
        thickness = _part(L0_FLOATS // widest, problem.tile_k)
        with self.l0c.filling():
            for depths in cut(problem.k, problem.tile_k):
                tiles = self._tiles(depths)
                with self.l1.filling():
                    if item.rows.start == 0:  # the later row tiles find B still there
                        load_b(problem, tiles, self.b, item, depths)
                with self.l1.reading():
                    for part in cut(len(depths), thickness):
                        self._round(item, c, tiles, depths, part)
        place = self.output.claim(item)
        with self.l0c.reading():
            copy_out(problem, place, c, len(item.matrices), len(item.rows), len(item.columns))
        self.output.publish()

    def _tiles(self, depths: range) -> Pointer:
        """One depth tile alternates between the halves. Several each have a place of their own."""
        problem = self.problem
        if problem.k <= problem.tile_k:
            return self.buffers.l1_b + self.l1.half * L1_FLOATS // 2
        return self.buffers.l1_b + depths.start * problem.group * problem.tile_n

    def _round(self, item: Item, c: Pointer, tiles: Pointer, depths: range, part: range) -> None:
        problem, m, n = self.problem, len(item.rows), len(item.columns)
        a, b = (buffer + self.l0.half * L0_FLOATS for buffer in (self.l0_of_a, self.l0_of_b))
        b_floats, is_first = up(len(part)) * up(n), depths[part.start] == 0
        with self.l0.filling():
            feed_a(problem, a, self.buffers.l1_a, item.rows, depths[part.start : part.stop])
            for t in range(len(item.matrices)):
                feed_b(problem, b + t * b_floats, tiles + t * self.tile_floats, range(n), part)
        with self.l0.reading():
            for t in range(len(item.matrices)):
                multiply(problem, c + t * up(m) * up(n), a, b + t * b_floats, m, len(part), n, is_first)
            cce.pipe_barrier(PIPE_M)  # the next round adds to these sums


def _part(room: int, whole: int) -> int:
    """The size of the parts into which `whole` is cut, given the largest that fits. Two parts are made even."""
    size = room // SIDE * SIDE
    return up(whole // 2) if whole // 2 < size < whole else size
