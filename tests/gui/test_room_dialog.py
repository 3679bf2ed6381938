import soxr

from rtamt.audio.noise_mixing import mix_at_snr
from rtamt.constants import SAMPLE_RATE_HZ
from rtamt.demo import DEMO_AUDIO
from rtamt.robustness.room.check import check_room
from rtamt_gui.state.preferences import PreferencesStore
from rtamt_gui.views.room_dialog import RoomDialog, offer_room_check
from tests.support.input_faults import create_key_strokes, synthesize_tone
from tests.support.jack_server import JACK_SAMPLE_RATE_HZ
from tests.support.labelled_audio import generate_white_noise
from tests.support.window import (
    click_button,
    has_visible_text,
    open_file,
    open_window,
    process_events_until,
    save_preferences,
)


def test_room_check_is_offered_on_the_first_launch_only(qtbot):
    for is_first in (True, False):
        with open_window(listen=False) as window:
            offer_room_check(window, window.controller)
            assert bool(window.findChild(RoomDialog)) is is_first
            if is_first:
                click_button(window, "Not now")
                assert not has_visible_text(window, "You stay quiet")


def test_room_check_finds_and_applies_a_flat_tuning(qtbot, piano, demo_samples):
    def play_flat(samples):
        piano.play(soxr.resample(samples, SAMPLE_RATE_HZ * 415 / 440, JACK_SAMPLE_RATE_HZ))

    save_preferences(device="piano")
    with open_window() as window:
        room = window.controller.state.room
        room.part_duration_s = 3
        window.app_actions.check_room.trigger()
        click_button(window, "Start")
        process_events_until(lambda: has_visible_text(window, "2 of 3"))
        play_flat(demo_samples[2 * SAMPLE_RATE_HZ :])
        process_events_until(lambda: has_visible_text(window, "3 of 3"))
        play_flat(create_key_strokes(synthesize_tone(440), stroke_count=5))
        process_events_until(lambda: room.results)
        assert has_visible_text(window, "Expect about 0 %"), room.results[0].advice
        assert has_visible_text(window, "Set the tuning to 41")
        click_button(window, "Apply the best settings")
    assert 413 < PreferencesStore().preferences.tuning_hz < 417


def test_room_dialog_marks_the_best_position(window, demo_samples):
    music = demo_samples[2 * SAMPLE_RATE_HZ : 5 * SAMPLE_RATE_HZ]
    for snr_db in (30, 6):
        mixture = mix_at_snr(music, generate_white_noise(len(music)), snr_db)
        check = check_room((mixture.noise, SAMPLE_RATE_HZ), (mixture.samples, SAMPLE_RATE_HZ))
        window.controller.state.room.results.append(check)
    window.app_actions.check_room.trigger()
    assert has_visible_text(window, "(best)\nPosition 2")
    assert has_visible_text(window, "Move the microphone closer")


def test_gate_is_shown_and_ends_with_another_input(window):
    controller = window.controller
    controller.state.room.gate_db = -50
    process_events_until(lambda: has_visible_text(window, "drops notes under -50 dBFS"))
    assert controller.state.to_settings_command().settings.options.gate_db == -50
    controller.select_device("another")
    assert controller.state.to_settings_command().settings.options.gate_db is None


def test_gate_does_not_apply_to_the_demo_or_to_files(window):
    controller = window.controller
    controller.state.room.gate_db = 0
    controller.play_demo()
    process_events_until(lambda: controller.state.timeline.note_count)
    assert len(open_file(window, DEMO_AUDIO)) > 20
