"""HCCL's context of one group, laid out as the kernel declares it.

Each repository has its own copy of these structs, and the copies differ. So members are filled by their names. A2 and
the 950 list all windows in arrays. A3 has the rank's own windows, and a pointer to a small struct for each peer.

- `rankId` and `localUsrRankId` are the rank in the group; `rankNum`, `rankDim` and `rankSize` its size.
- `windowsIn`, `localWindowsIn` and `winSize` are the data window, whose size the tiling sees as `HCCL_BUFFSIZE`.
- `windowsExp`, `localWindowsExp` and `winExpSize` are the status window, of 1 MiB.
- `windowsOut` and `localWindowsOut` are the window that findings call `debug_window`.
- `aiRMAInfo` offers no RDMA, so a hierarchical kernel that asks goes through `BatchWrite`. Reading its queues is
  `invalid`.
- All other members are zero.

An access past a window is `out-of-bounds`. The rank runs on if it stays in the window's last 2 MiB page.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

from ....machine.device import Device
from ....machine.pointer import Pointer
from ....memory.address import RDMA_QUEUES, Window
from ....memory.space import Windows
from ..parameters import Layout

Pieces = Sequence[tuple[int, bytes]]
"""Each with its offset. A context can have megabytes, of which a few words are set."""
_SUFFIXES = {Window.DATA: "In", Window.STATUS: "Exp", Window.DEBUG: "Out"}
_OWN_RANK = ("rankId", "localUsrRankId", "topoInfo.userRank")
_GROUP_SIZE = ("rankNum", "rankDim", "rankSize", "remoteResNum", "topoInfo.userRankSize")
_UNDECLARED = Layout(8, {})


def make_context(
    device: Device, group: Windows, layouts: Sequence[Layout], upload: Callable[[int, Pieces, str], Pointer]
) -> Pointer:
    """`upload` puts so many bytes into GM, under a name. All are zero, apart from the pieces."""
    members, arena = range(len(group.members)), device.arena
    own, values = group.members.index(device.rank), dict[str, int | Sequence[int]]()
    bases = {
        suffix: [arena.window_base(group.first_slot + member, window) for member in members]
        for window, suffix in _SUFFIXES.items()
    }
    for suffix, addresses in bases.items():
        values |= {f"windows{suffix}": addresses, f"localWindows{suffix}": addresses[own]}
    values |= dict.fromkeys(_OWN_RANK, own) | dict.fromkeys(_GROUP_SIZE, len(members))
    values |= {"winSize": arena.window_sizes[Window.DATA], "winExpSize": arena.window_sizes[Window.STATUS]}
    values["aiRMAInfo"] = RDMA_QUEUES.start

    peer = next((each for each in layouts if "windowsIn" in each.members and not _is_whole(each)), None)
    wholes = sorted(filter(_is_whole, layouts), key=lambda each: _is_a3(each) != (device.chip.family == "A3"))
    layout = wholes[0] if wholes else _UNDECLARED
    if peer and _is_a3(layout):
        ranks = [{"remoteUsrRankId": member, "remoteWorldRank": group.members[member]} for member in members]
        rows = [ranks[m] | {f"windows{suffix}": each[m] for suffix, each in bases.items()} for m in members]
        pieces = [piece for member in members for piece in _pieces(peer, rows[member], member * peer.size)]
        table = upload(len(members) * peer.size, pieces, f"{group.name}_peers")
        values["remoteRes.nextDevicePtr"] = [int(table) + member * peer.size for member in members]
    return upload(layout.size, [*_pieces(layout, values)], f"{group.name}_hccl_context")


def _is_a3(layout: Layout) -> bool:
    return "localWindowsIn" in layout.members


def _is_whole(layout: Layout) -> bool:
    return _is_a3(layout) or bool(layout.members["windowsIn"].count)


def _pieces(layout: Layout, values: Mapping[str, int | Sequence[int]], start: int = 0) -> Iterator[tuple[int, bytes]]:
    for name, member in layout.members.items():
        value = values.get(name, ())
        for place, each in enumerate([value] if isinstance(value, int) else value[: member.count]):
            data = (each % (1 << 8 * member.size)).to_bytes(member.size, "little")
            yield start + member.offset + place * member.stride, data
