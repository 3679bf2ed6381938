"""A recorded performance: notes and pedal presses that can be revised."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from operator import attrgetter
from typing import Any, overload

import numpy as np

from rtamt.notes.events import Event, NoteOff, NoteOn, PedalChange
from rtamt.notes.note_table import NoteTable


@dataclass(frozen=True, slots=True)
class Note:
    """A note. Times are in seconds from the start of the stream."""

    id: int
    pitch: int  # MIDI note number
    velocity: int  # 1 to 127
    onset_s: float
    offset_s: float | None  # None while the key is down
    emitted_s: float  # stream time at which its onset was emitted
    settled: bool = True  # false until stage 2 has confirmed it
    confidence: float = 1.0  # the onset's probability; 1 if unknown or edited by the user

    def __reduce__(self) -> tuple[type[Note], tuple[Any, ...]]:
        """Faster to pickle than a frozen dataclass's state; an edit may send every note."""
        return Note, _get_note_fields(self)


_get_note_fields = attrgetter(*(field.name for field in fields(Note)))


@dataclass(frozen=True, slots=True)
class Press:
    """One press of the sustain pedal."""

    id: int
    onset_s: float
    offset_s: float | None
    emitted_s: float
    settled: bool = True


@dataclass(frozen=True, slots=True)
class Retraction:
    """Removes the note or press with this `id`, which was a false detection."""

    id: int


@dataclass(frozen=True, slots=True)
class PropertyChange:
    """Sets one of the take's `properties`."""

    key: str
    value: Any  # a JSON value; None deletes the key


Interval = Note | Press
Revision = Interval | Retraction  # an interval replaces the one with its id
Change = Revision | PropertyChange


def create_interval_from_event(event: Event) -> Interval | None:
    """Return the open interval that `event` starts, or None if it ends one."""
    if isinstance(event, NoteOn):
        return Note(
            event.id,
            event.pitch,
            event.velocity,
            event.time_s,
            None,
            event.emitted_s,
            confidence=event.confidence,
        )
    if isinstance(event, PedalChange) and event.down:
        return Press(event.id, event.time_s, None, event.emitted_s)
    return None


def get_offset_s(interval: Interval, default_s: float) -> float:
    """Return the offset of `interval`, which may be 0, or `default_s` if it has not ended."""
    return default_s if interval.offset_s is None else interval.offset_s


