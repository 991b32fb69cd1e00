"""The hub's line to its caller."""

import os
import pickle
import sys
from collections.abc import Collection
from threading import Lock
from typing import BinaryIO

from ..prompts import Printed, Prompt
from .prints import Prints


class Console:
    def __init__(self, orders: BinaryIO, answers: BinaryIO) -> None:
        self._orders, self._answers, self._lock = orders, answers, Lock()
        self._has_input, self.has_asked = True, False
        lock = self._lock  # a fork closes `answers`, which no thread may then be writing
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
        self.relayed: Collection[int] = ()
        """The standard streams that the caller has replaced, as a notebook does."""

    def tell(self, message: object) -> None:
        with self._lock:
            self._answers.write(pickle.dumps(message))
            self._answers.flush()

    def ask(self, prompt: Prompt) -> str | None:
        typed, self.has_asked = None, True
        if self._has_input:
            self.tell(prompt)
            typed = pickle.load(self._orders)
        self._has_input = typed is not None
        return typed

    def prints(self, ranks: int) -> Prints:
        """To a file or a pipe, the ranks write directly, and their lines have no label."""
        return Prints(
            ranks, [each for each in (1, 2) if each in self.relayed or (os.isatty(each) and ranks > 1)], self._write
        )

    def _write(self, descriptor: int, lines: bytes) -> None:
        if descriptor in self.relayed:
            self.tell(Printed(descriptor, lines.decode(sys.getfilesystemencoding(), "replace")))
            return
        with open(descriptor, "wb", closefd=False) as terminal:
            terminal.write(lines)
