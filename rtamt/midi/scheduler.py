"""Send events to a port when they are due, and release every note and the pedal at the end."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from heapq import heappop, heappush
from itertools import count
from math import inf
from statistics import median

import mido

from rtamt.constants import MAX_PITCH, MIN_PITCH
from rtamt.midi.feedback import FeedbackAction, FeedbackSuppressor
from rtamt.midi.messages import create_message
from rtamt.midi.note_history import PROBE_DELAY_S
from rtamt.midi.timer_resolution import request_timer_resolution
from rtamt.notes.events import Event, NoteOff, NoteOn, PedalChange
from rtamt.utils.thread_priority import raise_own_priority

MAX_LATENESS_S = 0.5  # later note-ons are dropped, so that a stall causes no burst of notes
_TOLERANCE_S = 0.0005


class MidiScheduler:
    """Calls `send` for each event at its `emitted_s`, because RtMidi cannot schedule messages.

    `clock` returns the time in seconds. A background thread waits for the events not yet due.
    """

    def __init__(
        self, send: Callable[[mido.Message], None], clock: Callable[[], float] = time.perf_counter
    ) -> None:
        self.channel = 1  # call `release_active_notes` before changing it
        self._send, self._clock = send, clock
        self._condition = threading.Condition()
        self._queue: list[tuple[float, int, Event]] = []
        self._sequence_numbers = count()
        self._offset_s = 0.0
        self._suppressor: FeedbackSuppressor | None = FeedbackSuppressor()
        self._pending_probe: tuple[float, NoteOn] | None = None
        self._active_note_ids: dict[int, int] = {}  # by pitch
        self._pedal_down = False
        self._delays_s = deque[float](maxlen=30)
        self._is_open = True
        self._wakeup_s = inf  # the thread's next wakeup, on `clock`
        self._thread = threading.Thread(target=self._run, name="MIDI scheduler", daemon=True)
        self._thread.start()

    @property
    def thread_id(self) -> int:
        """The native id of the background thread."""
        assert self._thread.native_id
        return self._thread.native_id

    @property
    def delay_s(self) -> float | None:
        """The median onset-to-port delay of recent notes, without the input device's latency."""
        with self._condition:
            return median(self._delays_s) if self._delays_s else None

    @property
    def feedback_detected(self) -> bool:
        return bool(self._suppressor and self._suppressor.lag_s is not None)

    @property
    def feedback_version(self) -> int:
        """Changes whenever `is_feedback` may have changed for a past note."""
        return self._suppressor.version if self._suppressor else 0

    @property
    def is_idle(self) -> bool:
        return not self._queue and not self._pending_probe

    def is_feedback(self, pitch: int, onset_s: float) -> bool:
        """Return whether the note of MIDI `pitch` at stream time `onset_s` is feedback."""
        with self._condition:
            return bool(self._suppressor and self._suppressor.is_feedback(pitch, onset_s))

    def schedule(self, events: Iterable[Event], offset_s: float) -> None:
        """Queue `events`, and send those that are due.

        `offset_s` is `clock` time minus stream time. It also applies to the events already queued.
        """
        with self._condition:
            self._offset_s = offset_s
            for event in events:
                heappush(self._queue, (event.emitted_s, next(self._sequence_numbers), event))
            wait_s = self._send_due_events()
            # Waking the thread for every frame would cost 1 to 2% of a core.
            if wait_s is not None and self._clock() + wait_s < self._wakeup_s - _TOLERANCE_S:
                self._condition.notify()

    def restart(self, from_microphone: bool) -> None:
        """Reset for a new stream. Feedback is suppressed only if it is `from_microphone`."""
        with self._condition:
            self.release_active_notes()
            self._suppressor = FeedbackSuppressor() if from_microphone else None
            self._delays_s.clear()

    def release_active_notes(self) -> None:
        """Clear the queue and end each active note, since many synths ignore "all notes off"."""
        with self._condition:
            self._queue.clear()
            self._pending_probe = None
            self._end_active_notes()

    def release_all_keys(self) -> None:
        """Like `release_active_notes`, also for keys and a pedal left down by another process."""
        with self._condition:
            self.release_active_notes()
            self.release_idle_keys()

    def release_idle_keys(self) -> None:
        """Send a note-off for each key that this scheduler does not hold, and likewise the pedal.

        A new receiver may still hold them from a process that was killed.
        """
        with self._condition:
            for pitch in range(MIN_PITCH, MAX_PITCH + 1):
                if pitch not in self._active_note_ids:
                    self._send(create_message(NoteOff(pitch, 0, 0), self.channel))
            if not self._pedal_down:
                self._send(create_message(PedalChange(False, 0, 0), self.channel))

    def close(self) -> None:
        with self._condition:
            self.release_active_notes()
            self._is_open = False
            self._condition.notify()
        self._thread.join()

    def _end_active_notes(self) -> None:
        for pitch, note_id in list(self._active_note_ids.items()):
            self._send_event(NoteOff(pitch, 0, 0, note_id))
        self._send_event(PedalChange(False, 0, 0))

    def _get_stream_time(self) -> float:
        return self._clock() - self._offset_s

    def _run(self) -> None:
        with request_timer_resolution(), raise_own_priority(), self._condition:
            while self._is_open:
                wait_s = self._send_due_events()
                self._wakeup_s = inf if wait_s is None else self._clock() + wait_s
                self._condition.wait(wait_s)

    def _send_due_events(self) -> float | None:
        """Return the seconds until the next event is due, or None if there is none."""
        while self._pending_probe or self._queue:
            due_s, event = self._pending_probe or (self._queue[0][0], self._queue[0][2])
            if (now_s := self._get_stream_time()) < due_s:
                return due_s - now_s
            if self._pending_probe:
                self._pending_probe = None
                self._send_event(event)
                continue
            heappop(self._queue)
            if not isinstance(event, NoteOn):
                self._send_event(event)
            elif now_s - due_s <= MAX_LATENESS_S:
                self._filter_note(event, now_s)
        return None

    def _filter_note(self, note: NoteOn, now_s: float) -> None:
        action = (
            self._suppressor.classify_note(note, now_s) if self._suppressor else FeedbackAction.SEND
        )
        if action is FeedbackAction.PROBE:
            # It blocks the queue, which preserves the order of events.
            self._pending_probe = (now_s + PROBE_DELAY_S, note)
        elif action is FeedbackAction.SEND:
            self._delays_s.append(now_s - note.time_s)
            self._send_event(note)

    def _send_event(self, event: Event) -> None:
        if isinstance(event, NoteOn):
            if event.pitch in self._active_note_ids:
                self._send(create_message(NoteOff(event.pitch, 0, 0), self.channel))
            self._active_note_ids[event.pitch] = event.id
        elif isinstance(event, NoteOff):
            if self._active_note_ids.get(event.pitch) != event.id:
                return
            del self._active_note_ids[event.pitch]
        elif event.down == self._pedal_down:
            return
        else:
            self._pedal_down = event.down
        self._send(create_message(event, self.channel))
