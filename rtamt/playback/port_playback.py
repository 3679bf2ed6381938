"""Send the notes of a playback to a MIDI port, on the clock of the sound output."""

import numpy as np

from rtamt.midi.scheduler import MidiScheduler
from rtamt.notes.events import Event, NoteOff, NoteOn, PedalChange
from rtamt.notes.note_table import NoteTable
from rtamt.playback.transport import Transport

_LOOKAHEAD_S = 0.5  # the caller may transcribe a block between two calls


class PortPlayback:
    """Queues the events shortly before they are due. Their times are playing times."""

    def __init__(self, scheduler: MidiScheduler, transport: Transport) -> None:
        self._scheduler, self._transport = scheduler, transport
        self._queued_until_s = transport.get_segment(0).elapsed_s
        self._is_pedal_pending = True
        self._next_id = 0

    def schedule_events(self, notes: NoteTable, origin_s: float, elapsed_s: float) -> None:
        """Call periodically, with `Player.origin_s` and `Player.elapsed_s`."""
        events: list[Event] = []
        speed = self._transport.speed
        while self._queued_until_s < elapsed_s + _LOOKAHEAD_S:
            from_s = self._queued_until_s
            segment = self._transport.get_segment(from_s + 1e-9)
            end_s = segment.elapsed_s + (segment.end_s - segment.start_s) / speed
            until_s = min(end_s, elapsed_s + _LOOKAHEAD_S)
            shifted = notes.shift_and_scale(segment.start_s - segment.elapsed_s * speed, speed)
            events += self._create_events(shifted, from_s - 1e-6, until_s - 1e-6, end_s - 2e-6)
            self._queued_until_s, self._is_pedal_pending = until_s, until_s == end_s
        self._scheduler.schedule(events, origin_s)

    def _create_events(
        self, notes: NoteTable, from_s: float, until_s: float, end_s: float
    ) -> list[Event]:
        """Return both events of each interval that starts in the range, ending by `end_s`."""
        events: list[Event] = []
        for down_s, up_s in notes.pedal_s[
            (notes.pedal_s[:, 0] < until_s)
            & (notes.pedal_s[:, int(self._is_pedal_pending)] >= from_s)
        ].tolist():
            down_s = max(down_s, from_s)  # a press that began before the segment
            up_s = max(down_s, min(up_s, end_s))
            events += [PedalChange(True, down_s, down_s), PedalChange(False, up_s, up_s)]
        for row in np.flatnonzero((notes.onset_s >= from_s) & (notes.onset_s < until_s)):
            pitch, velocity = int(notes.pitch[row]), int(notes.velocity[row])
            onset_s = float(notes.onset_s[row])
            offset_s = max(onset_s, min(float(notes.offset_s[row]), end_s))
            self._next_id += 1
            events.append(NoteOn(pitch, velocity, onset_s, onset_s, self._next_id))
            events.append(NoteOff(pitch, offset_s, offset_s, self._next_id))
        return events
