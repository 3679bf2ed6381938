"""The editing operations. Each returns the revisions for the finished `intervals` it receives."""

from collections.abc import Iterable
from dataclasses import replace

from rtamt.constants import MAX_PITCH, MIN_PITCH
from rtamt.notes.take import Interval, Note, Retraction, Revision, get_offset_s

MIN_DURATION_S = 0.01
MIN_VELOCITY, MAX_VELOCITY = 1, 127


def delete_intervals(intervals: Iterable[Interval]) -> list[Revision]:
    return [Retraction(interval.id) for interval in intervals]


def move_intervals(
    intervals: Iterable[Interval], delta_s: float = 0, semitone_count: int = 0
) -> list[Revision]:
    """Shift all by `delta_s` and transpose the notes, each as far as time 0 and the keys allow."""
    revisions: list[Revision] = []
    for interval in intervals:
        if shift_s := max(delta_s, -interval.onset_s):
            interval = replace(
                interval,
                onset_s=interval.onset_s + shift_s,
                offset_s=_get_end_s(interval) + shift_s,
                emitted_s=interval.emitted_s + shift_s,
            )
        if semitone_count and isinstance(interval, Note):
            pitch = min(max(interval.pitch + semitone_count, MIN_PITCH), MAX_PITCH)
            interval = replace(interval, pitch=pitch)
        revisions.append(interval)
    return revisions


def can_transpose(intervals: Iterable[Interval], semitone_count: int) -> bool:
    """Return whether every note would remain on the piano's keyboard."""
    return all(
        MIN_PITCH <= interval.pitch + semitone_count <= MAX_PITCH
        for interval in intervals
        if isinstance(interval, Note)
    )


def move_onsets(intervals: Iterable[Interval], delta_s: float) -> list[Revision]:
    """Resize by shifting each onset, which remains between 0 and just before its offset."""
    return [
        replace(i, onset_s=max(0, min(i.onset_s + delta_s, _get_end_s(i) - MIN_DURATION_S)))
        for i in intervals
    ]


def move_offsets(intervals: Iterable[Interval], delta_s: float) -> list[Revision]:
    """Resize by shifting each offset, which remains at least `MIN_DURATION_S` after its onset."""
    return [
        replace(i, offset_s=max(_get_end_s(i) + delta_s, i.onset_s + MIN_DURATION_S))
        for i in intervals
    ]


def change_velocities(intervals: Iterable[Interval], delta: int) -> list[Revision]:
    """Add `delta` to each note's velocity, within 1 to 127."""
    return [
        replace(note, velocity=_clamp_velocity(note.velocity + delta))
        for note in intervals
        if isinstance(note, Note)
    ]


def set_velocities(intervals: Iterable[Interval], velocity: int) -> list[Revision]:
    return [
        replace(note, velocity=_clamp_velocity(velocity))
        for note in intervals
        if isinstance(note, Note)
    ]


def confirm_notes(intervals: Iterable[Interval]) -> list[Revision]:
    return [confirm_revision(interval) for interval in intervals if isinstance(interval, Note)]


def confirm_revision(revision: Revision) -> Revision:
    """Return `revision` without the marks of a provisional or uncertain detection."""
    if isinstance(revision, Note) and revision.confidence < 1:
        return replace(revision, settled=True, confidence=1.0)
    if isinstance(revision, Retraction) or revision.settled:
        return revision
    return replace(revision, settled=True)


def trim_intervals(intervals: Iterable[Interval], start_s: float, end_s: float) -> list[Revision]:
    """Remove all outside `start_s` to `end_s`. Times remain those of the recorded audio.

    A note that starts earlier is deleted, but a pedal that is already down remains down.
    """
    revisions: list[Revision] = []
    for interval in intervals:
        onset_s, offset_s = max(interval.onset_s, start_s), min(_get_end_s(interval), end_s)
        if (onset_s, offset_s) == (interval.onset_s, interval.offset_s):
            continue
        if onset_s >= offset_s or (isinstance(interval, Note) and interval.onset_s < start_s):
            revisions.append(Retraction(interval.id))
        else:
            revisions.append(replace(interval, onset_s=onset_s, offset_s=offset_s))
    return revisions


def _get_end_s(interval: Interval) -> float:
    return get_offset_s(interval, interval.onset_s)


def _clamp_velocity(velocity: int) -> int:
    return min(max(velocity, MIN_VELOCITY), MAX_VELOCITY)
