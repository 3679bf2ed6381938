import os
from pathlib import Path

import numpy as np
import psutil
import pytest
from PySide6.QtCore import Qt

from rtamt.audio.decoding import read_recording
from rtamt.audio.writer import write_audio
from rtamt.demo import DEMO_AUDIO
from rtamt.rhythm.rhythm import Rhythm
from rtamt.rhythm.tempo_map import TempoMap
from rtamt_gui.bars import TempoSource
from rtamt_gui.state.preferences import PreferencesStore
from rtamt_gui.state.view_state import Phase
from tests.support.playback import record_output
from tests.support.waiting import is_running
from tests.support.window import (
    answer_file_dialog,
    click_button,
    has_visible_text,
    open_file,
    open_window,
    press_key,
    process_events_until,
)

DEMO_MIDI = DEMO_AUDIO.with_suffix(".mid")


def wait_for_phase(window, phase):
    process_events_until(lambda: window.controller.state.phase is phase)


def wait_for_sound(read_output):
    start = len(read_output())
    process_events_until(lambda: np.abs(read_output()[start:]).max(initial=0) > 0.05)


def test_the_demo_and_a_replay_are_audible_but_never_transcribed_as_input(qtbot, pulse, tmp_path):
    """The server's microphone is the monitor of its speakers."""
    with open_window(listen=False) as window, record_output(pulse, tmp_path / "raw") as read_output:
        controller, state = window.controller, window.controller.state
        controller.play_demo()
        wait_for_sound(read_output)
        open_file(window, DEMO_MIDI)
        process_events_until(lambda: not read_output()[-4800:].any())
        click_button(window, "Replay")
        wait_for_sound(read_output)

        controller.start_listening()
        wait_for_phase(window, Phase.LISTENING)
        controller.playback.set_rhythm(Rhythm(TempoMap.from_bpm(120)))
        click_button(window, "Metronome")
        audio = controller.backend.audio
        process_events_until(lambda: np.abs(audio.read(0, audio.sample_count)).max(initial=0) > 0.3)
        end_s = state.time_s + 2
        process_events_until(lambda: audio.duration_s > end_s)
        controller.stop()
        wait_for_phase(window, Phase.STOPPED)
        assert state.take_info.from_microphone and not state.timeline.note_count


def test_selected_output_takes_over_a_running_playback_and_is_remembered(qtbot, piano):
    speakers = piano.client.inports.register("speakers")
    with open_window(listen=False) as window:
        open_file(window, DEMO_MIDI)
        window.controller.update_preferences(output_device="unplugged")
        window.controller.playback.set_looping(True)
        click_button(window, "Replay")
        process_events_until(lambda: has_visible_text(window, '"unplugged" is missing'))
        window.transport_bar.menu.aboutToShow.emit()
        menu = window.transport_bar.output_menu
        (action,) = process_events_until(lambda: [a for a in menu.actions() if a.text() == "piano"])
        action.trigger()
        process_events_until(lambda: speakers.connections)
        process_events_until(lambda: not has_visible_text(window, "is missing"))
        assert window.controller.state.phase is Phase.REPLAYING
    assert PreferencesStore().preferences.output_device == "piano"


def test_changed_setting_transcribes_again_during_playback(window, tmp_path, demo_samples):
    write_audio(path := tmp_path / "piece.wav", demo_samples[:64_000], 16_000)
    controller, take = window.controller, open_file(window, path)
    assert take.pedal
    controller.playback.set_looping(True)
    click_button(window, "Replay")
    wait_for_phase(window, Phase.REPLAYING)
    controller.update_preferences(extend_notes=True)
    process_events_until(lambda: not take.pedal)
    assert controller.state.phase is Phase.REPLAYING


def test_count_in_ends_on_the_first_downbeat_and_adds_no_notes(qtbot, pulse):
    """The server's microphone is the monitor of its speakers, so the take has the clicks."""
    with open_window(listen=False) as window:
        controller, state = window.controller, window.controller.state
        controller.start_new_take()
        process_events_until(lambda: state.take_info.journal_path)
        controller.bars.set_tempo(120)
        next(a for a in window.transport_bar.menu.actions() if "Count in" in a.text()).trigger()
        click_button(window, "Listen")
        process_events_until(lambda: controller.bars.source is TempoSource.USER)
        downbeat_s, audio = state.rhythm.first_downbeat_s, controller.backend.audio
        process_events_until(lambda: audio.duration_s > downbeat_s + 1.2)
        click_button(window, "Stop")
        wait_for_phase(window, Phase.STOPPED)
        process_events_until(lambda: state.backend_state.retranscription_progress is None)
        indices = np.flatnonzero(np.abs(audio.read(0, audio.sample_count)) > 0.1)
        times_s = indices / audio.sample_rate_hz
        clicks_s = times_s[np.diff(times_s, prepend=-1) > 0.1]
        assert ((clicks_s - downbeat_s) / 0.5).round().tolist() == [-4, -3, -2, -1]
        assert not state.timeline.note_count


def test_pause_seek_and_loop_work_without_a_sound_output(window):
    controller, state = window.controller, window.controller.state
    open_file(window, DEMO_MIDI)
    window.transport_bar.position.setValue(60)
    click_button(window, "Replay")
    process_events_until(lambda: has_visible_text(window, "No sound output"))
    click_button(window, "Pause")
    wait_for_phase(window, Phase.STOPPED)
    assert state.playhead_s >= 6 and state.replay_start_s == state.playhead_s
    assert state.viewport.end_s - state.playhead_s > state.viewport.span_s / 2

    controller.editor.select_time_range(2, 2.5)
    controller.playback.update_settings(speed=0.5)
    press_key(window, Qt.Key.Key_L)
    press_key(window, Qt.Key.Key_Space)
    wait_for_phase(window, Phase.REPLAYING)
    for condition in (lambda time_s: time_s > 2.3, lambda time_s: time_s < 2.2):
        process_events_until(lambda c=condition: c(state.backend_state.status.time_s))
    assert state.backend_state.speed == 0.5

    controller.playback.set_looping(False)
    controller.playback.seek(state.timeline.end_s)
    wait_for_phase(window, Phase.STOPPED)
    assert state.playhead_s is None


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="reads open files from /proc")
def test_the_audio_survives_a_backend_crash_and_has_a_name_only_once_saved(
    window, tmp_path, demo_samples
):
    controller = window.controller
    open_file(window, DEMO_AUDIO)
    backend = psutil.Process(controller.backend.process.pid)
    cache_directory = os.environ["XDG_CACHE_HOME"]
    descriptors = Path(f"/proc/{backend.pid}/fd").iterdir()
    (path,) = (path for path in descriptors if str(path.resolve()).startswith(cache_directory))
    assert path.stat().st_nlink == 0 and path.stat().st_mode & 0o077 == 0
    backend.kill()
    process_events_until(lambda: not is_running(backend))
    click_button(window, "Restart")
    wait_for_phase(window, Phase.STOPPED)
    window.transport_bar.menu.actions()[-2].trigger()
    answer_file_dialog(tmp_path / "take")
    process_events_until(lambda: has_visible_text(window, "Saved the audio"))
    np.testing.assert_allclose(read_recording(tmp_path / "take.wav")[0], demo_samples, atol=1e-6)
