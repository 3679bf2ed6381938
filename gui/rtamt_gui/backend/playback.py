"""All that the app sounds: a take, the demo, and the metronome while listening."""

import time
from collections.abc import Callable
from dataclasses import replace
from math import inf
from pathlib import Path

from rtamt.live.session import LiveSession
from rtamt.live.settings import SessionState
from rtamt.playback.metronome import Clicks
from rtamt.playback.mixer import PlaybackContent
from rtamt.playback.player import Player
from rtamt.playback.port_playback import PortPlayback
from rtamt.playback.take_audio import TakeAudio
from rtamt.playback.transport import Transport
from rtamt.rhythm.quantizer import quantize_take
from rtamt_gui.backend.messages import (
    BackendMessage,
    BackendState,
    PlaybackEnded,
    PlaybackSettings,
    ReplayTake,
)
from rtamt_gui.backend.takes import TakeManager

_TAIL_S = 0.5  # after the last note
_DECAY_S = 0.4  # for the output's buffer and the room
_POLL_INTERVAL_S = 0.01
_CLICK_WINDOW_S = 120.0  # listening has no end, so its clicks are computed in windows
_COUNT_IN_DELAY_S = 1.0  # for the UI to fix the bars, and for the hands to reach the keys


class Playback:
    """While the microphone is open, only the metronome can sound. Call `run_step` in a loop."""

    def __init__(
        self, session: LiveSession, takes: TakeManager, post: Callable[[BackendMessage], None]
    ) -> None:
        self._session, self._takes, self._post = session, takes, post
        self._scheduler = session.output.scheduler
        self._settings = PlaybackSettings()
        self._player = Player(takes.audio)
        self._demo_player: Player | None = None
        self._device_name: str | None = None
        self._transport: Transport | None = None  # while the take plays
        self._port_playback: PortPlayback | None = None
        self._score, self._score_key, self._notes_end_s = PlaybackContent(), object(), 0.0
        self._listening_start_s: float | None = None
        self._refresh_clicks_at_s = self._silent_at_s = 0.0

    @property
    def is_playing(self) -> bool:
        """Whether the take is playing."""
        return self._transport is not None

    def play_take(self, command: ReplayTake) -> None:
        """The session must be stopped."""
        settings = self._settings
        transport = Transport(max(0, command.start_s), settings.speed, settings.loop_s)
        self._update_score()
        count_in = Clicks()
        if command.has_count_in and settings.rhythm:
            count_in = Clicks.create_count_in(
                settings.rhythm, transport.start_s, settings.count_in_bars
            )
        if len(count_in.times_s):
            transport = replace(transport, count_in_s=transport.start_s - count_in.times_s[0])
        self._score = replace(self._score, count_in=count_in)
        self._player.stop()
        self._player.set_score(self._score)
        self._player.set_crossfade(self._crossfade)
        self._player.play(transport)
        self._scheduler.restart(from_microphone=False)
        self._transport, self._port_playback = transport, PortPlayback(self._scheduler, transport)

    def play_demo(self, path: Path) -> None:
        """Play `path`, and return once it sounds. It then follows the session's clock."""
        from rtamt.audio.decoding import read_recording  # a microphone needs no FFmpeg in memory

        audio = TakeAudio()
        audio.write(*read_recording(path), start_s=0)
        self._demo_player = player = Player(audio)
        player.select_device(self._device_name)
        player.set_crossfade(1)
        _start_and_wait(player)

    def apply_settings(self, settings: PlaybackSettings) -> None:
        previous, self._settings = self._settings, settings
        self._refresh_clicks_at_s = 0
        if self._transport:
            self._player.set_crossfade(self._crossfade)
            keys = [(s.speed, s.loop_s, s.sends_midi) for s in (previous, settings)]
            if keys[0] != keys[1]:
                time_s = self._get_position_s(self._transport)
                self.play_take(ReplayTake(time_s, has_count_in=False))

    def select_device(self, name: str | None) -> None:
        self._device_name = name
        for player in filter(None, (self._player, self._demo_player)):
            player.select_device(name)

    def stop(self) -> None:
        if self._transport:
            self._end_playback(self._get_position_s(self._transport))
        if self._demo_player:
            self._demo_player.close()
            self._demo_player, self._silent_at_s = None, time.perf_counter() + _DECAY_S
        self._player.stop()
        self._listening_start_s = None

    def prepare_listening(self) -> None:
        """Call before the microphone opens. Return once the last sound has decayed, and once the
        output is ready for any clicks, so that a slow start cannot shorten the count-in."""
        if self._settings.has_metronome or self._settings.count_in_bars:
            self._player.set_score(PlaybackContent())
            self._player.set_crossfade(0)
            _start_and_wait(self._player)
            self._player.stop()
        time.sleep(max(0, self._silent_at_s - time.perf_counter()))

    def run_step(self) -> None:
        session = self._session
        origin_s = session.processor.clock_offset_s
        self._player.poll()
        if self._transport:
            self._advance_take(self._transport)
        elif session.state is SessionState.STOPPED:
            self.stop()
        elif self._demo_player:
            self._demo_player.poll()
            if origin_s is not None:
                self._demo_player.set_origin(origin_s)
        elif origin_s is None:
            self._player.stop()
        else:
            self._advance_metronome(origin_s, session.processor.time_s)

    def update_state(self, state: BackendState) -> BackendState:
        """Return `state` with the position of the playback, and any failure of the output."""
        status = state.status
        if error := (self._demo_player or self._player).error:
            text = f"{error} The sound resumes when an output is available."
            status = replace(status, warnings=status.warnings | {"output": text})
        if not (transport := self._transport):
            return replace(state, status=status)
        time_s = transport.get_time_s(self._player.elapsed_s)
        status = replace(status, state=SessionState.REPLAYING, time_s=time_s, delay_s=None)
        return replace(state, status=status, speed=transport.speed * (self._player.elapsed_s > 0))

    def close(self) -> None:
        self.stop()
        self._player.close()

    @property
    def _crossfade(self) -> float:
        return self._settings.crossfade if self._takes.audio.sample_rate_hz else 0

    def _get_position_s(self, transport: Transport) -> float:
        """Return the time from which to resume, which is never within the count-in."""
        elapsed_s = self._player.elapsed_s
        return max(transport.get_time_s(elapsed_s), transport.get_segment(elapsed_s).start_s)

    def _end_playback(self, position_s: float | None) -> None:
        self._transport = self._port_playback = None
        self._player.stop()
        self._scheduler.release_active_notes()
        self._silent_at_s = time.perf_counter() + _DECAY_S
        self._post(PlaybackEnded(position_s))

    def _advance_take(self, transport: Transport) -> None:
        player = self._player
        if self._update_score():
            player.set_score(self._score)
        if player.origin_s is not None and self._port_playback and self._settings.sends_midi:
            self._port_playback.schedule_events(
                self._score.notes, player.origin_s, player.elapsed_s
            )
        end_s = max(self._notes_end_s, self._takes.audio.duration_s if self._crossfade else 0)
        if not transport.loop_s and transport.get_time_s(player.elapsed_s) > end_s + _TAIL_S:
            self._end_playback(None)

    def _update_score(self) -> bool:
        """Follow the edits and the settings. Return whether the score has changed."""
        recorder, settings = self._takes.recorder, self._settings
        key = (recorder, recorder.revision_count, replace(settings, crossfade=0))
        if key == self._score_key:
            return False
        take = quantize_take(recorder.take, settings.rhythm) if settings.rhythm else recorder.take
        notes, clicks = take.to_note_table(), Clicks()
        self._score_key, self._notes_end_s = key, take.end_s
        if settings.rhythm and settings.has_metronome:
            loop_end_s = settings.loop_s[1] if settings.loop_s else 0
            end_s = max(self._notes_end_s, self._takes.audio.duration_s, loop_end_s)
            clicks = Clicks.from_rhythm(settings.rhythm, 0, end_s)
        self._score = PlaybackContent(notes, clicks, self._score.count_in, settings.has_piano)
        return True

    def _advance_metronome(self, origin_s: float, time_s: float) -> None:
        settings, player = self._settings, self._player
        if self._listening_start_s is None:
            self._listening_start_s = time_s
        start_s, end_s = time_s - _TAIL_S, inf if settings.has_metronome else -inf
        if (rhythm := settings.rhythm) and settings.count_in_bars and not settings.has_metronome:
            bar = rhythm.get_bar_number(self._listening_start_s + _COUNT_IN_DELAY_S) + 1
            bar = max(bar, 1 - settings.count_in_bars)  # a busy UI places bar 1 later
            start_s = rhythm.get_bar_start_s(bar) - _POLL_INTERVAL_S
            end_s = rhythm.get_bar_start_s(bar + settings.count_in_bars) - _POLL_INTERVAL_S
        if not rhythm or time_s > end_s:
            player.stop()
            return
        if time_s >= self._refresh_clicks_at_s or not player.transport:
            self._refresh_clicks_at_s = time_s + _CLICK_WINDOW_S / 2
            end_s = min(end_s, time_s + _CLICK_WINDOW_S)
            player.set_score(PlaybackContent(clicks=Clicks.from_rhythm(rhythm, start_s, end_s)))
        if not player.transport:
            player.set_crossfade(0)
            player.play(Transport(), origin_s)
        player.set_origin(origin_s)


def _start_and_wait(player: Player) -> None:
    """Play from time 0. Return once the output runs, has failed or has timed out."""
    player.play(Transport())
    while player.origin_s is None:
        time.sleep(_POLL_INTERVAL_S)
        player.poll()
