"""The child processes that run laconic's Go code, and the messages to and from them.

A child outlives its call, so a fit pays for no start. Unlike a shared library it can be replaced
after a fork, and a fault in it leaves the interpreter running. Each thread that is at work has a
child of its own, and waits for it without the GIL. python/bridge is the other side.
"""

import atexit
import ctypes
import json
import mmap
import os
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

PROGRAM = str(Path(__file__).with_name("laconic-bridge"))

# A large matrix passes through a window of shared memory, a slot at a time. A slot fits the cache,
# and there are enough of them for several cores to pack one each while the next is filled.
SLOTS, SLOT_BYTES = 8, 1 << 20
# Up to this size, one copy and one system call cost less than a system call for each segment.
JOIN_BYTES = 128 << 10
# A child that has been sent this much returns its memory to the system once the call is over.
RELEASE_BYTES = 64 << 20

_spell = json.JSONEncoder(allow_nan=False).encode

Head = dict[str, Any]
# Bytes or a contiguous array. Before Python 3.12 no type covers both.
Segment = Any


class BridgeError(RuntimeError):
    """The process that runs laconic's Go code has died. The next call starts another."""


def describe_death(code: int, output: str) -> str:
    """Say how a child ended, given its return code and what it printed."""
    how = f"was killed by signal {-code}" if code < 0 else f"failed with exit code {code}"
    if code == -9:
        how += ", as happens when memory runs out"
    return f"laconic's process {how}\n{output}".strip()


def environment() -> dict[str, str]:
    """Return the environment of a child, which then ends if this process does."""
    return os.environ | {"LACONIC_PARENT": str(os.getpid())}


def _shared_file() -> IO[bytes]:
    """Return a file with no name. On Linux it is in memory, and takes no room in /dev/shm."""
    if sys.platform != "linux":
        return tempfile.TemporaryFile()
    # Some builds of Python lack os.memfd_create. The flag closes the file on exec.
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"laconic", 1)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return open(descriptor, "r+b")


class Bridge:
    """One child process."""

    def __init__(self) -> None:
        self.sent = 0
        self._outbox: list[Segment] = []
        self._free = list(range(SLOTS))
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(None)  # whatever socket.setdefaulttimeout says
        theirs.settimeout(None)
        self._reader = self._socket.makefile("rb")
        self._log = _shared_file()
        with theirs, _shared_file() as shared:
            shared.truncate(SLOTS * SLOT_BYTES)
            self._window = np.frombuffer(mmap.mmap(shared.fileno(), 0), np.uint8)
            # In a session of its own, the child does not hear the terminal's Ctrl-C.
            self._process = subprocess.Popen(
                [PROGRAM],
                env=environment() | {"LACONIC_WINDOW": str(shared.fileno())},
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=self._log,
                pass_fds=[shared.fileno()],
                start_new_session=True,
            )
        _started.add(self)

    def post(self, request: Head, *arrays: Segment) -> None:
        """Queue a message. Its arrays must be contiguous."""
        segments = [_spell(request).encode(), *arrays]
        sizes = [len(s) if isinstance(s, bytes) else s.nbytes for s in segments]
        self._outbox += [struct.pack(f"{len(sizes) + 1}Q", len(sizes), *sizes), *segments]
        self.sent += sum(sizes)

    def post_piece(self, piece: Head, arrays: Sequence[tuple[NDArray[Any], DTypeLike]]) -> None:
        """Send a piece of a matrix, converting each of its arrays to the type beside it."""
        sizes = [array.size * np.dtype(dtype).itemsize for array, dtype in arrays]
        if not JOIN_BYTES < sum(sizes) <= SLOT_BYTES - 8 * len(sizes):
            self.post({"piece": piece}, *(np.ascontiguousarray(*pair) for pair in arrays))
            if self.sent > JOIN_BYTES:
                self._flush()
            return
        while not self._free:
            self._receive()
        slot = self._free.pop()
        start, spans = slot * SLOT_BYTES, []
        for (array, dtype), size in zip(arrays, sizes, strict=True):
            self._window[start : start + size].view(dtype).reshape(array.shape)[...] = array
            spans.append((start, start + size))
            start += size + -size % 8
        self.post({"piece": piece | {"slot": slot, "spans": spans}})
        self.sent += sum(sizes)
        self._flush()

    def ask(self, request: Head, *arrays: Segment) -> Iterator[tuple[Head, list[bytearray]]]:
        """Send a request and yield the messages of its answer. A refusal raises ValueError."""
        self.post(request, *arrays)
        self._flush()
        while True:
            head, segments = self._receive()
            if "error" in head:
                raise ValueError(head["error"])
            if "free" not in head:
                yield head, segments
            if "done" in head:
                return

    def _flush(self) -> None:
        segments, self._outbox = self._outbox, []
        try:
            if sum(memoryview(segment).nbytes for segment in segments) <= JOIN_BYTES:
                self._socket.sendall(b"".join(segments))
                return
            for segment in segments:
                self._socket.sendall(segment)
        except ConnectionError:
            raise self._death() from None

    def _receive(self) -> tuple[Head, list[bytearray]]:
        (count,) = struct.unpack("Q", self._read(8))
        text, *segments = map(self._read, struct.unpack(f"{count}Q", self._read(8 * count)))
        head = json.loads(text.decode())
        if "free" in head:
            self._free.append(head["free"])
        return head, segments

    def _read(self, size: int) -> bytearray:
        segment = bytearray(size)
        try:
            if self._reader.readinto(segment) == size:
                return segment
        except ConnectionError:
            pass
        raise self._death()

    def _death(self) -> BridgeError:
        code = self._process.wait()
        self._log.seek(0)
        return BridgeError(describe_death(code, self._log.read().decode(errors="replace")))

    def alive(self) -> bool:
        """Report whether the child is still running."""
        return self._process.poll() is None

    def rest(self) -> None:
        """End a call, and have the child drop the memory of a large one."""
        if self.sent >= RELEASE_BYTES:
            self.post({"release": True})
            self._flush()
        self.sent = 0

    def close(self) -> None:
        """End the child at once."""
        _started.discard(self)
        self._process.kill()
        self._process.wait()
        for file in (self._reader, self._socket, self._log):
            file.close()

    def disown(self) -> None:
        """In a forked interpreter, let go of a child that belongs to the parent."""
        self._process.returncode = 0  # so that it is neither signalled nor waited for
        # The reader stays open, since a thread that the fork left behind may hold its lock.
        os.close(self._socket.detach())
        _disowned.append(self)


# Each of these changes only by single steps, which are atomic, so a fork finds no lock held.
_started: set[Bridge] = set()
_idle: list[Bridge] = []
_disowned: list[Bridge] = []


def _take() -> Bridge:
    while True:
        try:
            bridge = _idle.pop()
        except IndexError:
            return Bridge()
        if bridge.alive():
            return bridge
        bridge.close()


@contextmanager
def borrow() -> Iterator[Bridge]:
    """Lend a child for one call. Any exception, such as that of Ctrl-C, ends the child."""
    bridge = _take()
    try:
        yield bridge
        bridge.rest()
    except BaseException:
        bridge.close()
        raise
    _idle.append(bridge)


@atexit.register
def _close_idle() -> None:
    while _idle:
        _idle.pop().close()


def _disown_all() -> None:
    for bridge in _started:
        bridge.disown()
    _started.clear()
    _idle.clear()


os.register_at_fork(after_in_child=_disown_all)
