"""The code of the capture process, which loads PortAudio.

PortAudio hangs when its server crashes, and detects new devices only after a restart, so it runs
in a process that can be killed. This module avoids slow imports, to keep the startup time short.
"""

import ctypes
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any

from rtamt.constants import HOP_SAMPLES, SAMPLE_RATE_HZ
from rtamt.errors import RtamtError
from rtamt.live.audio_socket import BlockSender
from rtamt.live.buffering import Buffering, list_bufferings
from rtamt.live.devices import (
    WASAPI,
    InputDevice,
    NoMicrophoneError,
    filter_preferred,
    number_duplicates,
    select_device,
)
from rtamt.live.dropouts import DropoutDetector
from rtamt.live.portaudio_process import run_as_portaudio_process
from rtamt.midi.jack_monitor import JackMonitor
from rtamt.utils.thread_priority import DEFAULT_PRIORITY, RealTimePriority

HEARTBEAT_INTERVAL_S = 0.25
# ALSA's plug-ins report dozens of channels for any device, and drop the inputs that map to none of
# the requested channels. This count covers eight surround and eight auxiliary channels.
_PLUG_IN_CHANNEL_COUNT = 16
_E_ACCESSDENIED = ctypes.c_int32(0x80070005).value


class _CaptureCallback:
    """Sends PortAudio's blocks to the parent process, once for each frame. It never blocks."""

    def __init__(self, audio_socket: socket.socket, sample_rate_hz: int) -> None:
        self.dropout_detector = DropoutDetector()
        self.sample_count = 0
        self.last_content = b""
        self.thread_id = 0  # native
        self.receiver_closed = threading.Event()
        self._sender = BlockSender(audio_socket)
        self._sample_rate_hz = sample_rate_hz
        self._frame_count = 0
        self._content, self._overflowed = b"", False

    def __call__(self, content: Any, sample_count: int, _times: Any, status: Any) -> None:
        self.thread_id = self.thread_id or threading.get_native_id()
        self.sample_count += sample_count
        self._content += content
        self._overflowed |= status.input_overflow
        # Waking the engine is expensive, and useless until another frame is complete.
        frame_count = self.sample_count * SAMPLE_RATE_HZ // (HOP_SAMPLES * self._sample_rate_hz)
        if frame_count == self._frame_count:
            return
        arrival_s = time.perf_counter()
        is_dropout = self.dropout_detector.detect_dropout(
            self.sample_count / self._sample_rate_hz, arrival_s, self._overflowed
        )
        try:
            self._sender.send_block((self._content, self.sample_count, arrival_s, is_dropout))
        except OSError:
            self.receiver_closed.set()
        self._frame_count, self.last_content = frame_count, self._content
        self._content, self._overflowed = b"", False


def query_preferred_devices() -> list[InputDevice]:
    return filter_preferred(_query_input_devices())


def run_capture_process(
    pipe: Connection, audio_socket: socket.socket, name: str | None, channel: int | None
) -> None:
    """Send the opened device through `pipe`, and its audio through `audio_socket`.

    `name` and `channel` are the `device` and `channel` of `Capture`. A failure is sent as an
    `RtamtError`. After `HEARTBEAT_INTERVAL_S` without a block, None is sent, so that the parent can
    distinguish a device that delivers nothing from a stall of this process.
    """
    with closing(audio_socket), run_as_portaudio_process(pipe):
        device = _limit_channel_count(select_device(_query_input_devices(), name), channel)
        _stream_blocks(pipe, audio_socket, device)


def _query_input_devices() -> list[InputDevice]:
    try:
        import sounddevice
    except OSError as error:
        raise NoMicrophoneError(
            "PortAudio is missing, so no microphone can be used. Install it with your system's "
            "software manager; on Debian and Ubuntu its name is libportaudio2."
        ) from error
    except Exception as error:  # the import starts PortAudio, so its error class is unavailable
        raise NoMicrophoneError(
            f"No microphone can be used. {error.args[0]}. Restart the computer."
        ) from error
    host_apis = sounddevice.query_hostapis()
    default_index = next(
        (host_api["default_input_device"] for host_api in host_apis if host_api["name"] == WASAPI),
        sounddevice.default.device[0],
    )
    devices = [
        InputDevice(
            device["name"],
            host_apis[device["hostapi"]]["name"],
            device["max_input_channels"],
            round(device["default_samplerate"]),
            device["default_low_input_latency"],
            device["index"] == default_index,
            device["index"],
        )
        for device in sounddevice.query_devices()
        if device["max_input_channels"]
    ]
    return number_duplicates(devices)


