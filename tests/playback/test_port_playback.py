from contextlib import closing
from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rtamt.midi.scheduler import MidiScheduler
from rtamt.playback.port_playback import PortPlayback
from rtamt.playback.transport import Transport
from tests.support.playback import create_notes


@given(st.sampled_from([0.5, 0.7, 1]), st.floats(0.01, 0.15))
def test_each_repetition_of_a_loop_sends_its_notes_and_pedal_once(speed, step_s):
    notes = create_notes([0.5, 1, 1.9, 2], np.array([59, 60, 61, 62]), 0.3)
    notes = replace(notes, pedal_s=np.array([[0.2, 1.5]]))
    messages, now_s = [], 0.0
    with closing(MidiScheduler(messages.append, lambda: now_s)) as scheduler:
        scheduler.restart(from_microphone=False)
        playback = PortPlayback(scheduler, Transport(1, speed, loop_s=(1, 2)))
        for now_s in np.arange(0, 4 / speed - 0.5, step_s):
            playback.schedule_events(notes, 0, now_s)
    # Control, key down and key up, each with its first data byte.
    expected = [(0xB0, 64), (0x90, 60), (0x80, 60), (0xB0, 64), (0x90, 61), (0x80, 61)]
    assert [tuple(message.bytes()[:2]) for message in messages] == (4 * expected)[:-2]
