"""A slow computer, simulated by a clock that advances with each run of the network."""

import threading
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from rtamt import NoteOn, Take
from rtamt.constants import FRAME_S, HOP_SAMPLES, SAMPLE_RATE_HZ
from rtamt.demo import DEMO_AUDIO
from rtamt.engine.model import load_model
from rtamt.engine.transcriber import Transcriber
from rtamt.live import stream_processor
from rtamt.live.load_shedder import LoadShedder
from rtamt.live.session import LiveSession
from rtamt.live.settings import LiveSettings
from rtamt.live.source import AudioBlock
from rtamt.live.stream_processor import StreamProcessor
from rtamt.midi.scheduler import MAX_LATENESS_S, MidiScheduler
from tests.support.fixture_paths import FIXTURE_MODEL_PATH


def iterate_blocks(samples):
    for end in range(HOP_SAMPLES, len(samples) + 1, HOP_SAMPLES):
        end_s = end / SAMPLE_RATE_HZ
        yield AudioBlock(samples[end - HOP_SAMPLES : end], SAMPLE_RATE_HZ, end_s, end_s, 0.5)


@pytest.mark.parametrize(
    ("run_s", "load", "expected_warning"),
    [(0.002, 0.1, None), (0.022, 0.1, "48 ms later"), (0, 1.3, "not be transcribed")],
)
def test_slow_computer_sheds_work_and_keeps_up(
    demo_samples, demo_labels, monkeypatch, run_s, load, expected_warning
):
    now_s, run_stage1 = 0.0, Transcriber.run_stage1

    def run_slowly(transcriber, samples):
        nonlocal now_s
        now_s += run_s + 1.2 * load * len(samples) / SAMPLE_RATE_HZ
        return run_stage1(transcriber, samples)

    monkeypatch.setattr(Transcriber, "run_stage1", run_slowly)
    monkeypatch.setattr(stream_processor, "time", SimpleNamespace(perf_counter=lambda: now_s))
    take, events = Take(), []
    with closing(MidiScheduler([].append, lambda: now_s)) as scheduler:
        processor = StreamProcessor(LiveSettings(), scheduler, take.revise)
        processor.on_event = events.append
        for block in iterate_blocks(demo_samples[: 8 * SAMPLE_RATE_HZ]):
            now_s = max(now_s, block.arrival_s)
            processor.process_block(block)
        assert now_s - processor.time_s < MAX_LATENESS_S
        warning = processor.load_shedder.level.format_warning()
        processor.end_stream()
    assert expected_warning in warning if expected_warning else warning is None
    assert all(interval.offset_s is not None for interval in take.intervals)
    errors_s = [
        np.abs(demo_labels.onset_s[demo_labels.pitch == event.pitch] - event.time_s).min(initial=1)
        for event in events
        if isinstance(event, NoteOn) and event.time_s > 5.5
    ]
    assert np.median(errors_s) < 0.05


def test_load_shedder_ignores_one_stall_and_recovers_after_overload():
    shedder = LoadShedder()
    for busy_s in (0.1, 5, 0.1, 0.5, 0.5):
        shedder.add_measurement(busy_s, 0.5)
    assert shedder.level.batch_frames == 1
    shedder.add_measurement(0.5, 0.5)
    assert shedder.level.batch_frames == 2
    for _ in range(20):
        shedder.add_measurement(0.1, 0.5)
    assert shedder.level.batch_frames == 1


def test_blocked_stage2_does_not_delay_stage1(demo_samples, monkeypatch):
    model, resume_event, events = load_model(), threading.Event(), []

    class BlockedSession:
        input_shapes = model.graphs["stage2"].input_shapes

        def __call__(self, *inputs):
            assert resume_event.wait(60)
            return model.graphs["stage2"](*inputs)

    blocked_model = replace(model, graphs=model.graphs | {"stage2": BlockedSession()})
    monkeypatch.setattr(stream_processor, "load_model", lambda _: blocked_model)
    monkeypatch.setattr(stream_processor, "time", SimpleNamespace(perf_counter=lambda: 0))
    samples = demo_samples[: round(4 / FRAME_S) * HOP_SAMPLES]
    with closing(MidiScheduler([].append)) as scheduler:
        processor = StreamProcessor(LiveSettings(), scheduler, [].append)
        processor.on_event = events.append
        for block in iterate_blocks(samples):
            processor.process_block(block)
        resume_event.set()
        processor.end_stream()
    expected = Transcriber(SAMPLE_RATE_HZ).push(samples)
    pitches = [[e.pitch for e in part if isinstance(e, NoteOn)] for part in (events, expected)]
    assert len(pitches[0]) == pytest.approx(len(pitches[1]), abs=1) and len(pitches[0]) > 5


def test_session_status_reports_shedding_and_substituted_mode():
    with closing(LiveSession(LiveSettings(recording=DEMO_AUDIO), print)) as session:
        assert not session.get_status().warnings.keys() & {"load", "mode"}
        for _ in range(3):
            session.processor.load_shedder.add_measurement(1, 1)
        assert "cannot keep up" in session.get_status().warnings["load"]
        session.apply_settings(replace(session.settings, model=FIXTURE_MODEL_PATH))
        assert "no mode fastest, so it runs in refined" in session.get_status().warnings["mode"]
