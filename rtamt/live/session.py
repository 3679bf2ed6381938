"""A live session. Its MIDI port stays open when the input changes, so the DAW stays connected."""

import logging
import time
from collections.abc import Callable

from rtamt.errors import RtamtError
from rtamt.live.capture import Capture
from rtamt.live.feedback_filter import FeedbackFilter
from rtamt.live.file_source import FileSource
from rtamt.live.midi_output import MidiOutput
from rtamt.live.settings import LiveSettings, SessionState, SessionStatus
from rtamt.live.source import AudioBlock, AudioSource
from rtamt.live.stream_processor import StreamProcessor
from rtamt.notes.take import Revision
from rtamt.utils.thread_priority import DEFAULT_PRIORITY, LOW_PRIORITY, RealTimePriority

_logger = logging.getLogger(__name__)

_CHECK_INTERVAL_S = 1.0
_RETRY_INTERVAL_S = 1.5
_INITIAL_RETRY_INTERVAL_S = 5.0  # each attempt starts a process, and the wait may be long
_GAP_WARNING_DURATION_S = 10.0
_PRIORITY_RETRY_INTERVAL_S = 30.0  # RealtimeKit limits the rate of requests
_MAX_HEADSET_RATE_HZ = 24_000  # AirPods; other Bluetooth microphones run at 8 or 16 kHz


