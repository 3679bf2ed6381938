"""`rtamt live` on real JACK and PulseAudio servers."""

import os
import pty
import re
import signal
import subprocess
import time
from contextlib import closing, contextmanager

import numpy as np
import psutil
import pytest
import soundfile

from rtamt.cli.status_line import StatusLine
from rtamt.demo import DEMO_AUDIO
from rtamt.engine.snr import SnrEstimator
from rtamt.live.capture import list_input_devices
from rtamt.live.journal import get_takes_directory
from rtamt.live.settings import SessionState, SessionStatus
from rtamt.midi.reader import read_note_table
from tests.support.command import CLI_EXECUTABLE, CliProcess, assert_cli_error, run_cli
from tests.support.jack_server import JACK_SAMPLE_RATE_HZ
from tests.support.piano import JackTestClient, read_at_jack_rate, restart_with_client
from tests.support.waiting import is_running, wait_until

DEMO = read_at_jack_rate(DEMO_AUDIO)


@contextmanager
def run_live_command(piano, *arguments):
    with CliProcess("live", "--device", "piano", *arguments) as live:
        live.wait_for_output("Listening to")
        piano.connect_midi()
        yield live


def select_notes_before(reference, end_s):
    return reference.select(reference.onset_s < end_s)


def wait_for_active_notes(piano):
    wait_until(
        lambda: len(piano.get_received_midi()[0]) >= 4 and piano.get_received_midi()[1],
        description="notes",
    )


def wait_for_reference_pitches(piano, reference):
    """Wait for any 12 pitches of `reference`, since notes may be dropped under CPU load."""
    pitches = set(reference.pitch)
    wait_until(
        lambda: len(pitches & {note.pitch for note in piano.get_received_midi()[0]}) >= 12,
        description="the reference pitches",
    )


def play_until_notes_are_active(piano):
    piano.play(DEMO)
    wait_for_active_notes(piano)


def assert_all_released(piano):
    wait_until(lambda: not piano.get_received_midi()[1], 5, "the note-offs")


def test_live_piano_input_sends_and_saves_notes(piano, demo_labels, tmp_path):
    reference = select_notes_before(demo_labels, 6.9)
    with run_live_command(piano, "--save", tmp_path / "take.mid") as live:
        piano.play(DEMO[: int(6.9 * JACK_SAMPLE_RATE_HZ)])
        piano.wait_until_played(1)
        tuning_hz = wait_until(lambda: re.findall(r"A4=([\d.]+) Hz", live.output))[-1]
        assert float(tuning_hz) == pytest.approx(440, abs=3)
        assert live.stop() == 0
        assert all(word in live.output for word in ("level", "delay", "load", "dropouts"))
    assert_all_released(piano)
    received = piano.get_received_midi()[0].to_note_table()
    # The order of the notes does not depend on how busy the machine is.
    for pitches in (received.pitch, read_note_table(tmp_path / "take.mid").pitch):
        true_positive_count = np.minimum(
            *(np.bincount(p, minlength=128) for p in (pitches, reference.pitch))
        ).sum()
        assert 2 * true_positive_count / (len(pitches) + len(reference)) > 0.85
    assert not list(get_takes_directory().glob("*"))


def test_live_signal_on_one_channel_is_transcribed(jack, demo_labels):
    with (
        closing(JackTestClient(jack, channels=6, channel=5)) as piano,
        run_live_command(piano) as live,
    ):
        piano.play(DEMO)
        wait_for_reference_pitches(piano, demo_labels)
        assert live.stop() == 0


@pytest.mark.parametrize(
    "channel_map", ["front-left,front-right,rear-left,lfe", "aux0,aux1,aux2,aux3"]
)
def test_live_signal_on_last_pulseaudio_channel_is_transcribed(piano, pulse, tmp_path, channel_map):
    pulse.remove_source()
    pulse.add_source(channel_map)
    inputs = np.random.default_rng(0).normal(0, 1e-4, (4 * JACK_SAMPLE_RATE_HZ, 4))
    inputs[:, -1] += DEMO[: len(inputs)]
    soundfile.write(tmp_path / "inputs.wav", inputs, JACK_SAMPLE_RATE_HZ)
    with CliProcess("live", "--device", "pulse") as live:
        live.wait_for_output("Listening to")
        piano.connect_midi()
        with pulse.play(tmp_path / "inputs.wav", f"--channel-map={channel_map}"):
            wait_for_active_notes(piano)


