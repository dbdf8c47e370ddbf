"""The memory that Levada and its workers share. src/workloads/rl/gym/link.h explains it, and must agree."""

from __future__ import annotations

import ctypes
import mmap
import struct

LIFELINE, SHARED, MAIL = 3, 4, 5  # File descriptors.
STEP, RESET, CLOSE = 1, 2, 3
RAISED, REFUSED, UNKNOWN_ID, NO_GYMNASIUM = 1, 2, 3, 4

CONTROL_BYTES, GO, COMMAND, DONE, FAILURE, CULPRIT, DIGEST, MESSAGE = 1024, 0, 32, 64, 96, 100, 104, 128
ORDER_BYTES = OUTCOME_BYTES = LINE = 64
REWARD, ENDING, GAME_REWARD, GAME_STEPS = range(4)
TERMINATED, TRUNCATED = 1.0, -1.0

libc = ctypes.CDLL(None)


class RefusalError(Exception):
    """Something that the user can put right, told without a traceback."""

    failure = REFUSED


class Control:
    """One worker's block. Its two semaphores also order the reads and writes around them, on every processor."""

    def __init__(self, index: int) -> None:
        memory = mmap.mmap(SHARED, (index + 1) * CONTROL_BYTES)
        self.block = memoryview(memory)[index * CONTROL_BYTES :]
        self.command = self.block[COMMAND : COMMAND + 4].cast("i")
        self.go = ctypes.byref(ctypes.c_char.from_buffer(self.block, GO))
        self.done = ctypes.byref(ctypes.c_char.from_buffer(self.block, DONE))

    def ready(self, digest: int) -> None:
        struct.pack_into("I", self.block, DIGEST, digest)
        libc.sem_post(self.done)

    def fail(self, failure: int, message: str, culprit: int = 0) -> None:
        """Only the first failure counts."""
        if struct.unpack_from("i", self.block, FAILURE)[0]:
            return
        room = CONTROL_BYTES - MESSAGE - 1
        words = message.replace("\0", " ").encode(errors="replace")[:room].decode(errors="ignore").encode()
        self.block[MESSAGE : MESSAGE + len(words)] = words
        struct.pack_into("ii", self.block, FAILURE, failure, culprit)
        libc.sem_post(self.done)

    def close(self) -> None:
        self.command[0] = CLOSE
        libc.sem_post(self.go)
