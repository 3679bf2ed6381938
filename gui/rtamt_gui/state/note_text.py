"""Describe a note, a pedal press or a selection in one line."""

from rtamt.editing.navigation import is_uncertain
from rtamt.editing.selection import Selection
from rtamt.notes.pitch_names import format_pitch
from rtamt.notes.take import Interval, Note, Take
from rtamt_gui.state.view_state import format_time


def format_precise_time(time_s: float) -> str:
    """Return `format_time` with milliseconds."""
    seconds, milliseconds = divmod(round(1000 * max(time_s, 0)), 1000)
    return f"{format_time(seconds)}.{milliseconds:03}"


def describe_interval(interval: Interval) -> str:
    parts = [format_pitch(interval.pitch) if isinstance(interval, Note) else "Pedal"]
    parts.append(format_precise_time(interval.onset_s))
    if interval.offset_s is not None:
        parts.append(f"{interval.offset_s - interval.onset_s:.2f} s long")
    if isinstance(interval, Note):
        parts.append(f"velocity {interval.velocity}")
        if is_uncertain(interval):
            parts.append(f"confidence {100 * interval.confidence:.0f} %")
    return " · ".join(parts)


def describe_selection(selection: Selection, take: Take) -> str:
    """Return an empty string if nothing is selected."""
    count = take.count_intervals(selection.ids)
    if range_s := selection.time_range_s:
        return f"{count:,} selected · {' to '.join(map(format_precise_time, range_s))}"
    if count == 1:
        return describe_interval(selection.get_intervals(take)[0])
    return f"{count:,} selected" if count else ""
