"""Start and cancel room checks, and apply the settings that they recommend."""

from collections.abc import Callable

from PySide6.QtCore import QObject, Signal

from rtamt.robustness.room.procedure import create_parts
from rtamt.robustness.room.result import RoomCheck
from rtamt_gui.backend.messages import Command, RecordRoom, RoomCheckProgress
from rtamt_gui.state.room_check import RoomCheckState


class RoomCheckController(QObject):
    """The only writer of `room`. The backend records and analyses."""

    changed = Signal()

    def __init__(
        self,
        room: RoomCheckState,
        send_command: Callable[[Command], None],
        ensure_listening: Callable[[], None],
        update_preferences: Callable[..., None],
    ) -> None:
        super().__init__()
        self._room, self._send_command = room, send_command
        self._ensure_listening, self._update_preferences = ensure_listening, update_preferences

    def start(self) -> None:
        self._ensure_listening()
        self._send_command(RecordRoom(create_parts(self._room.part_duration_s)))
        self._set_progress(RoomCheckProgress(0, 0))

    def cancel(self) -> None:
        if self._room.progress:
            self._send_command(RecordRoom([]))
        self._set_progress(None)

    def apply_settings(self) -> None:
        """Set the tuning and the level gate that the latest check recommends."""
        check = self._room.results[-1]
        self._room.gate_db = check.gate.level_db if check.gate else None
        if check.tuning and check.tuning.is_supported:
            self._update_preferences(tuning_hz=check.tuning.setting_hz)

    def disable_gate(self) -> None:
        self._room.gate_db = None

    def handle_progress(self, progress: RoomCheckProgress) -> None:
        if self._room.progress:  # otherwise the check was cancelled meanwhile
            self._set_progress(progress)

    def handle_result(self, check: RoomCheck) -> None:
        self._room.results.append(check)
        self._set_progress(None)

    def handle_error(self, text: str) -> None:
        self._set_progress(None, text)

    def handle_backend_end(self) -> None:
        if self._room.progress:
            self.handle_error("The engine has ended. Start the check again.")

    def _set_progress(self, progress: RoomCheckProgress | None, error_text: str = "") -> None:
        self._room.progress, self._room.error_text = progress, error_text
        self.changed.emit()