def test_live_invalid_samples_and_dc_offset_do_not_affect_later_notes(jack, demo_labels):
    invalid_samples = np.repeat([np.nan, np.inf, -np.inf, 1e30, 0], JACK_SAMPLE_RATE_HZ // 8)
    with closing(JackTestClient(jack, channels=2)) as piano, run_live_command(piano) as live:
        piano.play(invalid_samples)
        piano.wait_until_played()
        piano.play(0.3 + DEMO)
        wait_for_reference_pitches(piano, demo_labels)
        live.wait_for_output("level")
        assert live.stop() == 0
    assert not any(word in live.output for word in ("nan", "inf", "Warning"))


def test_live_muted_input_and_headset_rate_print_warnings(jack):
    jack.stop()
    jack.start(sample_rate_hz=24_000)
    with CliProcess("live", "--device", "system") as live:  # the dummy driver's zeros
        live.wait_for_output("runs at 24000 Hz")
        live.wait_for_output("digital silence")
        assert live.stop() == 0
    assert "No piano notes were detected" in live.output


def test_live_without_midi_system_saves_take(pulse, tmp_path):
    with CliProcess("live", "--device", "pulse", "--save", tmp_path / "take.mid") as live:
        live.wait_for_output("Listening to")
        pulse.play(DEMO_AUDIO).wait()
        assert live.stop() == 0
    assert len(read_note_table(tmp_path / "take.mid")) > 35


def test_live_sigtstp_sends_note_offs(piano):
    with run_live_command(piano) as live:
        play_until_notes_are_active(piano)
        live.process.send_signal(signal.SIGTSTP)
        wait_until(lambda: psutil.Process(live.process.pid).status() == psutil.STATUS_STOPPED)
        active_notes = piano.get_received_midi()[1]
        live.process.send_signal(signal.SIGCONT)
        assert live.stop() == 0
    assert not active_notes


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_live_termination_signal_sends_note_offs_and_saves_take(piano, signal_number):
    with run_live_command(piano) as live:
        play_until_notes_are_active(piano)
        os.killpg(live.process.pid, signal_number)  # a terminal signals the capture process too
        assert live.wait() == 0
        assert "Traceback" not in live.output
    assert_all_released(piano)
    (take,) = get_takes_directory().glob("*.mid")
    assert len(read_note_table(take)) >= 3


def test_live_closed_terminal_sends_note_offs_and_saves_take(piano, tmp_path):
    master_fd, slave_fd = pty.openpty()
    command = [
        "setsid",
        "--ctty",
        CLI_EXECUTABLE,
        "live",
        "--device",
        "piano",
        "--save",
        tmp_path / "t.mid",
    ]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        command, stdin=slave_fd, stdout=slave_fd, stderr=slave_fd, env=environment
    ) as p:
        os.close(slave_fd)
        screen = b""
        while b"dropouts" not in screen:
            screen += os.read(master_fd, 4096)
        piano.connect_midi()
        play_until_notes_are_active(piano)
        os.close(master_fd)
        p.wait(30)
    assert_all_released(piano)
    assert len(read_note_table(tmp_path / "t.mid")) >= 3


def test_live_start_recovers_killed_take_but_not_running_take(piano):
    with run_live_command(piano) as live:
        play_until_notes_are_active(piano)
        assert "interrupted" not in run_cli("live", "--device", "absent").stderr
        children = psutil.Process(live.process.pid).children()
        live.stop(signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, children)), description="the capture process to end")
    assert "interrupted" in run_cli("live", "--device", "absent").stderr
    (take,) = get_takes_directory().glob("*.mid")
    assert len(read_note_table(take)) >= 3


def test_live_two_processes_get_separate_ports_and_takes(piano):
    with run_live_command(piano) as first, CliProcess("live", "--device", "piano") as second:
        second.wait_for_output("Listening to")
        assert len(piano.client.get_ports("rtamt", is_midi=True)) == 2
        play_until_notes_are_active(piano)
        assert first.stop() == second.stop() == 0
    assert [len(read_note_table(take)) >= 3 for take in get_takes_directory().glob("*.mid")] == [
        True,
        True,
    ]


