"""Tempo, metre, key and quantisation in the app, and the MIDI files that carry them."""

import io
from contextlib import closing

import jack
import mido
import numpy as np
import pytest
from PySide6.QtCore import Qt

from rtamt.midi.reader import read_note_table
from rtamt.midi.rhythm_reader import decode_rhythm
from rtamt.midi.writers import encode_take, save_take
from rtamt.notes.take import Note, Retraction, Take
from rtamt.options import Format
from rtamt.rhythm.key import Key
from rtamt.rhythm.rhythm import Rhythm
from rtamt.rhythm.tempo_map import TempoMap
from rtamt.rhythm.time_signature import TimeSignature
from rtamt_gui.bars import TempoSource
from rtamt_gui.state.clock_tracker import ClockTracker
from rtamt_gui.state.take_library import list_saved_takes
from rtamt_gui.state.view_state import Phase
from tests.support.jack_server import JACK_SAMPLE_RATE_HZ
from tests.support.waltz import WALTZ_BPM, WALTZ_START_S, create_waltz, store_waltz
from tests.support.window import (
    click_button,
    has_visible_text,
    open_file,
    open_window,
    press_key,
    process_events_until,
    run_event_loop,
    save_preferences,
)


def read_dragged(window):
    """Return the dragged file's rhythm, and its onsets in quarter notes."""
    path = window.controller.export_drag_file()
    rhythm = decode_rhythm(path.read_bytes())
    return rhythm, rhythm.tempo_map.to_position(read_note_table(path).onset_s)


def test_dragged_take_has_estimated_tempo_and_no_leading_silence(window):
    open_file(window, store_waltz())
    rhythm, positions = read_dragged(window)
    assert rhythm.bpm == pytest.approx(WALTZ_BPM, rel=0.02)
    assert positions[0] < rhythm.time_signature.bar_quarters
    click_button(window, "Bars")
    assert has_visible_text(window, "Estimated from the notes")
    click_button(window, "Start at the first note's bar")
    onset_s = read_note_table(window.controller.export_drag_file()).onset_s
    assert onset_s[0] == pytest.approx(WALTZ_START_S, abs=0.03)


def test_bars_controls_change_export_reversibly_and_survive_reopening(window):
    controller, panel = window.controller, window.bars_panel
    played = list(open_file(window, path := store_waltz()))
    click_button(window, "Bars")
    panel.tempo.setValue(WALTZ_BPM / 2)
    click_button(window, "Double")
    panel.metre.activated.emit(panel.metre.findText("3/4"))
    panel.key.activated.emit(panel.key.findText("G major"))
    click_button(window, "At note")
    click_button(window, "Downbeat later")
    rhythm, unquantized = read_dragged(window)
    assert (rhythm.time_signature, rhythm.key) == (TimeSignature(3, 4), Key(7))
    assert rhythm.bpm == pytest.approx(WALTZ_BPM)
    assert unquantized[0] == pytest.approx(2, abs=0.01)
    assert np.abs(unquantized - unquantized.round()).max() > 0.01

    roll_image = window.roll_panel.roll.grab().toImage()
    press_key(window, Qt.Key.Key_Q)
    assert read_dragged(window)[1] == pytest.approx(unquantized.round(), abs=1e-3)
    assert window.roll_panel.roll.grab().toImage() != roll_image
    controller.editor.undo_stack.undo()
    assert read_dragged(window)[1] == pytest.approx(unquantized)
    controller.editor.undo_stack.redo()

    expected = controller.state.rhythm
    controller.start_new_take()
    process_events_until(lambda: controller.state.rhythm is None)
    assert [take.path for take in list_saved_takes()] == [path]
    assert list(open_file(window, path)) == played
    assert controller.state.rhythm == expected


def test_tapping_sets_constant_tempo(window):
    open_file(window, store_waltz())
    for _tap in range(3):
        press_key(window, Qt.Key.Key_T)
        run_event_loop(0.3)
    assert window.controller.bars.source is TempoSource.TYPED
    assert window.controller.state.rhythm.tempo_map.is_constant


def test_export_selection_with_track_per_hand(window, tmp_path):
    controller = window.controller
    open_file(window, store_waltz())
    click_button(window, "Bars")
    click_button(window, "Only the selection")
    click_button(window, "A track per hand")
    assert controller.export_drag_file() is None
    process_events_until(lambda: has_visible_text(window, "No notes are selected"))
    bar_s = 3 * 60 / WALTZ_BPM
    controller.editor.select_time_range(*(WALTZ_START_S + n * bar_s - 0.1 for n in (4, 5)))
    controller.save_take(path := tmp_path / "bar.mid")
    assert len(read_note_table(path)) == 4 and read_note_table(path).onset_s[0] < 2 * bar_s
    assert [track.name for track in mido.MidiFile(path).tracks[1:]] == ["Right hand", "Left hand"]
    assert not controller.state.is_exported


def test_imported_midi_shows_own_bars_and_is_copied_until_they_change(window, tmp_path):
    controller = window.controller
    rhythm = Rhythm(TempoMap.from_bpm(75), TimeSignature(6, 8), Key.parse("F#m"))
    save_take(create_waltz(), path := tmp_path / "score.mid", rhythm=rhythm)
    open_file(window, path)
    process_events_until(lambda: controller.bars.source is TempoSource.FILE)
    assert (window.bars_panel.tempo.value(), window.bars_panel.key.currentText()) == (
        75,
        "F# minor",
    )
    controller.bars.scale_tempo(0.5)
    assert read_dragged(window)[0].bpm == pytest.approx(37.5)
    controller.editor.undo_stack.undo()
    assert controller.export_drag_file().read_bytes() == path.read_bytes()


