import numpy as np
import pytest

from rtamt import NoteOff, Options, PedalChange
from rtamt.engine.pipeline import StreamConfig
from rtamt.engine.two_stage.note_tracker import NoteTracker

ALL, NONE = np.ones(88), np.zeros(88)


def create_pedalled_chord(pedal):
    tracker = NoteTracker(
        StreamConfig(Options(), stage1_delay_s=0, stage2_enabled=False), first_id=0
    )
    for key in (30, 34, 37):
        tracker.start_note(key, 1, timbre_velocity=0, level_db=-20)
    tracker.update_states(1.2, down=NONE, sounding=ALL, pedal=pedal)
    return tracker


def get_pedal_changes(tracker):
    return [event.down for event in tracker.events if isinstance(event, PedalChange)]


@pytest.mark.parametrize(("pedal", "ended"), [(0.1, 0), (0.45, 3), (0.9, 3)])
def test_released_keys_end_their_notes_only_under_the_pedal(pedal, ended):
    assert sum(isinstance(event, NoteOff) for event in create_pedalled_chord(pedal).events) == ended


@pytest.mark.parametrize(
    ("pedal", "damped", "moves"),
    [(0.45, [30, 34], [True, False]), (0.45, [30], [True]), (0.9, [30, 34], [True])],
)
def test_uncertain_pedal_lifts_when_most_strings_are_damped(pedal, damped, moves):
    tracker, sounding = create_pedalled_chord(pedal), ALL.copy()
    sounding[damped] = 0
    for time_s in (1.5, 1.516, 1.532):
        tracker.update_states(time_s, NONE, sounding, pedal)
    assert get_pedal_changes(tracker) == moves


@pytest.mark.parametrize(
    ("onsets_s", "expected_changes"), [((1, 1.01, 1.02), []), ((0.5, 0.8, 1), [True])]
)
def test_isolated_chord_is_held_by_the_keys_and_an_arpeggio_by_the_pedal(
    onsets_s, expected_changes
):
    tracker = NoteTracker(
        StreamConfig(Options(), 0, stage2_enabled=False), 0, holds_isolated_chords=True
    )
    for key, onset_s in zip((30, 34, 37), onsets_s, strict=True):
        tracker.start_note(key, onset_s, 0, -20, 1)
    tracker.update_states(1.5, down=NONE, sounding=ALL, pedal=0.9)
    assert get_pedal_changes(tracker) == expected_changes
    assert sum(isinstance(e, NoteOff) for e in tracker.events) == 3 * len(expected_changes)