def test_live_jack_restart_reopens_input_and_port(jack, tmp_path):
    piano = JackTestClient(jack)
    with run_live_command(piano, "--save", tmp_path / "take.mid") as live:
        play_until_notes_are_active(piano)
        jack.stop()
        piano.close()
        live.wait_for_output("stopped delivering audio")
        live.wait_for_output("was disconnected")
        with closing(restart_with_client(jack)) as piano:
            live.wait_for_output("Listening to", count=2)
            piano.connect_midi()
            play_until_notes_are_active(piano)
            assert live.stop() == 0
            assert_all_released(piano)
    assert "Cannot" not in live.output  # the prefix of libjack's error messages
    onset_s = read_note_table(tmp_path / "take.mid").onset_s
    assert len(onset_s) >= 6
    assert np.diff(onset_s).max() > 1  # the time without a server is in the take


def test_live_jack_device_disconnect_is_reported_and_reopened(jack, piano):
    with (
        closing(JackTestClient(jack, name="mic")) as mic,
        CliProcess("live", "--device", "mic") as live,
    ):
        live.wait_for_output("Listening to")
        piano.connect_midi()
        mic.play(DEMO)
        wait_for_active_notes(piano)
        mic.close()
        live.wait_for_output("stopped delivering audio")
        assert_all_released(piano)
        piano.messages.clear()
        with closing(JackTestClient(jack, name="mic")) as restarted:
            live.wait_for_output("Listening to", count=2)
            restarted.play(DEMO)
            wait_for_active_notes(piano)
            assert live.stop() == 0


def test_live_named_port_disconnect_reopens_and_sends_note_offs(jack, piano, tmp_path):
    arguments = ["--port", "synth", "--midi-channel", 3, "--save", tmp_path / "take.mid"]
    with (
        closing(JackTestClient(jack, name="synth")) as synth,
        CliProcess("live", "--device", "piano", *arguments) as live,
    ):
        live.wait_for_output("Listening to")
        piano.play(DEMO[: 3 * JACK_SAMPLE_RATE_HZ])
        wait_for_active_notes(synth)
        synth.close()
        live.wait_for_output("was disconnected")
        piano.wait_until_played(2)
        with closing(JackTestClient(jack, name="synth")) as restarted:
            live.wait_for_output("again")
            wait_until(lambda: restarted.messages and restarted.messages[-1][1].is_cc(64))
            released = {getattr(message, "note", "pedal") for _, message in restarted.messages}
            assert released >= synth.get_received_midi()[1]
            restarted.messages.clear()
            piano.play(DEMO)
            wait_for_active_notes(restarted)
            assert live.stop() == 0
            assert {message.channel for _, message in list(restarted.messages)} == {2}
    assert len(read_note_table(tmp_path / "take.mid")) > len(synth.get_received_midi()[0]) + 3


@pytest.mark.parametrize(
    ("fail_method", "recover_method"), [("stop", "start"), ("remove_source", "add_source")]
)
def test_live_pulseaudio_failure_sends_note_offs_and_resumes(
    piano, pulse, fail_method, recover_method
):
    with CliProcess("live", "--device", "pulse") as live:
        live.wait_for_output("Listening to")
        piano.connect_midi()
        for round_number in (1, 2):
            piano.messages.clear()
            with pulse.play(DEMO_AUDIO):
                wait_for_active_notes(piano)
                getattr(pulse, fail_method)()
            live.wait_for_output("stopped delivering audio", round_number)
            assert_all_released(piano)
            getattr(pulse, recover_method)()
            live.wait_for_output("Listening to", round_number + 1)
        assert live.stop() == 0


