"""The log's file: a signature, then one frame for each entry. Any prefix of it can be read.

The signature is the line `commsim log 1`. A frame is the length of its body (8 bytes), the body's CRC-32 (4 bytes), and
the body: one MessagePack map, whose `type` is `Chunk`, `Deliveries` or `Probed`. Numbers outside MessagePack are
little-endian. A reader stops, with a warning, at the first frame that is cut short or fails its checksum.
"""

import fcntl
import struct
import zlib
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ...errors import InputError
from ..records import Entry
from .folder import cannot_write

SIGNATURE = b"commsim log 1\n"
_FRAME = struct.Struct("<QI")  # the length and the CRC-32 of the MessagePack that follows

_ENCODER = msgspec.msgpack.Encoder()
encode_entry, encode_entry_into = _ENCODER.encode, _ENCODER.encode_into
decode_entry = msgspec.msgpack.Decoder(Entry).decode


class LogWriter:
    """It buffers nothing, so whatever kills the hub loses no entry that was passed to it."""

    def __init__(self, path: Path) -> None:
        self.size = 0
        self._path = path
        try:
            self._file = open(path, "xb", buffering=0)  # noqa: SIM115 - it stays open for the whole run
        except OSError as error:
            raise cannot_write(path, error) from None
        fcntl.flock(self._file, fcntl.LOCK_EX)
        self._put(SIGNATURE)

    def write(self, entry: Entry) -> None:
        body = encode_entry(entry)
        self._put(_FRAME.pack(len(body), zlib.crc32(body)) + body)

    def close(self) -> None:
        self._file.close()

    def _put(self, data: bytes) -> None:
        rest = memoryview(data)
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            raise cannot_write(self._path, error) from None
        self.size += len(data)


@dataclass
class Readable:
    """As much of a log as can be trusted."""

    entries: list[Entry] = field(default_factory=list)
    size: int = len(SIGNATURE)
    flaw: str = ""
    """What stopped the reading before the file's end: `cut short` or `damaged`."""


def read_log(path: Path) -> Readable:
    found, end = Readable(), path.stat().st_size
    with open(path, "rb") as file:
        if file.read(len(SIGNATURE)) != SIGNATURE:
            raise InputError(f"{path} is damaged: it does not begin as a window log does; save the run again")
        while found.size < end and not found.flaw:
            header = file.read(_FRAME.size)
            length, checksum = _FRAME.unpack(header) if len(header) == _FRAME.size else (end, 0)
            if found.size + _FRAME.size + length > end:
                found.flaw = "cut short"
            elif not length or zlib.crc32(body := file.read(length)) != checksum:
                found.flaw = "damaged"
            else:
                found.entries.append(decode_entry(body))
                found.size += _FRAME.size + length
    return found