def _stream_blocks(pipe: Connection, audio_socket: socket.socket, device: InputDevice) -> None:
    callback = _CaptureCallback(audio_socket, device.sample_rate_hz)
    initial, *larger_bufferings = list_bufferings(device)
    stream, sample_count = open_stream(device, initial, callback), 0
    priority, promoted_id = RealTimePriority(), 0
    with _monitor_disconnect(device) as is_disconnected:
        pipe.send(device)
        while not callback.receiver_closed.wait(HEARTBEAT_INTERVAL_S):
            if callback.sample_count == sample_count:
                pipe.send(None)
                if not stream.active:
                    return
            elif is_disconnected(callback.last_content):
                return
            sample_count = callback.sample_count
            if callback.thread_id != promoted_id:  # PortAudio does not do this on ALSA
                promoted_id = callback.thread_id
                priority.acquire({promoted_id: DEFAULT_PRIORITY} if promoted_id else {})
            if larger_bufferings and callback.dropout_detector.is_recurring:
                stream.close()
                callback.dropout_detector, callback.thread_id = DropoutDetector(), 0
                stream = open_stream(device, larger_bufferings.pop(0), callback)


def open_stream(device: InputDevice, buffering: Buffering, callback: Callable[..., None]) -> Any:
    """Return a started `sounddevice.RawInputStream`."""
    import sounddevice

    # sounddevice has no public way to set ALSA's period count or WASAPI's stream options.
    host_settings = None
    if device.host_api == "ALSA":
        ctypes.CDLL(sounddevice._libname).PaAlsa_SetNumPeriods(buffering.period_count)
    elif device.host_api == WASAPI:
        # Raw mode bypasses voice processing, which gates a piano. It can change the mix format.
        host_settings = sounddevice.WasapiSettings(auto_convert=True)
        host_settings._streaminfo.streamOption = sounddevice._lib.eStreamOptionRaw
    try:
        stream = sounddevice.RawInputStream(
            device.sample_rate_hz,
            buffering.block_samples,
            device.index,
            device.channel_count,
            "float32",
            buffering.latency_s,
            extra_settings=host_settings,
            callback=callback,
        )
        stream.start()
    except sounddevice.PortAudioError as error:
        # WASAPI reports a denial as "Invalid device"; only the host error tells them apart.
        if sounddevice._lib.Pa_GetLastHostErrorInfo().errorCode == _E_ACCESSDENIED:
            raise RtamtError(
                f'Windows denies access to "{device.name}". In Settings > Privacy & security > '
                'Microphone, turn on "Let desktop apps access your microphone".'
            ) from error
        raise RtamtError(
            f'Cannot open "{device.name}": {error.args[0]}. Close other programs that use it.'
        ) from error
    return stream


def _limit_channel_count(device: InputDevice, channel: int | None) -> InputDevice:
    if channel and channel > device.channel_count:
        raise RtamtError(
            f'"{device.name}" has no channel {channel}. '
            f"Select a channel from 1 to {device.channel_count}."
        )
    if not device.is_alsa_plug_in:
        return device
    required_count = max(2, channel) if channel else _PLUG_IN_CHANNEL_COUNT
    return replace(device, channel_count=min(required_count, device.channel_count))


@contextmanager
def _monitor_disconnect(device: InputDevice) -> Iterator[Callable[[bytes], bool]]:
    """Yield a predicate on a block. After a JACK client exits, PortAudio delivers zeros."""
    if not device.is_jack or sys.platform != "linux":
        yield lambda _content: False
        return
    with closing(JackMonitor()) as monitor:
        uuid = monitor.get_client_uuid(device.name)
        yield (
            lambda content: not any(content[-64:]) and monitor.get_client_uuid(device.name) != uuid
        )
