"""Measure the app on a virtual screen: start-up, memory, idle load, added delay and frame rate.

Usage: python -m scripts.benchmarks.app [--rounds 6]
Needs Xvfb and jackd. A round plays the demo once into `rtamt live` and once into the app.
"""

import argparse
import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from rtamt.demo import DEMO_AUDIO
from rtamt.midi.reader import read_note_table
from rtamt.midi.writers import save_take
from rtamt.notes.take import Note, Press, Take
from rtamt.options import Mode
from rtamt_gui.state.view_state import Phase
from rtamt_gui.state.viewport import DEFAULT_SPAN_S, MAX_SPAN_S
from scripts.benchmarks.live import MIN_DELAY_S, compute_delays_s, get_cpu_time_s, get_memory_mb
from tests.support.command import CliProcess
from tests.support.jack_server import JackServer
from tests.support.piano import JackTestClient, read_at_jack_rate
from tests.support.waiting import wait_until
from tests.support.window import (
    open_window,
    process_events_until,
    run_event_loop,
    save_preferences,
    set_user_directory,
)

WIDTH_PX, HEIGHT_PX = 1920, 1080
NOTES_PER_S, TAKE_DURATION_S = 25, 3600
MEASUREMENT_S = 5


@contextmanager
def open_virtual_screen(directory: Path) -> Iterator[np.ndarray]:
    """Start Xvfb, and yield a live view of one pixel row through the middle of the roll."""
    command = f"Xvfb -displayfd 1 -nolisten tcp -noreset -screen 0 {WIDTH_PX}x{HEIGHT_PX}x24 -fbdir"
    with subprocess.Popen(
        [*command.split(), directory], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            os.environ.update(DISPLAY=f":{server.stdout.readline().strip()}", QT_QPA_PLATFORM="xcb")
            pixels = np.memmap(directory / "Xvfb_screen0", mode="r")[-WIDTH_PX * HEIGHT_PX * 4 :]
            yield pixels.reshape(HEIGHT_PX, WIDTH_PX, 4)[300, :, :3]
        finally:
            server.terminate()


def list_processes(app: CliProcess) -> list[psutil.Process]:
    """Return the UI process, followed by its descendants."""
    ui_process = psutil.Process(app.process.pid)
    return [ui_process, *ui_process.children(recursive=True)]


def measure_idle_load(app: CliProcess) -> str:
    time.sleep(MEASUREMENT_S)  # until the devices have been listed
    processes = list_processes(app)
    ui_cpu_s, total_cpu_s = get_cpu_time_s(processes[:1]), get_cpu_time_s(processes)
    time.sleep(MEASUREMENT_S)
    ui_cpu_s, total_cpu_s = (
        get_cpu_time_s(processes[:1]) - ui_cpu_s,
        get_cpu_time_s(processes) - total_cpu_s,
    )
    ui_load, total_load = ui_cpu_s / MEASUREMENT_S, total_cpu_s / MEASUREMENT_S
    return f"{ui_load:.1%} of a core for the UI process, {total_load:.1%} in all"


def measure_live(piano: JackTestClient, screen: np.ndarray, rounds: int) -> None:
    audio, reference = (
        read_at_jack_rate(DEMO_AUDIO),
        read_note_table(DEMO_AUDIO.with_suffix(".mid")),
    )
    delays_by_frontend_s = {"terminal": [], "app": []}
    drawn_s, listening_s, memory_mb = [], [], []
    for round_index in range(rounds):
        for name, arguments in (("terminal", ("live", "--device", "piano")), ("app", ())):
            wait_until(
                lambda: not screen.any() and not piano.client.get_all_connections("piano:out_1")
            )
            start_s = time.perf_counter()
            with CliProcess(*arguments) as app:
                if name == "app":
                    wait_until(screen.any)
                    drawn_s.append(time.perf_counter() - start_s)
                wait_until(lambda: piano.client.get_all_connections("piano:out_1"))
                listening_s += [time.perf_counter() - start_s] * (name == "app")
                piano.connect_midi()
                if name == "app" and round_index == 0:
                    print(f"Listening to a quiet room: {measure_idle_load(app)}", flush=True)
                time.sleep(1)
                piano.play(audio)
                piano.wait_until_played()
                if name == "app":
                    memory_mb.append(get_memory_mb(list_processes(app)))
                app.stop()
            delays_by_frontend_s[name] += list(
                compute_delays_s(
                    reference,
                    piano.get_received_midi()[0].to_note_table(),
                    MIN_DELAY_S[Mode.FASTEST],
                )
            )
            piano.messages.clear()
    print(f"Drawn after {np.median(drawn_s):.2f} s, listening after {np.median(listening_s):.2f} s")
    print(
        "Memory of all processes: {:.0f} MB PSS, {:.0f} MB summed RSS".format(*np.max(memory_mb, 0))
    )
    for name, delays_s in delays_by_frontend_s.items():
        median_ms, p95_ms = 1000 * np.percentile(delays_s, [50, 95])
        print(f"Delay, {name}: median {median_ms:.1f} ms, 95th percentile {p95_ms:.1f} ms", end="")
        print(f" ({len(delays_s)} notes)", flush=True)


def create_dense_take() -> Take:
    rng, note_count = np.random.default_rng(0), NOTES_PER_S * TAKE_DURATION_S
    onsets_s = np.sort(rng.uniform(0, TAKE_DURATION_S, note_count))
    columns = (rng.integers(21, 109, note_count), rng.integers(20, 120, note_count), onsets_s)
    rows = zip(
        *(column.tolist() for column in (*columns, onsets_s + rng.uniform(0.1, 0.9, note_count))),
        strict=True,
    )
    presses = (
        Press(note_count + onset_s, onset_s, onset_s + 1.8, onset_s)
        for onset_s in range(0, TAKE_DURATION_S, 2)
    )
    return Take([*(Note(index, *row, 0) for index, row in enumerate(rows)), *presses])


def measure_drawing(directory: Path) -> None:
    """Replay the end of a one-hour take, with revisions in every frame as in a live take."""
    from PySide6.QtCore import QEvent, QObject
    from PySide6.QtWidgets import QApplication

    frame_times_s = []

    class PaintCounter(QObject):
        def eventFilter(self, _widget, event):
            if event.type() is QEvent.Type.Paint and event.rect().height() > HEIGHT_PX / 2:
                frame_times_s.append(time.perf_counter())
            return False

    def resend_intervals():
        for interval in controller.state.timeline.find_intervals(
            controller.state.time_s, controller.state.time_s
        )[:2]:
            controller.handle_message(interval)

    save_take(create_dense_take(), directory / "hour.mid")
    note_count = len(read_note_table(directory / "hour.mid"))  # a few onsets share a tick
    application, counter = QApplication([]), PaintCounter()
    with open_window(listen=False) as window:
        controller = window.controller
        window.resize(WIDTH_PX, HEIGHT_PX)
        controller.open_file(directory / "hour.mid")
        process_events_until(lambda: controller.state.timeline.note_count == note_count, 300)
        controller.bars.get_rhythm()  # waits for the estimate, which shares the GIL
        run_event_loop(1)
        controller.scroll_to(TAKE_DURATION_S - 60)
        controller.replay_take()
        process_events_until(lambda: controller.state.phase is Phase.REPLAYING)
        window.roll_panel.roll.installEventFilter(counter)
        controller.frame_finished.connect(resend_intervals)
        controller.bars.poll = lambda: None  # revisions start no tempo estimate in a live take
        for span_s in (DEFAULT_SPAN_S, 15, MAX_SPAN_S):
            controller.zoom(controller.state.viewport.span_s / span_s)
            run_event_loop(0.5)
            frame_times_s.clear()
            start_cpu_s = time.process_time()
            run_event_loop(MEASUREMENT_S)
            frame_cpu_s = (time.process_time() - start_cpu_s) / len(frame_times_s)
            gaps_s = np.diff(frame_times_s)
            print(
                f"Drawing {span_s:.0f} s of dense playing, an hour in: {1 / gaps_s.mean():.1f} "
                f"frames a second, 99 % within {1000 * np.percentile(gaps_s, 99):.0f} ms; "
                f"{1000 * frame_cpu_s:.1f} ms of CPU each"
            )
    application.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=6, help="0 measures only the drawing")
    rounds, server = parser.parse_args().rounds, JackServer()
    with TemporaryDirectory() as directory, open_virtual_screen(Path(directory)) as screen:
        set_user_directory(directory)
        os.environ.update(server.environment)
        save_preferences(device="piano", has_offered_room_check=True)
        if rounds:
            with CliProcess() as app:
                wait_until(screen.any)
                print(f"With no microphone and no MIDI: {measure_idle_load(app)}", flush=True)
                app.stop()
            server.start()
            try:
                with closing(JackTestClient(server)) as piano:
                    measure_live(piano, screen, rounds)
            finally:
                server.stop()
        measure_drawing(Path(directory))


if __name__ == "__main__":
    main()
