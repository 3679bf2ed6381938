"""Measure the time from an editing command to the repainted window, in a take of 50,000 notes.

Usage: python -m scripts.benchmarks.editing
Needs Xvfb. The CPU time of the UI thread excludes the time that other programs take.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from rtamt.editing.merge import Transcription
from rtamt.editing.selection import Selection
from rtamt.midi.writers import save_take
from rtamt.notes.take import Take
from scripts.benchmarks.app import HEIGHT_PX, WIDTH_PX, create_dense_take, open_virtual_screen
from tests.support.window import open_file, open_window, run_event_loop, set_user_directory

NOTE_COUNT = 50_000
REPEAT_COUNT = 10


def measure_command(
    name: str, window, command: Callable[[], object], repeat_count: int = REPEAT_COUNT
) -> None:
    """Print the median times of `command` and its undo, until painted and until complete."""
    from PySide6.QtWidgets import QApplication

    editor, durations_s, clocks_s = window.controller.editor, [], []

    def read_clocks() -> None:
        clocks_s.append((time.perf_counter(), time.thread_time()))

    editor.preview_ready.connect(read_clocks)  # after the roll's slot, which paints
    for _ in range(repeat_count):
        index = editor.undo_stack.index()
        for step in (command, partial(editor.undo_stack.setIndex, index)):
            clocks_s.clear()
            read_clocks()
            step()
            QApplication.processEvents()
            read_clocks()
            durations_s.append(np.subtract([clocks_s[1], clocks_s[-1]], clocks_s[0]))
            run_event_loop(0.03 + 3 * durations_s[-1].max())  # the backend journals meanwhile
    editor.preview_ready.disconnect(read_clocks)
    template = "painted after {:.1f} ms ({:.1f} of CPU), complete after {:.1f} ms ({:.1f} of CPU)"
    for label, rows_s in ((name, durations_s[::2]), ("  undo", durations_s[1::2])):
        print(f"{label}: {template.format(*1000 * np.median(rows_s, 0).ravel())}", flush=True)


def measure_editing(path: Path) -> None:
    from PySide6.QtWidgets import QApplication

    application = QApplication([])
    with open_window(listen=False) as window:
        window.resize(WIDTH_PX, HEIGHT_PX)
        controller, commands = window.controller, window.app_actions.editing.commands
        take, editor = open_file(window, path), controller.editor
        note = take[len(take) // 2]
        controller.scroll_to(note.onset_s - 4)
        editor.select(Selection.from_intervals([note]))
        controller.bars.get_rhythm()  # waits for the estimate, which shares the GIL
        print(f"{len(take)} notes")
        transpose = partial(commands.move_selection, semitone_count=1)
        for name, command in {
            "Delete a note": commands.delete_selection,
            "Add a note": commands.add_note,
            "Move a note": partial(commands.move_selection, 0.1),
            "Resize a note": partial(commands.move_offsets, 0.1),
            "Change a velocity": partial(commands.change_velocities, 5),
        }.items():
            measure_command(name, window, command)
        editor.select_time_range(note.onset_s - 4, note.onset_s + 4)
        measure_command(f"Transpose {len(controller.state.selection.ids)}", window, transpose)
        commands.select_all()
        for name, command in {
            "Transpose all": transpose,
            "Move all": partial(commands.move_selection, 0.1),
            "Change all velocities": partial(commands.change_velocities, 5),
            "Delete all": commands.delete_selection,
            "Quantise": controller.bars.toggle_quantization,
        }.items():
            measure_command(name, window, command, repeat_count=5)
        transcription = Transcription([replace(i, emitted_s=0) for i in take.intervals])
        merge = partial(editor.merge_transcription, transcription)
        measure_command("Merge a new transcription", window, merge, repeat_count=1)
    application.shutdown()


def main() -> None:
    dense_take = create_dense_take()
    notes = [note for note in dense_take if note.pitch < 108][:NOTE_COUNT]  # can be transposed
    presses = [press for press in dense_take.pedal if press.onset_s < notes[-1].onset_s]
    with TemporaryDirectory() as directory, open_virtual_screen(Path(directory)):
        set_user_directory(directory)
        save_take(Take([*notes, *presses]), path := Path(directory) / "take.mid")
        measure_editing(path)


if __name__ == "__main__":
    main()
