"""Tempo, downbeats and metre from notes, taps and MIDI clock."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtamt import Key, Take, TempoMap, TimeSignature, estimate_rhythm
from rtamt.rhythm import beat_tracker
from rtamt.rhythm.external_tempo import compute_tap_tempo, create_clock_tempo_map
from tests.support.performances import create_accompanied_melody, create_take, generate_takes

WALTZ = TimeSignature(3, 4)


def create_rubato(quarter_count):
    positions = np.arange(quarter_count)
    return TempoMap.from_arrays(np.cumsum(0.55 + 0.09 * np.sin(positions / 4)), positions)


def get_downbeats_s(rhythm, bar_count):
    return [rhythm.get_bar_start_s(number + 1) for number in range(bar_count)]


@pytest.mark.parametrize(("bpm", "text"), [(94, "4/4"), (132, "3/4"), (120, "6/8")])
def test_steady_playing_gives_a_constant_tempo_and_the_metre(bpm, text):
    signature = TimeSignature.parse(text)
    rhythm = estimate_rhythm(create_accompanied_melody(TempoMap.from_bpm(bpm, 27), signature, 12))
    assert rhythm.tempo_map.is_constant
    assert (rhythm.time_signature, rhythm.key) == (signature, Key.parse("C"))
    assert rhythm.bpm == pytest.approx(bpm, rel=0.002)
    assert rhythm.first_downbeat_s == pytest.approx(27, abs=0.03)


@pytest.mark.parametrize("segment_beats", [1024, 40])
def test_bars_follow_rubato_across_segments(monkeypatch, segment_beats):
    monkeypatch.setattr(beat_tracker, "_SEGMENT_BEATS", segment_beats)
    tempo_map = create_rubato(73)
    rhythm = estimate_rhythm(create_accompanied_melody(tempo_map, WALTZ, 24))
    expected_s = tempo_map.to_seconds(np.arange(24) * 3.0)
    assert get_downbeats_s(rhythm, 24) == pytest.approx(expected_s, abs=0.04)


def test_a_given_tempo_is_kept_and_an_upbeat_is_found():
    take = create_accompanied_melody(TempoMap.from_bpm(100, 1), WALTZ, 8)
    rhythm = estimate_rhythm(Take(note for note in take if note.onset_s > 2.1), 100, WALTZ)
    assert rhythm.bpm == 100
    assert rhythm.first_downbeat_s == pytest.approx(1, abs=0.02)


def test_a_long_silence_does_not_hide_later_notes():
    onsets_s = [*np.arange(8) / 2, *(700 + np.arange(8) * 0.6)]
    rhythm = estimate_rhythm(create_take((t, t + 0.3, 60) for t in onsets_s))
    assert rhythm.tempo_map.get_bpm_at(703) == pytest.approx(100, rel=0.03)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    generate_takes(),
    st.sampled_from([None, None, 10, 1000]),
    st.sampled_from([None, TimeSignature(1, 16), TimeSignature(32, 2)]),
)
def test_the_first_note_of_any_take_is_in_bar_1_or_just_before(take, bpm, signature):
    rhythm = estimate_rhythm(take, bpm, signature)
    onset_s = take[0].onset_s if take else 0
    assert rhythm.first_downbeat_s - 0.051 <= onset_s < rhythm.get_bar_start_s(2)
    assert signature in (None, rhythm.time_signature)


def test_taps_restart_after_a_pause():
    assert compute_tap_tempo([0, 1, 2, 9, 9.5, 10, 10.5]) == pytest.approx(120)
    assert compute_tap_tempo([0, 1, 9]) is None
    assert compute_tap_tempo([3]) is None


def test_a_jittered_clock_gives_a_constant_tempo():
    pulses_s = 2 + np.arange(960) * 60 / 93 / 24 + np.random.default_rng(0).uniform(0, 0.005, 960)
    tempo_map = create_clock_tempo_map(pulses_s, first_pulse_index=48)
    assert tempo_map.is_constant
    assert tempo_map.bpm == pytest.approx(93, abs=0.01)
    assert tempo_map.to_seconds(2.0) == pytest.approx(2, abs=0.005)


@pytest.mark.parametrize("tempos_bpm", [[100], [100, 101], [120, 60, 90]])
def test_a_clock_with_late_pulses_gives_only_the_real_tempos(tempos_bpm):
    pulses_s = np.cumsum([0, *np.repeat(60 / 24 / np.array(tempos_bpm), 32 * 24)])
    period_s = 1024 / 48_000  # JACK stamps each pulse with its period
    received_s = pulses_s // period_s * period_s + 0.004 * np.sin(pulses_s / 2)
    received_s[100:106] = received_s[106]  # a stall
    assert create_clock_tempo_map(received_s).segment_bpm == pytest.approx(tempos_bpm, abs=0.1)


def test_the_clock_follows_a_ritardando_and_one_slow_beat():
    tempos_bpm = np.concatenate([np.full(40, 100), [50], np.linspace(100, 50, 8)])
    pulses_s = np.cumsum([0, *np.repeat(60 / 24 / tempos_bpm, 24)])
    beats_s = create_clock_tempo_map(pulses_s).to_seconds(np.arange(50.0))
    assert beats_s == pytest.approx(pulses_s[::24], abs=0.03)


def test_the_clock_follows_a_tempo_change():
    pulses_s = np.cumsum([0] + [0.5 / 24] * 192 + [0.75 / 24] * 192)
    tempo_map = create_clock_tempo_map(pulses_s)
    assert [tempo_map.get_bpm_at(t) for t in (1, 8)] == pytest.approx([120, 80])
    assert create_clock_tempo_map(pulses_s[:10]) is None
