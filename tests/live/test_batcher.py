"""Batching and skipping, against the same audio in a plain `Transcriber`."""

import numpy as np
import pytest

from rtamt import NoteOn, Transcriber
from rtamt.audio.resampler import resample
from rtamt.constants import FRAME_S, SAMPLE_RATE_HZ
from rtamt.engine.snr import SnrCategory, SnrEstimator
from rtamt.live.batcher import Batcher
from rtamt.live.wake_detector import WakeDetector


def create_noise(duration_s, rms=1e-4, sample_rate_hz=SAMPLE_RATE_HZ):
    sample_count = round(duration_s * sample_rate_hz)
    return np.random.default_rng(0).normal(0, rms, sample_count).astype(np.float32)


def push_frames(batcher, samples):
    """Return (note-on, stream time at which it was returned) pairs, and the number of runs."""
    length, notes, run_count = round(FRAME_S * batcher.transcriber.sample_rate_hz), [], 0
    for start in range(0, len(samples), length):
        if (events := batcher.push(samples[start : start + length])) is not None:
            events += batcher.transcriber.run_stage2()
            notes += [(e, batcher.stream_time_s) for e in events if isinstance(e, NoteOn)]
            run_count += 1
    return notes, run_count


def get_note_ons(transcriber, samples):
    return [event for event in transcriber.push(samples) if isinstance(event, NoteOn)]


@pytest.mark.parametrize("sample_rate_hz", [16_000, 44_100])
def test_batcher_skips_noise_and_keeps_time_and_delay_of_soft_first_note(
    demo_samples, sample_rate_hz
):
    piano = 0.01 * resample(demo_samples[: 2 * SAMPLE_RATE_HZ], SAMPLE_RATE_HZ, sample_rate_hz)
    samples = create_noise(10, sample_rate_hz=sample_rate_hz)
    samples[-len(piano) :] += piano
    snr = SnrEstimator()
    batcher = Batcher(Transcriber(sample_rate_hz, on_levels=snr.add_powers), is_enabled=True)

    assert push_frames(batcher, samples[: -len(piano)])[0] == []
    assert snr.frame_count * FRAME_S < 5
    assert snr.get_reading().verdict is SnrCategory.NO_PIANO
    assert snr.get_reading().noise_db == pytest.approx(-80, abs=5)  # 44.1 kHz loses its treble
    note, returned_s = push_frames(batcher, samples[-len(piano) :])[0][0]

    expected = get_note_ons(Transcriber(sample_rate_hz), samples)[0]
    assert note.pitch == expected.pitch
    assert note.time_s == pytest.approx(expected.time_s, abs=0.008)
    assert note.emitted_s == pytest.approx(expected.emitted_s, abs=1.1 * FRAME_S)
    assert returned_s < note.emitted_s + FRAME_S
    assert batcher.stream_time_s == pytest.approx(10)


def test_batcher_measures_noise_again_after_its_level_falls():
    snr = SnrEstimator()
    batcher = Batcher(Transcriber(SAMPLE_RATE_HZ, on_levels=snr.add_powers), is_enabled=True)
    fade = np.interp(np.arange(14 * SAMPLE_RATE_HZ) / SAMPLE_RATE_HZ, (4, 10), (0, -0.5))
    push_frames(batcher, create_noise(14) * 10 ** fade.astype(np.float32))
    assert snr.get_reading().noise_db == pytest.approx(-90, abs=3)


@pytest.mark.parametrize(("mode", "batch_frames"), [("steady", 3), ("refined", 4)])
def test_batcher_constant_delay_hides_batches(demo_samples, mode, batch_frames):
    samples = demo_samples[: 3 * SAMPLE_RATE_HZ]
    notes, run_count = push_frames(Batcher(Transcriber(SAMPLE_RATE_HZ, mode), True), samples)
    expected = get_note_ons(Transcriber(SAMPLE_RATE_HZ, mode), samples)
    assert len(expected) > 3
    assert {note for note, _ in notes if note.emitted_s <= 3} == set(expected)
    assert np.median([note.emitted_s - returned_s for note, returned_s in notes]) > 0.02
    assert run_count <= 3 / FRAME_S / batch_frames


@pytest.mark.parametrize("offset", [0, 0.1], ids=["digital silence", "constant"])
def test_wake_detector_constant_input_sleeps_until_a_faint_tone(offset):
    detector = WakeDetector(SAMPLE_RATE_HZ)
    detector.add_samples(np.full(8 * SAMPLE_RATE_HZ, offset, np.float32))
    assert not detector.is_awake
    detector.add_samples(offset + 1e-5 * np.sin(np.arange(256, dtype=np.float32) / 4))
    assert detector.is_awake
