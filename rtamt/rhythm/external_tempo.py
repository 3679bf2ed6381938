"""Tempo from taps and from a DAW's MIDI clock."""

from collections.abc import Iterator, Sequence

import numpy as np

from rtamt.arrays import Floats, Ints
from rtamt.rhythm.tempo_map import MAX_BPM, MIN_BPM, TempoMap

PULSES_PER_QUARTER = 24
_MIN_SEGMENT_PULSES, _CORNER_PULSES = 12, 6
_MAX_TAP_COUNT = 16
_MAX_TAP_INTERVAL_S = 3.0
_MAX_TAP_RATIO = 1.5  # of an interval to the latest one; beyond it, a new series starts
_CLOCK_TOLERANCE_S = 0.01  # above the drift of an audio clock against the system's


def compute_tap_tempo(tap_times_s: Sequence[float]) -> float | None:
    """Return taps per minute for the latest regular series of taps, or None before its second."""
    times_s = np.asarray(tap_times_s[-_MAX_TAP_COUNT:], float)
    intervals_s = np.diff(times_s)
    if not len(intervals_s) or not 60 / MAX_BPM <= intervals_s[-1] <= _MAX_TAP_INTERVAL_S:
        return None
    ratios = intervals_s / intervals_s[-1]
    (irregular,) = np.nonzero((ratios > _MAX_TAP_RATIO) | (ratios < 1 / _MAX_TAP_RATIO))
    times_s = times_s[irregular.max(initial=-1) + 1 :]
    return min(60 / float(np.polyfit(np.arange(len(times_s)), times_s, 1)[0]), MAX_BPM)


def create_clock_tempo_map(
    pulse_times_s: Sequence[float], first_pulse_index: int = 0
) -> TempoMap | None:
    """Return the tempo map of consecutive MIDI clock pulses, or None if they give no valid tempo.

    At least a quarter note of pulses is needed. `first_pulse_index` is 0 after a Start message,
    and six times the Song Position Pointer after a Continue. The map changes tempo only on
    beats, and only where the pulses leave a constant tempo by more than `_CLOCK_TOLERANCE_S`.
    """
    times_s = np.asarray(pulse_times_s, float)
    if len(times_s) <= PULSES_PER_QUARTER or not np.isfinite(times_s).all():
        return None
    segments = list(_fit_segments(times_s, first_pulse_index))
    pulse_indices, starts_s, ends_s = np.transpose(segments)
    positions = np.append(pulse_indices, first_pulse_index + len(times_s) - 1) / PULSES_PER_QUARTER
    point_times_s = np.concatenate([starts_s[:1], (ends_s[:-1] + starts_s[1:]) / 2, ends_s[-1:]])
    quarters_s = np.diff(point_times_s) / np.diff(positions)
    if quarters_s.min() < 60 / MAX_BPM or quarters_s.max() > 60 / MIN_BPM:
        return None
    return TempoMap.from_arrays(point_times_s, positions)


def _fit_segments(times_s: Floats, first_pulse_index: int) -> Iterator[tuple[int, float, float]]:
    """Yield (first pulse index, start, end in seconds) for each constant tempo, in order.

    A range that no line fits is split at the beat farthest from its chord (Douglas-Peucker).
    """
    pending = [(first_pulse_index, times_s)]
    while pending:
        first_index, range_s = pending.pop()
        offsets = np.arange(len(range_s))
        line_s = np.polyval(np.polyfit(offsets, range_s, 1), offsets)
        inner = offsets[_MIN_SEGMENT_PULSES:-_MIN_SEGMENT_PULSES]
        beats = inner[(first_index + inner) % PULSES_PER_QUARTER == 0]
        # A delay of less than half a beat is a late delivery; a change of tempo accumulates.
        errors_s = _compute_medians(range_s - line_s, beats, PULSES_PER_QUARTER // 2)
        if errors_s.max(initial=0) <= _CLOCK_TOLERANCE_S:
            yield first_index, line_s[0], line_s[-1]
            continue
        chord_s = np.linspace(range_s[0], range_s[-1], len(range_s))
        split = int(beats[np.argmax(_compute_medians(range_s - chord_s, beats, _CORNER_PULSES))])
        pending += [(first_index + split, range_s[split:]), (first_index, range_s[: split + 1])]


def _compute_medians(errors_s: Floats, indices: Ints, radius: int) -> Floats:
    """Return the magnitude of the median of `errors_s` within `radius` of each of `indices`."""
    neighbours = np.clip(indices[:, None] + np.arange(-radius, radius + 1), 0, len(errors_s) - 1)
    return np.asarray(np.abs(np.median(errors_s[neighbours], axis=1)))
