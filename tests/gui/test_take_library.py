"""Naming, reopening and deleting takes, and the overview strip."""

import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

import rtamt
from rtamt import Take
from rtamt.live.journal import Journal, get_takes_directory
from rtamt.midi.reader import read_note_table
from rtamt.notes.take import Note
from rtamt.playback.take_audio import TakeAudio
from rtamt_gui.backend.wav_recorder import WavRecorder
from rtamt_gui.state.take_library import list_saved_takes, list_take_files
from rtamt_gui.state.waveform import Waveform
from tests.support.waltz import store_waltz
from tests.support.window import (
    click_button,
    has_visible_text,
    open_file,
    open_window,
    press_key,
    process_events_until,
)


def enter_name(name):
    dialog = process_events_until(QApplication.activeModalWidget)
    dialog.name.setText(name)
    QTest.keyClick(dialog.name, Qt.Key.Key_Return)


def test_take_name_remains_text_in_label_file_name_and_list(qtbot):
    path, name = store_waltz(), "../<b>Waltz</b> & co?"
    with open_window(listen=False) as window:
        open_file(window, path)
        press_key(window, Qt.Key.Key_F2)
        enter_name(name)
        process_events_until(lambda: has_visible_text(window, name))
        dragged_path = window.controller.export_drag_file()
        assert dragged_path.name == "__b_Waltz__b_ & co_.mid"
        assert dragged_path.parent.parent == get_takes_directory() / "dragged"
    assert [(take.path, take.name) for take in list_saved_takes()] == [(path, name)]


def test_reopening_the_current_take_keeps_its_edits(qtbot):
    path = store_waltz()
    with open_window(listen=False) as window:
        open_file(window, path)
        press_key(window, Qt.Key.Key_F2)
        enter_name("Edited")
        process_events_until(lambda: has_visible_text(window, "Edited"))
        previous_info = window.controller.state.take_info
        window.controller.open_file(path)
        process_events_until(lambda: window.controller.state.take_info is not previous_info)
        process_events_until(lambda: has_visible_text(window, "48 notes · Edited"))


def test_editing_an_export_in_the_takes_directory_does_not_replace_it(qtbot):
    take = Take.from_note_table(read_note_table(stored_path := store_waltz()))
    path = stored_path.with_name("Sonata.mid")
    rtamt.save_take(take, path, rhythm=rtamt.estimate_rhythm(take), split_hands=True)
    expected = path.read_bytes()
    with open_window(listen=False) as window:
        open_file(window, path)
        press_key(window, Qt.Key.Key_F2)
        enter_name("Edited")
        process_events_until(lambda: has_visible_text(window, "Edited"))
    assert path.read_bytes() == expected


@pytest.mark.skipif(sys.platform != "linux", reason="only there is the trash redirected")
def test_takes_dialog_renames_opens_and_trashes_edited_take(qtbot):
    path = store_waltz()
    (audio_path := path.with_name(f"{path.stem} from 0.000 s.wav")).touch()
    with open_window(listen=False) as window:
        controller = window.controller
        window.app_actions.show_takes.trigger()
        dialog = process_events_until(QApplication.activeModalWidget)
        click_button(dialog, "Rename")
        enter_name("Lesson 3")
        click_button(dialog, "Open")
        process_events_until(lambda: has_visible_text(window, "48 notes · Lesson 3"))
        controller.bars.set_tempo(90)
        window.app_actions.show_takes.trigger()
        click_button(
            dialog := process_events_until(QApplication.activeModalWidget), "Move to trash"
        )
        assert has_visible_text(dialog, '"Lesson 3" is in the trash')
        dialog.close()
        process_events_until(lambda: not controller.state.timeline.note_count)
    assert not list(get_takes_directory().iterdir())
    trash_directory = Path(os.environ["XDG_DATA_HOME"]) / "Trash" / "files"
    trashed_names = {each.name for each in trash_directory.iterdir()}
    assert trashed_names == {path.name, audio_path.name, f"{path.stem}.properties.json"}


def keep_audio(take_path, samples, *starts_s):
    recorder = WavRecorder(take_path)
    for start_s in starts_s:
        recorder.push(samples, 16_000, start_s)
    recorder.close()


def test_reopened_take_has_its_kept_audio_and_confidence_and_retains_its_notes(
    window, demo_samples
):
    journal, controller = Journal(), window.controller
    confidences = [0.4, 1, 0.9]
    journal.add(
        *(Note(i, 60, 64, i / 12, i / 12 + 0.05, 0, True, confidences[i]) for i in range(3))
    )
    keep_audio(journal.path, samples := demo_samples[:32_000], 0, 3)
    take, audio = open_file(window, journal.save()), controller.backend.audio
    assert [note.confidence for note in take] == confidences
    process_events_until(lambda: audio.duration_s == 5)
    expected = np.concatenate([samples, np.zeros(16_000), samples])
    np.testing.assert_allclose(audio.read(0, len(expected)), expected, atol=1e-6)
    assert window.transport_bar.crossfade.isEnabled()
    controller.update_preferences(sensitivity=0.5)
    process_events_until(lambda: has_visible_text(window, "A reopened take keeps its notes"))
    assert controller.state.backend_state.retranscription_progress is None

    path = controller.state.reopened_path
    controller.editor.apply_changes([replace(take[0], confidence=1)])
    controller.start_new_take()
    process_events_until(lambda: not controller.state.reopened_path)
    assert [note.confidence for note in open_file(window, path)] == [1, 1, 0.9]


def test_kept_audio_is_listed_only_if_its_take_has_no_notes():
    midi_path = store_waltz()
    for path in (midi_path, midi_path.with_name("2020-01-02 03-04-05 ab12.journal")):
        keep_audio(path, np.zeros(100, np.float32), 0)
    with_notes, without_notes = list_saved_takes()
    assert with_notes.path == midi_path
    assert without_notes.name == "Take 2020-01-02 03-04 (audio from 0 s, no notes)"
    assert without_notes.date == "2020-01-02 03:04"
    assert list_take_files(without_notes.path) == [without_notes.path]


def test_overview_click_centres_viewport(window):
    take, overview = open_file(window, store_waltz()), window.roll_panel.overview
    process_events_until(overview.isVisible)
    overview.refresh()
    QTest.mouseClick(overview, Qt.MouseButton.LeftButton, pos=QPoint(overview.width() // 2, 10))
    viewport = window.controller.state.viewport
    assert viewport.start_s + viewport.span_s / 2 == pytest.approx(take.end_s / 2, abs=0.2)


def test_waveform_reads_incrementally_and_normalises_peaks():
    waveform = Waveform(audio := TakeAudio())
    assert not waveform.read_new_audio()
    for start_s, level in enumerate((0.1, -0.4)):
        audio.write(np.full(16_000, level, np.float32), 16_000, start_s)
        assert waveform.read_new_audio()
    assert waveform.duration_s == 2
    assert waveform.compute_columns(2) == pytest.approx([0.25, 1])
