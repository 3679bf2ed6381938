"""The app's mutable state. The controller writes it, and the views read it."""

import time
from collections import deque
from dataclasses import dataclass, replace
from pathlib import Path

from rtamt.editing.selection import Selection
from rtamt.live.journal import get_takes_directory
from rtamt.rhythm.rhythm import Rhythm
from rtamt_gui.backend.messages import (
    ApplySettings,
    BackendState,
    NoiseSettings,
    PlaybackSettings,
    TakeInfo,
)
from rtamt_gui.state.calibration import Calibrator
from rtamt_gui.state.devices import Devices
from rtamt_gui.state.notifications import NotificationList
from rtamt_gui.state.preferences import Preferences
from rtamt_gui.state.readings import TakeReadings
from rtamt_gui.state.room_check import RoomCheckState
from rtamt_gui.state.take_library import NAME_PROPERTY, get_default_name, normalize_name
from rtamt_gui.state.timeline import Timeline
from rtamt_gui.state.view_state import IDLE_STATE, Phase, ViewState, create_view_state, get_phase
from rtamt_gui.state.viewport import Viewport

SNR_HISTORY_LENGTH = 120
_SNR_HISTORY_INTERVAL_S = 0.25
_SCROLL_TIMEOUT_S = 2.0  # scrolling stops this long after the last note, so it stays visible
_END_MARGIN_S = 1.0  # so that the last note of a stopped take can be seen and lengthened
_REPLAY_LEAD_IN_S = 0.5
_PLAYHEAD_FRACTION = 0.25  # of the roll, from its top; the coming notes are below
_MAX_CLOCK_ERROR_S = 0.1  # a larger error is corrected in one step
_CLOCK_SMOOTHING_WEIGHT = 0.1


@dataclass(frozen=True, slots=True)
class ExportOptions:
    in_bars: bool = True  # otherwise a MIDI file keeps the recording's clock
    selection_only: bool = False
    split_hands: bool = False


