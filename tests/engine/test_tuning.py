import numpy as np
import pytest
import soxr

from rtamt import Options, RtamtError, Transcriber
from rtamt.engine.offline import transcribe_blocks
from rtamt.evaluation.metrics import compute_note_score
from tests.support.fixture_paths import FIXTURE_MODEL_PATH

SAMPLE_RATE_HZ = 16_000
DURATION_S = 10


@pytest.fixture
def transcribe_detuned(demo_samples, demo_labels):
    def transcribe(actual_hz, requested_hz=None, noise=0):
        speed = actual_hz / 440
        samples = soxr.resample(
            demo_samples[: DURATION_S * SAMPLE_RATE_HZ], SAMPLE_RATE_HZ * speed, SAMPLE_RATE_HZ
        )
        transcriber = Transcriber(SAMPLE_RATE_HZ, options=Options(tuning_hz=requested_hz))
        take = transcribe_blocks(transcriber, [samples + np.resize(noise, len(samples))])
        reference = demo_labels.select(demo_labels.onset_s < DURATION_S).shift_and_scale(0, speed)
        return take.tuning_hz, compute_note_score(reference, take.to_note_table()).f1

    return transcribe


@pytest.mark.parametrize("actual_hz", [428, 428.7, 432, 440, 446, 451])
def test_automatic_tuning_is_measured_and_followed(transcribe_detuned, actual_hz):
    measured_hz, f1 = transcribe_detuned(actual_hz)
    assert measured_hz == pytest.approx(actual_hz, abs=0.7)
    assert f1 > 90


@pytest.mark.parametrize("actual_hz", [400, 415, 466])
def test_explicit_tuning_reaches_beyond_half_a_semitone(transcribe_detuned, actual_hz):
    measured_hz, f1 = transcribe_detuned(actual_hz, requested_hz=actual_hz)
    assert measured_hz == pytest.approx(actual_hz, abs=0.7)
    assert f1 > 93


def test_mains_hum_does_not_move_the_estimate(transcribe_detuned):
    time_s = np.arange(SAMPLE_RATE_HZ) / SAMPLE_RATE_HZ
    hum = sum(np.sin(2 * np.pi * 60 * partial * time_s) / partial for partial in range(1, 12))
    assert transcribe_detuned(440, noise=0.02 * hum)[0] == pytest.approx(440, abs=1)


def test_tuning_is_unknown_without_notes():
    noise = np.random.default_rng(0).normal(0, 0.05, 3 * SAMPLE_RATE_HZ)
    assert transcribe_blocks(Transcriber(SAMPLE_RATE_HZ), [noise]).tuning_hz is None


@pytest.mark.parametrize("tuning_hz", [0, 399, 880, float("nan")])
def test_tuning_out_of_range_is_rejected(tuning_hz):
    with pytest.raises(RtamtError, match="from 400 to 466 Hz"):
        Options(tuning_hz=tuning_hz)


def test_windowed_model_rejects_explicit_tuning():
    with pytest.raises(RtamtError, match="cannot be tuned to 415 Hz"):
        Transcriber(SAMPLE_RATE_HZ, model=FIXTURE_MODEL_PATH, options=Options(tuning_hz=415))
