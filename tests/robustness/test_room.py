import json
from dataclasses import replace

import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from rtamt import NoteOn, Options, Take, Transcriber
from rtamt.audio.noise_mixing import generate_coloured_noise, mix_at_snr
from rtamt.audio.units import midi_to_hz
from rtamt.audio.writer import write_audio
from rtamt.demo import DEMO_AUDIO
from rtamt.errors import RtamtError
from rtamt.robustness.room.accuracy_estimate import AccuracyFit, Example
from rtamt.robustness.room.accuracy_features import compute_max_f1
from rtamt.robustness.room.acoustics import detect_music
from rtamt.robustness.room.check import check_room
from rtamt.robustness.room.input_diagnostics import compute_clipped_fraction, detect_hum_hz
from rtamt.robustness.room.level_gate import choose_level_gate
from rtamt.robustness.room.observation import observe_audio
from rtamt.robustness.room.result import LevelGate
from rtamt.robustness.room.tuning import measure_key_offset
from tests.support import input_faults, jack_server
from tests.support.command import CliProcess, invoke_cli
from tests.support.labelled_audio import SAMPLE_RATE_HZ, generate_white_noise

SAMPLE_COUNT = 4 * SAMPLE_RATE_HZ
SILENCE = np.zeros(SAMPLE_COUNT, np.float32)
HISS = generate_white_noise(SAMPLE_COUNT) / 3000
KEY_STROKES = input_faults.create_key_strokes(input_faults.synthesize_tone(440))


def generate_hum(frequency_hz):
    phase = 2 * np.pi * frequency_hz * np.arange(SAMPLE_COUNT) / SAMPLE_RATE_HZ
    return np.float32(np.sin(phase) + np.sin(3 * phase) / 2)


def check_samples(quiet, playing, **keywords):
    return check_room((quiet, SAMPLE_RATE_HZ), (playing, SAMPLE_RATE_HZ), **keywords)


@pytest.fixture(scope="module")
def music(demo_samples):
    return demo_samples[2 * SAMPLE_RATE_HZ :][:SAMPLE_COUNT]


@pytest.fixture(scope="module")
def good_room(music):
    mixture = mix_at_snr(music, generate_white_noise(SAMPLE_COUNT), 35)
    return check_samples(mixture.noise, mixture.samples)


def test_check_room_high_snr_gives_no_advice(good_room):
    assert good_room.advice == {}
    assert good_room.expected_accuracy.median > 80


def test_room_noisy_files_advise_moving_the_microphone(music, good_room, tmp_path):
    mixture = mix_at_snr(music, generate_white_noise(SAMPLE_COUNT), -3)
    files = tmp_path / "quiet.wav", tmp_path / "playing.wav"
    for path, samples in zip(files, (mixture.noise, mixture.samples), strict=True):
        write_audio(path, samples, SAMPLE_RATE_HZ)
    document = json.loads(invoke_cli("room", *files, "--json").stdout)
    assert document["snr_db"] == pytest.approx(-3, abs=4)
    assert document["expected_f1"]["median"] < good_room.expected_accuracy.median
    assert list(document["expected_f1"]) == "low median high at_snr_db of_these_weights".split()
    assert "move_microphone" in document["advice"]
    assert "a note F1 of about" in invoke_cli("room", *files).stdout


def test_check_room_each_input_defect_gives_its_advice(music):
    humming = mix_at_snr(music, generate_hum(50) + generate_white_noise(SAMPLE_COUNT), 6)
    assert "clipping" in check_samples(HISS * 8, np.clip((music + HISS) * 8, -1, 1)).advice
    assert list(check_samples(HISS / 200, (music + HISS) / 200).advice) == ["too_quiet"]
    assert "50 Hz" in check_samples(humming.noise, humming.samples).advice["hum"]
    assert list(check_samples(SILENCE, music).advice) == ["gate"]
    assert list(check_samples(SILENCE, SILENCE).advice) == ["no_signal"]
    swapped = check_samples(music, HISS)
    assert list(swapped.advice) == ["piano_in_quiet", "no_piano"]
    assert swapped.false_note_count > 10
    assert swapped.expected_accuracy is None


