"""Send commands and settings to the backend process, and replace the process after it ends."""

from collections.abc import Callable

from rtamt_gui.backend.client import BackendClient
from rtamt_gui.backend.messages import Command, PlaybackSettings, RestoreTake
from rtamt_gui.state.app_state import AppState
from rtamt_gui.state.view_state import Phase


class BackendSupervisor:
    """Owns the current `backend`. `receive_messages` must apply its pending messages to `state`."""

    def __init__(
        self, state: AppState, backend: BackendClient, receive_messages: Callable[[], None]
    ) -> None:
        self.backend = backend
        self._state, self._receive_messages = state, receive_messages
        self._sent_settings = state.to_settings_command()
        self._sent_playback_settings = PlaybackSettings()

    def send_command(self, command: Command) -> None:
        """Send `command` after any changed settings, to a new process if the last one ended."""
        self._replace_ended_backend()
        self.send_changed_settings()
        self.backend.send(command)

    def send_changed_settings(self) -> None:
        """Called for each frame and command, so that a moving slider cannot flood the pipe."""
        if (settings := self._state.to_settings_command()) != self._sent_settings:
            self._sent_settings = settings
            self.backend.send(settings)
        if self._state.playback_settings != self._sent_playback_settings:
            self._sent_playback_settings = self._state.playback_settings
            self.backend.send(self._sent_playback_settings)

    def close(self) -> None:
        self.backend.close()
        if self.backend.has_crashed:
            self._replace_ended_backend()  # the new process releases the notes and saves the take
            self.backend.close()

    def _replace_ended_backend(self) -> None:
        # The process may have ended since the last frame, and a command sent to it would be lost.
        while not self.backend.has_ended and not self.backend.process.is_alive():
            self._receive_messages()
        if self.backend.has_ended:
            self.backend.close()
            state = self._state
            restore = RestoreTake(
                state.take_info,
                state.timeline.take,
                state.is_exported,
                frozenset(state.timeline.edited_ids),
                state.timeline.has_user_edits,
            )
            self.backend = BackendClient(state.to_settings_command(), restore, self.backend.audio)
            self._sent_playback_settings = PlaybackSettings()
            state.phase = Phase.STARTING
