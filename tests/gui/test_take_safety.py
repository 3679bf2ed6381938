"""No take is lost and no note sticks when the disk is full or a process is killed."""

import os
import re
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
from PySide6.QtCore import Qt

from rtamt.demo import DEMO_AUDIO
from rtamt.live.journal import get_takes_directory
from rtamt.midi.reader import read_note_table
from rtamt_gui.state.view_state import Phase
from tests.gui.test_live import (
    DEMO_SAMPLES,
    has_active_notes,
    start_app_with_audio,
    wait_until_listening,
)
from tests.support.command import CliProcess, run_cli
from tests.support.waiting import wait_until
from tests.support.window import (
    answer_file_dialog,
    click_button,
    has_visible_text,
    open_window,
    press_key,
    process_events_until,
    save_preferences,
)


def record_take(window, piano):
    wait_until_listening(window, piano)
    piano.play(DEMO_SAMPLES)
    process_events_until(lambda: window.controller.state.timeline.note_count >= 4)
    click_button(window, "Stop")
    process_events_until(lambda: window.controller.state.phase is Phase.STOPPED)
    return window.controller.state.timeline.take


def assert_blocked_by_unsaved_take(window, command):
    window.controller.dismiss_notification("error")
    process_events_until(lambda: not has_visible_text(window, "Save or discard"))
    command()
    process_events_until(lambda: has_visible_text(window, "Save or discard"))


def count_saved_notes():
    (path,) = get_takes_directory().glob("*.mid")
    return len(read_note_table(path))


@pytest.mark.parametrize("resolution", ["save", "discard", "free space"])
def test_full_disk_blocks_commands_that_replace_take(
    qtbot, piano, filler_path, tmp_path, resolution
):
    save_preferences(device="piano")
    with open_window() as window:
        controller = window.controller
        take = record_take(window, piano)
        assert has_visible_text(window, "Free some disk space")
        for command in 2 * (
            controller.start_new_take,
            controller.play_demo,
            lambda: controller.open_file(DEMO_AUDIO),
            window.close,
        ):
            assert_blocked_by_unsaved_take(window, command)
        assert window.isVisible() and controller.state.timeline.take is take
        if resolution == "save":
            click_button(window, "Save elsewhere")
            answer_file_dialog(tmp_path / "take.mid")
            assert len(read_note_table(tmp_path / "take.mid")) == len(take)
        elif resolution == "discard":
            click_button(window, "Discard take")
        else:
            filler_path.unlink()
        process_events_until(lambda: not has_visible_text(window, "only in memory"))
        click_button(window, "New take")
        process_events_until(lambda: not controller.state.timeline.note_count)
        assert window.close()
    if resolution == "free space":
        assert count_saved_notes() == len(take)
    else:
        assert list(get_takes_directory().iterdir()) == [filler_path]


def test_full_disk_backend_crash_preserves_take(qtbot, piano, filler_path):
    save_preferences(device="piano")
    with open_window() as window:
        controller = window.controller
        take = record_take(window, piano)
        for _ in range(2):
            controller.backend.process.kill()
            process_events_until(
                lambda: (
                    controller.state.phase is Phase.ENDED
                    and has_visible_text(window, "engine has ended")
                )
            )
            assert has_visible_text(window, "only in memory") and not has_visible_text(
                window, "safe"
            )
            assert_blocked_by_unsaved_take(window, lambda: click_button(window, "Restart"))
            assert controller.state.timeline.take is take
        filler_path.unlink()
    assert count_saved_notes() == len(take)


def test_read_only_directory_is_not_reported_as_full(qtbot, piano, small_file_system):
    subprocess.run(["mount", "-o", "remount,ro", small_file_system], check=True)
    save_preferences(device="piano")
    with open_window() as window:
        record_take(window, piano)
        assert has_visible_text(window, "Read-only file system. Make the location writable")
        assert not has_visible_text(window, "space")


