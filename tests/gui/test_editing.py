"""Editing in the real window, with the mouse and the keys, and what survives a crash."""

from collections import Counter
from dataclasses import replace

import psutil
import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QAction, QHelpEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QToolTip

from rtamt import Options, Transcriber, transcribe
from rtamt.audio.writer import write_audio
from rtamt.editing.selection import Selection
from rtamt.engine.offline import transcribe_blocks
from rtamt.live.journal import get_takes_directory, read_journal
from rtamt.live.take_properties import read_properties, save_properties
from rtamt.midi.reader import read_note_table
from rtamt.midi.writers import save_take
from rtamt.notes.take import Note, Press, Take
from rtamt_gui.state.view_state import Phase
from tests.support.window import (
    click_button,
    has_visible_text,
    open_file,
    open_window,
    process_events_until,
)

LEFT, NO_MODIFIER = Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier
NOTES = [Note(i, 60 + 7 * i, 64, 1.0 + 2 * i, 2.0 + 2 * i, 0) for i in range(3)]


@pytest.fixture
def midi_path(tmp_path):
    save_take(Take([*NOTES, Press(3, 2.5, 4.5, 0)]), path := tmp_path / "piece.mid")
    return path


@pytest.fixture
def take(window, midi_path):
    take = open_file(window, midi_path)
    window.controller.poll_backend()
    window.grab()  # the roll's coordinates are those of its last frame
    return take


def type_keys(window, *keys):
    window.activateWindow()
    window.roll_panel.roll.setFocus()
    process_events_until(window.roll_panel.roll.hasFocus)
    for key in keys:
        QTest.keySequence(window.roll_panel.roll, QKeySequence(key))


def get_point(roll, pitch, time_s):
    left, width = roll.keyboard.lanes[pitch]
    return QPointF(left + width / 2, roll.time_to_y_px(time_s)).toPoint()


def drag_mouse(roll, start, end):
    QTest.mousePress(roll, LEFT, NO_MODIFIER, start)
    QTest.mouseMove(roll, end)
    roll.grab()
    QTest.mouseRelease(roll, LEFT, NO_MODIFIER, end)
    roll.grab()


def get_rows(take):
    return [(n.pitch, round(n.onset_s, 2), round(n.offset_s, 2), n.velocity) for n in take]


def test_mouse_selects_by_click_rectangle_and_time_range(window, take):
    roll, state = window.roll_panel.roll, window.controller.state
    unselected_image = roll.grab().toImage()
    QTest.mouseClick(roll, LEFT, NO_MODIFIER, get_point(roll, 60, 1.5))
    assert state.selection.ids == {0} and roll.grab().toImage() != unselected_image
    QTest.mouseClick(roll, LEFT, Qt.KeyboardModifier.ShiftModifier, get_point(roll, 74, 5.5))
    assert state.selection.ids == {0, 2}
    drag_mouse(roll, get_point(roll, 80, 5.5), get_point(roll, 64, 0.5))
    assert state.selection == Selection(frozenset({1, 2}))
    drag_mouse(roll, *(QPoint(20, round(roll.time_to_y_px(time_s))) for time_s in (1.5, 4)))
    assert state.selection.ids == {1, 3}
    assert state.selection.time_range_s == pytest.approx((1.5, 4), abs=0.03)
    QTest.mouseClick(roll, LEFT, NO_MODIFIER, get_point(roll, 30, 2))
    assert not state.selection and not window.controller.editor.undo_stack.count()


def test_mouse_moves_resizes_and_adds(window, take):
    roll = window.roll_panel.roll
    drag_mouse(roll, get_point(roll, 60, 1.5), get_point(roll, 63, 1.5) + QPoint(0, 2))
    assert get_rows(take)[0] == (63, 1, 2, 64)
    drag_mouse(roll, get_point(roll, 63, 1.5), get_point(roll, 63, 1.0))
    drag_mouse(roll, get_point(roll, 67, 4) - QPoint(0, 2), get_point(roll, 67, 4.5) - QPoint(0, 2))
    drag_mouse(roll, get_point(roll, 74, 5) + QPoint(0, 2), get_point(roll, 74, 4) + QPoint(0, 2))
    QTest.mouseDClick(roll, LEFT, NO_MODIFIER, get_point(roll, 40, 4.6))
    expected = [(63, 0.5, 1.5, 64), (67, 3, 4.5, 64), (74, 4, 6, 64), (40, 4.6, 4.85, 64)]
    assert get_rows(take) == [pytest.approx(row, abs=0.04) for row in expected]
    pedal_point = QPoint(roll.width() - 17, round(roll.time_to_y_px(0.5)))
    QTest.mouseDClick(roll, LEFT, NO_MODIFIER, pedal_point)
    assert [press.onset_s for press in take.pedal] == pytest.approx([0.5, 2.5], abs=0.03)


