"""A take indexed by time, so that the cost of drawing a frame is independent of its length."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import inf
from operator import attrgetter

from rtamt.editing.edit import invert_changes
from rtamt.editing.navigation import is_uncertain
from rtamt.notes.take import (
    Change,
    Interval,
    Note,
    Press,
    PropertyChange,
    Retraction,
    Revision,
    Take,
    get_offset_s,
)

_BUCKET_S = 2.0
_MAX_SUSTAIN_S = 4.0
_MAX_BUCKETS_PER_INTERVAL = 64  # longer intervals are rare, and are searched linearly
_get_times_s = attrgetter("onset_s", "offset_s")


class Timeline:
    def __init__(self) -> None:
        self.take = Take()
        self.note_count = 0
        self.end_s = 0.0  # the latest onset or offset so far
        self.revision_count = 0
        self.active_intervals: dict[int, Interval] = {}  # without an offset yet
        self.uncertain_notes: dict[int, Interval] = {}
        self.has_user_edits = False
        self.edited_ids: set[int] = set()  # the engine no longer revises these
        self._long_ids: set[int] = set()
        self._bucket_ids = defaultdict[int, set[int]](set)

    def apply_revision(self, revision: Revision) -> None:
        """Apply a revision from the engine, unless the user has edited its interval."""
        self.revision_count += 1
        if revision.id not in self.edited_ids:
            self._index_revision(revision)

    def apply_edit(self, changes: Sequence[Change]) -> None:
        self.revision_count += len(changes)
        self.edited_ids.update(c.id for c in changes if not isinstance(c, PropertyChange))
        self._index_changes(changes)

    @contextmanager
    def apply_temporarily(self, changes: Sequence[Change]) -> Iterator[None]:
        """Show `changes` within the context, without counting them as revisions."""
        inverse = invert_changes(changes, self.take)
        self._index_changes(changes)
        try:
            yield
        finally:
            self._index_changes(inverse)

    def _index_changes(self, changes: Sequence[Change]) -> None:
        for change in changes:
            if isinstance(change, PropertyChange):
                self.take.revise(change)
            else:
                self._index_revision(change)

    def _index_revision(self, revision: Revision) -> None:
        interval_id, previous = revision.id, self.take.get_interval(revision.id)
        interval = None if isinstance(revision, Retraction) else revision
        self.take.revise(revision)
        self.note_count += isinstance(interval, Note) - isinstance(previous, Note)
        self.active_intervals.pop(interval_id, None)
        self.uncertain_notes.pop(interval_id, None)
        if interval and interval.offset_s is None:
            self.active_intervals[interval_id] = interval
        if interval and is_uncertain(interval):
            self.uncertain_notes[interval_id] = interval
        if previous and interval and _get_times_s(previous) == _get_times_s(interval):
            return
        if previous:
            for ids in self._get_buckets(previous):
                ids.remove(interval_id)
        if interval:
            self.end_s = max(self.end_s, interval.offset_s or interval.onset_s)
            for ids in self._get_buckets(interval):
                ids.add(interval_id)

    def find_intervals(self, start_s: float, end_s: float) -> list[Interval]:
        """Return the notes and pedal presses that overlap [`start_s`, `end_s`], in order of id."""
        buckets = (self._bucket_ids.get(index, ()) for index in _get_bucket_indices(start_s, end_s))
        ids = self._long_ids.union(self.active_intervals, *buckets)
        return [
            interval
            for interval in map(self.take.get_interval, sorted(ids))
            if interval
            and interval.onset_s <= end_s
            and (interval.offset_s is None or interval.offset_s >= start_s)
        ]

    def find_sustained_notes(self, start_s: float, end_s: float) -> list[tuple[Note, float]]:
        """Return (note, end of its sustain in seconds) for each note released under the pedal."""
        intervals = self.find_intervals(start_s - _MAX_SUSTAIN_S, end_s)
        presses = sorted(
            (press.onset_s, get_offset_s(press, end_s))
            for press in intervals
            if isinstance(press, Press)
        )
        sustained_notes = []
        for note in intervals:
            if isinstance(note, Note) and note.offset_s is not None:
                press_count = bisect(presses, (note.offset_s, inf))
                sustain_end_s = (
                    min(presses[press_count - 1][1], note.offset_s + _MAX_SUSTAIN_S)
                    if press_count
                    else 0
                )
                if sustain_end_s > max(note.offset_s, start_s):
                    sustained_notes.append((note, sustain_end_s))
        return sustained_notes

    def _get_buckets(self, interval: Interval) -> list[set[int]]:
        if interval.offset_s is None:
            return []
        indices = _get_bucket_indices(interval.onset_s, max(interval.onset_s, interval.offset_s))
        if len(indices) > _MAX_BUCKETS_PER_INTERVAL:
            return [self._long_ids]
        return [self._bucket_ids[index] for index in indices]


def _get_bucket_indices(start_s: float, end_s: float) -> range:
    return range(int(start_s // _BUCKET_S), int(end_s // _BUCKET_S) + 1)
