"""The app between a JACK audio source and a JACK MIDI port."""

import os
import signal
from collections import Counter
from contextlib import closing

import numpy as np
import psutil
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from rtamt.audio.decoding import read_recording
from rtamt.demo import DEMO_AUDIO
from rtamt.live.journal import get_takes_directory
from rtamt.midi.reader import read_note_table
from rtamt_gui.state.view_state import Phase
from rtamt_gui.views import theme
from tests.support.command import CliProcess
from tests.support.jack_server import JACK_SAMPLE_RATE_HZ
from tests.support.piano import JackTestClient, read_at_jack_rate, restart_with_client
from tests.support.waiting import is_running, wait_until
from tests.support.window import (
    click_button,
    has_visible_text,
    open_window,
    press_key,
    process_events_until,
    save_preferences,
)

DEMO_SAMPLES = read_at_jack_rate(DEMO_AUDIO)


def compute_pitch_f1(estimate, reference):
    """Return the F1 of two pitch multisets. Timing is ignored, because CPU load affects it."""
    return 2 * (Counter(estimate) & Counter(reference)).total() / (len(estimate) + len(reference))


def get_pitches(take):
    return [note.pitch for note in take]


def wait_until_listening(window, piano):
    process_events_until(
        lambda: (
            window.controller.state.phase is Phase.LISTENING and window.controller.view_state.port
        )
    )
    piano.connect_midi()


def has_active_notes(piano, note_count=4):
    take, active_notes = piano.get_received_midi()
    return len(take) >= note_count and active_notes


def test_listening_to_jack_updates_roll_and_sends_midi(qtbot, piano, demo_labels):
    with open_window(listen=False) as window:
        controller, roll, device = (
            window.controller,
            window.roll_panel.roll,
            window.settings_panel.device,
        )
        process_events_until(lambda: device.findText("piano") > 0)
        device.activated.emit(device.findText("piano"))
        click_button(window, "Listen")
        wait_until_listening(window, piano)
        piano.play(DEMO_SAMPLES[: int(4.9 * JACK_SAMPLE_RATE_HZ)])

        def is_key_highlighted():
            image, now_s = roll.grab().toImage(), controller.state.viewport.head_s
            colours = theme.compute_velocity_colours(theme.get_current_theme())
            return any(
                image.pixelColor(roll.keyboard.keys[note.pitch].center().toPoint()) in colours
                for note in controller.state.timeline.take
                if note.onset_s < now_s
            )

        process_events_until(
            lambda: not all(note.settled for note in controller.state.timeline.take)
        )
        process_events_until(is_key_highlighted)
        process_events_until(
            lambda: (
                piano.time_s > 3
                and has_visible_text(window, " ms")
                and "dB" in window.meters.snr.text()
            )
        )
        process_events_until(lambda: piano.time_s > 5.5)
        click_button(window, "Stop")
        process_events_until(
            lambda: controller.state.phase is Phase.STOPPED and not piano.get_received_midi()[1]
        )
        take = controller.state.timeline.take
        reference_pitches = demo_labels.pitch[demo_labels.onset_s < 4.9].tolist()
        assert compute_pitch_f1(get_pitches(take), reference_pitches) > 0.7 and all(
            note.settled for note in take
        )
        assert compute_pitch_f1(get_pitches(piano.get_received_midi()[0]), reference_pitches) > 0.6
        assert [path.suffix for path in get_takes_directory().glob("*.[jw]*")] == [".journal"]

        piano.messages.clear()
        controller.update_preferences(midi_channel=7)
        click_button(window, "Replay")
        process_events_until(lambda: has_active_notes(piano, 6))
        press_key(window, Qt.Key.Key_Escape)
        process_events_until(
            lambda: controller.state.phase is Phase.STOPPED and not piano.get_received_midi()[1]
        )
        replayed = get_pitches(piano.get_received_midi()[0])
        assert compute_pitch_f1(replayed, get_pitches(take)[: len(replayed)]) > 0.7
        assert {message.channel for _, message in piano.messages} == {6}

        click_button(window, "New take")
        process_events_until(
            lambda: (
                has_visible_text(window, "saved under Takes")
                and not controller.state.timeline.note_count
            )
        )
        window.top_bar.takes.aboutToShow.emit()
        window.top_bar.takes.actions()[0].trigger()
        process_events_until(
            lambda: (
                get_pitches(controller.state.timeline.take)
                and has_visible_text(window, f"{len(take)} notes ·")
            )
        )


def test_calibration_while_saving_audio_stores_levels_and_wav(qtbot, piano):
    save_preferences(device="piano")
    with open_window() as window:
        wait_until_listening(window, piano)
        click_button(window, "Keep the audio")
        click_button(window, "Calibrate")
        dialog = process_events_until(QApplication.activeModalWidget)
        for gain, button in ((0.05, "Next"), (1, "Done")):
            piano.play(gain * DEMO_SAMPLES)
            click_button(dialog, button)
        soft_db, loud_db = window.controller.state.preferences.calibration_db
        assert 6 < loud_db - soft_db < 40
        assert f"{abs(loud_db):.1f} dB" in window.settings_panel.calibration.text()
        assert has_visible_text(window, "Recording audio") and not QApplication.activeModalWidget()
    saved_samples = np.concatenate(
        [read_recording(path)[0] for path in get_takes_directory().glob("*.wav")]
    )
    assert (
        np.abs(DEMO_SAMPLES[:JACK_SAMPLE_RATE_HZ]).max() * 0.9
        < np.abs(saved_samples).max()
        < np.abs(DEMO_SAMPLES).max() * 1.1
    )