def test_edited_midi_file_reopens_from_takes_with_file_bars(window, tmp_path):
    controller, rhythm = window.controller, Rhythm(TempoMap.from_bpm(75), TimeSignature(6, 8))
    save_take(create_waltz(), path := tmp_path / "score.mid", rhythm=rhythm)
    take = open_file(window, path)
    expected = controller.bars.get_rhythm()
    controller.editor.apply_changes([Retraction(take[0].id)])
    controller.poll_backend()
    controller.start_new_take()
    (saved,) = process_events_until(lambda: controller.state.rhythm is None and list_saved_takes())
    open_file(window, saved.path)
    assert controller.bars.get_rhythm() == expected


def test_decode_rhythm_reads_tempo_changes_but_not_recording_clock():
    score = mido.MidiFile(ticks_per_beat=100)
    score.add_track().append(mido.MetaMessage("set_tempo", tempo=1_000_000, time=200))
    score.save(file=(file := io.BytesIO()))
    assert decode_rhythm(file.getvalue()).tempo_map.to_seconds(4.0) == pytest.approx(3)
    assert decode_rhythm(encode_take(Take([Note(0, 60, 64, 0, 1, 0)]), Format.MID)) is None


def test_chord_name_is_shown_while_demo_sounds(window):
    window.controller.play_demo()
    process_events_until(lambda: window.roll_panel.chord.isVisible())
    assert window.roll_panel.chord.text()[0] in "ABCDEFG"
    window.controller.stop()
    process_events_until(window.roll_panel.chord.isHidden)


def test_clock_tracker_uses_song_position_and_ignores_pulses_while_stopped():
    tracker = ClockTracker()
    tracker.add_message(mido.Message("stop"), 0, 10)
    for index in range(100):
        assert tracker.add_message(mido.Message("clock"), index / 48, 10) is None
    tracker.add_message(mido.Message("songpos", pos=32), 2, 10)
    tracker.add_message(mido.Message("continue"), 2, 10)
    for index in range(100, 200):
        tracker.add_message(mido.Message("clock"), index / 48, 10)
    tempo_map = tracker.add_message(mido.Message("stop"), 4.2, 10)
    assert tempo_map.bpm == pytest.approx(120)
    assert tempo_map.to_seconds(8.0) == pytest.approx(10 + 100 / 48)


def test_clock_tracker_keeps_one_tempo_through_a_stall_of_the_sound_server():
    tracker = ClockTracker()
    for index in range(480):  # the server stalls for 0.1 s at 4 s; the offset follows 1 s later
        time_s = index / 48 + 0.1 * (index >= 192)
        tracker.add_message(mido.Message("clock"), time_s, -0.1 * (index >= 240))
    assert tracker.end_run().segment_bpm == pytest.approx([120], abs=0.01)


def test_take_follows_midi_clock_from_jack_port(qtbot, jack, piano):
    save_preferences(device="piano", follow_clock=True)
    with closing(create_clock_source(jack)) as daw, open_window() as window:
        controller = window.controller
        process_events_until(lambda: controller.state.phase is Phase.LISTENING)
        (port,) = process_events_until(lambda: daw.get_ports("rtamt clock", is_input=True))
        assert controller.state.rhythm is None
        daw.connect(daw.midi_outports[0], port)
        process_events_until(lambda: controller.bars.source is TempoSource.CLOCK)
        click_button(window, "Bars")
        process_events_until(lambda: has_visible_text(window, "Receiving"))
        click_button(window, "Follow the DAW's clock")
        process_events_until(lambda: not daw.get_ports("rtamt clock"))


def test_metronome_fixes_bars_after_count_in_and_keeps_tempo_for_next_take(qtbot, piano):
    save_preferences(device="piano")
    with open_window(listen=False) as window:
        controller, state = window.controller, window.controller.state
        controller.start_new_take()
        process_events_until(lambda: state.take_info.journal_path)
        controller.bars.set_tempo(60)
        controller.playback.update_settings(has_metronome=True, count_in_bars=1)
        controller.start_listening()
        process_events_until(lambda: controller.bars.source is TempoSource.USER)
        assert state.rhythm.first_downbeat_s > 4 and state.playback_settings.rhythm == state.rhythm
        take_id = state.take_info.id
        controller.start_new_take()
        process_events_until(lambda: state.take_info.id != take_id and state.rhythm)
        assert state.rhythm.bpm == 60


def create_clock_source(server):
    """Return a JACK client that sends MIDI clock at 100 BPM."""
    client = jack.Client("daw", servername=server.name, no_start_server=True)
    port, pulse_samples = client.midi_outports.register("clock"), JACK_SAMPLE_RATE_HZ // 40

    def process_period(length):
        port.clear_buffer()
        for offset in range(-client.last_frame_time % pulse_samples, length, pulse_samples):
            port.write_midi_event(offset, mido.Message("clock").bytes())

    client.set_process_callback(process_period)
    client.activate()
    return client
