"""Fails when the weights or the front end break. The real scores are in the benchmark."""

import numpy as np
import pytest

from rtamt import Mode, Transcriber
from rtamt.audio.noise_mixing import generate_coloured_noise, mix_at_snr
from rtamt.engine.offline import transcribe_blocks
from rtamt.evaluation.metrics import compute_scores, match_notes
from tests.support.input_faults import suppress_noise

SAMPLE_RATE_HZ = 16_000


@pytest.mark.parametrize("mode", Mode)
def test_demo_accuracy(demo_samples, demo_labels, mode):
    notes = transcribe_blocks(Transcriber(SAMPLE_RATE_HZ, mode), [demo_samples]).to_note_table()
    scores = compute_scores(demo_labels, notes)
    assert scores["note"].f1 > 93
    assert scores["frame"].f1 > 75
    assert scores["pedal_frame"].f1 > 65
    label, note = match_notes(demo_labels, notes).T
    assert abs(np.median(notes.onset_s[note] - demo_labels.onset_s[label])) < 0.008
    assert np.corrcoef(notes.velocity[note], demo_labels.velocity[label])[0, 1] > 0.6


@pytest.mark.parametrize("mode", Mode)
def test_demo_accuracy_in_white_noise_at_0_db(demo_samples, demo_labels, mode):
    noise = generate_coloured_noise(len(demo_samples), 0, SAMPLE_RATE_HZ, np.random.default_rng(0))
    notes = transcribe_blocks(
        Transcriber(SAMPLE_RATE_HZ, mode), [mix_at_snr(demo_samples, noise, 0).samples]
    ).to_note_table()
    assert compute_scores(demo_labels, notes)["note"].f1 > 80


def test_demo_accuracy_after_noise_suppression(demo_samples, demo_labels):
    take = transcribe_blocks(Transcriber(SAMPLE_RATE_HZ), [suppress_noise(demo_samples)])
    assert compute_scores(demo_labels, take.to_note_table())["note"].f1 > 85


@pytest.mark.parametrize("exponent", [0, 1, 2])
def test_noise_and_hum_alone_give_no_events(exponent):
    time_s = np.arange(10 * SAMPLE_RATE_HZ) / SAMPLE_RATE_HZ
    hum = sum(np.sin(2 * np.pi * 50 * partial * time_s) / partial for partial in range(1, 9))
    noise = generate_coloured_noise(
        len(time_s), exponent, SAMPLE_RATE_HZ, np.random.default_rng(exponent)
    )
    take = transcribe_blocks(Transcriber(SAMPLE_RATE_HZ), [0.01 * (hum + noise / noise.std())])
    assert not take and not take.pedal


@pytest.mark.parametrize("mode", [Mode.FASTEST, Mode.OFFLINE])
def test_notes_at_the_first_sample_are_detected(demo_samples, demo_labels, mode):
    start_s = demo_labels.onset_s.min()
    trimmed = demo_samples[round((start_s + 0.002) * SAMPLE_RATE_HZ) :][:SAMPLE_RATE_HZ]
    take = transcribe_blocks(Transcriber(SAMPLE_RATE_HZ, mode), [trimmed])
    expected = set(demo_labels.pitch[demo_labels.onset_s < start_s + 0.03])
    assert {note.pitch for note in take if note.onset_s < 0.05} == expected
