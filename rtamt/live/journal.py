"""Write each revision of a take to disk as it arrives, so that a crash loses no notes.

A journal is JSON Lines: a header with the format's version, then one change per line. The
changes of one edit share a line, so that a crash cannot leave a part of it. A lock file
distinguishes the journal of a running process from that of a crashed one.
"""

import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock, Timeout
from platformdirs import user_data_path

from rtamt.errors import RtamtError
from rtamt.live.take_properties import collect_properties, save_properties
from rtamt.midi.writers import save_take
from rtamt.notes.take import Change, Note, Press, PropertyChange, Retraction, Take
from rtamt.utils.atomic_write import describe_write_error

_logger = logging.getLogger(__name__)

JOURNAL_VERSION = 2
_HEADER = b'{"rtamt_journal":%d}\n' % JOURNAL_VERSION
_SUFFIX = ".journal"
_MAX_TITLE_LENGTH = 40  # at 4 bytes a character, file names stay within 255 bytes

# The stored format: each kind's class, and each key's attribute. Only the values may be renamed.
_INTERVAL_FIELDS = {
    "onset_s": "onset_s",
    "offset_s": "offset_s",
    "emitted_s": "emitted_s",
    "settled": "settled",
}
_SCHEMAS: dict[str, tuple[type[Change], dict[str, str]]] = {
    "note": (
        Note,
        {
            "id": "id",
            "pitch": "pitch",
            "velocity": "velocity",
            **_INTERVAL_FIELDS,
            "confidence": "confidence",
        },
    ),
    "press": (Press, {"id": "id", **_INTERVAL_FIELDS}),
    "retraction": (Retraction, {"id": "id"}),
    "property": (PropertyChange, {"key": "key", "value": "value"}),
}
_KINDS = {revision_type: kind for kind, (revision_type, _) in _SCHEMAS.items()}


def get_takes_directory() -> Path:
    """Return the user's directory for takes and journals. It may not exist yet."""
    return user_data_path("rtamt", appauthor=False) / "takes"


class Journal:
    """A take and its file, created at the first revision. Write errors do not affect `take`."""

    def __init__(self, path: Path | None = None, title: str = "") -> None:
        name_parts = (
            f"{datetime.now():%Y-%m-%d %H-%M-%S}",
            title[:_MAX_TITLE_LENGTH],
            uuid4().hex[:4],
        )
        name = " ".join(filter(None, name_parts)) + _SUFFIX
        self.path = path or get_takes_directory() / name
        self.take = Take()
        self.write_error: str | None = None
        self._lock = FileLock(self.path.with_suffix(".lock"), timeout=0, thread_local=False)
        self._unwritten = bytearray(_HEADER)
        self._has_written = False

    @classmethod
    def reopen(cls, path: Path) -> Journal:
        """Continue the journal of a crashed process, whether or not its file was created."""
        journal = cls(path)
        with suppress(OSError):
            journal.take = read_journal(path)
            journal._unwritten[:0] = b"\n"  # the last line may be incomplete
        journal.flush()
        return journal

    def add(self, *changes: Change) -> None:
        """Apply and write `changes`. After a crash, the file has all of them or none."""
        for change in changes:
            self.take.revise(change)
        self._unwritten += _encode_line(changes)
        self.flush()

    def flush(self) -> None:
        """Write the pending revisions. `write_error` is None only if all are in the file."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if not self._lock.is_locked:
                self._lock.acquire()
            with self.path.open("ab", buffering=0) as file:
                if self._has_written and not file.tell():  # the file was deleted meanwhile
                    self._unwritten[:] = _HEADER + _encode_line(self.take.to_changes())
                    self._has_written = False
                while self._unwritten:  # a nearly full disk accepts a part without an error
                    del self._unwritten[: file.write(self._unwritten)]
                    self._has_written = True
            self.write_error = None
        except OSError as error:
            cause = describe_write_error(self.path.parent, error)
            if not self.write_error:
                _logger.warning('Cannot write the journal "%s": %s', self.path, error)
            self.write_error = f"The take is only in memory. {cause}"

    def save(self) -> Path | None:
        """Replace the journal with a MIDI file and return its path, or None without notes."""
        path = self.path.with_suffix(".mid") if self.take else None
        if path:
            save_take(self.take, path)
            save_properties(path, collect_properties(self.take))
        self.discard()
        return path

    def discard(self) -> None:
        """Delete the journal. Call it only if the take is saved or the user has discarded it."""
        with suppress(OSError):
            self.path.unlink(missing_ok=True)
        self.release()

    def release(self) -> None:
        """Unlock the journal without deleting it, so that the next start recovers it."""
        self._lock.release()
        with suppress(OSError):
            if not self.path.exists():
                Path(self._lock.lock_file).unlink(missing_ok=True)

    @classmethod
    def find_abandoned(cls) -> list[Journal]:
        """Read, lock and return the journals that no process has locked, oldest first.

        Journals of a newer format version are skipped.
        """
        journals = []
        for path in sorted(get_takes_directory().glob(f"*{_SUFFIX}")):
            journal = cls(path)
            try:
                journal._lock.acquire()
                journal.take = read_journal(path)
                journals.append(journal)
            except Timeout, OSError, RtamtError:
                journal._lock.release()
        return journals


def read_journal(path: Path) -> Take:
    """Return the take in `path`, skipping invalid lines. Raise `RtamtError` for a newer version."""
    take = Take()
    with path.open("rb") as file:
        for line in file:
            with suppress(ValueError, TypeError, KeyError, AttributeError):
                fields = json.loads(line)
                if fields.get("rtamt_journal", 0) > JOURNAL_VERSION:
                    raise RtamtError(f'"{path}" was written by a newer rtamt. Upgrade to open it.')
                records = fields["changes"] if fields["kind"] == "edit" else [fields]
                for change in list(map(_decode_change, records)):
                    take.revise(change)
    return take


def _decode_change(record: dict[str, Any]) -> Change:
    revision_type, attributes = _SCHEMAS[record.pop("kind")]
    return revision_type(**{attributes[key]: value for key, value in record.items()})


def _encode_change(change: Change) -> dict[str, Any]:
    kind = _KINDS[type(change)]
    _, attributes = _SCHEMAS[kind]
    return {"kind": kind} | {key: getattr(change, name) for key, name in attributes.items()}


def _encode_line(changes: Sequence[Change]) -> bytes:
    records = list(map(_encode_change, changes))
    record = records[0] if len(records) == 1 else {"kind": "edit", "changes": records}
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"
