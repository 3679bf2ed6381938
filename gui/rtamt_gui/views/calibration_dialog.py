"""The dialog that measures soft and then loud playing."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QProgressBar, QWidget

from rtamt_gui.controller import Controller
from rtamt_gui.state.calibration import MIN_NOTE_COUNT
from rtamt_gui.state.view_state import NO_VALUE_TEXT, format_decibels
from rtamt_gui.views.widgets import (
    BOLD,
    STRETCH,
    Button,
    Label,
    create_column,
    create_heading,
    create_row,
    set_variant,
)

_STEPS = (("Soft", "Play softly", "Next"), ("Loud", "Now play loudly", "Done"))


class CalibrationDialog(QDialog):
    def __init__(self, parent: QWidget, controller: Controller) -> None:
        super().__init__(parent)
        self._controller = controller
        self.setWindowTitle("Calibrate velocity")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setFixedWidth(400)
        self._title, self._text = Label("", "", 22, BOLD), Label("", "muted", wraps=True)
        self._text.setMinimumHeight(54)
        self._text.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.level_labels = [Label("", "", 20, BOLD) for _ in _STEPS]
        self._bars = [QProgressBar(maximum=MIN_NOTE_COUNT, textVisible=False) for _ in _STEPS]
        columns = []
        for (name, _, _), level_label, bar in zip(
            _STEPS, self.level_labels, self._bars, strict=True
        ):
            bar.setAccessibleName(f"{name} notes detected")
            columns.append(create_column(create_heading(name), level_label, bar, spacing_px=4))
        self.next_button = Button("Next", "Go on.", controller.calibration.advance, "accent")
        self.next_button.setDefault(True)
        buttons = create_row(
            STRETCH, Button("Cancel", "Change nothing.", self.reject), self.next_button
        )
        items = (self._title, self._text, create_row(*columns, spacing_px=20), 16, buttons)
        self.setLayout(create_column(*items, margins=(24, 22, 24, 20)))
        self.finished.connect(controller.calibration.end)
        controller.calibration.changed.connect(self._refresh)
        controller.view_state_changed.connect(self._refresh)
        controller.calibration.begin()
        self._refresh()

    def _refresh(self) -> None:
        calibrator = self._controller.state.calibrator
        if not calibrator:
            self.close()
            return
        _, title, button_text = _STEPS[calibrator.step]
        error_text = calibrator.error_text or self._controller.view_state.input_error
        self._title.setText(title)
        self._text.setText(
            error_text
            or f"Play {MIN_NOTE_COUNT} notes or more across the keyboard, as you would in a piece. "
            "Your soft and loud playing then span the range of MIDI velocities."
        )
        set_variant(self._text, "error" if error_text else "muted")
        self.next_button.set_appearance(button_text, "accent", "")
        self.next_button.setEnabled(calibrator.has_enough_notes)
        for step, (level_label, bar) in enumerate(zip(self.level_labels, self._bars, strict=True)):
            level_db = calibrator.compute_median_db(step)
            level_label.setText(NO_VALUE_TEXT if level_db is None else format_decibels(level_db, 1))
            bar.setValue(min(len(calibrator.levels_db[step]), MIN_NOTE_COUNT))
