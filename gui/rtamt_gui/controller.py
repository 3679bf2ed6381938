"""Execute the user's commands, poll the backend, and signal changes of state to the views."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from rtamt.errors import RtamtError
from rtamt.options import Format
from rtamt.robustness.room.result import RoomCheck
from rtamt.utils.atomic_write import write_atomically
from rtamt_gui.backend.client import BackendClient
from rtamt_gui.backend.messages import (
    UNSAVED_TAKE_MESSAGE,
    BackendMessage,
    BackendState,
    Command,
    CommandType,
    ErrorMessage,
    ErrorSource,
    FileMeasured,
    InfoMessage,
    JournalCreated,
    MarkExported,
    NoiseSettings,
    NoteDetected,
    OpenFile,
    PlaybackEnded,
    Retranscribed,
    RoomCheckProgress,
    TakeInfo,
    TakeSaved,
    WaitingForStorage,
)
from rtamt_gui.backend_supervisor import BackendSupervisor
from rtamt_gui.bars import Bars
from rtamt_gui.calibration_controller import CalibrationController
from rtamt_gui.clock_follower import ClockFollower
from rtamt_gui.editor import Editor
from rtamt_gui.playback_controller import PlaybackController
from rtamt_gui.room_check_controller import RoomCheckController
from rtamt_gui.state.app_state import AppState
from rtamt_gui.state.conditions import iterate_conditions
from rtamt_gui.state.devices import DeviceScanner
from rtamt_gui.state.exports import encode_export, export_drag_file
from rtamt_gui.state.notifications import Notification, NotificationAction
from rtamt_gui.state.preferences import PreferencesStore
from rtamt_gui.state.view_state import Phase, ViewState, format_note_count

# Polling intervals: while the roll changes, while the backend is busy, and otherwise.
_FRAME_INTERVAL_MS, _BUSY_INTERVAL_MS, _IDLE_INTERVAL_MS = 16, 30, 100
_SAVE_DELAY_MS = 500
_INFO_TIMEOUT_MS = 6000


class Controller(QObject):
    """With its sub-controllers, the only writer of `state`, and the only user of `backend`."""

    frame_finished = Signal()
    view_state_changed = Signal()
    viewport_changed = Signal()  # or the notes in it
    status_changed = Signal()  # `backend_state`, and possibly `snr_history`
    settings_changed = Signal()  # `preferences`, `devices`, the noise test or `save_audio`
    save_requested = Signal()  # a view must ask for a path and call `save_take`

    def __init__(self, store: PreferencesStore, backend: BackendClient) -> None:
        super().__init__()
        self.state = AppState(store.preferences)
        self._supervisor = BackendSupervisor(self.state, backend, self._receive_messages)
        send_command = self._supervisor.send_command
        self.editor = Editor(self.state, send_command)
        self.editor.take_edited.connect(self._emit_if_roll_changed)
        self.playback = PlaybackController(self.state, send_command)
        self.editor.selection_changed.connect(self.playback.update_loop)
        self.playback.settings_changed.connect(self.viewport_changed)  # the roll shows the loop
        self.bars = Bars(self.state, self.editor, self.show_error)
        self.bars.rhythm_changed.connect(self.viewport_changed)
        self.bars.rhythm_changed.connect(lambda: self.playback.set_rhythm(self.state.rhythm))
        self.clock_follower = ClockFollower(self.state, self.bars)
        self.calibration = CalibrationController(
            self.state, self._ensure_listening, self.update_preferences
        )
        self.room_check = RoomCheckController(
            self.state.room, send_command, self._ensure_listening, self.update_preferences
        )
        self._store = store
        self._scanner = DeviceScanner()
        self.state.devices = self._scanner.devices
        self._roll_key: object = None
        if store.load_error:
            self.state.notifications.post(Notification("settings", store.load_error))
        self.view_state = self._compute_view_state()
        self._poll_timer = QTimer(
            self, timerType=Qt.TimerType.PreciseTimer, interval=_BUSY_INTERVAL_MS
        )
        self._poll_timer.timeout.connect(self.poll_backend)
        self._poll_timer.start()
        self._save_timer = QTimer(self, singleShot=True, interval=_SAVE_DELAY_MS)
        self._save_timer.timeout.connect(self._save_preferences)
        self._info_timer = QTimer(self, singleShot=True, interval=_INFO_TIMEOUT_MS)
        self._info_timer.timeout.connect(partial(self.dismiss_notification, "info"))

    @property
    def backend(self) -> BackendClient:
        return self._supervisor.backend

    def start_listening(self) -> None:
        self._start_activity(CommandType.LISTEN)

    def restart_backend(self) -> None:
        """Restart an ended backend. Listening resumes only if the take is from the microphone."""
        if self.state.take_info.from_microphone:
            self.start_listening()
        else:
            self.send_panic()

    def stop(self) -> None:
        self._supervisor.send_command(CommandType.STOP)

    def toggle_listening(self) -> None:
        if self.state.phase.is_busy:
            self.stop()
        else:
            self.start_listening()

    def start_or_stop(self) -> None:
        """Replay an opened file or a paused take if idle; otherwise toggle listening."""
        state = self.state
        prefers_replay = state.take_info.source_path or state.paused_at_s is not None
        if prefers_replay and state.timeline.note_count and not state.phase.is_busy:
            self.replay_take()
        else:
            self.toggle_listening()

    def send_panic(self) -> None:
        """Release every note and the pedal."""
        self._supervisor.send_command(CommandType.PANIC)

    def play_demo(self) -> None:
        self._start_activity(CommandType.DEMO)

    def start_new_take(self) -> None:
        self._start_activity(CommandType.NEW_TAKE)

    def discard_take(self) -> None:
        self._start_activity(CommandType.DISCARD_TAKE)

    def open_file(self, path: Path) -> None:
        self._start_activity(OpenFile(path.absolute()))

    def replay_take(self) -> None:
        """Play the take, or pause it."""
        self.dismiss_notification("error")
        self.playback.toggle_playing()

    def save_take(self, path: Path) -> None:
        """Export the take in the format that the suffix of `path` selects."""
        timeline, take_info = self.state.timeline, self.state.take_info
        try:
            content = encode_export(self.state, self.bars.get_rhythm, Format.from_path(path))
            write_atomically(path, content)
        except RtamtError as error:
            self.show_error(str(error))
            return
        if self.state.export_options.selection_only:  # the rest of the take is still unsaved
            self.show_info(f'Saved the selection as "{path.name}".')
            return
        self.state.exported_revision_count = timeline.revision_count
        self.backend.send(MarkExported(take_info.journal_path, timeline.revision_count))
        self.show_info(f'Saved {format_note_count(timeline.note_count)} as "{path.name}".')

    def export_drag_file(self) -> Path | None:
        """Return a MIDI file of the take, or show the error and return None."""
        try:
            content = encode_export(self.state, self.bars.get_rhythm, Format.MID)
            return export_drag_file(content, self.state.take_name)
        except RtamtError as error:
            self.show_error(str(error))
            return None

    def update_export_options(self, **changes: bool) -> None:
        self.state.export_options = replace(self.state.export_options, **changes)
        self.settings_changed.emit()

    def update_preferences(self, **changes: Any) -> None:
        self.state.preferences = replace(self.state.preferences, **changes)
        if changes.keys() & {"device", "input_channel", "model"}:  # these change the notes' levels
            self.room_check.disable_gate()
        self._save_timer.start()
        self.settings_changed.emit()

    def select_device(self, name: str | None) -> None:
        if name != self.state.preferences.device:
            self.update_preferences(device=name, input_channel=None)

    def set_noise_test(self, enabled: bool, **changes: Any) -> None:
        """Switch the noise test, and apply `changes` to its `NoiseSettings`."""
        self.state.noise, self.state.noise_enabled = replace(self.state.noise, **changes), enabled
        self.settings_changed.emit()

    def set_save_audio(self, enabled: bool) -> None:
        self.state.save_audio = enabled
        self.settings_changed.emit()

    def scan_devices(self) -> None:
        self._scanner.start_scan()

    def zoom(self, factor: float) -> None:
        self.state.viewport.zoom(factor)
        self.state.preferences = replace(self.state.preferences, span_s=self.state.viewport.span_s)
        self._save_timer.start()
        self._emit_if_roll_changed()

    def scroll_to(self, start_s: float) -> None:
        self.state.viewport.scroll_to(start_s)
        self._emit_if_roll_changed()

    def scroll_by(self, page_fraction: float) -> None:
        self.scroll_to(self.state.viewport.start_s + page_fraction * self.state.viewport.span_s)

    def follow_head(self) -> None:
        self.state.viewport.follow_head()
        self._emit_if_roll_changed()

    def show_info(self, text: str) -> None:
        """Show `text` for a few seconds, replacing any error."""
        self.dismiss_notification("error")
        self.state.notifications.post(Notification("info", text, "info"))
        self._info_timer.start()

    def show_error(self, text: str) -> None:
        self.state.notifications.post(Notification("error", text, "error"))

    def dismiss_notification(self, topic: str) -> None:
        self.state.notifications.dismiss(topic)

    def request_close(self) -> bool:
        """Return whether the app may close, which it may not while the take is only in memory."""
        if storage_error := self.state.storage_error:
            self.stop()
            self.show_error(UNSAVED_TAKE_MESSAGE)
        return not storage_error

    def close(self) -> None:
        self._poll_timer.stop()
        self._save_timer.stop()
        self._save_preferences()
        self._receive_messages()
        self._supervisor.close()
        self._scanner.close()
        self.clock_follower.close()
        self.bars.close()

    def poll_backend(self) -> None:
        """Run one frame: handle the backend's messages, and emit a signal for each change."""
        state = self.state
        self._supervisor.send_changed_settings()
        self._receive_messages()
        self.clock_follower.poll()
        self.bars.poll()
        if self._scanner.devices is not state.devices:
            state.devices = self._scanner.devices
            self.settings_changed.emit()
        state.viewport.advance_head(state.head_time_s, smooth=state.phase.is_receiving_audio)
        if self._emit_if_roll_changed():
            interval_ms = _FRAME_INTERVAL_MS
        elif state.phase.is_busy or state.phase is Phase.STARTING:
            interval_ms = _BUSY_INTERVAL_MS
        else:
            interval_ms = _IDLE_INTERVAL_MS
        if (view_state := self._compute_view_state()) != self.view_state:
            self.view_state = view_state
            self.view_state_changed.emit()
        if interval_ms != self._poll_timer.interval():
            self._poll_timer.setInterval(interval_ms)
        self.frame_finished.emit()

    def handle_message(self, message: BackendMessage) -> None:
        match message:
            case BackendState():
                self._handle_backend_state(message)
            case TakeInfo():
                self.state.begin_take(message)
                self.editor.begin_take()
            case Retranscribed(take_id, transcription):
                if take_id == self.state.take_info.id:
                    self.editor.merge_transcription(transcription)
            case JournalCreated(path):
                self.state.take_info = replace(self.state.take_info, journal_path=path)
            case FileMeasured(snr, tuning_hz):
                self.state.readings.set_file_readings(snr, tuning_hz)
            case PlaybackEnded(position_s):
                self.state.paused_at_s = position_s
            case NoteDetected(level_db):
                self.calibration.add_level(level_db)
            case RoomCheckProgress():
                self.room_check.handle_progress(message)
            case RoomCheck():
                self.room_check.handle_result(message)
            case ErrorMessage(text, ErrorSource.ROOM_CHECK):
                self.room_check.handle_error(text)
            case TakeSaved(path, note_count, interrupted=True):
                self._handle_recovered_take(path, note_count)
            case TakeSaved(_, note_count):
                self.show_info(f"The take of {format_note_count(note_count)} is saved under Takes.")
            case WaitingForStorage():
                self.show_error("The engine is ending, and waits until it can save the take.")
            case InfoMessage(text):
                # It has the topic of errors, so that it stays until the next command.
                self.state.notifications.post(Notification("error", text, "info"))
            case ErrorMessage():
                self._handle_error(message)
            case _:
                self.state.timeline.apply_revision(message)

    def _receive_messages(self) -> None:
        for message in self.backend.receive():
            self.handle_message(message)
        if self.backend.has_ended and self.state.phase is not Phase.ENDED:
            self.state.mark_backend_ended()
            self.room_check.handle_backend_end()
            self.status_changed.emit()

    def _handle_backend_state(self, backend_state: BackendState) -> None:
        missing_topics = self.state.backend_state.status.warnings.keys() & {"input", "port"}
        has_reconnected = bool(missing_topics - backend_state.status.warnings.keys())
        if self.state.phase is Phase.STARTING or has_reconnected:
            self.scan_devices()
        self.state.update_backend_state(backend_state)
        self.status_changed.emit()

    def _handle_recovered_take(self, path: Path, note_count: int) -> None:
        if path.with_suffix(".journal") == self.state.take_info.journal_path:
            self.state.take_info = replace(self.state.take_info, journal_path=None)
        text = f"A take of {format_note_count(note_count)} was interrupted. It is safe under Takes."
        action = NotificationAction("Open it", partial(self._open_recovered_take, path))
        self.state.notifications.post(Notification(str(path), text, "info", (action,)))

    def _handle_error(self, error: ErrorMessage) -> None:
        """Show `error`, and revert the setting that caused it."""
        self.show_error(error.text)
        if error.source is ErrorSource.MODEL:
            self.update_preferences(model=str(error.model) if error.model else None)
        elif error.source is ErrorSource.NOISE:
            self.set_noise_test(False, source=NoiseSettings().source)
        elif error.source is ErrorSource.AUDIO:
            self.set_save_audio(False)

    def _open_recovered_take(self, path: Path) -> None:
        self.dismiss_notification(str(path))
        self.open_file(path)

    def _ensure_listening(self) -> None:
        if self.state.phase is not Phase.LISTENING:
            self.start_listening()

    def _start_activity(self, command: Command) -> None:
        self.dismiss_notification("error")
        self.state.viewport.follow_head()
        self._supervisor.send_command(command)

    def _save_preferences(self) -> None:
        try:
            self._store.save(self.state.preferences)
        except RtamtError as error:
            self.state.notifications.post(Notification("settings", str(error)))

    def _emit_if_roll_changed(self) -> bool:
        """Emit `viewport_changed` if the roll needs repainting, and return whether it does."""
        viewport, timeline = self.state.viewport, self.state.timeline
        times_s = (viewport.head_s, viewport.end_s, viewport.span_s, self.state.playhead_s)
        roll_key = (times_s, timeline, timeline.revision_count, self.state.phase)
        has_changed, self._roll_key = roll_key != self._roll_key, roll_key
        if has_changed:
            self.viewport_changed.emit()
        return has_changed

    def _compute_view_state(self) -> ViewState:
        conditions = iterate_conditions(
            self.state,
            disable_noise=partial(self.set_noise_test, False),
            disable_gate=self.room_check.disable_gate,
            restart_backend=self.restart_backend,
            save_take=self.save_requested.emit,
            discard_take=self.discard_take,
        )
        self.state.notifications.set_conditions(list(conditions))
        return self.state.to_view_state()
