"""Record a take, save it, and recover interrupted ones, for both the terminal and the app."""

import logging
import signal
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Self

import mido

from rtamt.errors import RtamtError
from rtamt.live.journal import Journal, get_takes_directory
from rtamt.live.take_properties import (
    collect_properties,
    get_properties_path,
    read_properties,
    save_properties,
)
from rtamt.midi.writers import save_take
from rtamt.notes.take import Change, PropertyChange, Retraction, Take
from rtamt.utils.atomic_write import write_atomically

_logger = logging.getLogger(__name__)

SAVE_TIMEOUT_S = 600
_RETRY_INTERVAL_S = 1.0


@dataclass(frozen=True, slots=True)
class RecoveredTake:
    path: Path
    note_count: int


class TakeRecorder:
    """Holds one take. Without a `journal` it is only in memory, as for a copy of a file."""

    def __init__(self, journal: Journal | None = None) -> None:
        self.journal = journal
        self.take = journal.take if journal else Take()
        self._revision_count = 0
        self._exported_revision_count = -1
        self._retry_at_s = 0.0

    @classmethod
    def restore(
        cls, journal_path: Path | None, take: Take, edited_ids: Collection[int] = ()
    ) -> Self:
        """Merge a copy of a take with the journal of its crashed process. Either may lag.

        For the properties and the intervals with `edited_ids`, the copy is the newer one.
        """
        recorder = cls(Journal.reopen(journal_path) if journal_path else None)
        changes: list[Change] = [take.get_interval(id_) or Retraction(id_) for id_ in edited_ids]
        for key in recorder.take.properties | take.properties:
            changes.append(PropertyChange(key, take.properties.get(key)))
        for interval in take.intervals:
            stored = recorder.take.get_interval(interval.id)
            if not (stored and stored.settled and stored.offset_s is not None):
                changes.append(interval)
        recorder.add(*changes)
        return recorder

    @property
    def storage_error(self) -> str | None:
        """The reason why part of the take is in no file, or None if exiting loses nothing."""
        is_exported = self._exported_revision_count >= self._revision_count
        return self.journal.write_error if self.journal and self.take and not is_exported else None

    @property
    def revision_count(self) -> int:
        return self._revision_count

    def add(self, *changes: Change) -> None:
        """Apply `changes` to the take, and append them to the journal if there is one."""
        self._revision_count += len(changes)
        if self.journal:
            self.journal.add(*changes)
        else:
            for change in changes:
                self.take.revise(change)

    def attach_journal(self, journal: Journal) -> None:
        """Write the take, which has no journal yet, and all later changes to `journal`."""
        journal.add(*self.take.to_changes())
        self.journal, self.take = journal, journal.take

    def mark_exported(self, revision_count: int) -> None:
        """Record that the user has saved the first `revision_count` revisions elsewhere."""
        self._exported_revision_count = revision_count

    def retry_journal(self) -> None:
        """Call in a loop, so that the journal catches up even if no further note arrives."""
        if self.journal and self.journal.write_error and time.monotonic() >= self._retry_at_s:
            self._retry_at_s = time.monotonic() + _RETRY_INTERVAL_S
            self.journal.flush()

    def save(self) -> Path | None:
        """Replace the journal with a MIDI file in the takes directory, if it has notes.

        After an `RtamtError`, `storage_error` tells whether the recorder may be closed.
        """
        if not self.journal:
            return None
        try:
            path = self.journal.save()
        except RtamtError:
            self.journal.flush()
            if self.storage_error or not self.journal.write_error:
                raise
            self.discard()  # the user has exported the take, and the journal is incomplete
            return None
        self.journal = None
        if path:
            _logger.info('Saved the take as "%s"', path)
        return path

    def discard(self) -> None:
        if self.journal:
            self.journal.discard()
            self.journal = None

    def close(self) -> None:
        """Leave the journal, if there still is one, for `recover_takes`."""
        if self.journal:
            self.journal.release()
            self.journal = None

    def save_before_exit(
        self, on_wait: Callable[[str], None], export: Callable[[Take], Path] | None = None
    ) -> Path | None:
        """Save with `export`, or else in the takes directory, and return the path.

        Any other outcome raises an `RtamtError` that says where the take is. While it can be
        stored nowhere, this calls `on_wait` once and retries until Ctrl-C or `SAVE_TIMEOUT_S`.
        """
        previous_handler = signal.getsignal(signal.SIGINT)
        deadline_s, is_waiting = time.monotonic() + SAVE_TIMEOUT_S, False
        try:
            while time.monotonic() < deadline_s:
                try:
                    return self._export_or_save(export)
                except RtamtError as error:
                    if not self.storage_error:
                        raise
                    if not is_waiting:
                        is_waiting = True
                        # Only Ctrl-C: a logout or a closed terminal sends several other signals.
                        signal.signal(signal.SIGINT, signal.default_int_handler)
                        on_wait(f"{error} The take will then be saved. Ctrl-C discards it.")
                time.sleep(_RETRY_INTERVAL_S)
        except KeyboardInterrupt:
            pass
        finally:
            if is_waiting:
                signal.signal(signal.SIGINT, previous_handler)
            self.close()
        raise RtamtError(f"The take of {len(self.take)} notes was not saved.")

    def _export_or_save(self, export: Callable[[Take], Path] | None) -> Path | None:
        if not export:
            return self._save_with_fallback()
        try:
            path = export(self.take)
        except RtamtError as error:
            if saved_path := self._save_with_fallback():
                raise RtamtError(f'{error} The take is in "{saved_path}" instead.') from error
            raise
        self.discard()
        return path

    def _save_with_fallback(self) -> Path | None:
        try:
            return self.save()
        except RtamtError as error:
            assert self.journal
            if not self.journal.write_error:
                raise RtamtError(f"{error} The next start recovers the take.") from error
            if path := _save_temporary_take(self.take, self.journal.path.stem):
                self.close()
                raise RtamtError(
                    f'{error} The take is in "{path}" instead. Copy it before you reboot, '
                    "or start rtamt again to move it to the takes directory."
                ) from error
            raise


