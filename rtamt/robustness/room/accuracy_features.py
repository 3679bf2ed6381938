"""Measure what predicts the accuracy of unlabelled playing: mostly how the engine responds."""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit

from rtamt.evaluation.metrics import compute_note_score
from rtamt.notes.take import Take
from rtamt.robustness.room.acoustics import compute_spectral_range_db
from rtamt.robustness.room.input_diagnostics import compute_clipped_fraction
from rtamt.robustness.room.observation import AudioBuffer, Observation

_MIN_CONFIDENCE = 0.5  # of a stage 2 note that is more likely played than not
_MIN_SHARE = 0.02  # added before a logarithm
_USUAL_SPECTRAL_RANGE_DB = 20.0  # noise narrows the range, which must not raise the estimate
_MASKING_DB = 10.0  # below the median played note, a sound has even odds of making a note
_MASKING_WIDTH_DB = 3.0

type Features = Mapping[str, float]


def compute_features(playing: Observation, audio: AudioBuffer) -> Features:
    """Return the regression's inputs. `playing` needs at least one note, and its candidates."""
    note_count = len(playing.onsets)
    likely = Take(note for note in playing.candidates if note.confidence >= _MIN_CONFIDENCE)
    agreement = compute_note_score(likely.to_note_table(), playing.live_take.to_note_table())
    confidences = [note.confidence for note in likely] or [0]
    unlikely_sum = sum(n.confidence for n in playing.candidates if n.confidence < _MIN_CONFIDENCE)
    shares = {
        "unconfirmed_share": 1 - agreement.precision / 100,
        "missed_share": 1 - agreement.recall / 100,
        "unlikely_share": unlikely_sum / note_count,
        "mean_uncertainty": 1 - np.mean(confidences),
        "median_uncertainty": 1 - np.median(confidences),
    }
    features = {f"log_{name}": np.log(share + _MIN_SHARE) for name, share in shares.items()} | {
        "log_note_rate": np.log(note_count / playing.duration_s + 1),
        "mean_pitch": np.mean([onset.pitch for onset in playing.onsets]),
        "root_clipped_fraction": np.sqrt(compute_clipped_fraction(audio[0])),
        "spectral_range_db": max(compute_spectral_range_db(*audio), _USUAL_SPECTRAL_RANGE_DB),
    }
    return {name: float(value) for name, value in features.items()}


def compute_max_f1(quiet: Observation, playing: Observation) -> float:
    """Return the F1 in per cent if the room's unmasked notes were the playing's only errors."""
    masking_db = np.median([onset.level_db for onset in playing.onsets]) - _MASKING_DB
    margins_db = np.array([onset.level_db for onset in quiet.onsets]) - masking_db
    false_notes_per_s = expit(margins_db / _MASKING_WIDTH_DB).sum() / quiet.duration_s
    precision = max(0, 1 - false_notes_per_s * playing.duration_s / len(playing.onsets))
    return float(200 * precision / (1 + precision))