def test_room_check_false_notes_and_changed_noise_give_advice(good_room):
    assert list(replace(good_room, false_note_count=5).advice) == ["false_notes"]
    assert "noise suppression" in replace(good_room, noise_change_db=20).advice["noise_changed"]


@given(st.integers(0, 99), st.sampled_from([0, 1, 2]), st.sampled_from([50, 60]))
def test_detect_hum_distinguishes_hum_from_coloured_noise(seed, exponent, mains_hz):
    noise = generate_coloured_noise(
        SAMPLE_COUNT, exponent, SAMPLE_RATE_HZ, np.random.default_rng(seed)
    )
    assert detect_hum_hz(noise, SAMPLE_RATE_HZ) is None
    assert (
        detect_hum_hz(noise / noise.std() + generate_hum(mains_hz + 0.1), SAMPLE_RATE_HZ)
        == mains_hz
    )


@given(st.floats(1e-3, 1))
def test_clipped_fraction_is_independent_of_gain(music, gain):
    limit = np.percentile(np.abs(music), 99)
    assert compute_clipped_fraction(music * gain) == 0
    assert compute_clipped_fraction(np.clip(music, -limit, limit) * gain) == pytest.approx(
        0.01, abs=0.002
    )


def test_accuracy_fit_recovers_a_known_relation_within_its_bounds():
    inputs = np.linspace(-2, 2, 41)
    fit = AccuracyFit.from_examples([Example({"x": x}, 100 * expit(1 + x), False) for x in inputs])
    estimate = fit.estimate_accuracy({"x": -1}, max_f1=100, snr_db=-9, model=DEMO_AUDIO)
    assert estimate.median == pytest.approx(50, abs=2)
    assert (estimate.at_snr_db, estimate.matches_model) == (-6, False)
    assert fit.estimate_accuracy({"x": 9}, 100, 0) == fit.estimate_accuracy({"x": 2}, 100, 0)
    assert fit.estimate_accuracy({"x": 2}, 40, 0).median == 40


@pytest.mark.parametrize(("has_fault", "bounds"), [(False, (78, 82)), (True, (65, 72))])
def test_accuracy_fit_is_cautious_for_faults(has_fault, bounds):
    examples = [Example({"x": 0}, f1, has_fault) for f1 in np.linspace(60, 100, 41)]
    estimate = AccuracyFit.from_examples(examples).estimate_accuracy({"x": 0}, 100, 0)
    assert bounds[0] < estimate.median < bounds[1]
    assert (estimate.low, estimate.high) == pytest.approx((64, 96), abs=0.2)


def test_observe_audio_candidates_leave_the_live_notes_unchanged(music):
    noisy = mix_at_snr(music, generate_white_noise(SAMPLE_COUNT), -6).samples
    observation = observe_audio((noisy, SAMPLE_RATE_HZ), Options(), run_stage2=True)
    final_take = Take()
    transcriber = Transcriber(SAMPLE_RATE_HZ, on_revision=final_take.revise)
    events = transcriber.push(noisy) + transcriber.flush()
    assert observation.onsets == [event for event in events if isinstance(event, NoteOn)]
    assert len(observation.candidates) > len(final_take)


def test_max_f1_counts_only_the_notes_that_playing_does_not_mask(music):
    piano = observe_audio((music, SAMPLE_RATE_HZ), Options())

    def create_room(gain_db):
        onsets = [replace(onset, level_db=onset.level_db + gain_db) for onset in piano.onsets]
        return replace(piano, onsets=onsets, duration_s=2 * piano.duration_s)

    # Half of the notes are false: a precision of 50 % at a recall of 100 %.
    assert compute_max_f1(create_room(40), piano) == pytest.approx(200 / 3, abs=0.1)
    assert compute_max_f1(create_room(-50), piano) == pytest.approx(100, abs=0.1)


