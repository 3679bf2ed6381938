from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtamt.engine.offline import transcribe_blocks
from rtamt.engine.transcriber import Transcriber
from rtamt.errors import RtamtError
from rtamt.playback.metronome import Clicks
from rtamt.playback.mixer import Mixer, PlaybackContent
from rtamt.playback.piano import RELEASE_S, Piano
from rtamt.playback.take_audio import TakeAudio
from rtamt.playback.transport import Transport
from rtamt.rhythm.rhythm import Rhythm
from rtamt.rhythm.tempo_map import TempoMap
from rtamt.rhythm.time_signature import TimeSignature
from tests.support.playback import OUTPUT_RATE_HZ, create_marker_audio, create_notes, detect_onsets

WALTZ = Rhythm(TempoMap.from_bpm(120), TimeSignature(3, 4))


def render(score, transport, duration_s, audio=None, crossfade=0):
    mixer = Mixer(score, audio or TakeAudio(), transport, OUTPUT_RATE_HZ, crossfade)
    return np.hstack([mixer.render(480) for _ in range(round(100 * duration_s))])


def transcribe_samples(samples, mode="offline"):
    return transcribe_blocks(Transcriber(OUTPUT_RATE_HZ, mode), [samples])


def test_the_engine_transcribes_the_piano_as_the_same_notes():
    pitches = np.array([31, 44, 52, 60, 67, 77, 86, 98])
    notes = create_notes(0.3 + 0.3 * np.arange(8), pitches)
    take = transcribe_samples(render(PlaybackContent(notes), Transport(), 3))
    played = [note for note in take if note.pitch != pitches[0] + 12]  # the bass note's 2nd partial
    assert [note.pitch for note in played] == pitches.tolist()
    np.testing.assert_allclose([note.onset_s for note in played], notes.onset_s, atol=0.02)


@given(st.integers(0, 30_000), st.integers(1, 3000), st.sampled_from([0.5, 0.8, 1]))
def test_any_range_of_the_piano_equals_that_part_of_the_whole(start, sample_count, speed):
    notes = create_notes([0, 0.1, 0.1, 0.3, 0.35], np.array([0, 60, 64, 60, 127]), 0.2)
    piano = Piano(notes, OUTPUT_RATE_HZ, speed)
    part = piano.render(start / OUTPUT_RATE_HZ * speed, sample_count)
    np.testing.assert_allclose(part, piano.render(0, 33_000)[start:][:sample_count], atol=1e-3)


def test_the_pedal_sustains_a_note_and_velocity_sets_its_level():
    def get_peak(notes, start_s):
        return np.abs(Piano(notes, OUTPUT_RATE_HZ).render(start_s, 2000)).max()

    notes = create_notes([0])
    sustained = replace(notes, pedal_s=np.array([[0.1, 1]]))
    assert get_peak(notes, 0.8) == get_peak(sustained, 1.01 + RELEASE_S) == 0
    assert get_peak(sustained, 0.8) > 0.005
    assert get_peak(replace(notes, velocity=np.array([40])), 0) < get_peak(notes, 0) / 4


def test_a_dense_cluster_stays_within_full_scale():
    samples = render(
        PlaybackContent(create_notes(np.zeros(88), np.arange(21, 109))), Transport(), 0.1
    )
    assert 0.9 < np.abs(samples).max() <= 1


@pytest.mark.parametrize("speed", [1, 0.7, 0.5])
def test_notes_and_audio_stay_aligned_through_a_loop(speed):
    onsets_s = [600.1, 600.6, 601.2, 601.9]
    transport = Transport(600.3, speed, loop_s=(600.5, 601.7))
    audio = create_marker_audio(onsets_s)
    samples = render(PlaybackContent(create_notes(onsets_s)), transport, 3.7 / speed, audio, 0.5)
    notes_s, markers_s = detect_onsets(samples)
    expected_s = np.array([0.3, 0.9, 1.5, 2.1, 2.7, 3.3]) / speed
    np.testing.assert_allclose(notes_s[notes_s > 0.1], expected_s, atol=0.005)
    np.testing.assert_allclose(markers_s, notes_s[notes_s > 0.1], atol=0.01)


def test_half_speed_preserves_the_pitch_and_level_of_the_audio():
    audio, times_s = TakeAudio(), np.arange(44_100) / 44_100
    chord = sum(0.1 * np.sin(2 * np.pi * hz * times_s) for hz in (220, 331))
    audio.write(chord.astype(np.float32), 44_100, 0)
    samples = render(PlaybackContent(), Transport(speed=0.5), 1.8, audio, 1)[-OUTPUT_RATE_HZ:]
    amplitudes = 2 * np.abs(np.fft.rfft(samples)) / OUTPUT_RATE_HZ
    np.testing.assert_allclose(amplitudes[[220, 331]], 0.1, rtol=0.05)
    assert np.delete(amplitudes, [220, 331]).max() < 0.005


def test_each_end_of_the_crossfade_silences_the_other_source():
    score, audio = PlaybackContent(create_notes([0.1])), create_marker_audio([0.6])
    for crossfade, expected in ((0, [True, False]), (1, [False, True])):
        halves = render(score, Transport(), 1.1, audio, crossfade).reshape(2, -1)
        assert (np.abs(halves).max(axis=1) > 0.01).tolist() == expected


def test_the_count_in_precedes_the_first_repetition_only():
    count_in = Clicks.create_count_in(WALTZ, 1.5, 1)
    assert count_in.times_s.tolist() == [0, 0.5, 1]
    assert count_in.is_downbeat.tolist() == [True, False, False]
    score = PlaybackContent(create_notes([0.25, 1.75]), count_in=count_in)
    samples = render(score, Transport(1.5, loop_s=(0, 2), count_in_s=1.5), 3.5)
    peaks = np.abs(samples).reshape(14, -1).max(axis=1)  # of each 0.25 s
    assert np.flatnonzero(peaks > 0.05).tolist() == [0, 2, 4, 7, 9]


@pytest.mark.parametrize("mode", ["fastest", "offline"])
def test_the_metronome_does_not_become_notes(mode):
    samples = render(PlaybackContent(clicks=Clicks.from_rhythm(WALTZ, 0, 3)), Transport(), 3)
    assert np.count_nonzero(np.abs(samples).reshape(12, -1).max(axis=1) > 0.3) == 6
    room_noise = np.random.default_rng(0).normal(0, 1e-4, len(samples))
    assert not transcribe_samples(samples + room_noise, mode)


@pytest.mark.parametrize("arguments", [{"speed": 0}, {"loop_s": (1, 1)}])
def test_an_invalid_transport_is_rejected(arguments):
    with pytest.raises(RtamtError, match=next(iter(arguments))):
        Transport(**arguments)