def test_app_recovers_from_device_loss_and_backend_crash(qtbot, jack):
    save_preferences(device="piano")
    with closing(JackTestClient(jack)) as piano, open_window() as window:
        controller = window.controller
        wait_until_listening(window, piano)
        piano.play(DEMO_SAMPLES)
        process_events_until(
            lambda: (
                controller.state.timeline.note_count >= 3
                and controller.state.timeline.active_intervals
            )
        )
        jack.stop()
        process_events_until(
            lambda: (
                has_visible_text(window, "Listening resumes")
                and not controller.state.timeline.active_intervals
            )
        )
        note_count = controller.state.timeline.note_count
        piano.close()
        with closing(restart_with_client(jack)) as restarted_piano:
            wait_until_listening(window, restarted_piano)
            restarted_piano.play(DEMO_SAMPLES)
            process_events_until(
                lambda: (
                    controller.state.timeline.note_count > note_count
                    and has_active_notes(restarted_piano, 1)
                )
            )
            assert not has_visible_text(window, "Listening resumes")
        controller.backend.process.kill()
        click_button(window, "Restart")
        process_events_until(lambda: has_visible_text(window, "was interrupted"))


def test_missing_input_is_opened_when_it_appears(qtbot, jack):
    save_preferences(device="piano")
    with (
        closing(JackTestClient(jack, name="first")),
        open_window() as window,
    ):  # see `JackTestClient`
        process_events_until(lambda: has_visible_text(window, 'No input device matches "piano"'))
        with closing(JackTestClient(jack)):
            process_events_until(lambda: has_visible_text(window, 'listening to "piano"'))
            process_events_until(lambda: "piano" in window.controller.state.devices.input_names)


def start_app_with_audio(piano):
    save_preferences(device="piano")
    app = CliProcess(env=os.environ | {"QT_QPA_PLATFORM": "offscreen"})
    try:
        piano.connect_midi()
        wait_until(lambda: piano.client.get_all_connections("piano:out_1"))
        piano.play(DEMO_SAMPLES)
        wait_until(lambda: has_active_notes(piano), description="notes")
    except BaseException as error:
        app.__exit__(type(error))
        raise
    return app


def wait_until_exited(processes):
    wait_until(lambda: not any(map(is_running, processes)), description="the processes to end")


@pytest.mark.parametrize("kill", [os.kill, os.killpg], ids=["UI process", "every process"])
def test_app_sigkill_take_is_recovered_at_next_start(qtbot, piano, kill):
    with start_app_with_audio(piano) as app:
        children, sent_pitches = (
            psutil.Process(app.process.pid).children(True),
            get_pitches(piano.get_received_midi()[0]),
        )
        kill(app.process.pid, signal.SIGKILL)
        wait_until_exited(children)
    if kill is os.kill:
        wait_until(lambda: not piano.get_received_midi()[1], description="the note-offs")
    with open_window(listen=False) as window:
        process_events_until(lambda: has_visible_text(window, "was interrupted"))
        click_button(window, "Open it")
        process_events_until(lambda: window.controller.state.timeline.note_count)
        assert len(set(sent_pitches) - set(get_pitches(window.controller.state.timeline.take))) <= 1


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP])
def test_app_signal_sends_note_offs_and_saves_take(piano, signal_number):
    with start_app_with_audio(piano) as app:
        children = psutil.Process(app.process.pid).children(True)
        (os.kill if signal_number is signal.SIGTERM else os.killpg)(app.process.pid, signal_number)
        assert app.process.wait(60) == 0
        assert "Traceback" not in app.output
        wait_until_exited(children)
    wait_until(lambda: not piano.get_received_midi()[1], description="the note-offs")
    (take,) = get_takes_directory().glob("*.mid")
    assert len(read_note_table(take)) >= 3


def test_backend_sends_midi_while_ui_is_suspended_and_libraries_are_isolated(piano):
    with start_app_with_audio(piano) as app:
        ui_process = psutil.Process(app.process.pid)
        ui_process.suspend()
        note_count = len(piano.get_received_midi()[0])
        wait_until(
            lambda: len(piano.get_received_midi()[0]) >= note_count + 6, description="more notes"
        )
        ui_process.resume()

        def has_loaded(process, library):
            return any(f"/{library}/" in area.path for area in process.memory_maps())

        children = ui_process.children()
        backend_process = next(child for child in children if has_loaded(child, "onnxruntime"))
        assert has_loaded(ui_process, "PySide6")
        assert not any(
            has_loaded(process, "PySide6")
            for process in (backend_process, *backend_process.children())
        )
        assert not any(
            has_loaded(ui_process, library) for library in ("onnxruntime", "av", "scipy")
        )
        os.killpg(ui_process.pid, signal.SIGINT)  # as Ctrl-C does
        assert app.process.wait(60) == 0 and "Traceback" not in app.output
