"""Measure how well the bars from a DAW's MIDI clock line up with notes played on its beats.

Usage: python -m scripts.benchmarks.midi_clock [--period 256] [--beats 96]
Needs jackd. One JACK client plays a note on each beat and sends the clock, both sample-accurate.
"""

import argparse
import os
from contextlib import closing
from tempfile import TemporaryDirectory

import numpy as np

from rtamt.playback.mixer import Mixer, PlaybackContent
from rtamt.playback.take_audio import TakeAudio
from rtamt.playback.transport import Transport
from rtamt.rhythm.external_tempo import PULSES_PER_QUARTER
from rtamt_gui.state.view_state import Phase
from tests.support.jack_server import JACK_SAMPLE_RATE_HZ, JackServer
from tests.support.piano import JackTestClient
from tests.support.playback import create_notes
from tests.support.window import (
    open_window,
    process_events_until,
    save_preferences,
    set_user_directory,
)

PITCHES = (60, 64, 67, 72, 55, 62, 65, 71)


def measure_case(name: str, daw: JackTestClient, window, tempos_bpm: np.ndarray) -> None:
    """Play a take with the tempo `tempos_bpm[i]` during beat `i`, and print its errors."""
    controller, state = window.controller, window.controller.state
    intervals_s = np.repeat(60 / tempos_bpm / PULSES_PER_QUARTER, PULSES_PER_QUARTER)
    pulses_s = 1 + np.cumsum([0, *intervals_s])
    beats_s = pulses_s[:-1:PULSES_PER_QUARTER]
    content = PlaybackContent(create_notes(beats_s, np.resize(PITCHES, len(beats_s)), 0.3))
    mixer = Mixer(content, TakeAudio(), Transport(), JACK_SAMPLE_RATE_HZ)
    samples = mixer.render(round(pulses_s[-1] * JACK_SAMPLE_RATE_HZ))
    previous_id = state.take_info.id
    controller.start_new_take()
    controller.start_listening()
    process_events_until(lambda: state.take_info.id != previous_id)
    process_events_until(lambda: state.phase is Phase.LISTENING and 2 < state.time_s < 10)
    daw.play(samples, pulses_s)
    process_events_until(lambda: daw.time_s > pulses_s[-1] + 1, 3 * pulses_s[-1])
    controller.stop()
    process_events_until(lambda: state.phase is Phase.STOPPED)
    process_events_until(lambda: state.backend_state.retranscription_progress is None, 300)
    tempo_map = state.rhythm.tempo_map
    onsets_s = np.array([note.onset_s for note in state.timeline.take])
    grid_s = tempo_map.to_seconds(np.arange(len(beats_s), dtype=float))
    errors_ms = 1000 * np.array([min(onsets_s - time_s, key=abs) for time_s in grid_s])
    tempos_text = ", ".join(f"{bpm:.2f}" for bpm in tempo_map.segment_bpm[:12])
    print(
        f"{name}: {len(tempo_map.segment_bpm)} tempos ({tempos_text}); note minus beat: median "
        f"{np.median(errors_ms):.1f} ms, from {errors_ms.min():.1f} to {errors_ms.max():.1f} ms",
        flush=True,
    )


def measure_cases(daw: JackTestClient, beat_count: int) -> None:
    from PySide6.QtWidgets import QApplication

    application = QApplication([])
    with open_window(listen=False) as window:
        process_events_until(lambda: daw.client.get_ports("rtamt clock"))
        daw.connect_clock()
        for name, tempos_bpm in {
            "Steady at 100 BPM": np.full(beat_count, 100),
            "Step from 100 to 104 BPM": np.repeat([100, 104], beat_count // 2),
            "Ramp from 120 to 80 BPM": np.linspace(120, 80, beat_count),
        }.items():
            measure_case(name, daw, window, tempos_bpm)
    application.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--period", type=int, default=256, help="JACK's period in samples")
    parser.add_argument("--beats", type=int, default=96)
    arguments = parser.parse_args()
    with TemporaryDirectory() as directory:
        server = JackServer(arguments.period)
        set_user_directory(directory)
        os.environ.update(server.environment, QT_QPA_PLATFORM="offscreen")
        save_preferences(device="piano", follow_clock=True)
        server.start()
        try:
            with closing(JackTestClient(server)) as daw:
                measure_cases(daw, arguments.beats)
        finally:
            server.stop()


if __name__ == "__main__":
    main()
