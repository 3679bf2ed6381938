"""Transcribe the current take again in `offline` mode, a block at a time, between commands."""

from collections.abc import Callable
from math import inf
from pathlib import Path

from rtamt.editing.merge import Transcription
from rtamt.live.settings import LiveSettings
from rtamt.notes.take import Take
from rtamt_gui.backend.file_job import FileJob
from rtamt_gui.backend.messages import (
    BackendMessage,
    FileMeasured,
    InfoMessage,
    NoiseSettings,
    Retranscribed,
)
from rtamt_gui.backend.noise_injector import NoiseInjector
from rtamt_gui.backend.takes import TakeManager

_NO_AUDIO_MESSAGE = "This take has no recorded audio, so the setting applies only to later takes."
_REOPENED_MESSAGE = (
    "A reopened take keeps its notes, so the setting applies only to later takes. To transcribe "
    "it afresh, choose Save the audio, and open that file."
)
_FEEDBACK_MESSAGE = (
    "This take's audio contains the synth's feedback, so the setting applies only to later notes."
)


class Retranscriber:
    """Tracks which part of the take lacks an `offline` transcription with the current settings.

    It posts a complete result only. The UI process merges that with the user's edits.
    """

    def __init__(self, takes: TakeManager, post: Callable[[BackendMessage], None]) -> None:
        self._takes, self._post = takes, post
        self._job: FileJob | None = None
        self._result = Take()
        self.begin_take()

    def begin_take(self, recording_path: Path | None = None) -> None:
        """Regard the take as up to date. Its source is `recording_path`, or else its audio."""
        self.cancel()
        self.has_feedback = False  # only the live session can tell the echoes from the playing
        self._recording_path = recording_path
        self._done_s = self._end_s = self._get_source_end_s()

    @property
    def is_pending(self) -> bool:
        journal = self._takes.recorder.journal
        is_blocked = self.has_feedback or bool(journal and journal.write_error)
        # A saved take has no record of its edits, so a new transcription would lose them.
        return (
            not (is_blocked or self._takes.is_from_midi_file)
            and self._done_s < self._get_source_end_s()
        )

    @property
    def progress(self) -> float:
        """The transcribed fraction of the current pass."""
        return (self._job and self._job.progress) or 0.0

    def invalidate(self, *, notify: bool) -> None:
        """Start again after a change of settings. With `notify`, post why that is impossible."""
        self.cancel()
        self._done_s = 0.0
        if notify and self._takes.recorder.take:
            if self.has_feedback:
                self._post(InfoMessage(_FEEDBACK_MESSAGE))
            elif not self._get_source_end_s():
                self._post(InfoMessage(_NO_AUDIO_MESSAGE))
            elif self._takes.is_from_midi_file:
                self._post(InfoMessage(_REOPENED_MESSAGE))

    def run_step(self, settings: LiveSettings, noise_settings: NoiseSettings | None) -> None:
        """Transcribe one block. After an exception, the take retains its notes."""
        try:
            self._job = self._job or self._create_job(settings, noise_settings)
            if self._job.run_step():
                return
            job, self._job = self._job, None
            job.close()
            transcription = Transcription(self._result.intervals, self._done_s, self._end_s)
            self._post(Retranscribed(self._takes.take_id, transcription))
            self._done_s = self._end_s
            if self._recording_path:
                snr = job.snr_estimator.get_overall_reading()
                self._post(FileMeasured(snr, job.transcriber.tuning_hz))
        except Exception:
            self._done_s = self._get_source_end_s()  # so that the error does not repeat
            self.cancel()
            raise

    def cancel(self) -> None:
        job, self._job = self._job, None
        if job:
            job.cancel()

    def _get_source_end_s(self) -> float:
        return inf if self._recording_path else self._takes.audio.duration_s

    def _create_job(self, settings: LiveSettings, noise_settings: NoiseSettings | None) -> FileJob:
        noise = NoiseInjector()  # the live one has the signal level of another time
        noise.apply_settings(noise_settings)
        self._result, self._end_s = Take(), self._get_source_end_s()
        source = self._recording_path or self._takes.audio
        job = FileJob(source, settings, noise, self._result.revise, self._done_s)
        if self._recording_path:  # a cancelled transcription has buffered only a part
            job.on_audio = self._takes.record_audio
        return job
