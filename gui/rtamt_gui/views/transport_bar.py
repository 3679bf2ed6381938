"""The bar below the roll, with the controls of playback."""

from collections.abc import Callable

from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QAction, QKeySequence, QMouseEvent
from PySide6.QtWidgets import QFrame, QMenu, QSlider, QStyle, QWidget

from rtamt_gui.controller import Controller
from rtamt_gui.state.exports import to_file_stem
from rtamt_gui.state.view_state import Phase
from rtamt_gui.views import dialogs
from rtamt_gui.views.actions import Actions
from rtamt_gui.views.output_menu import OutputMenu
from rtamt_gui.views.widgets import Button, ComboBox, Label, Slider, create_row, set_accessible_text

_SPEEDS = [(f"{percent} %", percent / 100) for percent in (100, 90, 80, 70, 60, 50)]
_SEEK_STEP_S = 5
_STEPS_PER_S = 10
_HANDLE_PX = 14  # as in style.qss


class TransportBar(QFrame):
    def __init__(self, window: QWidget, controller: Controller, actions: Actions) -> None:
        super().__init__()
        self.setObjectName("transport")
        self._window, self._controller, playback = window, controller, controller.playback
        self._play_button = Button.from_action(actions.replay, "", "play", show_label=False)
        self.position = _SeekSlider(lambda step: playback.seek(step / _STEPS_PER_S))
        self._loop = self._add_action("Loop the selection", playback.set_looping, "L")
        self._metronome = self._add_switch("Metronome", "has_metronome", "M")
        self._count_in = self._add_action(
            "Count in one bar", lambda is_on: playback.update_settings(count_in_bars=int(is_on))
        )
        self._piano = self._add_switch("Built-in piano", "has_piano")
        self._midi = self._add_switch("Play through the MIDI port", "sends_midi")
        self._save_audio = self._add_action("Save the audio…", self._ask_for_path, "Ctrl+Shift+S")
        seek_actions = [
            self._add_action("Skip back", lambda _: playback.seek_by(-_SEEK_STEP_S), ","),
            self._add_action("Skip forward", lambda _: playback.seek_by(_SEEK_STEP_S), "."),
        ]
        self._switches = (self._loop, self._metronome, self._count_in, self._piano, self._midi)
        for action in self._switches:
            action.setCheckable(True)
        self._loop_button = Button.from_action(self._loop, "", "loop", show_label=False)
        self._metronome_button = Button.from_action(self._metronome, "", "metronome", False)
        self.speed = ComboBox(
            "Speed", "Play slower, at the same pitch", lambda s: playback.update_settings(speed=s)
        )
        self.speed.setFixedWidth(80)
        self.crossfade = Slider(
            "Crossfade",
            "Fade between the transcribed notes and the recorded audio",
            range(0, 101, 5),
            lambda percent: playback.update_settings(crossfade=percent / 100),
        )
        self.crossfade.setFixedWidth(80)
        self.menu = QMenu(self)
        self.output_menu = OutputMenu(self.menu, controller)
        self.menu.aboutToShow.connect(self.output_menu.start_scan)
        self.menu.addMenu(self.output_menu)
        self.menu.addSeparator()
        for group in (seek_actions, self._switches, [self._save_audio]):
            self.menu.addActions(group)
            self.menu.addSeparator()
        menu_button = Button("Playback", "More playback commands", None, "quiet", "more", False)
        menu_button.setMenu(self.menu)
        layout = create_row(
            self._play_button,
            self.position,
            self._loop_button,
            self._metronome_button,
            self.speed,
            4,
            Label("Notes", "muted", 12),
            self.crossfade,
            Label("Audio", "muted", 12),
            menu_button,
            spacing_px=6,
            margins=(12, 6, 10, 6),
        )
        layout.setStretchFactor(self.position, 1)
        self.setLayout(layout)
        controller.view_state_changed.connect(self.refresh)
        controller.viewport_changed.connect(self._update_position)
        playback.settings_changed.connect(self.refresh)

    def refresh(self) -> None:
        controller, state = self._controller, self._controller.state
        settings, is_playing = state.playback_settings, state.phase is Phase.REPLAYING
        is_available = is_playing or not state.phase.is_busy
        name, icon_name = ("Pause", "pause") if is_playing else ("Replay", "play")
        self._play_button.set_appearance(name, "", icon_name)
        self.position.setEnabled(is_available and state.timeline.note_count > 0)
        self.speed.set_items(_SPEEDS, settings.speed)
        has_audio = controller.backend.audio.sample_count > 0
        self.crossfade.setEnabled(has_audio)
        self.crossfade.set_value_silently(100 * settings.crossfade * has_audio)
        self._save_audio.setEnabled(has_audio and is_available)
        values = (
            controller.playback.is_looping,
            settings.has_metronome,
            settings.count_in_bars > 0,
            settings.has_piano,
            settings.sends_midi,
        )
        for action, is_checked in zip(self._switches, values, strict=True):
            action.setChecked(is_checked)
        for button, action, icon_name in (
            (self._loop_button, self._loop, "loop"),
            (self._metronome_button, self._metronome, "metronome"),
        ):
            button.set_appearance(action.text(), "accent" * action.isChecked(), icon_name)

    def _add_action(self, name: str, callback: Callable[[bool], object], key: str = "") -> QAction:
        action = QAction(name, self._window)
        action.setShortcut(QKeySequence(key))
        action.triggered.connect(lambda: callback(action.isChecked()))
        self._window.addAction(action)
        return action

    def _add_switch(self, name: str, field_name: str, key: str = "") -> QAction:
        update_settings = self._controller.playback.update_settings
        return self._add_action(name, lambda is_on: update_settings(**{field_name: is_on}), key)

    def _ask_for_path(self, _is_checked: bool) -> None:
        controller = self._controller
        name = to_file_stem(controller.state.take_name)
        title = f"{name} copy" if controller.state.take_info.source_path else name
        dialogs.ask_for_audio_path(self._window, title, controller.playback.save_audio)

    def _update_position(self) -> None:
        state = self._controller.state
        if not (self.position.isSliderDown() or state.phase.is_receiving_audio):
            with QSignalBlocker(self.position):
                self.position.setMaximum(round(state.timeline.end_s * _STEPS_PER_S))
                self.position.setValue(round((state.playhead_s or 0) * _STEPS_PER_S))


class _SeekSlider(QSlider):
    def __init__(self, callback: Callable[[int], object]) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        set_accessible_text(self, "Playhead", "The position of playback in the take")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSingleStep(_STEPS_PER_S)
        self.setPageStep(_SEEK_STEP_S * _STEPS_PER_S)
        self.valueChanged.connect(callback)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Jump to the click; most styles would move by one page."""
        self.setValue(
            QStyle.sliderValueFromPosition(
                0,
                self.maximum(),
                round(event.position().x()) - _HANDLE_PX // 2,
                self.width() - _HANDLE_PX,
            )
        )
        super().mousePressEvent(event)