def test_detect_music_finds_distorted_music_but_no_constant_sound(music):
    noise = generate_white_noise(SAMPLE_COUNT)
    distorted = np.tanh(8 * music / music.std())
    assert detect_music(mix_at_snr(distorted, noise, 6).samples, SAMPLE_RATE_HZ)
    for samples in (SILENCE, noise, generate_hum(50) + noise / 100):
        assert not detect_music(samples, SAMPLE_RATE_HZ)


def test_accuracy_estimate_is_fitted_to_the_shipped_weights(good_room):
    assert good_room.expected_accuracy.matches_model, "refit it as docs/room-check.md describes"


@pytest.mark.parametrize(("cents", "expected_setting_hz"), [(-101, 415), (-70, 422.5), (-20, None)])
def test_named_key_gives_the_tuning_and_its_setting(music, cents, expected_setting_hz):
    playing, key = (
        soxr.resample(samples, 2 ** (cents / 1200), 1) for samples in (music + HISS, KEY_STROKES)
    )
    check = check_samples(HISS, playing, key=(key, SAMPLE_RATE_HZ))
    assert check.tuning.frequency_hz == pytest.approx(440 * 2 ** (cents / 1200), abs=2)
    assert check.tuning.setting_hz == pytest.approx(expected_setting_hz, abs=2)
    assert ("tuning" in check.advice) == bool(expected_setting_hz)
    assert (check.expected_accuracy.median == 0) == bool(expected_setting_hz)
    options = Options(tuning_hz=check.tuning.setting_hz)
    corrected = check_samples(HISS, playing, options=options, key=(key, SAMPLE_RATE_HZ))
    assert corrected.advice == {}
    assert corrected.expected_accuracy.median > 80