def test_roll_shows_room_after_the_last_note_of_a_stopped_take(window, take):
    assert window.controller.state.viewport.end_s >= take.end_s + 1


def test_keys_edit_and_undo_restores_the_exact_file(window, take, midi_path):
    controller, original = window.controller, Take(take.intervals)
    type_keys(window, "Right", "Alt+Right", "Alt+Shift+Down", "Ctrl+Down", "Ctrl+Right", "N")
    assert get_rows(take)[:2] == [(61, 1.1, 2.15, 69), (61, 2.15, 2.4, 66)]
    type_keys(window, "Right", "Delete")
    assert not take.pedal
    type_keys(window, "Ctrl+A", "Alt+Shift+Right", "Alt+Shift+Right", "Alt+Shift+Right")
    assert [note.pitch for note in take] == [85, 85, 91, 98]  # the third octave does not fit
    type_keys(window, "Ctrl+Shift+A", "Left", "Shift+Left", "Shift+N", "Shift+Delete")
    assert get_rows(take) == [(91, 3, 4, 64), (98, 5, 6, 64)]
    assert [(press.onset_s, press.offset_s) for press in take.pedal] == [(3, 6)]
    assert read_note_table(controller.export_drag_file()).pitch.tolist() == [91, 98]
    edited, step_count = Take(take.intervals), controller.editor.undo_stack.count()
    type_keys(window, *["Ctrl+Z"] * step_count)
    assert take == original and controller.state.take_info.midi_content == midi_path.read_bytes()
    type_keys(window, *["Ctrl+Shift+Z"] * step_count)
    assert take == edited


@pytest.mark.parametrize("key", ["Alt+Right", "Alt+Shift+Down", "Delete"])
def test_preview_of_a_large_edit_and_its_undo_matches_the_result(window, tmp_path, key):
    notes = (Note(i, 40 + i % 40, 64, i / 10, i / 10 + 0.3, 0) for i in range(1200))
    save_take(Take(notes), path := tmp_path / "long.mid")
    controller, original = window.controller, open_file(window, path).copy_intervals()
    timeline, previews = controller.state.timeline, []
    process_events_until(lambda: controller.state.viewport.end_s > 120)
    controller.scroll_to(50)
    controller.editor.preview_ready.connect(
        lambda: previews.append(timeline.find_intervals(50, 55))
    )
    type_keys(window, "Ctrl+A", key)
    edited = timeline.find_intervals(50, 55)
    type_keys(window, "Ctrl+Z")
    assert previews == [edited, timeline.find_intervals(50, 55)] and previews[0] != previews[1]
    assert timeline.take == original


def test_no_two_actions_share_a_key(window):
    actions = window.findChildren(QAction)
    counts = Counter(key.toString() for action in actions for key in action.shortcuts())
    assert [key for key, count in counts.items() if count > 1] == []


def test_uncertain_notes_are_marked_stepped_through_and_described(window, take):
    controller, roll = window.controller, window.roll_panel.roll
    unmarked_image = roll.grab().toImage()
    for note in (take[0], take[2]):
        controller.handle_message(replace(note, confidence=0.41))
    assert roll.grab().toImage() != unmarked_image
    for key, expected_id in (("U", 0), ("U", 2), ("U", 0), ("Shift+U", 2)):
        type_keys(window, key)
        assert controller.state.selection.ids == {expected_id}
    point = get_point(roll, 60, 1.5)
    QApplication.sendEvent(roll, QHelpEvent(QEvent.Type.ToolTip, point, roll.mapToGlobal(point)))
    assert QToolTip.text() == "C4 · 0:01.000 · 1.00 s long · velocity 64 · confidence 41 %"
    QToolTip.hideText()
    type_keys(window, "Return")
    assert list(controller.state.timeline.uncertain_notes) == [0]


