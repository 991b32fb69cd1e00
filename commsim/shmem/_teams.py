"""aclshmem's teams and their barriers. A team is a handle, as upstream, and needs no window of its own.

A PE can be in 2048 teams. Barriers use the cross-core flags 11 to 14. As in upstream's source, a barrier flushes no
scalar store, though upstream's header promises that.
"""

from dataclasses import dataclass

import numpy as np

from .. import cce
from ..errors import Fault
from ..machine.pointer import Pointer
from ..runtime.host import Rank
from . import _checks as checks, _words as words
from ._heap import aclshmem_my_pe, aclshmem_n_pes, flush_cache, has_open_copies
from ._words import Cmp

ACLSHMEM_TEAM_WORLD, ACLSHMEM_TEAM_INVALID = 0, -1
MOST_TEAMS = 2048
_LINE_WORDS = 16
_AMONG_CUBES, _TO_CUBE, _TO_VECTORS, _AMONG_VECTORS = range(11, 15)  # the ids that the vendor keeps for SyncAll


@dataclass
class _State:
    """What `aclshmem_init` leaves in a rank's process."""

    teams: list[range]
    """The members of each team of this PE, by handle."""
    arrivals: Pointer
    """Two cache lines for each PE, which it writes in turn: the count below, and then its team."""
    meetings: list[int]
    """How many barriers this PE has shared with each other one."""


_initialised: list[_State] = []


def aclshmem_init(rank: Rank) -> None:
    """On the host of every rank, before teams and barriers are used. It allocates in the world's status window."""
    size = checks.instance("rank", rank, Rank, "the argument of `main`").world.size
    arrivals = rank.world.alloc((size, 2, _LINE_WORDS), np.int32, name="barrier_arrivals", window="status")
    _initialised[:] = [_State([range(size)], arrivals, [0] * size)]


def aclshmem_team_split_strided(parent_team: int, pe_start: int, pe_stride: int, pe_size: int) -> int:
    """On the host: the team of every `pe_stride`-th member of its parent. Outsiders get ACLSHMEM_TEAM_INVALID."""
    if parent_team == ACLSHMEM_TEAM_INVALID:
        return ACLSHMEM_TEAM_INVALID
    teams, parent = _state().teams, _members(parent_team)
    start, stride = checks.integer("pe_start", pe_start, 0), checks.integer("pe_stride", pe_stride, 1)
    members = parent[start::stride][: checks.integer("pe_size", pe_size, 1)]
    if len(members) < pe_size:
        raise Fault("team-past-parent", last=start + (pe_size - 1) * stride, size=len(parent))
    if aclshmem_my_pe() not in members:
        return ACLSHMEM_TEAM_INVALID
    if len(teams) == MOST_TEAMS:
        raise Fault("too-many-teams", most=MOST_TEAMS)
    teams.append(members)
    return len(teams) - 1


def aclshmem_team_my_pe(team: int) -> int:
    """This PE's place in a team; -1 in ACLSHMEM_TEAM_INVALID."""
    return aclshmem_team_translate_pe(ACLSHMEM_TEAM_WORLD, aclshmem_my_pe(), team)


def aclshmem_team_n_pes(team: int) -> int:
    """A team's size; -1 for ACLSHMEM_TEAM_INVALID."""
    return len(_members(team)) or -1


def aclshmem_team_translate_pe(src_team: int, src_pe: int, dest_team: int) -> int:
    """The place in one team of a member of another; -1 if it has none. Puts and signals take world PEs."""
    source, destination = _members(src_team), _members(dest_team)
    is_shared = src_pe in range(len(source)) and source[src_pe] in destination
    return destination.index(source[src_pe]) if is_shared else -1


def aclshmem_barrier(team: int) -> None:
    """Every core of every member calls it. Their copies are complete before any goes on. It flushes no data cache."""
    if members := _members(team):
        _drain()
        _meet(members, with_cubes=True)


def aclshmemx_barrier_vec(team: int) -> None:
    """`aclshmem_barrier` of the vector cores. On a cube core it does nothing."""
    if (members := _members(team)) and not cce.is_cube():
        _drain()
        _meet(members, with_cubes=False)