def recover_takes() -> Iterator[RecoveredTake | RtamtError]:
    """Save the takes that earlier processes could not. One that fails stays for the next start."""
    try:
        temporary_paths = sorted(
            Path(tempfile.gettempdir()).glob(f"{_get_temporary_prefix()}*/*.mid")
        )
    except OSError:  # no temporary directory is writable
        temporary_paths = []
    for path in temporary_paths:
        try:
            yield _move_temporary_take(path)
        except Exception as error:
            yield _report_recovery_error(path, error)
    for journal in Journal.find_abandoned():
        try:
            if saved_path := journal.save():
                yield RecoveredTake(saved_path, len(journal.take))
        except Exception as error:  # a corrupt journal must not prevent every start
            journal.release()
            yield _report_recovery_error(journal.path, error)


def _report_recovery_error(path: Path, error: Exception) -> RtamtError:
    _logger.warning('Cannot recover "%s": %r', path, error)
    return RtamtError(f'The interrupted take "{path}" is left for the next start. {error}')


def _get_temporary_prefix() -> str:
    """Return a directory name prefix that is unique to this user's takes directory."""
    return f"rtamt-{sha256(bytes(get_takes_directory())).hexdigest()[:8]}-"


def _save_temporary_take(take: Take, stem: str) -> Path | None:
    """Save in the temporary directory, often another file system. Return the path, or None."""
    with suppress(OSError):
        path = Path(tempfile.mkdtemp(prefix=_get_temporary_prefix())) / f"{stem}.mid"
        try:
            save_take(take, path)
            with suppress(RtamtError):  # the notes matter more
                save_properties(path, collect_properties(take))
            return path
        except RtamtError:
            path.parent.rmdir()
    return None


def _move_temporary_take(path: Path) -> RecoveredTake:
    note_count = sum(message.type == "note_on" for message in mido.MidiFile(path))
    destination = get_takes_directory() / path.name
    write_atomically(destination, path.read_bytes())
    save_properties(destination, read_properties(path))
    Journal(destination.with_suffix(".journal")).discard()  # it holds only the take's beginning
    path.unlink()
    get_properties_path(path).unlink(missing_ok=True)
    with suppress(OSError):
        path.parent.rmdir()
    return RecoveredTake(destination, note_count)