@pytest.mark.parametrize("whole_group", [False, True], ids=["engine", "capture too"])
def test_live_stall_is_reported_and_take_timing_is_preserved(
    piano, pulse, demo_labels, tmp_path, whole_group
):
    send = os.killpg if whole_group else os.kill
    with CliProcess("live", "--device", "pulse", "--save", tmp_path / "take.mid") as live:
        live.wait_for_output("Listening to")
        piano.connect_midi()
        with pulse.play(DEMO_AUDIO):
            wait_until(lambda: len(piano.get_received_midi()[0]) >= 6, description="notes")
            send(live.process.pid, signal.SIGSTOP)
            time.sleep(2)
            send(live.process.pid, signal.SIGCONT)
            live.wait_for_output("stalled")
        live.stop()
    assert_all_released(piano)
    assert len(piano.get_received_midi()[0]) > 35
    assert int(re.findall(r"delay (\d+) ms", live.output)[-1]) < 300  # no backlog remains
    take = read_note_table(tmp_path / "take.mid")
    # The demo's only D6 comes seven seconds after its first note, and after the stall.
    intervals_s = [
        t.onset_s[t.pitch == 86][-1] - t.onset_s[t.pitch == 76][0] for t in (take, demo_labels)
    ]
    assert intervals_s[0] == pytest.approx(intervals_s[1], abs=0.25)


def test_live_unwritable_takes_directory_sends_notes_and_saves_take(piano, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "file"))  # nothing can be written below it
    with run_live_command(piano, "--save", tmp_path / "take.mid") as live:
        play_until_notes_are_active(piano)
        live.wait_for_output("only in memory")
        assert live.stop() == 0
    assert len(read_note_table(tmp_path / "take.mid")) >= 3


@pytest.mark.parametrize("is_space_freed", [True, False])
def test_live_full_disk_retries_save_until_space_is_freed(piano, is_space_freed):
    with run_live_command(piano) as live:
        process = psutil.Process(live.process.pid)
        unlimited = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (30, unlimited[1]))  # bytes in any one file
        play_until_notes_are_active(piano)
        live.wait_for_output("only in memory")
        process.send_signal(signal.SIGINT)
        live.wait_for_output("will then be saved")
        assert_all_released(piano)
        if is_space_freed:
            process.rlimit(psutil.RLIMIT_FSIZE, unlimited)
            assert live.wait() == 0
            (take,) = get_takes_directory().glob("*.mid")
            assert len(read_note_table(take)) >= 3
        else:
            assert live.stop() == 1
            assert "Traceback" not in live.output


def test_live_existing_save_path_falls_back_to_takes_directory(piano, tmp_path):
    with run_live_command(piano, "--save", tmp_path / "take.mid") as live:
        play_until_notes_are_active(piano)
        (tmp_path / "take.mid").write_text("somebody else's")
        assert live.stop() == 1
        (saved_path,) = get_takes_directory().glob("*.mid")
        assert str(saved_path) in live.output
    assert (tmp_path / "take.mid").read_text() == "somebody else's"


def test_live_missing_device_or_channel_or_synth_prints_one_line_error(piano, tmp_path):
    save = ["--save", tmp_path / "take.mid"]
    assert_cli_error(run_cli("live", "--device", "pianno", *save), 'Did you mean "piano"')
    assert_cli_error(run_cli("live", "--device", "piano", "--port", "synth", *save), "synth")
    assert_cli_error(run_cli("live", "--device", "piano", "--channel", "3", *save), "no channel 3")
    assert not list(tmp_path.iterdir())
    listing = run_cli("devices").stdout
    assert "piano  (JACK" in listing and "piano:midi" in listing


def test_status_line_many_dropouts_prints_hint_once(capsys):
    line, snr = StatusLine(), SnrEstimator().get_reading()
    for dropout_count in range(30):
        line.show(
            SessionStatus(
                SessionState.LISTENING, "mic", "out", 0, 0, False, snr, 0, 0, dropout_count, {}
            ),
            {},
        )
    assert capsys.readouterr().err.count("buffer size") == 1


def test_demo_missing_system_library_prints_one_line_error(tmp_path):
    for name in ("rtmidi", "supriya_midi"):
        (tmp_path / f"{name}.py").write_text("raise ImportError('libasound.so.2: no such file')")
    assert_cli_error(
        run_cli("demo", env=os.environ | {"PYTHONPATH": tmp_path}), "install libasound2"
    )


def test_default_command_without_microphone_or_display_plays_demo(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"):
        monkeypatch.delenv(name, raising=False)
    if not os.environ.get("CI") and list_input_devices():
        pytest.skip("This machine has a microphone")
    assert_cli_error(run_cli("live"), "No microphone")
    result = run_cli()
    assert result.returncode == 0
    assert "No microphone was found" in result.stderr
    assert int(result.stderr.split("Detected ")[1].split()[0]) > 60