@pytest.mark.parametrize("dropout_start_s", [0.32, 0.35, 0.4])
def test_single_key_stroke_with_a_dropout_gives_the_tuning(music, dropout_start_s):
    stroke = input_faults.create_key_strokes(input_faults.synthesize_tone(415), stroke_count=1)
    stroke[round(dropout_start_s * SAMPLE_RATE_HZ) :][: SAMPLE_RATE_HZ // 50] = 0
    playing = soxr.resample(music + HISS, 415 / 440, 1)
    check = check_samples(HISS, playing, key=(stroke + HISS[: len(stroke)], SAMPLE_RATE_HZ))
    assert check.tuning.frequency_hz == pytest.approx(415, abs=2)
    assert not check.is_key_missing


@given(st.integers(52, 76), st.integers(-4, 4))
def test_measure_key_offset_finds_only_a_key_near_the_named_one(named_pitch, offset):
    tone = input_faults.synthesize_tone(midi_to_hz(named_pitch + offset))
    samples = input_faults.create_key_strokes(tone, stroke_count=1)
    samples += 10 * HISS[: len(samples)]
    measured_offset = measure_key_offset(samples, SAMPLE_RATE_HZ, named_pitch, 440)
    assert measured_offset == (offset if abs(offset) <= 2 else None)


def test_piano_70_cents_flat_is_suspected_without_a_key(music):
    check = check_samples(HISS, soxr.resample(music + HISS, 2 ** (-70 / 1200), 1))
    assert "probably tuned to A4 = 42" in check.advice["tuning"]
    assert check.expected_accuracy.median == 0


def test_playing_in_place_of_the_key_confirms_no_tuning(music):
    check = check_samples(HISS, music + HISS, key=(music, SAMPLE_RATE_HZ))
    assert list(check.advice) == ["key_missing"]
    assert not check.tuning.is_confirmed


def test_room_semitone_flat_files_show_what_to_set(music, tmp_path):
    files = tmp_path / "quiet.wav", tmp_path / "playing.wav"
    playing = soxr.resample(np.concatenate([KEY_STROKES, music]), 415 / 440, 1)
    for path, samples in zip(files, (HISS, playing), strict=True):
        write_audio(path, samples, SAMPLE_RATE_HZ)
    unconfirmed = invoke_cli("room", *files).stdout
    assert "until you pass --tuning 41" in unconfirmed
    assert "Nothing needs changing" not in unconfirmed
    assert "rtamt live --tuning 41" in invoke_cli("room", *files, "--key", "a4").stdout


def test_distant_music_is_named_and_gated_but_soft_playing_is_not(music, demo_samples):
    television = demo_samples[8 * SAMPLE_RATE_HZ :][:SAMPLE_COUNT] / 200 + HISS / 20
    check = check_samples(television, music + television)
    assert list(check.advice) == ["background_music"]

    def count_notes(samples, gate_db):
        return len(observe_audio((samples, SAMPLE_RATE_HZ), Options(gate_db=gate_db)).onsets)

    assert check.false_note_count > 10
    assert count_notes(television, check.gate.level_db) == 0
    assert count_notes(music / 3, check.gate.level_db) == count_notes(music / 3, None)


def test_level_gate_stays_below_soft_playing_however_loud_the_room():
    def create_onsets(*levels_db):
        return [NoteOn(60, 64, 0, 0, level_db=level_db) for level_db in levels_db]

    played = create_onsets(*[-20] * 8)
    assert choose_level_gate(create_onsets(-80, -70), played) == LevelGate(-64, 2)
    assert choose_level_gate(create_onsets(-80, -25), played) == LevelGate(-48, 1)
    assert choose_level_gate(create_onsets(-25), played) is None


@pytest.mark.parametrize(
    ("apply_fault", "topic", "cause"),
    [
        (input_faults.apply_automatic_gain, "noise_changed", "automatic gain"),
        (input_faults.suppress_noise, "gate", "noise suppression"),
        (input_faults.limit_to_telephone_band, "narrow_band", "telephone"),
        (
            lambda samples: input_faults.add_reverberation(samples, 2, np.random.default_rng(0)),
            "reverberation",
            "reverberates",
        ),
    ],
)
def test_check_room_names_a_simulated_fault(music, apply_fault, topic, cause):
    samples = np.concatenate([SILENCE, music, SILENCE, KEY_STROKES])
    samples = apply_fault(samples + generate_white_noise(len(samples)) / 3000)
    quiet, playing, _, key = np.split(samples, SAMPLE_COUNT * np.arange(1, 4))
    assert cause in check_samples(quiet, playing, key=(key, SAMPLE_RATE_HZ)).advice[topic]


def test_room_invalid_arguments_raise(music):
    with pytest.raises(RtamtError, match="two files"):
        invoke_cli("room", DEMO_AUDIO)
    with pytest.raises(RtamtError, match="choose a microphone"):
        invoke_cli("room", DEMO_AUDIO, DEMO_AUDIO, "--device", "piano")
    with pytest.raises(RtamtError, match='Invalid key "H4"'):
        invoke_cli("room", DEMO_AUDIO, DEMO_AUDIO, "--key", "H4")
    with pytest.raises(RtamtError, match=r"quiet part lasts 0\.5 s"):
        check_samples(SILENCE[: SAMPLE_RATE_HZ // 2], music)


def test_room_microphone_input_is_measured(piano, demo_samples):
    playing = np.tile(
        soxr.resample(
            demo_samples[: 12 * SAMPLE_RATE_HZ], SAMPLE_RATE_HZ, jack_server.JACK_SAMPLE_RATE_HZ
        ),
        6,
    )
    with CliProcess("room", "--device", "piano", "--seconds", 3, "--json") as room:
        room.wait_for_output("now play")
        piano.play(playing)
        assert room.process.wait(120) == 0
        document = json.loads(room.output[room.output.index("{") :])
    assert document["verdict"] in ("good", "clean")
    assert document["noise_db"] < -80
    assert document["quiet_s"] == 3
