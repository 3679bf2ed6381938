"""Move notes towards a grid."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np

from rtamt.arrays import Floats, Ints
from rtamt.notes.take import Interval, Note, Take, get_offset_s
from rtamt.rhythm.quantization import Quantization
from rtamt.rhythm.rhythm import Rhythm

_MIN_LENGTH_QUARTERS = 1 / 96
_OFFSET_BIAS_STEPS = 0.25  # keys are released before the written end of a note
_CANDIDATES = (Quantization(8), Quantization(8, True), Quantization(16), Quantization(16, True))
_MAX_GRID_ERROR_S = 0.05
_MAX_OFF_GRID_SHARE = 0.03
_MAX_SAMPLE_COUNT = 10_000  # of the intervals that choose a grid, so that it takes under a frame


def quantize_take(take: Take, rhythm: Rhythm) -> Take:
    """Return a copy of `take` with `rhythm.quantization` applied, or `take` if that is None.

    Every note and press keeps its id, has a positive length and overlaps no other of its pitch.
    Repeated notes that are nearest to the same line share its step, so that none is lost.
    """
    quantization = rhythm.quantization
    if quantization is None or quantization.strength == 0:
        return take
    notes, presses = sorted(take, key=attrgetter("pitch")), take.pedal
    intervals: list[Interval] = [*notes, *presses]
    pitches = np.array([note.pitch for note in notes] + [-1] * len(presses))
    result = Take(
        _quantize_intervals(intervals, pitches, take.end_s, rhythm, quantization)
        if intervals
        else ()
    )
    result.tuning_hz = take.tuning_hz
    return result


def choose_quantization(take: Take, rhythm: Rhythm) -> Quantization:
    """Return the coarsest grid that nearly all onsets are close to, or else sixteenth notes."""
    intervals = take.intervals
    sample = intervals[:: len(intervals) // _MAX_SAMPLE_COUNT + 1]
    onset_s = np.array([note.onset_s for note in sample if isinstance(note, Note)])
    positions = rhythm.tempo_map.to_position(onset_s)
    for candidate in _CANDIDATES:
        step = candidate.step_quarters
        error = np.abs(_snap(positions, rhythm, step) - positions)
        max_error = min(_MAX_GRID_ERROR_S * rhythm.bpm / 60, step / 4)
        if np.sum(error > max_error) <= _MAX_OFF_GRID_SHARE * len(onset_s):
            return candidate
    return Quantization()


def _quantize_intervals(
    intervals: Sequence[Interval],
    pitches: Ints,
    end_s: float,
    rhythm: Rhythm,
    quantization: Quantization,
) -> list[Interval]:
    """Quantise `intervals`, which are grouped by `pitches` and sorted by onset within a group."""
    step, strength = quantization.step_quarters, quantization.strength
    times_s = np.array([(each.onset_s, get_offset_s(each, end_s)) for each in intervals])
    onsets, offsets = rhythm.tempo_map.to_position(times_s).T
    lines = _snap(onsets, rhythm, step)
    starts_group = np.append(True, np.diff(pitches) != 0)
    starts_line = starts_group | np.append(True, np.diff(lines.round(6)) != 0)
    first_indexes, line_indexes = np.flatnonzero(starts_line), np.cumsum(starts_line) - 1
    counts = np.bincount(line_indexes)
    lengths = step / counts[line_indexes]
    target_onsets = lines + (np.arange(len(lines)) - first_indexes[line_indexes]) * lengths
    target_offsets = _snap(offsets + _OFFSET_BIAS_STEPS * step, rhythm, step)
    target_offsets = np.maximum(target_offsets, target_onsets + lengths)
    onsets = onsets + strength * (target_onsets - onsets)
    offsets = offsets + strength * (target_offsets - offsets)
    spacing = np.arange(len(onsets)) * _MIN_LENGTH_QUARTERS
    groups = np.split(onsets - spacing, np.flatnonzero(starts_group)[1:])
    onsets = np.concatenate([np.maximum.accumulate(group) for group in groups]) + spacing
    offsets = np.maximum(offsets, onsets + _MIN_LENGTH_QUARTERS)
    # Rounding gives notes of different pitches on one line exactly the same time.
    onset_s, offset_s = rhythm.tempo_map.to_seconds(np.array([onsets, offsets]).round(9))
    offset_s[:-1] = np.minimum(offset_s[:-1], np.where(starts_group, np.inf, onset_s)[1:])
    return [
        replace(interval, onset_s=start_s, offset_s=None if interval.offset_s is None else stop_s)
        for interval, start_s, stop_s in zip(
            intervals, onset_s.tolist(), offset_s.tolist(), strict=True
        )
    ]


def _snap(positions: Floats, rhythm: Rhythm, step: float) -> Floats:
    """Return the nearest lines of a grid that restarts at each bar line."""
    bar = rhythm.time_signature.bar_quarters
    bar_indexes, offsets = np.divmod(positions, bar)
    lines = np.round(offsets / step) * step
    is_bar_line = bar - offsets <= np.abs(lines - offsets)
    return np.asarray(bar_indexes * bar + np.where(is_bar_line, bar, lines))
