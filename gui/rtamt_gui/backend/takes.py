"""The backend's current take: its journal, its audio file, and the messages about it."""

from collections.abc import Callable, Iterator
from datetime import datetime
from pathlib import Path
from uuid import UUID

from rtamt.arrays import Samples
from rtamt.errors import RtamtError
from rtamt.live.journal import Journal, get_takes_directory
from rtamt.live.take_properties import read_properties
from rtamt.live.take_recorder import TakeRecorder, recover_takes
from rtamt.midi.writers import is_plain_transcription
from rtamt.notes.take import PropertyChange, Revision
from rtamt.playback.take_audio import TakeAudio
from rtamt_gui.backend.kept_audio import iterate_kept_audio
from rtamt_gui.backend.messages import (
    UNSAVED_TAKE_MESSAGE,
    BackendMessage,
    EditTake,
    ErrorMessage,
    ErrorSource,
    JournalCreated,
    RestoreTake,
    TakeInfo,
    TakeSaved,
)
from rtamt_gui.backend.wav_recorder import WavRecorder


class TakeManager:
    def __init__(
        self, post: Callable[[BackendMessage], None], audio: TakeAudio | None = None
    ) -> None:
        self.audio = audio or TakeAudio()
        self.recorder = TakeRecorder()
        self.from_microphone = False
        self.save_audio = False
        self._post = post
        self._take_info = TakeInfo("", from_microphone=True)
        self._edited_ids: set[int] = set()
        self._stored_path: Path | None = None  # the take's MIDI file in the takes directory
        self._wav_recorder: WavRecorder | None = None
        self._kept_blocks: Iterator[tuple[Samples, int, float]] | None = None

    @property
    def is_loading_audio(self) -> bool:
        return self._kept_blocks is not None

    @property
    def is_from_midi_file(self) -> bool:
        return self._take_info.midi_content is not None

    @property
    def take_id(self) -> UUID:
        return self._take_info.id

    def restore(self, command: RestoreTake) -> None:
        """Save the take of a crashed backend. Listening then begins a new take."""
        self.recorder = TakeRecorder.restore(
            command.take_info.journal_path, command.take, command.edited_ids
        )
        self._take_info = take_info = command.take_info
        if _is_stored_take(take_info.source_path, take_info.midi_content):
            self._stored_path = take_info.source_path
        if command.has_user_edits and not self.recorder.journal:
            self._create_journal()
        if command.is_exported:
            self.recorder.mark_exported(self.recorder.revision_count)
        self._save_take(interrupted=True)

    def recover_interrupted_takes(self) -> None:
        """Save the takes whose journals remain from earlier runs."""
        for result in recover_takes():
            if isinstance(result, RtamtError):
                self._post(ErrorMessage(str(result)))
            else:
                self._post(TakeSaved(result.path, result.note_count, interrupted=True))

    def begin_take(
        self,
        title: str | None = None,
        source_path: Path | None = None,
        midi_content: bytes | None = None,
    ) -> None:
        """Save the current take and begin another, from the microphone if `title` is None.

        Raises:
            RtamtError: If the current take exists only in memory. It then remains current.
        """
        properties = read_properties(source_path) if source_path and midi_content else {}
        self.finish_take()
        self.audio.clear()
        self.from_microphone = title is None
        needs_journal = self.from_microphone or (source_path and midi_content is None)
        journal = Journal(title=title or "") if needs_journal else None
        self.recorder = TakeRecorder(journal)
        title = title or f"Take {datetime.now():%Y-%m-%d %H-%M}"
        journal_path = journal.path if journal else None
        self.recorder.take.properties.update(properties)
        self._take_info = TakeInfo(
            title, self.from_microphone, journal_path, source_path, midi_content, properties
        )
        self._edited_ids.clear()
        self._stored_path = source_path if _is_stored_take(source_path, midi_content) else None
        self._kept_blocks = iterate_kept_audio(self._stored_path) if self._stored_path else None
        self._post(self._take_info)

    def load_kept_block(self) -> None:
        """Add one block of a reopened take's kept audio. An exception ends the loading."""
        blocks, self._kept_blocks = self._kept_blocks, None
        if blocks and (block := next(blocks, None)):
            self.audio.write(*block)
            self._kept_blocks = blocks

    def is_stored_in(self, path: Path) -> bool:
        """Return whether saving the current take replaces `path`."""
        return path == self._stored_path

    def finish_take(self) -> None:
        self.close_audio_file()
        try:
            self._save_take(interrupted=False)
        except Exception as error:
            if self.recorder.storage_error:
                raise RtamtError(UNSAVED_TAKE_MESSAGE) from error
            self._post(ErrorMessage(f"{error} The next start recovers the take."))
            self.recorder.close()

    def add_revision(self, revision: Revision) -> None:
        if revision.id not in self._edited_ids:
            self.recorder.add(revision)
            self._post(revision)

    def apply_edit(self, command: EditTake) -> None:
        """Journal an edit. Saving a reopened take then replaces its file, but no other file."""
        if command.take_id != self.take_id:
            return
        if not self.recorder.journal and (command.is_by_user or self._stored_path):
            self._create_journal()
        self._edited_ids.update(c.id for c in command.changes if not isinstance(c, PropertyChange))
        self.recorder.add(*command.changes)

    def record_audio(self, samples: Samples, sample_rate_hz: int, start_s: float) -> None:
        """Add a block that starts at `start_s` to `audio`, and to a WAV file if that is enabled."""
        try:
            self.audio.write(samples, sample_rate_hz, start_s)
        except RtamtError as error:
            self._post(ErrorMessage(str(error)))
        if self.save_audio and self.from_microphone and (journal := self.recorder.journal):
            self._wav_recorder = self._wav_recorder or WavRecorder(journal.path)
            try:
                self._wav_recorder.push(samples, sample_rate_hz, start_s)
            except RtamtError as error:
                self._disable_audio_saving(error)
        elif self._wav_recorder:
            self.close_audio_file()

    def close_audio_file(self) -> None:
        wav_recorder, self._wav_recorder = self._wav_recorder, None
        try:
            if wav_recorder:
                wav_recorder.close()
        except RtamtError as error:
            self._disable_audio_saving(error)

    def _create_journal(self) -> None:
        path = self._stored_path and self._stored_path.with_suffix(".journal")
        journal = Journal(path if path and not path.exists() else None, self._take_info.title)
        self.recorder.attach_journal(journal)
        self._post(JournalCreated(journal.path))

    def _disable_audio_saving(self, error: RtamtError) -> None:
        self.save_audio = False
        self._post(ErrorMessage(str(error), ErrorSource.AUDIO))

    def _save_take(self, interrupted: bool) -> None:
        if path := self.recorder.save():
            self._stored_path = path
            self._post(TakeSaved(path, len(self.recorder.take), interrupted))


def _is_stored_take(path: Path | None, midi_content: bytes | None) -> bool:
    """Return whether rtamt wrote `path`, so that writing it again loses no tracks or tempo."""
    is_in_directory = path and path == get_takes_directory() / f"{path.stem}.mid"
    return bool(is_in_directory) and is_plain_transcription(midi_content or b"")