@pytest.mark.parametrize("stop", ["SIGTERM", "SIGKILL"])
def test_full_disk_signal_saves_take_to_fallback_directory(piano, filler_path, stop):
    with start_app_with_audio(piano) as app:
        status = app.stop(signal.Signals[stop])
        assert status == (1 if stop == "SIGTERM" else -signal.SIGKILL)
        path = Path(wait_until(lambda: re.search('is in "(.*?)" instead', app.output))[1])
    assert (note_count := len(read_note_table(path))) >= 3
    filler_path.unlink()
    assert f"{note_count} notes was interrupted" in run_cli("live", "--device", "absent").stderr
    assert count_saved_notes() == note_count and not path.parent.exists()
    assert sorted(path.suffix for path in get_takes_directory().iterdir()) == [".json", ".mid"]


def test_full_disk_live_command_saves_take_to_fallback_directory(piano, filler_path):
    with CliProcess(
        "live", "--device", "piano", "--save", get_takes_directory() / "take.mid"
    ) as live:
        live.wait_for_output("Listening to")
        piano.connect_midi()
        piano.play(DEMO_SAMPLES)
        wait_until(lambda: has_active_notes(piano))
        assert live.stop(signal.SIGTERM) == 1
    assert len(read_note_table(Path(re.search('is in "(.*?)" instead', live.output)[1]))) >= 3


@pytest.mark.parametrize("is_space_freed", [True, False])
def test_no_writable_location_only_sigint_discards_take(piano, is_space_freed):
    with start_app_with_audio(piano) as app:
        children = psutil.Process(app.process.pid).children()
        backend_process = next(child for child in children if child.children())
        unlimited = backend_process.rlimit(psutil.RLIMIT_FSIZE)
        backend_process.rlimit(psutil.RLIMIT_FSIZE, (0, unlimited[1]))
        note_count = len(piano.get_received_midi()[0])
        wait_until(lambda: has_active_notes(piano, note_count + 2))
        app.process.terminate()
        app.wait_for_output("will then be saved")
        wait_until(lambda: not piano.get_received_midi()[1], description="the note-offs")
        if is_space_freed:
            backend_process.send_signal(signal.SIGHUP)  # as at a logout
            backend_process.rlimit(psutil.RLIMIT_FSIZE, unlimited)
            assert app.wait() == 0 and count_saved_notes() > note_count
        else:
            os.killpg(app.process.pid, signal.SIGINT)
            assert app.wait() == 1 and "was not saved" in app.output
        assert "Traceback" not in app.output


@pytest.mark.parametrize("action", ["Panic", "Restart", "close"])
def test_backend_killed_mid_chord_next_command_sends_note_offs(qtbot, piano, action):
    save_preferences(device="piano", port="piano:midi")
    with open_window() as window:
        controller = window.controller
        process_events_until(lambda: controller.state.phase is Phase.LISTENING)
        piano.play(DEMO_SAMPLES)
        process_events_until(
            lambda: (
                controller.state.timeline.note_count >= 4 and len(piano.get_received_midi()[1]) >= 3
            )
        )
        controller.backend.process.kill()
        process_events_until(lambda: controller.state.phase is Phase.ENDED)
        piano.play(DEMO_SAMPLES[:0])
        note_count = controller.state.timeline.note_count
        assert piano.get_received_midi()[1]
        if action == "Panic":
            press_key(window, Qt.Key.Key_Escape)
        elif action == "Restart":
            click_button(window, "Restart")
        if action != "close":
            process_events_until(
                lambda: (
                    not piano.get_received_midi()[1] and has_visible_text(window, "was interrupted")
                )
            )
    wait_until(lambda: not piano.get_received_midi()[1], description="the note-offs")
    assert len(read_note_table(min(get_takes_directory().glob("*.mid")))) >= note_count


def test_backend_restart_sends_note_offs_when_synth_reconnects(qtbot, piano):
    save_preferences(device="piano")
    with open_window() as window:
        controller = window.controller
        wait_until_listening(window, piano)
        piano.play(DEMO_SAMPLES)
        process_events_until(
            lambda: (
                controller.state.timeline.note_count >= 4 and len(piano.get_received_midi()[1]) >= 3
            )
        )
        controller.backend.process.kill()
        process_events_until(lambda: controller.state.phase is Phase.ENDED)
        piano.play(DEMO_SAMPLES[:0])
        click_button(window, "Restart")
        process_events_until(lambda: controller.state.phase is Phase.LISTENING)
        assert piano.get_received_midi()[1]  # the connection ended with the first engine's port
        piano.connect_midi()
        process_events_until(lambda: not piano.get_received_midi()[1])