class AppState:
    """The user's settings, a copy of the backend's state and take, and the roll's viewport."""

    def __init__(self, preferences: Preferences) -> None:
        self.preferences = preferences
        self.noise, self.noise_enabled, self.save_audio = NoiseSettings(), False, False
        self.devices = Devices()
        self.backend_state, self.phase = IDLE_STATE, Phase.STARTING
        self.take_info = TakeInfo("", from_microphone=True)
        self.timeline = Timeline()
        self.selection = Selection()
        self.playback_settings = PlaybackSettings()
        self.paused_at_s: float | None = None
        self.rhythm: Rhythm | None = None  # written by `Bars`
        self.export_options = ExportOptions()
        self.exported_revision_count = 0
        self.viewport = Viewport(preferences.span_s)
        self.snr_history = deque[float | None](maxlen=SNR_HISTORY_LENGTH)
        self.readings = TakeReadings()
        self.calibrator: Calibrator | None = None
        self.room = RoomCheckState()
        self.notifications = NotificationList()
        self._default_name = ""
        self._clock_offset_s = 0.0  # take time minus `time.perf_counter()`
        self._next_snr_sample_s = 0.0

    @property
    def time_s(self) -> float:
        """The current time in the take, extrapolated between the backend's messages."""
        if self.phase.is_receiving_audio or self.phase is Phase.REPLAYING:
            return time.perf_counter() * self.backend_state.speed + self._clock_offset_s
        return max(self.backend_state.status.time_s, self.timeline.end_s)

    @property
    def playhead_s(self) -> float | None:
        """The position of a running or paused playback."""
        return self.time_s if self.phase is Phase.REPLAYING else self.paused_at_s

    @property
    def head_time_s(self) -> float:
        """The time at the keyboard while the viewport follows the take."""
        timeline = self.timeline
        if (playhead_s := self.playhead_s) is not None:
            end_s = self._get_view_start_s(playhead_s) + self.viewport.span_s
            is_paused = self.phase is not Phase.REPLAYING
            return max(end_s, timeline.end_s + _SCROLL_TIMEOUT_S) if is_paused else end_s
        if timeline.active_intervals:
            return self.time_s
        if not timeline.revision_count:
            return 0
        head_s = min(self.time_s, timeline.end_s + _SCROLL_TIMEOUT_S)
        return head_s if self.phase.is_busy else max(head_s, timeline.end_s + _END_MARGIN_S)

    @property
    def replay_start_s(self) -> float:
        """A pause that is in view, or else the top of a scrolled viewport, or the first note."""
        paused_at_s, viewport = self.paused_at_s, self.viewport
        if paused_at_s is not None and viewport.start_s <= paused_at_s <= viewport.end_s:
            return paused_at_s
        first_note_s = max(0, self.timeline.take[0].onset_s - _REPLAY_LEAD_IN_S)
        return max(first_note_s, 0 if self.viewport.is_following else self.viewport.start_s)

    @property
    def reopened_path(self) -> Path | None:
        """The take's MIDI file, if it was opened from the takes directory."""
        path = self.take_info.source_path
        return path if path and path == get_takes_directory() / f"{path.stem}.mid" else None

    @property
    def is_imported_midi(self) -> bool:
        """Whether the take is a MIDI file from elsewhere, with unedited notes."""
        return self.take_info.midi_content is not None and not self.reopened_path

    @property
    def take_name(self) -> str:
        name = normalize_name(self.timeline.take.properties.get(NAME_PROPERTY))
        return name or self._default_name

    @property
    def is_exported(self) -> bool:
        """Whether the take is unchanged since the user last saved it."""
        return self.timeline.revision_count == self.exported_revision_count

    @property
    def storage_error(self) -> str | None:
        """The reason why the take exists only in memory, if it does."""
        return None if self.is_exported else self.backend_state.status.warnings.get("disk")

    def pause_at(self, time_s: float | None) -> None:
        """Put the playhead at `time_s`, and show it. None removes it."""
        self.paused_at_s = time_s
        if time_s is not None and self.phase is not Phase.REPLAYING:
            self.viewport.advance_head(self.head_time_s, smooth=False)
            self.viewport.scroll_to(self._get_view_start_s(time_s))

    def begin_take(self, take_info: TakeInfo) -> None:
        self.take_info, self.timeline, self.exported_revision_count = take_info, Timeline(), 0
        self.timeline.take.properties.update(take_info.properties)
        self.selection = Selection()
        self.paused_at_s = None
        path = self.reopened_path
        self._default_name = get_default_name(path) if path else take_info.title
        self.export_options = (
            ExportOptions()
            if self.is_imported_midi
            else replace(self.export_options, selection_only=False)
        )
        self.snr_history.clear()
        self.readings = TakeReadings()
        self.viewport.follow_head()

    def update_backend_state(self, state: BackendState) -> None:
        """Store `state`, synchronise the clock to it, and sample its SNR."""
        was_replaying = self.phase is Phase.REPLAYING
        self.backend_state, self.phase = state, get_phase(state, self.take_info)
        if self.phase.is_busy and self.phase is not Phase.REPLAYING:
            self.paused_at_s = None
        elif was_replaying:
            self.pause_at(self.paused_at_s)
        clock_error_s = state.status.time_s - state.timestamp_s * state.speed - self._clock_offset_s
        weight = 1 if abs(clock_error_s) > _MAX_CLOCK_ERROR_S else _CLOCK_SMOOTHING_WEIGHT
        self._clock_offset_s += weight * clock_error_s
        if self.phase.is_receiving_audio:
            self.readings.add_live_status(state.status)
        has_snr = self.phase.is_receiving_audio or state.transcribing
        if has_snr and state.timestamp_s > self._next_snr_sample_s:
            self._next_snr_sample_s = max(
                self._next_snr_sample_s + _SNR_HISTORY_INTERVAL_S, state.timestamp_s
            )
            self.snr_history.append(state.status.snr.snr_db)

    def mark_backend_ended(self) -> None:
        """End all active intervals, and clear the status except for a storage error."""
        end_s, storage_error = max(self.time_s, self.timeline.end_s), self.storage_error
        for interval in list(self.timeline.active_intervals.values()):
            self.timeline.apply_revision(replace(interval, offset_s=end_s))
        warnings = {"disk": storage_error} if storage_error else {}
        status = replace(IDLE_STATE.status, warnings=warnings)
        self.backend_state, self.phase = replace(IDLE_STATE, status=status), Phase.ENDED

    def to_settings_command(self) -> ApplySettings:
        noise = self.noise if self.noise_enabled else None
        settings = self.preferences.to_live_settings(self.room.gate_db)
        return ApplySettings(settings, noise, self.save_audio, self.preferences.output_device)

    def to_view_state(self) -> ViewState:
        return create_view_state(
            self.phase,
            self.backend_state,
            replace(self.take_info, title=self.take_name),
            self.time_s if self.playhead_s is None else self.playhead_s,
            self.timeline.note_count,
            self.save_audio,
            self.notifications.get_visible(),
            self.readings,
        )

    def _get_view_start_s(self, playhead_s: float) -> float:
        return max(0, playhead_s - _PLAYHEAD_FRACTION * self.viewport.span_s)
