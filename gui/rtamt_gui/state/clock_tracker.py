"""Turn MIDI clock and transport messages into a take's tempo map."""

from collections import deque

import mido
import numpy as np

from rtamt.live.clock import HISTORY_S
from rtamt.rhythm.external_tempo import PULSES_PER_QUARTER, create_clock_tempo_map
from rtamt.rhythm.tempo_map import TempoMap

_PULSES_PER_SONG_POSITION = 6
_MAX_PULSE_INTERVAL_S = 1.0  # after a longer gap, the song position is unknown
_UPDATE_GROWTH = 1.2  # fitting a map costs time in proportion to its length


class ClockTracker:
    """A run is a sequence of pulses during which both the DAW and the take's clock advance."""

    def __init__(self) -> None:
        self.run_start_s: float | None = None  # of the latest run, on the take's clock
        self._is_playing = True  # the port may have been connected after Start
        self._pulse_index = self._first_pulse_index = 0
        self._run_times_s: list[float] = []  # from `time.perf_counter`
        self._run_offsets_s: list[float] = []  # the `take_offset_s` of each
        self._fitted_count = 0
        self._recent_times_s = deque[float](maxlen=4 * PULSES_PER_QUARTER + 1)

    def get_bpm(self, now_s: float) -> float | None:
        """Return the tempo of the latest pulses, or None if they have stopped by `now_s`."""
        times_s = self._recent_times_s
        if len(times_s) <= PULSES_PER_QUARTER or now_s - times_s[-1] > _MAX_PULSE_INTERVAL_S:
            return None
        return 60 * (len(times_s) - 1) / PULSES_PER_QUARTER / max(times_s[-1] - times_s[0], 1e-3)

    def add_message(
        self, message: mido.Message, time_s: float, take_offset_s: float | None
    ) -> TempoMap | None:
        """Return the run's tempo map if it is due for an update.

        `take_offset_s` converts `time_s` to the take's clock. It is None unless that is running.
        """
        if message.type != "clock":
            if message.type == "songpos":
                self._pulse_index = message.pos * _PULSES_PER_SONG_POSITION
            else:
                self._is_playing = message.type != "stop"
            if message.type == "start":
                self._pulse_index = 0
            return self.end_run()
        tempo_map = None
        if self._recent_times_s and time_s - self._recent_times_s[-1] > _MAX_PULSE_INTERVAL_S:
            self._recent_times_s.clear()
            tempo_map = self.end_run()
        self._recent_times_s.append(time_s)
        self._pulse_index += self._is_playing
        if take_offset_s is None or not self._is_playing:
            return tempo_map or self.end_run()
        if not self._run_times_s:
            self._first_pulse_index = self._pulse_index - 1
        self._run_times_s.append(time_s)
        self._run_offsets_s.append(take_offset_s)
        due_count = max(
            self._fitted_count + PULSES_PER_QUARTER, self._fitted_count * _UPDATE_GROWTH
        )
        return self._fit_run() if len(self._run_times_s) > due_count else tempo_map

    def end_run(self) -> TempoMap | None:
        """Return the final tempo map of the current run, if there is one."""
        tempo_map = self._fit_run() if self._run_times_s else None
        self._run_times_s, self._run_offsets_s, self._fitted_count = [], [], 0
        return tempo_map

    def _fit_run(self) -> TempoMap | None:
        times_s, offsets_s = np.array(self._run_times_s), self._run_offsets_s
        self.run_start_s, self._fitted_count = self._run_times_s[0] + offsets_s[0], len(times_s)
        # After a stall of the sound server, the offset is correct only `HISTORY_S` later.
        times_s += np.interp(times_s + HISTORY_S, times_s, offsets_s)
        return create_clock_tempo_map(times_s.tolist(), self._first_pulse_index)