def aclshmem_sync(team: int) -> None:
    """`aclshmem_barrier`, except that non-blocking copies stay incomplete, and that it flushes the data cache.

    Copies of one pipe cannot be told apart, so a core that has such a copy open completes only its scalar stores.
    """
    if members := _members(team):
        if not has_open_copies.get():
            cce.pipe_barrier(cce.PIPE_ALL)
        flush_cache()
        _meet(members, with_cubes=True)


def aclshmem_barrier_all() -> None:
    """`aclshmem_barrier` of the world."""
    aclshmem_barrier(ACLSHMEM_TEAM_WORLD)


def aclshmemx_barrier_all_vec() -> None:
    """`aclshmemx_barrier_vec` of the world."""
    aclshmemx_barrier_vec(ACLSHMEM_TEAM_WORLD)


def aclshmem_sync_all() -> None:
    """`aclshmem_sync` of the world."""
    aclshmem_sync(ACLSHMEM_TEAM_WORLD)


def _state() -> _State:
    if not _initialised:
        raise Fault("teams-not-set-up")
    return _initialised[0]


def _members(team: int) -> range:
    if team in (ACLSHMEM_TEAM_WORLD, ACLSHMEM_TEAM_INVALID):
        return range(aclshmem_n_pes() if team == ACLSHMEM_TEAM_WORLD else 0)
    if team not in range(len(_state().teams)):
        raise Fault("no-such-team", team=team)
    return _state().teams[team]


def _drain() -> None:
    cce.pipe_barrier(cce.PIPE_ALL)
    has_open_copies.set(False)


def _meet(members: range, with_cubes: bool) -> None:
    _join_cores(with_cubes)
    if not cce.is_cube() and cce.get_block_idx() == cce.get_subblockid() == 0:
        _meet_peers(_state(), members)
    _join_cores(with_cubes)


def _join_cores(with_cubes: bool) -> None:
    """Unlike `cce.sync_all` it drains no copy, since its flags are set on pipes that do not reach GM."""
    if cce.is_cube():
        cce.wait_flag_dev(_TO_CUBE)
        _set(cce.PIPE_M, 0, _AMONG_CUBES)
        cce.wait_flag_dev(_AMONG_CUBES)
        _set(cce.PIPE_M, 2, _TO_VECTORS)
    elif with_cubes and cce.get_subblockdim() > 1:
        _set(cce.PIPE_V, 2, _TO_CUBE)
        cce.wait_flag_dev(_TO_VECTORS)
    else:
        _set(cce.PIPE_V, 0, _AMONG_VECTORS)
        cce.wait_flag_dev(_AMONG_VECTORS)


def _set(pipe: cce.Pipe, mode: int, flag_id: int) -> None:
    cce.ffts_cross_core_sync(pipe, 1 | mode << 4 | flag_id << 8)


def _meet_peers(state: _State, members: range) -> None:
    """A peer is at most one barrier ahead, so the line that it writes next is never the one that is awaited."""
    me = aclshmem_my_pe()
    peers = [pe for pe in members if pe != me]
    team = (members[0], members.step, len(members))
    for peer in peers:
        state.meetings[peer] += 1
        line = _line(state, peer, writer=me, reader=peer)
        for word, value in enumerate((state.meetings[peer], *team)):
            line[word] = value
        cce.dcci(line)
    cce.dsb(cce.DSB_DDR)
    for peer in peers:
        line = _line(state, peer, writer=peer, reader=me)
        words.wait(line, Cmp.EQ, state.meetings[peer])
        start, stride, size = (words.poll(line + word) for word in (1, 2, 3))
        if (start, stride, size) != team:
            others = list(range(start, start + size * stride, stride))
            raise Fault("barriers-differ", pe=me, members=list(members), peer=peer, others=others)


def _line(state: _State, peer: int, writer: int, reader: int) -> Pointer:
    return cce.map_virtual_addr(state.arrivals, reader) + (2 * writer + state.meetings[peer] % 2) * _LINE_WORDS
