"""A JACK client that plays audio as the device "piano", and records MIDI on the same clock."""

from collections import deque
from contextlib import ExitStack, suppress

import jack
import mido
import numpy as np
import psutil
import soxr

from rtamt.audio.decoding import read_recording
from rtamt.notes.events import NoteOff, NoteOn, PedalChange
from rtamt.notes.take import Take
from tests.support.jack_server import JACK_SAMPLE_RATE_HZ
from tests.support.waiting import wait_until


def read_at_jack_rate(path):
    """Return the file's mono samples, resampled to `JACK_SAMPLE_RATE_HZ`."""
    samples, sample_rate_hz = read_recording(path)
    return soxr.resample(samples, sample_rate_hz, JACK_SAMPLE_RATE_HZ)


def restart_with_client(server):
    """Start the stopped `server`, and return a client that connects before rtamt can."""
    with ExitStack() as stack:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.suspend()
                stack.callback(_resume_process, process)
        server.start()
        return JackTestClient(server)


def _resume_process(process):
    with suppress(psutil.NoSuchProcess):
        process.resume()


class JackTestClient:
    """Adds low-level noise to its outputs, as a microphone would. `channel` counts from 1.

    No other client may close while a process opens its first one: libjack would ignore that, and
    keep a stale semaphore. rtamt opens and closes clients while it waits for a device or a server,
    so create the first `JackTestClient` before it starts, or use `restart_with_client`.
    """

    def __init__(self, server, channels=1, channel=1, name="piano"):
        jack.set_error_function(lambda _: None)
        self.client = jack.Client(name, servername=server.name, no_start_server=True)
        self.messages = deque()  # (seconds since `play`, message)
        self.playback_start_s = 0.0  # start of the latest `play`, on the server's clock
        self._outputs = [self.client.outports.register(f"out_{n + 1}") for n in range(channels)]
        self._channel = channel
        self._midi_port = self.client.midi_inports.register("midi")
        self._clock_port = None
        self._clock_events = self._pending_clock_events = deque()  # (sample index, bytes)
        self._noise = (
            np.random.default_rng(0).normal(0, 3e-5, JACK_SAMPLE_RATE_HZ * 4).astype(np.float32)
        )
        self._samples, self._pending_samples, self._position = np.zeros(0, np.float32), None, 0
        self.client.set_process_callback(self._process_period)
        self.client.activate()

    def connect_midi(self, pattern="rtamt"):
        ports = wait_until(
            lambda: self.client.get_ports(pattern, is_midi=True, is_output=True),
            description="the port",
        )
        self.client.connect(ports[0], self._midi_port)
        self.wait_until_time(self.time_s + 0.05)  # a connection takes effect in a later period

    def connect_clock(self):
        """Connect a new MIDI output to the app's input for a DAW's clock."""
        self._clock_port = self.client.midi_outports.register("clock")
        self.client.connect(self._clock_port, self.client.get_ports("rtamt clock")[0])

    def play(self, samples, pulses_s=()):
        """With `pulses_s`, also send Start, a clock pulse at each of these times, and Stop."""
        indices = [round(time_s * JACK_SAMPLE_RATE_HZ) for time_s in pulses_s]
        events = [(index, "clock") for index in indices]
        events = [(indices[0], "start"), *events, (indices[-1], "stop")] if events else []
        self._pending_clock_events = deque((i, mido.Message(kind).bytes()) for i, kind in events)
        self._pending_samples = np.asarray(samples, np.float32)
        wait_until(lambda: self._pending_samples is None)

    @property
    def time_s(self):
        return self._position / JACK_SAMPLE_RATE_HZ

    def wait_until_time(self, time_s):
        wait_until(lambda: self.time_s >= time_s, 3 * time_s + 30, "the playback position")

    def wait_until_played(self, extra_s=0.7):
        self.wait_until_time(len(self._samples) / JACK_SAMPLE_RATE_HZ + extra_s)

    def get_received_midi(self):
        """Return (received take, set of active pitches, with "pedal" if the pedal is down).

        Fails on a second note-on for a pitch that has had no note-off.
        """
        take, active_ids = Take(), {}
        for index, (time_s, message) in enumerate(list(self.messages)):
            if message.type == "note_on":
                assert message.note not in active_ids and message.velocity
                active_ids[message.note] = index
                take.record(NoteOn(message.note, message.velocity, time_s, time_s, index))
            elif message.type == "note_off":
                if (note_id := active_ids.pop(message.note, None)) is not None:
                    take.record(NoteOff(message.note, time_s + 1e-6, time_s, note_id))
            elif message.value:
                active_ids["pedal"] = index
                take.record(PedalChange(True, time_s, time_s, index))
            elif "pedal" in active_ids:
                take.record(PedalChange(False, time_s, time_s, active_ids.pop("pedal")))
        return take, set(active_ids)

    def close(self):
        self.client.close()

    def _process_period(self, length):
        if self._pending_samples is not None:
            self.playback_start_s += self.time_s
            self._samples, self._pending_samples, self._position = self._pending_samples, None, 0
            self._clock_events = self._pending_clock_events
        if self._clock_port:
            self._clock_port.clear_buffer()
            while self._clock_events and self._clock_events[0][0] < self._position + length:
                index, content = self._clock_events.popleft()
                self._clock_port.write_midi_event(index - self._position, content)
        for index, port in enumerate(self._outputs, 1):
            start = (self._position + 5000 * index) % (len(self._noise) - length)
            block = port.get_array()
            block[:] = self._noise[start : start + length]
            if index == self._channel:
                part = self._samples[self._position : self._position + length]
                block[: len(part)] += part
        for offset, content in self._midi_port.incoming_midi_events():
            time_s = (self._position + offset) / JACK_SAMPLE_RATE_HZ
            self.messages.append((time_s, mido.Message.from_bytes(bytes(content))))
        self._position += length
