"""Pass audio from PortAudio's callback straight to the engine's process, through a socket.

A socket can refuse data without blocking on every system, so no thread is needed in between.
"""

import select
import socket
import struct
from collections import deque

# Interleaved 32-bit floats; the total sample count, including those that the sender dropped;
# the arrival time on `time.perf_counter`, which all processes share; and whether audio was lost.
RawBlock = tuple[bytes, int, float, bool]

_HEADER = struct.Struct("=IQd?")  # the content's length in bytes, then the rest of a `RawBlock`
_MAX_PENDING_COUNT = 4096  # a minute of frames
_RECEIVE_BYTES = 1 << 16


class BlockSender:
    """Never blocks. What the socket refuses is sent with a later block."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self._socket = connection
        self._pending = deque[bytes](maxlen=_MAX_PENDING_COUNT)  # drops the oldest
        self._remainder = b""  # of the packet that is partly sent

    def send_block(self, block: RawBlock) -> None:
        """Raise `OSError` if the receiver has closed its socket."""
        self._pending.append(_HEADER.pack(len(block[0]), *block[1:]) + block[0])
        try:
            while self._remainder or self._pending:
                self._remainder = self._remainder or self._pending.popleft()
                self._remainder = self._remainder[self._socket.send(self._remainder) :]
        except BlockingIOError:
            pass


class BlockReceiver:
    """`blocks` holds those that were received. The caller removes them."""

    def __init__(self, connection: socket.socket) -> None:
        self.blocks = deque[RawBlock]()
        self._socket = connection
        self._buffer = b""

    def receive_blocks(self, timeout_s: float) -> None:
        """Wait up to `timeout_s` seconds for data. Raise `EOFError` if the sender has exited."""
        if not select.select([self._socket], [], [], timeout_s)[0]:
            return
        try:
            content = self._socket.recv(_RECEIVE_BYTES)
        except OSError as error:
            raise EOFError from error
        if not content:
            raise EOFError
        buffer, start = self._buffer + content, 0
        while (content_start := start + _HEADER.size) <= len(buffer):
            length, end_sample, arrival_s, overflowed = _HEADER.unpack_from(buffer, start)
            if content_start + length > len(buffer):
                break
            start = content_start + length
            self.blocks.append((buffer[content_start:start], end_sample, arrival_s, overflowed))
        self._buffer = buffer[start:]

    def close(self) -> None:
        self._socket.close()
