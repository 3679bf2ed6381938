"""The user's editing commands, which the mouse, the keys and the menus share."""

from collections.abc import Iterable
from functools import partial
from math import inf

from rtamt.editing import operations
from rtamt.editing.edit import Edit, Operation
from rtamt.editing.navigation import SortKey, find_adjacent_interval, get_sort_key
from rtamt.editing.selection import Selection
from rtamt.notes.take import Interval, Note, Press
from rtamt_gui.controller import Controller

_NEW_NOTE_S, _NEW_PRESS_S = 0.25, 1.0
_DEFAULT_PITCH, _DEFAULT_VELOCITY = 60, 64
_NEIGHBOURHOOD_S = 1.0  # a new note gets the mean velocity of the notes this close to it


class EditCommands:
    """Each command applies to `state.selection`. One that would change nothing adds no step."""

    def __init__(self, controller: Controller) -> None:
        self._controller, self._editor, self._state = (
            controller,
            controller.editor,
            controller.state,
        )

    def get_selected_intervals(self) -> list[Interval]:
        return self._state.selection.get_intervals(self._state.timeline.take)

    def select_all(self) -> None:
        self._editor.select(self._create_full_selection())

    def select_none(self) -> None:
        self._editor.select(Selection())

    def select_adjacent(self, *, forward: bool, extend: bool = False) -> None:
        """Select the next or previous note or pedal press; with `extend`, add it."""
        intervals, start_key = self._state.timeline.take.intervals, self._get_start_key(forward)
        if interval := find_adjacent_interval(intervals, start_key, forward=forward):
            self._select_and_show(interval, self._state.selection.ids if extend else ())

    def select_uncertain(self, *, forward: bool) -> None:
        """Select the next or previous uncertain note, wrapping around at the ends of the take."""
        notes = self._state.timeline.uncertain_notes.values()
        for start_key in (self._get_start_key(forward), (-inf if forward else inf, 0, 0)):
            if note := find_adjacent_interval(notes, start_key, forward=forward):
                self._select_and_show(note)
                return
        self._controller.show_info("No note is marked as uncertain.")

    def move_range_end(self, delta_s: float) -> None:
        """Grow or shrink the time range. It begins as the selection's, or at the view's top."""
        top_s = max(0, self._state.viewport.start_s)
        bounds_s = self._state.selection.get_bounds_s(self._state.timeline.take)
        start_s, end_s = bounds_s or (top_s, top_s)
        if (end_s := end_s + delta_s) > start_s:
            self._editor.select_time_range(start_s, end_s)
            self._scroll_into_view(end_s)

    def delete_selection(self) -> None:
        self._push_operation("Delete", operations.delete_intervals, Selection())

    def move_selection(self, delta_s: float = 0, semitone_count: int = 0) -> None:
        """Shift and transpose the selection as a whole."""
        intervals, selection = self.get_selected_intervals(), self._state.selection
        if semitone_count and not operations.can_transpose(intervals, semitone_count):
            self._controller.show_info("That would move a note beyond the piano's keys.")
            return
        if delta_s < 0:
            delta_s = max(delta_s, -min((interval.onset_s for interval in intervals), default=0))
        if range_s := selection.time_range_s:
            selection = Selection(selection.ids, (range_s[0] + delta_s, range_s[1] + delta_s))
        operation = partial(
            operations.move_intervals, delta_s=delta_s, semitone_count=semitone_count
        )
        self._push_operation("Move" if delta_s else "Transpose", operation, selection)

    def move_onsets(self, delta_s: float) -> None:
        self._push_operation("Resize", partial(operations.move_onsets, delta_s=delta_s))

    def move_offsets(self, delta_s: float) -> None:
        self._push_operation("Resize", partial(operations.move_offsets, delta_s=delta_s))

    def change_velocities(self, delta: int) -> None:
        self._push_operation("Change velocity", partial(operations.change_velocities, delta=delta))

    def set_velocities(self, velocity: int) -> None:
        self._push_operation("Set velocity", partial(operations.set_velocities, velocity=velocity))

    def confirm_notes(self) -> None:
        self._push_operation("Mark as correct", operations.confirm_notes)

    def trim_to_selection(self) -> None:
        if bounds_s := self._state.selection.get_bounds_s(self._state.timeline.take):
            operation = partial(operations.trim_intervals, start_s=bounds_s[0], end_s=bounds_s[1])
            self._push_edit("Trim", Edit(operation, self._create_full_selection()))

    def add_note(self, pitch: int | None = None, onset_s: float | None = None) -> None:
        """Add and select a note; by default after the selection, or in the middle of the view."""
        if onset_s is None:
            onset_s = self._get_insertion_bounds_s()[1]
        if pitch is None:
            selected = (i.pitch for i in self.get_selected_intervals() if isinstance(i, Note))
            pitch = max(selected, default=_DEFAULT_PITCH)
        nearby = self._state.timeline.find_intervals(
            onset_s - _NEIGHBOURHOOD_S, onset_s + _NEIGHBOURHOOD_S
        )
        velocities = [i.velocity for i in nearby if isinstance(i, Note)] or [_DEFAULT_VELOCITY]
        velocity, note_id = round(sum(velocities) / len(velocities)), next(self._editor.unused_ids)
        note = Note(note_id, pitch, velocity, onset_s, onset_s + _NEW_NOTE_S, onset_s)
        self._add_interval("Add note", note)

    def add_press(self, onset_s: float | None = None) -> None:
        """Add and select a pedal press; by default for the duration of the selection."""
        onset_s, offset_s = self._get_insertion_bounds_s() if onset_s is None else (onset_s, 0)
        offset_s = offset_s if offset_s > onset_s else onset_s + _NEW_PRESS_S
        press = Press(next(self._editor.unused_ids), onset_s, offset_s, onset_s)
        self._add_interval("Add pedal", press)

    def _add_interval(self, text: str, interval: Interval) -> None:
        self._editor.push_edit(
            text, Edit(lambda _: [interval]), Selection.from_intervals([interval])
        )
        self._scroll_into_view(interval.onset_s)

    def _push_operation(
        self, text: str, operation: Operation, selection_after: Selection | None = None
    ) -> None:
        self._push_edit(text, Edit(operation, self._state.selection), selection_after)

    def _push_edit(self, text: str, edit: Edit, selection_after: Selection | None = None) -> None:
        if edit.has_effect(self._state.timeline.take):
            selection = self._state.selection if selection_after is None else selection_after
            self._editor.push_edit(text, edit, selection)

    def _create_full_selection(self) -> Selection:
        # The range is finite, so that its edits do not apply to notes that are played later.
        timeline = self._state.timeline
        end_s = max(timeline.end_s, self._state.backend_state.status.time_s)
        return Selection(timeline.take.ids, (0, end_s))

    def _get_insertion_bounds_s(self) -> tuple[float, float]:
        viewport = self._state.viewport
        centre_s = (max(0, viewport.start_s) + viewport.end_s) / 2
        return self._state.selection.get_bounds_s(self._state.timeline.take) or (centre_s, centre_s)

    def _get_start_key(self, forward: bool) -> SortKey:
        """Return the selection's last or first key, or else that of the view's top or bottom."""
        keys, viewport = map(get_sort_key, self.get_selected_intervals()), self._state.viewport
        if forward:
            return max(keys, default=(viewport.start_s, 0, 0))
        return min(keys, default=(viewport.end_s, 0, 0))

    def _select_and_show(self, interval: Interval, other_ids: Iterable[int] = ()) -> None:
        self._editor.select(Selection(frozenset({interval.id, *other_ids})))
        self._scroll_into_view(interval.onset_s)

    def _scroll_into_view(self, time_s: float) -> None:
        viewport = self._state.viewport
        if not viewport.start_s <= time_s <= viewport.end_s - 0.05 * viewport.span_s:
            self._controller.scroll_to(time_s - viewport.span_s / 2)
