"""Execute the backend's commands between blocks of audio."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from rtamt.arrays import Samples
from rtamt.demo import DEMO_AUDIO
from rtamt.live.session import LiveSession
from rtamt.live.settings import LiveSettings, SessionState
from rtamt.live.take_properties import restore_confidences
from rtamt.notes.events import Event, NoteOn
from rtamt.playback.take_audio import TakeAudio
from rtamt_gui.backend.error_text import format_error
from rtamt_gui.backend.file_job import FileJob, is_midi_path, read_midi_intervals
from rtamt_gui.backend.messages import (
    ApplySettings,
    BackendMessage,
    BackendState,
    Command,
    CommandType,
    EditTake,
    ErrorMessage,
    ErrorSource,
    FileMeasured,
    InfoMessage,
    MarkExported,
    NoteDetected,
    OpenFile,
    PlaybackSettings,
    RecordRoom,
    ReplayTake,
    RestoreTake,
    SaveAudio,
)
from rtamt_gui.backend.noise_injector import NoiseInjector
from rtamt_gui.backend.playback import Playback
from rtamt_gui.backend.retranscriber import Retranscriber
from rtamt_gui.backend.room_recorder import RoomRecorder
from rtamt_gui.backend.takes import TakeManager

_STEP_TIMEOUT_S = 0.02
_STATE_INTERVAL_S = 0.04


class Worker:
    """Owns the live session, the take and any file job, and passes its messages to `post`."""

    def __init__(
        self,
        settings_command: ApplySettings,
        post: Callable[[BackendMessage], None],
        restore: RestoreTake | None = None,
        audio: TakeAudio | None = None,
    ) -> None:
        self._post = post
        self.takes = TakeManager(post, audio)
        self._noise = NoiseInjector()
        self._room_recorder = RoomRecorder(post)
        self._job: FileJob | None = None
        self._retranscriber = Retranscriber(self.takes, post)
        self._requested_settings = settings_command.settings
        self._next_state_s = 0.0
        self.session = LiveSession(
            replace(settings_command.settings, model=None), self.takes.add_revision
        )
        self._playback = Playback(self.session, self.takes, post)
        self.session.processor.block_filter = self._filter_block
        self.session.processor.on_event = self._handle_event
        self.handle_command(settings_command)
        if restore:
            path = restore.take_info.source_path
            self._retranscriber.begin_take(path if path and not is_midi_path(path) else None)
            with self._report_errors():
                self.takes.restore(restore)
        with self._report_errors():
            self.takes.recover_interrupted_takes()

    @property
    def is_idle(self) -> bool:
        has_work = self._retranscriber.is_pending or self.takes.is_loading_audio
        return self._is_stopped and not has_work

    @property
    def _is_transcribing(self) -> bool:
        return self.session.state is not SessionState.STOPPED or self._job is not None

    @property
    def _is_stopped(self) -> bool:
        return not (self._is_transcribing or self._playback.is_playing)

    def handle_command(self, command: Command) -> None:
        with self._report_errors():
            self._execute_command(command)

    def run_step(self) -> None:
        """Process pending audio, and post a `BackendState` if one is due."""
        try:
            self._process_audio()
            self._playback.run_step()
        except Exception as error:
            self._post(ErrorMessage(format_error(error)))
            with self._report_errors():
                self._stop()
        with self._report_errors(ErrorSource.NOISE):
            self._noise.raise_load_error()
        with self._report_errors():
            self.takes.load_kept_block()
        if self._retranscriber.is_pending and not self._is_transcribing:
            with self._report_errors():
                self._retranscriber.run_step(self._take_settings, self._noise.settings)
        with self._report_errors(ErrorSource.ROOM_CHECK):
            self._room_recorder.post_result()
        self.takes.recorder.retry_journal()
        if (now_s := time.perf_counter()) > self._next_state_s or self.is_idle:
            self._next_state_s = now_s + _STATE_INTERVAL_S
            self._post(self._playback.update_state(self._get_state(now_s)))

    def close(self) -> None:
        self._retranscriber.cancel()
        with self._report_errors():
            self._stop()
        with self._report_errors():
            self._playback.close()
            self.session.close()

    @contextmanager
    def _report_errors(self, source: ErrorSource = ErrorSource.OTHER) -> Iterator[None]:
        """Post exceptions as messages. The process must survive: it owns the take and the port."""
        try:
            yield
        except Exception as error:
            self._post(ErrorMessage(format_error(error), source))

    def _execute_command(self, command: Command) -> None:
        match command:
            case ApplySettings():
                self._apply_settings(command)
            case OpenFile(path):
                self._open_file(path)
            case ReplayTake():
                self._stop()
                self._playback.play_take(command)
            case PlaybackSettings():
                self._playback.apply_settings(command)
            case SaveAudio(path):
                self._stop()
                while self.takes.is_loading_audio:
                    self.takes.load_kept_block()
                self.takes.audio.save(path)
                self._post(InfoMessage(f'Saved the audio as "{path.name}".'))
            case EditTake():
                self.takes.apply_edit(command)
            case RecordRoom(parts):
                self._room_recorder.start_recording(parts)
            case MarkExported(journal_path, revision_count):
                recorder = self.takes.recorder
                if recorder.journal and recorder.journal.path == journal_path:
                    recorder.mark_exported(revision_count)
            case CommandType.DISCARD_TAKE:
                self._stop()
                self.takes.recorder.discard()
                self._begin_take()
            case CommandType.LISTEN:
                self._stop()
                if not self.takes.from_microphone:
                    self._begin_take()
                self._start_listening(None)
            case CommandType.DEMO:
                self._begin_take("Demo")
                self._playback.play_demo(DEMO_AUDIO)
                self._start_listening(DEMO_AUDIO)
            case CommandType.NEW_TAKE:
                should_resume = self._is_using_microphone
                self._begin_take()
                if should_resume:
                    self._start_listening(None)
            case CommandType.STOP:
                self._stop()
            case CommandType.PANIC:
                if self._playback.is_playing:
                    self._playback.stop()
                self.session.send_panic()

    @property
    def _is_using_microphone(self) -> bool:
        is_capturing = self.session.state in (SessionState.CONNECTING, SessionState.LISTENING)
        return is_capturing and not self.session.settings.recording

    @property
    def _take_settings(self) -> LiveSettings:
        settings = self.session.settings
        return settings if self.takes.from_microphone else _remove_gate(settings)

    @property
    def _transcription_settings(self) -> object:
        """The settings that affect the transcription of a take."""
        return self._take_settings.options, self.session.settings.model, self._noise.settings

    def _apply_settings(self, command: ApplySettings) -> None:
        previous, previous_transcription_settings = (
            self.session.settings,
            self._transcription_settings,
        )
        settings = _select_recording(command.settings, previous.recording)
        if previous.recording and not self._is_stopped:  # another device must not restart the demo
            settings = replace(
                settings, device=previous.device, input_channel=previous.input_channel
            )
        self._requested_settings = command.settings
        try:
            self.session.apply_settings(settings)
        except Exception as error:
            self._post(ErrorMessage(format_error(error), ErrorSource.MODEL, previous.model))
            self._requested_settings = replace(self._requested_settings, model=previous.model)
            self.session.apply_settings(replace(settings, model=previous.model))
        self._noise.apply_settings(command.noise)
        self.takes.save_audio = command.save_audio
        self._playback.select_device(command.output_device)
        if _get_input_selection(settings) != _get_input_selection(previous):
            self._noise.reset_level()
        if self._transcription_settings != previous_transcription_settings:
            if self._job:
                self._stop()
            self._retranscriber.invalidate(notify=not self._is_transcribing)

    def _open_file(self, path: Path) -> None:
        """Open a recording or MIDI file. If that fails, the current activity continues."""
        if is_midi_path(path):
            if self.takes.is_stored_in(path):  # the file does not yet have the journalled edits
                self._stop()
                self.takes.finish_take()
            intervals = read_midi_intervals(path)
            self._begin_take(path.stem, path, path.read_bytes())
            for interval in restore_confidences(intervals, self.takes.recorder.take.properties):
                self.takes.add_revision(interval)
        else:
            job = FileJob(
                path, _remove_gate(self.session.settings), self._noise, self.takes.add_revision
            )
            job.on_audio = self.takes.record_audio
            try:
                self._begin_take(path.stem, path)
            except Exception:
                job.close()
                raise
            self._job = job
            self._retranscriber.begin_take(path)

    def _begin_take(
        self,
        title: str | None = None,
        source_path: Path | None = None,
        midi_content: bytes | None = None,
    ) -> None:
        self._stop()
        self.takes.begin_take(title, source_path, midi_content)
        self._retranscriber.begin_take()
        self._noise.reset_level()
        self.session.processor.time_s, self.session.processor.dropout_count = 0, 0

    def _start_listening(self, recording: Path | None) -> None:
        self.session.apply_settings(_select_recording(self._requested_settings, recording))
        if not recording:
            self._playback.prepare_listening()
        self.session.start_listening()

    def _stop(self) -> None:
        job, self._job = self._job, None
        try:
            if job:
                job.close()
                snr = job.snr_estimator.get_overall_reading()
                self._post(FileMeasured(snr, job.transcriber.tuning_hz))
        finally:
            self._playback.stop()
            self.session.stop()
            self.takes.close_audio_file()

    def _process_audio(self) -> None:
        self.session.run_step(0 if self._is_stopped or self._job else _STEP_TIMEOUT_S)
        if (job := self._job) and not job.run_step():
            self._stop()
            if not self.takes.recorder.take:
                hint = "If it contains soft notes, raise the sensitivity."
                self._post(InfoMessage(f'No piano notes were detected in "{job.name}". {hint}'))

    def _get_state(self, now_s: float) -> BackendState:
        status, job = self.session.get_status(), self._job
        errors = {"input": self.session.input_error, "port": self.session.output.error}
        warnings = status.warnings | {
            topic: format_error(error) for topic, error in errors.items() if error
        }
        if storage_error := self.takes.recorder.storage_error:
            warnings["disk"] = storage_error
        status = replace(status, warnings=warnings)
        if job:
            status = replace(
                status, time_s=job.transcriber.stream_time_s, snr=job.snr_estimator.get_reading()
            )
        is_retranscribing = status.state is SessionState.STOPPED and self._retranscriber.is_pending
        return BackendState(
            status,
            now_s,
            bool(job),
            job.progress if job else None,
            self._retranscriber.progress if is_retranscribing else None,
            capture_origin_s=self.session.processor.clock_offset_s,
        )

    def _filter_block(self, samples: Samples, sample_rate_hz: int, start_s: float) -> Samples:
        self.takes.record_audio(samples, sample_rate_hz, start_s)
        self._retranscriber.has_feedback |= self.session.output.scheduler.feedback_detected
        if self._is_using_microphone:
            self._room_recorder.add_block(samples, sample_rate_hz, self.session.settings)
        return self._noise.add_noise(samples, sample_rate_hz)

    def _handle_event(self, event: Event) -> None:
        if isinstance(event, NoteOn):
            self._noise.register_onset()
            self._post(NoteDetected(event.level_db))


def _get_input_selection(settings: LiveSettings) -> tuple[str | None, int | None]:
    return settings.device, settings.input_channel


def _remove_gate(settings: LiveSettings) -> LiveSettings:
    """The level gate suits only the microphone that it was measured with, not files or the demo."""
    return replace(settings, options=replace(settings.options, gate_db=None))


def _select_recording(settings: LiveSettings, recording: Path | None) -> LiveSettings:
    return replace(_remove_gate(settings) if recording else settings, recording=recording)
