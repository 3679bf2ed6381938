"""The dialog that guides a room check."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QDialog, QProgressBar, QWidget

from rtamt.robustness.room.procedure import create_parts
from rtamt_gui.controller import Controller
from rtamt_gui.views.room_result import RoomResultPanel
from rtamt_gui.views.widgets import (
    BOLD,
    STRETCH,
    Button,
    Label,
    create_column,
    create_row,
    set_variant,
)

_INTRODUCTION = (
    "In under a minute, rtamt finds out how well it will hear your piano here, and what to change. "
    "You stay quiet, play a little, and strike one key. The check is always in the ⋯ menu."
)


def offer_room_check(window: QWidget, controller: Controller) -> None:
    """Open the dialog, on the app's first launch only."""
    if not controller.state.preferences.has_offered_room_check:
        controller.update_preferences(has_offered_room_check=True)
        RoomDialog(window, controller).open()


class RoomDialog(QDialog):
    def __init__(self, parent: QWidget, controller: Controller) -> None:
        super().__init__(parent)
        self._controller = controller
        self.setWindowTitle("Check the room")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setFixedWidth(720)
        self._title, self._text = Label("", "", 22, BOLD), Label("", "", 14, wraps=True)
        self._bar = QProgressBar(textVisible=False)
        self._bar.setAccessibleName("Progress of this step")
        self._result_panel = RoomResultPanel()
        self._close_button = Button("Not now", "Close this dialog.", self.reject)
        self._start_button = Button("Start", "Record and check.", controller.room_check.start)
        self._apply_button = Button(
            "Apply the best settings",
            "Set the tuning and the level gate of the latest check.",
            self._apply_settings,
            "accent",
        )
        buttons = create_row(STRETCH, self._close_button, self._start_button, self._apply_button)
        items = (self._title, self._text, self._bar, self._result_panel, STRETCH, 8, buttons)
        self.setLayout(create_column(*items, margins=(24, 22, 24, 20)))
        self.finished.connect(controller.room_check.cancel)
        controller.room_check.changed.connect(self._refresh)
        controller.view_state_changed.connect(self._refresh_text)
        self._refresh()

    def _apply_settings(self) -> None:
        self._controller.room_check.apply_settings()
        self.accept()

    def _refresh(self) -> None:
        room = self._controller.state.room
        is_running = room.progress is not None
        has_result = bool(room.results) and not is_running
        can_apply = has_result and room.results[-1].expected_accuracy is not None
        if has_result:
            self._result_panel.show_results(room.results, room.find_best_index())
        self._result_panel.setVisible(has_result)
        self._bar.setVisible(is_running)
        self._apply_button.setVisible(can_apply)
        self._start_button.setVisible(not is_running)
        self._start_button.set_appearance(
            "Check another position" if has_result else "Start", "" if can_apply else "accent", ""
        )
        self._start_button.setDefault(not has_result)
        close_text = "Cancel" if is_running else "Close" if has_result else "Not now"
        self._close_button.set_appearance(close_text, "", "")
        self._refresh_text()
        QTimer.singleShot(0, self, self._fit_height)  # after the nested layouts have updated

    def _fit_height(self) -> None:
        self.resize(self.width(), self.heightForWidth(self.width()))

    def _refresh_text(self) -> None:
        room = self._controller.state.room
        parts = create_parts(room.part_duration_s)
        if (progress := room.progress) and progress.part_index < len(parts):
            part = parts[progress.part_index]
            title = f"{progress.part_index + 1} of {len(parts)}: {part.title}"
            text = part.instruction
            self._bar.setRange(0, part.total_s - 1)
            self._bar.setValue(progress.elapsed_s)
        elif progress:
            title, text = "Analysing", "This takes a few seconds."
            self._bar.setRange(0, 0)
        elif room.results:
            check = room.results[-1]
            accuracy = check.expected_accuracy
            title = f"Expect about {accuracy.median:.0f} % accuracy" if accuracy else "No result"
            text = next(iter(check.advice.values()), "Nothing needs changing.")
        else:
            title, text = "Check the room", _INTRODUCTION
        input_error = self._controller.view_state.input_error if progress else ""
        error_text = room.error_text or input_error
        self._title.setText(title)
        self._text.setText(error_text or text)
        set_variant(self._text, "error" if error_text else "")
