"""The selection and the undo stack. Every edit of the take passes through here."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from rtamt.editing.edit import Edit
from rtamt.editing.merge import Transcription, merge_transcription
from rtamt.editing.selection import Selection
from rtamt.notes.take import Change, Interval, PropertyChange
from rtamt_gui.backend.messages import Command, EditTake
from rtamt_gui.state.app_state import AppState

_MIN_PREVIEW_COUNT = 1000  # fewer intervals are edited within a frame
_PREVIEW_MARGIN_S = 1.0  # for intervals that an edit moves into view


class Editor(QObject):
    """Applies an edit to the UI's take at once, and sends it to the backend for the journal."""

    selection_changed = Signal()  # `state.selection`
    properties_changed = Signal()  # `state.timeline.take.properties`, also for a new take
    take_edited = Signal()  # notes, pedal or properties, also by undo and redo
    user_edited = Signal()  # the same, except for a new transcription
    preview_ready = Signal()  # the take has the visible part of a large edit; paint it now

    def __init__(self, state: AppState, send_command: Callable[[Command], None]) -> None:
        super().__init__()
        self.undo_stack = QUndoStack(self)
        self._state, self._send_command = state, send_command
        self.unused_ids = count(-1, -1)  # for new intervals; the engine's ids are not negative
        self._midi_content: bytes | None = None
        self.undo_stack.indexChanged.connect(self._update_midi_content)

    def begin_take(self) -> None:
        """Call after `AppState.begin_take`."""
        self._midi_content = self._state.take_info.midi_content
        self.undo_stack.clear()
        self.selection_changed.emit()
        self.properties_changed.emit()

    def select(self, selection: Selection) -> None:
        if selection != self._state.selection:
            self._state.selection = selection
            self.selection_changed.emit()

    def select_time_range(self, start_s: float, end_s: float) -> None:
        candidates = self._state.timeline.find_intervals(start_s, end_s)
        self.select(Selection.from_time_range(candidates, start_s, end_s))

    def set_properties(
        self, values: Mapping[str, Any], undo_text: str | None = None, *, merge: bool = False
    ) -> None:
        """Store JSON `values` in the take's `properties`. A value of None deletes its key.

        With `undo_text`, this is one step on the undo stack. With `merge`, it joins the previous
        step if that has the same text, as the values of a dragged slider should.
        """
        properties = self._state.timeline.take.properties
        changes = [PropertyChange(k, v) for k, v in values.items() if v != properties.get(k)]
        if changes and undo_text:
            self.push_edit(undo_text, Edit(lambda _: changes), merge=merge)
        elif changes:
            self.apply_changes(changes)

    def push_edit(
        self, text: str, edit: Edit, selection: Selection | None = None, *, merge: bool = False
    ) -> None:
        """Perform `edit` as an undoable step named `text`, and then select `selection`, if any."""
        self.undo_stack.push(_EditCommand(self, self._state, text, edit, selection, merge))

    def merge_transcription(self, transcription: Transcription) -> None:
        """Replace the transcribed notes. The edits and their undo history remain."""
        take, index = self._state.timeline.take, self.undo_stack.index()
        applied_edits = self._collect_edits(range(index))
        undone_edits = self._collect_edits(range(index, self.undo_stack.count()))
        revisions = merge_transcription(
            take, transcription, applied_edits, undone_edits, self.unused_ids
        )
        self.apply_changes(revisions, is_by_user=False)
        self.select(self._state.selection.extend_within_range(take, (r.id for r in revisions)))

    def perform_edit(self, edit: Edit) -> None:
        """Apply `edit`, without a step on the undo stack."""
        take, selection = self._state.timeline.take, edit.selection
        if len(selection.ids) >= _MIN_PREVIEW_COUNT:
            visible = replace(selection, ids=selection.ids & self._find_visible_ids())
            self._show_preview(Edit(edit.operation, visible).compute_changes(take))
        self.apply_changes(edit.compute_changes(take))

    def revert_edit(self, edit: Edit) -> None:
        if len(edit.inverse) >= _MIN_PREVIEW_COUNT:
            ids, (start_s, end_s) = self._find_visible_ids(), self._get_preview_range_s()
            intervals = (change for change in edit.inverse if isinstance(change, Interval))
            self._show_preview(
                [i for i in intervals if start_s <= i.onset_s <= end_s or i.id in ids]
            )
        self.apply_changes(edit.inverse)

    def apply_changes(self, changes: Sequence[Change], *, is_by_user: bool = True) -> None:
        """Change the take and its journal, without a step on the undo stack."""
        if not changes:
            return
        state = self._state
        # First, because this may restart the backend with a copy of the unchanged take.
        self._send_command(EditTake(state.take_info.id, changes, is_by_user))
        state.timeline.apply_edit(changes)
        state.timeline.has_user_edits |= is_by_user
        if any(isinstance(change, PropertyChange) for change in changes):
            self.properties_changed.emit()
        if is_by_user:
            self.user_edited.emit()
        self.take_edited.emit()

    def _get_preview_range_s(self) -> tuple[float, float]:
        viewport = self._state.viewport
        return viewport.start_s - _PREVIEW_MARGIN_S, viewport.end_s + _PREVIEW_MARGIN_S

    def _find_visible_ids(self) -> set[int]:
        return {i.id for i in self._state.timeline.find_intervals(*self._get_preview_range_s())}

    def _show_preview(self, changes: Sequence[Change]) -> None:
        with self._state.timeline.apply_temporarily(changes):
            self.preview_ready.emit()

    def _collect_edits(self, indices: range) -> list[Edit]:
        commands = map(self.undo_stack.command, indices)
        return [edit for c in commands if isinstance(c, _EditCommand) for edit in c.edits]

    def _update_midi_content(self, index: int) -> None:
        """An opened MIDI file is exported as an exact copy only while its notes are unedited."""
        if self._midi_content is not None:
            is_unedited = all(edit.changes_properties for edit in self._collect_edits(range(index)))
            midi_content = self._midi_content if is_unedited else None
            self._state.take_info = replace(self._state.take_info, midi_content=midi_content)


class _EditCommand(QUndoCommand):
    def __init__(
        self,
        editor: Editor,
        state: AppState,
        text: str,
        edit: Edit,
        selection: Selection | None,
        merge: bool,
    ) -> None:
        super().__init__(text)
        self.edits = [edit]
        self._editor, self._merge = editor, merge
        self._selection_before, self._selection_after = state.selection, selection

    def redo(self) -> None:
        for edit in self.edits:
            self._editor.perform_edit(edit)
        if self._selection_after is not None:
            self._editor.select(self._selection_after)

    def undo(self) -> None:
        for edit in reversed(self.edits):
            self._editor.revert_edit(edit)
        if self._selection_after is not None:
            self._editor.select(self._selection_before)

    def id(self) -> int:
        return 0 if self._merge else -1

    def mergeWith(self, other: QUndoCommand) -> bool:
        if not isinstance(other, _EditCommand) or other.text() != self.text():
            return False
        self.edits += other.edits
        return True
