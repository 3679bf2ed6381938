"""Step through the velocity calibration, and store its result."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Signal

from rtamt_gui.state.app_state import AppState
from rtamt_gui.state.calibration import Calibrator


class CalibrationController(QObject):
    """The only writer of `state.calibrator`."""

    changed = Signal()

    def __init__(
        self,
        state: AppState,
        ensure_listening: Callable[[], None],
        update_preferences: Callable[..., None],
    ) -> None:
        super().__init__()
        self._state = state
        self._ensure_listening, self._update_preferences = ensure_listening, update_preferences

    def begin(self) -> None:
        self._state.calibrator = Calibrator()
        self._ensure_listening()

    def add_level(self, level_db: float) -> None:
        if self._state.calibrator:
            self._state.calibrator.add_level(level_db)
            self.changed.emit()

    def advance(self) -> None:
        if self._state.calibrator and (calibration := self._state.calibrator.advance_step()):
            self._update_preferences(calibration_db=(calibration.soft_db, calibration.loud_db))
            self.end()
        self.changed.emit()

    def end(self) -> None:
        self._state.calibrator = None
