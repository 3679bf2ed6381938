"""The process that mixes and plays. Like capture, it can be killed when PortAudio hangs."""

from collections import deque
from dataclasses import dataclass
from multiprocessing.connection import Connection
from statistics import median

from rtamt.live.portaudio_process import run_as_portaudio_process
from rtamt.playback.mixer import Mixer, PlaybackContent
from rtamt.playback.output_stream import BLOCK_SAMPLES, OutputStream
from rtamt.playback.piano import load_samples
from rtamt.playback.take_audio import TakeAudio
from rtamt.playback.transport import Transport

_POLL_INTERVAL_S = 0.01
_REPORT_INTERVAL_S = 0.05
_ORIGIN_COUNT = 25  # measurements in the median
_MAX_ORIGIN_ERROR_S = 0.02


@dataclass(frozen=True, slots=True)
class Request:
    """The state that the output should have. An origin is the `time.perf_counter` at which playing
    time 0 reaches the speakers."""

    id: int = 0  # changes with `transport`
    transport: Transport | None = None  # None for silence
    crossfade: float = 0.0
    origin_s: float | None = None  # to follow; None to start at once, on the device's clock


@dataclass(frozen=True, slots=True)
class Report:
    """Sent periodically, also as a heartbeat."""

    request_id: int
    origin_s: float | None  # as measured


def run_output_process(pipe: Connection, audio: TakeAudio, device_name: str | None) -> None:
    """Serve `PlaybackContent` and `Request`s from `pipe`. Send `Report`s, or an `RtamtError`."""
    with run_as_portaudio_process(pipe):
        output = _Output(OutputStream(device_name), audio)
        waited_s = 0.0
        while True:
            if pipe.poll(_POLL_INTERVAL_S):
                output.handle_message(pipe.recv())
                continue
            output.fill_queue()
            if (waited_s := waited_s + _POLL_INTERVAL_S) >= _REPORT_INTERVAL_S:
                output.stream.check_progress(waited_s)
                pipe.send(output.get_report())
                waited_s = 0.0


class _Output:
    def __init__(self, stream: OutputStream, audio: TakeAudio) -> None:
        self.stream, self._audio = stream, audio
        self._score, self._request = PlaybackContent(), Request()
        self._mixer: Mixer | None = None
        self._origins_s = deque[float](maxlen=_ORIGIN_COUNT)

    def handle_message(self, message: PlaybackContent | Request) -> None:
        if isinstance(message, PlaybackContent):
            self._score = message
            if len(message.notes):
                load_samples()
            if self._mixer:
                self._mixer.set_score(message)
            return
        if message.id != self._request.id:
            self._reset_mixer()
        self._request = message

    def fill_queue(self) -> None:
        request, stream = self._request, self.stream
        if not request.transport:
            return
        if request.origin_s is not None and len(self._origins_s) == _ORIGIN_COUNT:  # noqa: SIM102
            if abs(median(self._origins_s) - request.origin_s) > _MAX_ORIGIN_ERROR_S:
                self._reset_mixer()
        # Bounded, so that a machine that renders too slowly still reads its messages.
        for _ in range(_ORIGIN_COUNT):
            if not stream.needs_block:
                return
            if not self._mixer:
                elapsed_s = (
                    0 if request.origin_s is None else stream.next_output_s - request.origin_s
                )
                self._mixer = Mixer(
                    self._score,
                    self._audio,
                    request.transport,
                    stream.sample_rate_hz,
                    request.crossfade,
                    elapsed_s,
                )
            self._mixer.crossfade = request.crossfade
            stream.add_block(self._mixer.render(BLOCK_SAMPLES))
            self._origins_s.append(stream.next_output_s - self._mixer.elapsed_s)

    def get_report(self) -> Report:
        return Report(self._request.id, median(self._origins_s) if self._origins_s else None)

    def _reset_mixer(self) -> None:
        self._mixer = None
        self._origins_s.clear()
        self.stream.fade_out()
