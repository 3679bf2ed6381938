"""The components of the backend process."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from multiprocessing import Pipe

import numpy as np
import pytest

from rtamt import Options, transcribe
from rtamt.audio.decoding import read_recording
from rtamt.audio.units import compute_rms
from rtamt.audio.writer import write_audio
from rtamt.demo import DEMO_AUDIO
from rtamt.errors import RtamtError
from rtamt.live.journal import get_takes_directory
from rtamt.live.settings import LiveSettings
from rtamt.notes.take import Note, Take
from rtamt_gui.backend.client import BackendClient
from rtamt_gui.backend.message_queue import MessageQueue
from rtamt_gui.backend.messages import (
    ApplySettings,
    BackendState,
    CommandType,
    ErrorMessage,
    ErrorSource,
    NoiseSettings,
    OpenFile,
    ReplayTake,
    Retranscribed,
)
from rtamt_gui.backend.noise_injector import NoiseInjector
from rtamt_gui.backend.takes import TakeManager
from rtamt_gui.backend.wav_recorder import WavRecorder
from rtamt_gui.backend.worker import Worker
from rtamt_gui.state.view_state import IDLE_STATE

SAMPLE_RATE_HZ = 16_000
TONE = (0.1 * np.sin(np.arange(SAMPLE_RATE_HZ // 2) * 0.2)).astype(np.float32)


def test_message_queue_unread_pipe_never_blocks_or_drops_notes():
    backend_connection, ui_connection = Pipe()
    message_queue, notes = (
        MessageQueue(backend_connection),
        [Note(n, 60, 64, n, None, n) for n in range(20_000)],
    )
    for note in notes:  # many times the pipe's capacity
        message_queue.post(note)
        message_queue.post(last := replace(IDLE_STATE, timestamp_s=note.id))
        message_queue.flush()
    received = []
    while last not in received[-1:]:
        assert ui_connection.poll(30)
        received += ui_connection.recv()
    assert [message for message in received if not isinstance(message, BackendState)] == notes
    assert len(received) < 1.5 * len(notes)


@pytest.mark.parametrize("snr_db", [-6, 18])
@pytest.mark.parametrize("source", ["white", "hum.wav"])
def test_noise_injector_reaches_snr_and_holds_level_in_pause(source, snr_db, tmp_path):
    if source.endswith(".wav"):
        write_audio(source := tmp_path / source, np.tile(TONE / 7, 4), 44_100)
    noise, silence = NoiseInjector(), 0 * TONE
    noise.apply_settings(NoiseSettings(source, snr_db))

    def measure_snr_db(blocks, playing):
        for block in blocks:
            if playing:
                noise.register_onset()
            added = noise.add_noise(block, SAMPLE_RATE_HZ, wait=True) - block
        return 20 * np.log10(compute_rms(TONE) / (compute_rms(added) + 1e-12))

    measure_snr_db([silence] * 20, playing=False)
    assert measure_snr_db([TONE] * 30, playing=True) == pytest.approx(snr_db, abs=0.3)
    assert measure_snr_db([silence] * 100, playing=False) == pytest.approx(snr_db, abs=0.7)
    noise.apply_settings(None)
    assert np.array_equal(noise.add_noise(TONE, SAMPLE_RATE_HZ), TONE)


def test_noise_injector_silent_file_raises(tmp_path):
    write_audio(path := tmp_path / "silence.wav", 0 * TONE, SAMPLE_RATE_HZ)
    noise = NoiseInjector()
    noise.apply_settings(NoiseSettings(path))
    assert np.array_equal(noise.add_noise(TONE, SAMPLE_RATE_HZ, wait=True), TONE)
    with pytest.raises(RtamtError, match="digital silence"):
        noise.raise_load_error()


def test_wav_recorder_file_is_valid_while_open_and_gap_starts_new_file(tmp_path):
    recorder = WavRecorder(tmp_path / "take.journal")
    for start_s in (0, 0.5, 1, 1.5):
        recorder.push(TONE, SAMPLE_RATE_HZ, start_s)
    samples, sample_rate_hz = read_recording(tmp_path / "take from 0.000 s.wav")
    assert sample_rate_hz == SAMPLE_RATE_HZ
    np.testing.assert_allclose(samples, np.tile(TONE, 4), atol=1e-6)
    recorder.push(TONE, SAMPLE_RATE_HZ, 7)
    recorder.close()
    assert len(read_recording(tmp_path / "take from 7.000 s.wav")[0]) == len(TONE)


def test_begin_take_unsaved_take_raises():
    get_takes_directory().parent.mkdir()
    get_takes_directory().write_text("a file is in the way")
    messages = []
    takes = TakeManager(messages.append)
    takes.begin_take()
    takes.save_audio = True
    takes.record_audio(np.tile(TONE, 2), SAMPLE_RATE_HZ, 0)
    assert isinstance(messages[-1], ErrorMessage) and messages[-1].source is ErrorSource.AUDIO
    takes.add_revision(Note(0, 60, 64, 0, 1, 0))
    for _ in range(3):
        with pytest.raises(RtamtError, match="Save or discard"):
            takes.begin_take()
    takes.recorder.mark_exported(0)  # before the note
    with pytest.raises(RtamtError, match="Save or discard"):
        takes.begin_take()
    takes.recorder.mark_exported(1)
    takes.begin_take()
    assert not takes.recorder.take


@pytest.mark.parametrize("first_step_count", [3, 30])  # within the file, and after its end
def test_worker_changed_options_retranscribe_until_new_take(first_step_count, tmp_path):
    write_audio(path := tmp_path / "piece.wav", read_recording(DEMO_AUDIO, 4)[0], SAMPLE_RATE_HZ)
    options = Options(extend_notes=True)
    messages = []
    with closing(Worker(ApplySettings(LiveSettings()), messages.append)) as worker:
        for command, step_count in (
            (OpenFile(path), first_step_count),
            (ApplySettings(LiveSettings(options=options)), 30),
        ):
            worker.handle_command(command)
            for _ in range(step_count):
                worker.run_step()
        (result,) = (message for message in messages if isinstance(message, Retranscribed))
        take = Take(result.transcription.intervals)
        assert take == transcribe(path, options=options) != transcribe(path)
        worker.handle_command(ApplySettings(LiveSettings(options=options, midi_channel=2)))
        assert worker.is_idle
        worker.handle_command(CommandType.NEW_TAKE)
        worker.handle_command(ApplySettings(LiveSettings()))
        assert worker.is_idle
    assert sorted(path.suffix for path in get_takes_directory().iterdir()) == [".json", ".mid"]


def test_worker_unexpected_exception_posts_error():
    messages = []
    with closing(Worker(ApplySettings(LiveSettings()), messages.append)) as worker:
        worker.handle_command(OpenFile(DEMO_AUDIO.with_suffix(".mid")))
        worker.handle_command(ReplayTake("not a time"))
        assert "Unexpected TypeError" in messages[-1].text
        worker.run_step()
        assert worker.is_idle and worker.takes.recorder.take


def test_backend_client_low_priority_thread_starts_normal_priority_process():
    def get_backend_niceness():
        with closing(BackendClient(ApplySettings(LiveSettings()))) as backend:
            return os.getpriority(os.PRIO_PROCESS, backend.process.pid)

    expected_niceness = get_backend_niceness()
    with ThreadPoolExecutor(1, initializer=os.nice, initargs=[5]) as ui_thread:
        assert ui_thread.submit(get_backend_niceness).result() == expected_niceness
