"""The bar under the roll: undo, redo, the selection, re-transcription and the uncertain notes."""

from PySide6.QtWidgets import QFrame

from rtamt_gui.controller import Controller
from rtamt_gui.state.note_text import describe_selection
from rtamt_gui.views.edit_actions import EditActions
from rtamt_gui.views.widgets import Button, ElidedLabel, Label, create_row

_HINT = "Click or drag to select. Double-click adds a note."


class EditBar(QFrame):
    def __init__(self, controller: Controller, actions: EditActions) -> None:
        super().__init__()
        self.setObjectName("bottom")
        self._controller = controller
        self._selection_label = ElidedLabel("muted", 12)
        self._selection_label.setAccessibleName("Selection")
        self._progress_label = Label("", "accent", 12)
        menu_button = Button("Edit", "All editing commands, with their keys", None, "quiet")
        menu_button.setMenu(actions.menu)
        self._uncertain_button = Button(
            "Next uncertain note",
            "Select the next note that may be wrong (U)",
            actions.next_uncertain.trigger,
            "quiet",
            "warning",
        )
        layout = create_row(
            Button.from_action(actions.undo, "quiet", "undo", show_label=False),
            Button.from_action(actions.redo, "quiet", "redo", show_label=False),
            menu_button,
            4,
            self._selection_label,
            self._progress_label,
            self._uncertain_button,
            spacing_px=4,
            margins=(10, 2, 10, 2),
        )
        layout.setStretchFactor(self._selection_label, 1)
        self.setLayout(layout)
        for signal in (controller.editor.selection_changed, controller.editor.take_edited):
            signal.connect(self._update_selection)
        for signal in (controller.status_changed, controller.editor.take_edited):
            signal.connect(self._update_status)
        self._update_selection()
        self._update_status()

    def _update_selection(self) -> None:
        state = self._controller.state
        text = describe_selection(state.selection, state.timeline.take)
        self._selection_label.setText(text or _HINT)

    def _update_status(self) -> None:
        state = self._controller.state
        progress = state.backend_state.retranscription_progress
        self._progress_label.setVisible(progress is not None)
        self._progress_label.setText(f"Transcribing again {int(100 * (progress or 0))} %")
        uncertain_count = len(state.timeline.uncertain_notes)
        self._uncertain_button.setVisible(uncertain_count > 0)
        self._uncertain_button.setText(f" {uncertain_count:,} uncertain")
