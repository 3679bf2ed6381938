"""Control playback. Its clock keeps running while the sound output is missing or dead."""

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from rtamt.errors import RtamtError
from rtamt.live.portaudio_process import CLOSE_TIMEOUT_S
from rtamt.playback.mixer import PlaybackContent
from rtamt.playback.output_process import Report, Request, run_output_process
from rtamt.playback.take_audio import TakeAudio
from rtamt.playback.transport import Transport
from rtamt.utils.processes import start_child_process

_logger = logging.getLogger(__name__)

_START_TIMEOUT_S = 5.0  # then the clock starts without sound
_RESPONSE_TIMEOUT_S = 20.0  # includes the start of the process
_MAX_POLL_INTERVAL_S = 1.0  # a longer interval is a stall of this process
_RETRY_INTERVAL_S = 3.0
_IDLE_TIMEOUT_S = 60.0  # then the device and the process's memory are released
_MIN_ORIGIN_CHANGE_S = 0.005


class Player:
    """Plays a `PlaybackContent` and `audio` through a sound output. Call `poll` in a loop.

    No method blocks, so it can share a thread with the live transcription.
    """

    def __init__(self, audio: TakeAudio) -> None:
        self.error: RtamtError | None = None  # why there is no sound; `poll` keeps retrying
        self._audio = audio
        self._device_name: str | None = None
        self._score, self._request = PlaybackContent(), Request()
        self._process: _OutputProcess | None = None
        self._origin_s: float | None = None
        self._requested_at_s = self._retry_at_s = 0.0

    @property
    def transport(self) -> Transport | None:
        """None unless it is playing."""
        return self._request.transport

    @property
    def origin_s(self) -> float | None:
        """The `time.perf_counter` at playing time 0, or None while the output is starting."""
        return self._origin_s

    @property
    def elapsed_s(self) -> float:
        return 0 if self._origin_s is None else max(0, time.perf_counter() - self._origin_s)

    def play(self, transport: Transport, origin_s: float | None = None) -> None:
        """Start or seek. With `origin_s`, follow that clock instead of the device's."""
        self._origin_s, self._requested_at_s = origin_s, time.perf_counter()
        self._update_request(id=self._request.id + 1, transport=transport, origin_s=origin_s)

    def stop(self) -> None:
        if self.transport:
            self.error, self._requested_at_s, self._retry_at_s = None, time.perf_counter(), 0
            self._update_request(id=self._request.id + 1, transport=None)

    def set_origin(self, origin_s: float) -> None:
        """Follow a clock that drifts, such as the microphone's."""
        previous_s = self._request.origin_s
        if previous_s is None or abs(origin_s - previous_s) > _MIN_ORIGIN_CHANGE_S:
            self._origin_s = origin_s
            self._update_request(origin_s=origin_s)

    def set_crossfade(self, crossfade: float) -> None:
        """0 is the notes alone, and 1 the recorded audio alone."""
        self._update_request(crossfade=crossfade)

    def select_device(self, name: str | None) -> None:
        """Use the output `name`, or the system's default. A running playback continues on it."""
        if name != self._device_name:
            self._device_name, self.error, self._retry_at_s = name, None, 0
            self._end_process()

    def set_score(self, score: PlaybackContent) -> None:
        self._score = score
        if self._process:
            self._process.send(score)

    def poll(self) -> None:
        """Read the output's clock, and start, restart or end its process."""
        now_s = time.perf_counter()
        if self._process:
            self._receive_reports(self._process)
        if not self.transport:
            if now_s > self._requested_at_s + _IDLE_TIMEOUT_S:
                self._end_process()
            return
        if self._origin_s is None and (
            self.error or now_s > self._requested_at_s + _START_TIMEOUT_S
        ):
            self.set_origin(now_s)
        if not self._process and now_s >= self._retry_at_s:
            self._process = _OutputProcess(self._audio, self._device_name)
            self._process.send(self._score)
            self._update_request(origin_s=self._origin_s)

    def close(self) -> None:
        self.stop()
        self._end_process()

    def _update_request(self, **changes: Any) -> None:
        self._request = replace(self._request, **changes)
        if self._process:
            self._process.send(self._request)

    def _receive_reports(self, process: _OutputProcess) -> None:
        try:
            while report := process.receive():
                if report.request_id == self._request.id and report.origin_s is not None:
                    self.error = None
                    if self._request.origin_s is None:
                        self._origin_s = report.origin_s
        except RtamtError as error:
            self._end_process()
            if self.transport:
                if not self.error:  # retries repeat the error
                    _logger.warning("The sound output failed: %s", error)
                self.error, self._retry_at_s = error, time.perf_counter() + _RETRY_INTERVAL_S

    def _end_process(self) -> None:
        if process := self._process:
            self._process = None
            threading.Thread(target=process.close, name="output process reaper").start()


class _OutputProcess:
    """The parent's handle to a process that runs `run_output_process`."""

    def __init__(self, audio: TakeAudio, device_name: str | None) -> None:
        self._process, self._pipe = start_child_process(
            run_output_process, audio, device_name, duplex=True
        )
        # A large score fills the pipe. If a send fails, `receive` reports the closed pipe.
        self._sender = ThreadPoolExecutor(1, "output sender")
        self._polled_at_s, self._waited_s = time.perf_counter(), 0.0

    def send(self, message: PlaybackContent | Request) -> None:
        self._sender.submit(self._pipe.send, message)

    def receive(self) -> Report | None:
        """Return the next pending report. Raise `RtamtError` if the process fails or hangs."""
        previous_s, self._polled_at_s = self._polled_at_s, time.perf_counter()
        self._waited_s += min(self._polled_at_s - previous_s, _MAX_POLL_INTERVAL_S)
        try:
            message: Report | RtamtError | None = self._pipe.recv() if self._pipe.poll() else None
        except (EOFError, OSError) as error:
            raise RtamtError("The sound output ended unexpectedly.") from error
        if isinstance(message, RtamtError):
            raise message
        if message:
            self._waited_s = 0
        elif self._waited_s > _RESPONSE_TIMEOUT_S:
            raise RtamtError("The sound output does not respond. Restart the audio system.")
        return message

    def close(self) -> None:
        self._process.terminate()
        self._process.join(CLOSE_TIMEOUT_S)
        self._process.kill()
        self._process.join()
        self._sender.shutdown(cancel_futures=True)
        self._pipe.close()
