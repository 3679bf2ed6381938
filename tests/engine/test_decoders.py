import numpy as np
import pytest

from rtamt import NoteOn, Options
from rtamt.engine.pipeline import StreamConfig
from rtamt.engine.two_stage.decoders import Stage1Decoder, Stage2Decoder
from rtamt.engine.two_stage.note_tracker import NoteTracker
from rtamt.engine.two_stage.outputs import (
    DB_PER_UNIT,
    ONSET_LAG_COUNT,
    GlobalOutput,
    KeyOutput,
    Stage2Output,
)

STREAM = StreamConfig(Options(), stage1_delay_s=0, stage2_enabled=True)


def get_pitches(decoder):
    return [event.pitch for event in decoder.note_tracker.events if isinstance(event, NoteOn)]


@pytest.mark.parametrize("snr_gating", [True, False])
@pytest.mark.parametrize(
    ("snr_db", "probability", "note_count"),
    [(40, 0.6, 0), (40, 0.85, 1), (3, 0.6, 1), (3, 0.4, 0), (-25, 0.85, 0), (-25, 0.95, 1)],
)
def test_stage1_threshold_follows_snr(snr_db, probability, note_count, snr_gating):
    keys, global_outputs = (
        np.zeros((1, 88, ONSET_LAG_COUNT + 1 + len(KeyOutput))),
        np.zeros((1, len(GlobalOutput))),
    )
    keys[0, :, ONSET_LAG_COUNT] = 1
    keys[0, 39, [2, ONSET_LAG_COUNT]] = probability, 1 - probability
    global_outputs[0, GlobalOutput.PIANO_LEVEL] = snr_db / DB_PER_UNIT
    decoder = Stage1Decoder(
        [0.8] * ONSET_LAG_COUNT, [0.5] * ONSET_LAG_COUNT, snr_gating, STREAM, NoteTracker(STREAM, 0)
    )
    decoder.decode(keys, np.zeros((1, 88)), global_outputs)
    assert get_pitches(decoder) == [60] * (note_count or (snr_db < 0 and not snr_gating))


@pytest.mark.parametrize("snr_gating", [True, False])
@pytest.mark.parametrize(
    ("snr_db", "height", "note_count"), [(20, 0.6, 1), (20, 0.4, 0), (-25, 0.85, 0), (-25, 0.95, 1)]
)
def test_stage2_threshold_rises_at_negative_snr(snr_db, height, note_count, snr_gating):
    keys = np.zeros((8, 88, len(Stage2Output)))
    keys[4, 39, Stage2Output.ONSET] = height
    decoder = Stage2Decoder(0.5, snr_gating, STREAM, NoteTracker(STREAM, 0))
    decoder.decode(0, keys, np.zeros((8, 88, 2)), np.zeros(8), np.full(8, snr_db))
    assert get_pitches(decoder) == [60] * (note_count or (snr_db < 0 and not snr_gating))
