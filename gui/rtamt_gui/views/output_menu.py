"""The menu that selects the sound output for playback."""

import threading
from contextlib import suppress
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QMenu, QWidget

from rtamt.playback.output_devices import list_output_names
from rtamt_gui.controller import Controller


class OutputMenu(QMenu):
    _scan_finished = Signal(list)

    def __init__(self, parent: QWidget, controller: Controller) -> None:
        super().__init__("Sound output", parent)
        self._controller = controller
        self._names: list[str] = []
        self._is_scanning = False
        self._scan_finished.connect(self._show_names)

    def start_scan(self) -> None:
        """Call when the parent menu opens. The previous outputs are listed meanwhile."""
        if not self._is_scanning:
            self._is_scanning = True
            threading.Thread(target=self._scan_outputs, name="output scan", daemon=True).start()
        self._populate()

    def _scan_outputs(self) -> None:
        names = list_output_names()
        with suppress(RuntimeError):  # the window was closed meanwhile
            self._scan_finished.emit(names)

    def _show_names(self, names: list[str]) -> None:
        self._names, self._is_scanning = names, False
        self._populate()

    def _populate(self) -> None:
        self.clear()
        selected_name = self._controller.state.preferences.output_device
        for name in dict.fromkeys([None, *self._names, selected_name]):
            select = partial(self._controller.update_preferences, output_device=name)
            action = self.addAction((name or "System default").replace("&", "&&"), select)
            action.setCheckable(True)
            action.setChecked(name == selected_name)
        if self._is_scanning:
            self.addAction("Looking for outputs…").setEnabled(False)