class Take(Sequence[Note]):
    """A sequence of notes in order of onset, and the pedal's presses."""

    def __init__(self, revisions: Iterable[Change] = ()) -> None:
        self.tuning_hz: float | None = None  # the measured frequency of A4, set by `transcribe`
        self.properties: dict[str, Any] = {}  # JSON values, such as the take's name
        self._intervals: dict[int, Interval] = {}
        self._notes: list[Note] | None = None
        for revision in revisions:
            self.revise(revision)

    @classmethod
    def from_note_table(cls, table: NoteTable) -> Take:
        """Return a take in which row `i` has id `i`. Each interval is emitted at its onset."""
        columns = (table.pitch, table.velocity, table.onset_s, table.offset_s, table.onset_s)
        rows = zip(*(column.tolist() for column in columns), strict=True)
        notes = [Note(index, *row) for index, row in enumerate(rows)]
        presses = [
            Press(index, down_s, up_s, down_s)
            for index, (down_s, up_s) in enumerate(table.pedal_s.tolist(), len(table))
        ]
        return cls([*notes, *presses])

    def revise(self, revision: Change) -> None:
        """Add, replace or remove the interval with the id of `revision`, or a property."""
        if isinstance(revision, PropertyChange):
            self.properties[revision.key] = revision.value
            if revision.value is None:
                del self.properties[revision.key]
            return
        self._notes = None
        if isinstance(revision, Retraction):
            self._intervals.pop(revision.id, None)
        else:
            self._intervals[revision.id] = revision

    def record(self, event: Event) -> Interval:
        """Apply `event` as a MIDI recorder would. Return the interval that it starts or ends."""
        interval = create_interval_from_event(event) or replace(
            self._intervals[event.id], offset_s=event.time_s
        )
        self.revise(interval)
        return interval

    def get_interval(self, interval_id: int) -> Interval | None:
        return self._intervals.get(interval_id)

    def count_intervals(self, interval_ids: Iterable[int]) -> int:
        """Return how many of `interval_ids` the take contains."""
        return sum(map(self._intervals.__contains__, interval_ids))

    def copy_intervals(self) -> Take:
        """Return a take with the same notes and pedal presses, and no properties."""
        copy = Take()
        copy._intervals = self._intervals.copy()
        return copy

    def to_changes(self) -> list[Change]:
        """Return the changes that turn an empty take into a copy of this one."""
        return [*self.intervals, *(PropertyChange(*item) for item in self.properties.items())]

    @property
    def ids(self) -> frozenset[int]:
        """The ids of all notes and pedal presses."""
        return frozenset(self._intervals)

    @property
    def intervals(self) -> list[Interval]:
        """The notes and pedal presses, in order of insertion."""
        return list(self._intervals.values())

    @property
    def notes(self) -> list[Note]:
        """The notes, sorted by onset and then by pitch."""
        if self._notes is None:
            notes = (
                interval for interval in self._intervals.values() if isinstance(interval, Note)
            )
            self._notes = sorted(notes, key=attrgetter("onset_s", "pitch"))
        return self._notes

    @property
    def pedal(self) -> list[Press]:
        """The sustain pedal presses, sorted by onset."""
        presses = (interval for interval in self._intervals.values() if isinstance(interval, Press))
        return sorted(presses, key=attrgetter("onset_s"))

    @property
    def end_s(self) -> float:
        """The latest offset, or emission time of an open interval; 0 for an empty take."""
        return max(
            (get_offset_s(interval, interval.emitted_s) for interval in self._intervals.values()),
            default=0,
        )

    def to_note_table(self) -> NoteTable:
        """Return a table in which row `i` is note `i`.

        Open intervals end at `end_s`. Overlapping notes of one pitch, and presses, are shortened.
        """
        end_s = self.end_s
        rows = [
            (note.onset_s, get_offset_s(note, end_s), note.pitch, note.velocity)
            for note in self.notes
        ]
        onset_s, offset_s, pitch, velocity = np.reshape(rows, (-1, 4)).T
        pedal_s = np.reshape(
            [(press.onset_s, get_offset_s(press, end_s)) for press in self.pedal], (-1, 2)
        )
        pedal_s[:-1, 1] = np.minimum(pedal_s[:-1, 1], pedal_s[1:, 0])
        table = NoteTable(onset_s, offset_s, pitch.astype(int), velocity.astype(int), pedal_s)
        return replace(table, offset_s=np.minimum(offset_s, table.get_next_onset_times()))

    def to_events(self) -> list[Event]:
        """Return the events sorted by time. At equal times, an end precedes the next start."""
        table = self.to_note_table()
        events: list[Event] = []
        for note, offset_s in zip(self.notes, table.offset_s.tolist(), strict=True):
            events.append(NoteOn(note.pitch, note.velocity, note.onset_s, note.onset_s, note.id))
            events.append(NoteOff(note.pitch, offset_s, offset_s, note.id))
        for press, (down_s, up_s) in zip(self.pedal, table.pedal_s.tolist(), strict=True):
            events.append(PedalChange(True, down_s, down_s, press.id))
            events.append(PedalChange(False, up_s, up_s, press.id))
        return sorted(events, key=attrgetter("time_s"))

    def __len__(self) -> int:
        return len(self.notes)

    def __iter__(self) -> Iterator[Note]:
        return iter(self.notes)

    @overload
    def __getitem__(self, index: int) -> Note: ...
    @overload
    def __getitem__(self, index: slice) -> list[Note]: ...
    def __getitem__(self, index: int | slice) -> Note | list[Note]:
        return self.notes[index]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Take) and self._intervals == other._intervals

    def __repr__(self) -> str:
        return f"<Take: {len(self)} notes, {len(self.pedal)} pedal presses, {self.end_s:.1f} s>"