class LiveSession:
    """Connects an `AudioSource` to a `StreamProcessor` and a `MidiOutput`. It starts stopped.

    Use it from one thread, and call `run_step` in a loop. `on_revision` receives the take's
    revisions, with feedback removed.
    """

    def __init__(self, settings: LiveSettings, on_revision: Callable[[Revision], None]) -> None:
        self.settings = settings
        self.state = SessionState.STOPPED
        self.input_error: RtamtError | None = None
        self.output = MidiOutput(settings.port, settings.midi_channel)
        self._feedback_filter = FeedbackFilter(self.output.scheduler, on_revision)
        try:
            self.processor = StreamProcessor(
                settings, self.output.scheduler, self._feedback_filter.revise
            )
        except RtamtError:
            self.output.close()
            raise
        self._source: AudioSource | None = None
        self._retry_at_s = 0.0
        self._last_arrival_s: float | None = None
        self._gap_warning = (0.0, "")  # expiry time and message
        self._last_check = (time.perf_counter(), time.process_time())  # wall and CPU time
        self._cpu_load = 0.0
        self._priority = RealTimePriority()
        self._priority_retry_at_s = 0.0

    def start_listening(self) -> None:
        """Open the input. The take's clock continues from where it stopped."""
        self.stop()
        self.state = SessionState.CONNECTING
        self.output.scheduler.restart(from_microphone=self.settings.recording is None)
        self._connect()
        self._acquire_priority()

    def stop(self) -> None:
        """Close the input, and release the active notes."""
        self.state, self.input_error, self._last_arrival_s = SessionState.STOPPED, None, None
        self._priority.release()
        self._disconnect()

    def send_panic(self) -> None:
        """Send a note-off for every key, and release the pedal."""
        self.output.scheduler.release_all_keys()

    def apply_settings(self, settings: LiveSettings) -> None:
        """Apply `settings` at once. For an invalid model, raise `RtamtError` and change nothing."""
        if has_new_model := settings.model != self.settings.model:
            self._priority.release()  # loading it may exceed the time limit of a real-time thread
        try:
            self.processor.apply_settings(settings)
        finally:
            if has_new_model:
                self._acquire_priority()
        self.output.configure(settings.port, settings.midi_channel)
        previous, self.settings = self.settings, settings
        inputs = [(s.device, s.input_channel, s.recording) for s in (previous, settings)]
        if inputs[0] != inputs[1] and self.state in (
            SessionState.CONNECTING,
            SessionState.LISTENING,
        ):
            self.start_listening()

    def run_step(self, timeout_s: float = 0.05) -> None:
        """Wait up to `timeout_s` seconds for a block, process it, and run the periodic checks."""
        if self._source:
            self._read_source(self._source, timeout_s)
        elif self.state is SessionState.CONNECTING and time.perf_counter() > self._retry_at_s:
            self._connect()
        else:
            time.sleep(timeout_s)
        self._feedback_filter.update()
        now_s, (checked_s, cpu_s) = time.perf_counter(), self._last_check
        if now_s - checked_s >= _CHECK_INTERVAL_S:
            self._last_check = (now_s, time.process_time())
            self._cpu_load = (self._last_check[1] - cpu_s) / (now_s - checked_s)
            self.output.check_port()
            is_retry_due = self._priority.was_revoked and now_s > self._priority_retry_at_s
            if is_retry_due and not self.processor.is_sounding:
                self._acquire_priority()

    def get_status(self) -> SessionStatus:
        processor, port = self.processor, self.output.port
        return SessionStatus(
            self.state,
            self._source.name if self._source else None,
            port.name if port else None,
            processor.time_s,
            processor.meter.peak_db,
            processor.meter.is_clipping,
            processor.snr,
            self.output.scheduler.delay_s,
            self._cpu_load,
            processor.dropout_count,
            self._collect_warnings(),
            processor.tuning_hz,
        )

    def close(self) -> None:
        try:
            self.stop()
        finally:
            self.output.close()

    def _acquire_priority(self) -> None:
        self._priority_retry_at_s = time.perf_counter() + _PRIORITY_RETRY_INTERVAL_S
        # Another model's window takes too long for a real-time thread.
        if self.processor.is_two_stage and self.state is not SessionState.STOPPED:
            self._priority.acquire(
                {
                    self.output.scheduler.thread_id: DEFAULT_PRIORITY,
                    self.processor.stage2_thread_id: LOW_PRIORITY,
                }
            )

    def _connect(self) -> None:
        settings = self.settings
        try:
            if settings.recording:
                self._source = FileSource(settings.recording)
            else:
                self._source = Capture(settings.device, settings.input_channel)
        except RtamtError as error:
            _logger.warning("Cannot open the input: %s", error)
            self.state, self.input_error = SessionState.STOPPED, error

    def _disconnect(self) -> None:
        source, self._source = self._source, None
        try:
            self.processor.change_source()
            self._feedback_filter.flush()
        finally:
            if source:
                source.close()

    def _read_source(self, source: AudioSource, timeout_s: float) -> None:
        if wait_s := min(self.processor.get_batch_wait_s(), timeout_s):
            time.sleep(wait_s)  # one read for a batch costs less than one for each frame
            if wait_s == timeout_s:
                return
        try:
            block = source.read(timeout_s - wait_s)
        except EOFError:
            self.stop()
        except RtamtError as error:
            self._handle_input_error(error)
        else:
            if block:
                self._process_block(block)

    def _handle_input_error(self, error: RtamtError) -> None:
        if not self.input_error:  # retries repeat the error
            _logger.warning("The input failed: %s", error)
        if self.state is SessionState.LISTENING:
            self.input_error = RtamtError(f"{error} Listening resumes when it returns.")
        self.state, self.input_error = SessionState.CONNECTING, self.input_error or error
        was_connected = self._last_arrival_s is not None
        self._retry_at_s = time.perf_counter() + (
            _RETRY_INTERVAL_S if was_connected else _INITIAL_RETRY_INTERVAL_S
        )
        self._disconnect()

    def _process_block(self, block: AudioBlock) -> None:
        if self.state is SessionState.CONNECTING:
            self.state, self.input_error = SessionState.LISTENING, None
            if self._last_arrival_s is not None:
                self.processor.time_s += max(0, block.arrival_s - self._last_arrival_s)
                self.processor.dropout_count += 1
        self._last_arrival_s = block.arrival_s
        if gap_s := self.processor.process_block(block):
            self._gap_warning = (
                time.perf_counter() + _GAP_WARNING_DURATION_S,
                f"The computer stalled for {gap_s:.1f} s, so notes from then did not reach the "
                "port. Close busy programs.",
            )

    def _collect_warnings(self) -> dict[str, str]:
        device = self._source.device if isinstance(self._source, Capture) else None
        warnings = {
            "input": self.input_error,
            "port": self.output.error,
            "gap": time.perf_counter() < self._gap_warning[0] and self._gap_warning[1],
            "load": self.processor.load_shedder.level.format_warning(),
            "mode": (mode := self.processor.mode) != self.settings.mode
            and f"This model has no mode {self.settings.mode}, so it runs in {mode}.",
            "silence": device
            and self.processor.meter.is_muted
            and f'"{device.name}" delivers only digital silence. Unmute it, and check that the '
            "program that started rtamt has the system's permission to use the microphone.",
            "rate": device
            and device.sample_rate_hz <= _MAX_HEADSET_RATE_HZ
            and f'"{device.name}" runs at {device.sample_rate_hz} Hz. If it is a Bluetooth '
            "headset, its voice processing can damage piano sound: use another microphone.",
            "feedback": self.output.scheduler.feedback_detected
            and "The microphone picks up the synth that rtamt is playing, so the feedback is "
            "removed from the port and the take. Use headphones, or turn the speakers down.",
        }
        return {topic: str(warning) for topic, warning in warnings.items() if warning}
