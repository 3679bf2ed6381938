"""The state of keys and pedal for one stage: the rules that convert frames to events."""

from dataclasses import dataclass
from itertools import count
from math import inf

from rtamt.arrays import Floats
from rtamt.constants import KEY_COUNT, MIN_PITCH
from rtamt.engine.pipeline import StreamConfig
from rtamt.engine.two_stage.velocity import VelocityScale
from rtamt.notes.events import Event, NoteOff, NoteOn, PedalChange

_MIN_REPEAT_S = 0.055
_MIN_NOTE_S = 0.03
_MAX_NOTE_S = 40.0  # no string rings longer, so a longer sound is not the piano
_KEY_DOWN_THRESHOLD = 0.45
_SOUNDING_THRESHOLD = 0.4
_PEDAL_HIGH_THRESHOLD, _PEDAL_DOWN_THRESHOLD, _PEDAL_UP_THRESHOLD = 0.62, 0.25, 0.15
_MIN_PEDAL_UP_S = 0.1
_MAX_CHORD_SPREAD_S = 0.08  # between the onsets of one chord
_PEDAL_EVIDENCE_S = 5.0  # for this long after it held successive notes, the pedal counts as in use


@dataclass(slots=True)
class _ActiveNote:
    onset_s: float
    id: int | None  # None once its note-off is out and only the pedal holds it


class NoteTracker:
    """Collects events in `events`. `stream_time_s` becomes their `emitted_s`."""

    def __init__(
        self, config: StreamConfig, first_id: int, holds_isolated_chords: bool = False
    ) -> None:
        self.events: list[Event] = []
        self.stream_time_s = 0.0
        self._holds_isolated_chords = holds_isolated_chords
        self._config = config
        self._ids = count(first_id, 2)
        self._velocity_scale = VelocityScale()
        self._active_notes: dict[int, _ActiveNote] = {}
        self._last_onset_s = [-1.0] * KEY_COUNT
        self._last_offset_s = [0.0] * KEY_COUNT
        self._pedal_id: int | None = None
        self._pedal_release_s = -1.0
        self._pedal_evidence_s = -inf

    def pop_events(self) -> list[Event]:
        events, self.events = self.events, []
        return events

    def can_start_note(self, key: int, time_s: float) -> bool:
        return time_s - self._last_onset_s[key] >= _MIN_REPEAT_S

    def start_note(
        self,
        key: int,
        time_s: float,
        timbre_velocity: float,
        level_db: float,
        confidence: float = 1.0,
    ) -> None:
        # Rounded, because the networks' last bits depend on how many frames they get at once.
        time_s = self._last_onset_s[key] = max(round(time_s, 4), self._last_offset_s[key])
        if (gate_db := self._config.options.gate_db) is not None and level_db < gate_db:
            return
        if key in self._active_notes:
            self._end_note(key, time_s)
        note_id = next(self._ids)
        self._active_notes[key] = _ActiveNote(time_s, note_id)
        velocity = self._velocity_scale.compute_velocity(
            timbre_velocity, level_db, self._config.options.calibration
        )
        self.events.append(
            NoteOn(
                MIN_PITCH + key,
                velocity,
                time_s,
                self.stream_time_s,
                note_id,
                round(level_db, 1),
                round(confidence, 2),
            )
        )

    def update_states(self, time_s: float, down: Floats, sounding: Floats, pedal: float) -> None:
        """Apply one frame's probabilities.

        A sounding key is released only while the emitted pedal is down, so a synth's notes last
        as long as the piano's even if the pedal estimate is wrong.
        """
        damped, released = [], []
        for key, note in self._active_notes.items():
            duration_s = time_s - note.onset_s
            if duration_s < _MIN_NOTE_S:
                continue
            if sounding[key] < _SOUNDING_THRESHOLD or duration_s > _MAX_NOTE_S:
                damped.append(key)
            elif down[key] < _KEY_DOWN_THRESHOLD:
                released.append(key)
        # At intermediate probabilities, the pedal is up if most of the released keys are damped.
        low_threshold = _PEDAL_UP_THRESHOLD if self._pedal_id is not None else _PEDAL_DOWN_THRESHOLD
        is_plausible = (
            len(damped) < max(1, len(released)) and time_s > self._pedal_release_s + _MIN_PEDAL_UP_S
        )
        is_pedal_down = pedal > (low_threshold if is_plausible else _PEDAL_HIGH_THRESHOLD)
        is_pedal_allowed = bool(self._active_notes) and not self._config.options.extend_notes
        if is_pedal_down and is_pedal_allowed and self._holds_isolated_chords:
            is_pedal_down = self._update_pedal_evidence(time_s)
        self._set_pedal(is_pedal_down and is_pedal_allowed, time_s)
        for key in damped if self._pedal_id is None else damped + released:
            self._end_note(key, time_s)
        for key in damped:
            del self._active_notes[key]

    def _update_pedal_evidence(self, time_s: float) -> bool:
        """Return whether the pedal may be down.

        A single chord sounds the same under the fingers as under the pedal. So its keys stay down,
        unless the pedal recently held successive notes.
        """
        onsets_s = [note.onset_s for note in self._active_notes.values()]
        if max(onsets_s) - min(onsets_s) >= _MAX_CHORD_SPREAD_S:
            self._pedal_evidence_s = time_s
        return self._pedal_id is not None or time_s < self._pedal_evidence_s + _PEDAL_EVIDENCE_S

    def release_all(self) -> list[Event]:
        for key in self._active_notes:
            self._end_note(key, self.stream_time_s)
        self._active_notes.clear()
        self._set_pedal(False, self.stream_time_s)
        return self.pop_events()

    def _end_note(self, key: int, time_s: float) -> None:
        note = self._active_notes[key]
        if note.id is not None:
            self.events.append(NoteOff(MIN_PITCH + key, time_s, self.stream_time_s, note.id))
            note.id, self._last_offset_s[key] = None, time_s

    def _set_pedal(self, down: bool, time_s: float) -> None:
        if down and self._pedal_id is None:
            self._pedal_id = next(self._ids)
            self.events.append(
                PedalChange(True, max(time_s, 0), self.stream_time_s, self._pedal_id)
            )
        elif not down and self._pedal_id is not None:
            self.events.append(
                PedalChange(False, max(time_s, 0), self.stream_time_s, self._pedal_id)
            )
            self._pedal_id, self._pedal_release_s = None, time_s
