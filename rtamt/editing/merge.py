"""Replace a take's transcription with another of the same audio, and preserve the edits.

The edits are undone on a copy, the transcription is replaced, and the edits are redone.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf

from rtamt.editing.edit import Edit
from rtamt.editing.matching import OnsetIndex, match_intervals
from rtamt.editing.selection import Selection
from rtamt.notes.take import Interval, PropertyChange, Retraction, Revision, Take


@dataclass(frozen=True, slots=True)
class Transcription:
    """The intervals that replace those which start from `start_s` until before `end_s`."""

    intervals: Sequence[Interval]
    start_s: float = 0.0
    end_s: float = inf


def merge_transcription(
    take: Take,
    transcription: Transcription,
    applied_edits: Sequence[Edit],
    undone_edits: Sequence[Edit],
    unused_ids: Iterator[int],
) -> list[Revision]:
    """Return the revisions that give `take` the new `transcription`.

    Intervals that were edited individually remain as they are, or remain deleted. Edits of a time
    range are repeated on the new intervals. Every edit is updated for later undo and redo.

    Args:
        take: The result of `applied_edits`. It is not modified.
        applied_edits: In the order in which they were applied.
        undone_edits: In the order in which they would be redone.
        unused_ids: Supplies the ids of intervals that `take` has no counterpart of.
    """
    applied_edits = [edit for edit in applied_edits if not edit.changes_properties]
    undone_edits = [edit for edit in undone_edits if not edit.changes_properties]
    pinned_ids = _collect_pinned_ids([*applied_edits, *undone_edits])
    base = take.copy_intervals()
    for edit in reversed(applied_edits):
        for change in edit.inverse:
            base.revise(change)
    added_ids = _replace_intervals(base, transcription, pinned_ids, unused_ids)
    result = _redo_edits(base, applied_edits, added_ids)
    if duplicate_ids := _find_duplicate_ids(result, added_ids, pinned_ids):
        for duplicate_id in duplicate_ids:
            base.revise(Retraction(duplicate_id))
        result = _redo_edits(base, applied_edits, added_ids)
    if undone_edits:
        _redo_edits(result, undone_edits, added_ids)
    return [
        *map(Retraction, take.ids - result.ids),
        *(i for i in result.intervals if i != take.get_interval(i.id)),
    ]


def _collect_pinned_ids(edits: Iterable[Edit]) -> set[int]:
    return {
        change.id
        for edit in edits
        if not edit.selection.time_range_s
        for change in edit.inverse
        if not isinstance(change, PropertyChange)
    }


def _replace_intervals(
    take: Take, transcription: Transcription, pinned_ids: set[int], unused_ids: Iterator[int]
) -> set[int]:
    """Revise `take`, in which corresponding intervals retain their ids. Return the added ids."""
    old = [i for i in take.intervals if transcription.start_s <= i.onset_s < transcription.end_s]
    old_ids, added_ids = match_intervals(old, transcription.intervals), set()
    for unmatched_id in {interval.id for interval in old}.difference(old_ids.values(), pinned_ids):
        take.revise(Retraction(unmatched_id))
    for interval in transcription.intervals:
        if (interval_id := old_ids.get(interval.id)) is None:
            added_ids.add(interval_id := next(unused_ids))
        if interval_id not in pinned_ids:
            take.revise(replace(interval, id=interval_id))
    return added_ids


def _redo_edits(base: Take, edits: Iterable[Edit], added_ids: set[int]) -> Take:
    """Return a copy of `base` after `edits`, whose time ranges gain the `added_ids` within them."""
    take = base.copy_intervals()
    for edit in edits:
        edit.selection = edit.selection.extend_within_range(take, added_ids)
        for change in edit.compute_changes(take):
            take.revise(change)
    return take


def _find_duplicate_ids(take: Take, added_ids: set[int], pinned_ids: set[int]) -> set[int]:
    """Return the added intervals that collide with an edited one, such as a note added by hand."""
    index = OnsetIndex(Selection(frozenset(added_ids)).get_intervals(take))
    return {
        duplicate.id
        for pinned in Selection(frozenset(pinned_ids)).get_intervals(take)
        for duplicate in index.find_collisions(pinned)
    }