def test_edits_and_properties_survive_crashes_of_the_backend(qtbot, midi_path):
    content = midi_path.read_bytes()
    with open_window(listen=False) as window:
        controller, take = window.controller, open_file(window, midi_path)
        type_keys(window, "Right", "Delete")
        controller.editor.set_properties({"comment": "Étude"}, "Comment")
        journal_path = process_events_until(lambda: controller.state.take_info.journal_path)
        process_events_until(lambda: "comment" in read_journal(journal_path).properties)
        assert read_journal(journal_path) == take  # what the next start would recover
        psutil.Process(controller.backend.process.pid).suspend()
        type_keys(window, "Left", "Delete")  # never reaches the journal
        controller.backend.process.kill()
        process_events_until(lambda: controller.state.phase is Phase.ENDED)
        type_keys(window, "Left", "Alt+Right")
    (path,) = get_takes_directory().glob("*.mid")
    assert read_note_table(path).pitch.tolist() == [68]
    assert read_properties(path)["comment"] == "Étude" and midi_path.read_bytes() == content


def test_first_edit_of_a_midi_file_is_saved_if_the_backend_never_received_it(qtbot, midi_path):
    with open_window(listen=False) as window:
        open_file(window, midi_path)
        psutil.Process(window.controller.backend.process.pid).suspend()
        type_keys(window, "Right", "Delete")
        window.controller.backend.process.kill()
    (path,) = get_takes_directory().glob("*.mid")
    assert read_note_table(path).pitch.tolist() == [67, 74]


def test_editing_a_reopened_take_replaces_its_file(qtbot):
    save_take(Take(NOTES), path := get_takes_directory() / "take.mid")
    save_properties(path, {"comment": "Étude"})
    with open_window(listen=False) as window:
        assert open_file(window, path).properties == {"comment": "Étude"}
        type_keys(window, "Right", "Delete")
    assert list(get_takes_directory().glob("*.mid")) == [path]
    assert len(read_note_table(path)) == 2 and read_properties(path)["comment"] == "Étude"


def test_changed_setting_transcribes_a_recording_again_and_keeps_edits(
    window, tmp_path, demo_samples
):
    write_audio(path := tmp_path / "piece.wav", demo_samples[:80_000], 16_000)
    controller, take = window.controller, open_file(window, path)
    for key in ("Delete", "Alt+Right"):
        controller.editor.select(Selection.from_intervals(take[:1]))
        type_keys(window, key)
    edited_note = take[0]
    controller.update_preferences(extend_notes=True)
    process_events_until(lambda: not take.pedal)
    expected = get_rows(transcribe(path, options=Options(extend_notes=True)))
    assert take[0] == edited_note and get_rows(take)[1:] == expected[2:]
    type_keys(window, "Ctrl+Z", "Ctrl+Z")
    assert [row[:2] for row in get_rows(take)] == [row[:2] for row in expected]


def test_stopped_take_is_transcribed_again_from_its_audio(window):
    controller, signals = window.controller, []
    controller.play_demo()
    process_events_until(lambda: controller.state.timeline.note_count >= 4)
    controller.editor.take_edited.connect(lambda: signals.append(None))
    click_button(window, "Stop")
    process_events_until(lambda: signals)
    audio = controller.backend.audio
    transcriber = Transcriber(audio.sample_rate_hz, "offline")
    expected = transcribe_blocks(transcriber, audio.iterate_blocks())
    assert get_rows(controller.state.timeline.take) == get_rows(expected)
    controller.bars.get_rhythm()
    controller.poll_backend()
    assert not controller.editor.undo_stack.count()
    assert not controller.state.timeline.has_user_edits  # so the demo is not saved as a take


def test_changed_setting_without_audio_is_explained(window, take):
    window.controller.update_preferences(sensitivity=0.5)
    process_events_until(lambda: has_visible_text(window, "has no recorded audio"))
