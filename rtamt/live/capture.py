"""Read a microphone through a child process, with timeouts for a device that hangs."""

import logging
import socket
from contextlib import closing, suppress

import numpy as np

from rtamt.arrays import Samples
from rtamt.audio.downmix import Downmix
from rtamt.errors import RtamtError
from rtamt.live.audio_socket import BlockReceiver, RawBlock
from rtamt.live.capture_process import (
    HEARTBEAT_INTERVAL_S,
    query_preferred_devices,
    run_capture_process,
)
from rtamt.live.devices import InputDevice
from rtamt.live.portaudio_process import (
    NO_RESPONSE_MESSAGE,
    OPEN_TIMEOUT_S,
    PortAudioProcess,
    query_in_child_process,
)
from rtamt.live.source import AudioBlock

_logger = logging.getLogger(__name__)

_STALL_TIMEOUT_S = 6.0  # without any message from the process
_MAX_HEARTBEAT_COUNT = round(1.5 / HEARTBEAT_INTERVAL_S)  # in a row, without audio
_MAX_JOINED_S = 0.15  # of audio and of arrival times; a longer interval may contain a gap


def list_input_devices() -> list[InputDevice]:
    """Return the current input devices. A new process lists them, so hot-plugged ones appear."""
    return query_in_child_process(query_preferred_devices)


class Capture:
    """An `AudioSource` for the input whose name contains `device`. It opens asynchronously.

    `channel` counts from 1. By default, the channels that carry a signal are mixed.
    """

    def __init__(self, device: str | None = None, channel: int | None = None) -> None:
        self.name = device or "the default input"
        self.device: InputDevice | None = None
        self._channel = channel
        parent_socket, child_socket = socket.socketpair()
        # Windows gives a pair of TCP sockets, which would otherwise wait for acknowledgements.
        with suppress(OSError):
            child_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._receiver, self._child_socket = BlockReceiver(parent_socket), child_socket
        self._capture_process = PortAudioProcess(run_capture_process, child_socket, device, channel)
        self._waited_s, self._heartbeat_count = 0.0, 0

    def read(self, timeout_s: float) -> AudioBlock | None:
        """Return the audio that has arrived, or None after `timeout_s`.

        Raise `RtamtError` on device loss.
        """
        # Only time spent waiting counts, so a stall of this process is not a device timeout.
        self._waited_s += timeout_s
        try:
            if not self.device:
                self._receive_message(timeout_s)
            elif self._receiver.blocks or self._receive_blocks(timeout_s):
                self._waited_s = self._heartbeat_count = 0
                return self._decode_block(self._join_blocks(self.device))
            else:
                self._receive_message(0)
        except EOFError:
            raise self._create_disconnect_error() from None
        max_wait_s = _STALL_TIMEOUT_S if self.device else OPEN_TIMEOUT_S
        if self._heartbeat_count >= _MAX_HEARTBEAT_COUNT or self._waited_s > max_wait_s:
            raise self._create_disconnect_error()
        return None

    def close(self) -> None:
        self._receiver.close()
        self._capture_process.close()
        self._child_socket.close()

    def _receive_blocks(self, timeout_s: float) -> bool:
        try:
            self._receiver.receive_blocks(timeout_s)
        except EOFError:
            while self._capture_process.poll(0):  # an error that explains the exit is raised
                self._capture_process.receive()
            raise
        return bool(self._receiver.blocks)

    def _receive_message(self, timeout_s: float) -> None:
        if not self._capture_process.poll(timeout_s):
            return
        self._waited_s = 0
        if device := self._capture_process.receive():
            self._child_socket.close()  # only now has the process certainly received its copy
            self.device, self.name = device, device.name
            _logger.info("Opened %s", device)
            channel_count = 1 if self._channel else device.channel_count
            self._downmix = Downmix(channel_count, device.sample_rate_hz)
        else:
            self._heartbeat_count += 1

    def _join_blocks(self, device: InputDevice) -> RawBlock:
        """Remove the first contiguous blocks from the receiver, and return them as one."""
        blocks = self._receiver.blocks
        content, end_sample, arrival_s, overflowed = blocks.popleft()
        max_end_sample = end_sample + _MAX_JOINED_S * device.sample_rate_hz
        max_arrival_s = arrival_s + _MAX_JOINED_S
        while blocks and blocks[0][1] < max_end_sample and blocks[0][2] < max_arrival_s:
            if (blocks[0][1] - end_sample) * 4 * device.channel_count != len(blocks[0][0]):
                break
            next_content, end_sample, arrival_s, next_overflowed = blocks.popleft()
            content, overflowed = content + next_content, overflowed or next_overflowed
        return content, end_sample, arrival_s, overflowed

    def _create_disconnect_error(self) -> RtamtError:
        if not self.device:
            return RtamtError(NO_RESPONSE_MESSAGE)
        return RtamtError(
            f'"{self.name}" stopped delivering audio: it was unplugged, or its server ended.'
        )

    def _decode_block(self, raw: RawBlock) -> AudioBlock:
        assert self.device
        content, end_sample, arrival_s, overflowed = raw
        sample_rate_hz = self.device.sample_rate_hz
        channels = np.frombuffer(content, np.float32).reshape(-1, self.device.channel_count)
        if self._channel:
            channels = channels[:, self._channel - 1 : self._channel]
        magnitudes = np.abs(channels)
        peak = float(np.maximum.reduce(magnitudes, axis=None, initial=0))
        if peak <= 1 and channels.shape[1] == 1:  # nothing to mix, and every sample is finite
            mono = channels.ravel()
        else:
            mono = self._downmix(channels)
            if not peak <= 1:  # `fmax` ignores NaN
                peak = min(1.0, float(np.fmax.reduce(magnitudes, axis=None, initial=0)))
        return AudioBlock(
            mono, sample_rate_hz, end_sample / sample_rate_hz, arrival_s, peak, overflowed
        )


def capture_audio(
    duration_s: float, device: str | None = None, channel: int | None = None
) -> tuple[Samples, int]:
    """Record `duration_s` seconds. Return (mono samples of shape (sample_count,), rate in Hz).

    `device` and `channel` are as for `Capture`.
    """
    blocks: list[AudioBlock] = []
    with closing(Capture(device, channel)) as capture:
        while not blocks or blocks[-1].end_s < duration_s:
            if block := capture.read(0.1):
                blocks.append(block)
    sample_rate_hz = blocks[0].sample_rate_hz
    return np.concatenate([block.samples for block in blocks])[
        : round(duration_s * sample_rate_hz)
    ], sample_rate_hz
