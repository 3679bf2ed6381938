"""Estimate the piano's tuning from the partials of detected notes.

Only notes count as evidence, so hum, voices and music in the room do not move the estimate. A
deviation is known only modulo a semitone, and is therefore averaged as an angle.
"""

from cmath import phase, rect
from math import tau

import numpy as np

from rtamt.arrays import Floats
from rtamt.audio.units import compute_cents, transpose_hz
from rtamt.constants import MIN_PITCH, SAMPLE_RATE_HZ
from rtamt.engine.two_stage.filterbank import FINE_WINDOW, Spectrum
from rtamt.options import STANDARD_TUNING_HZ

_ONSET_LAG = 8  # frames, by which a note fills the analysis window
_MIN_PROBABILITY = 0.4
# A note is measured at its first partial, among 1, 2 and 4, that lies in this range of pitches.
# Lower ones are too close to their neighbours, and higher ones are tuned sharp.
_MIN_PITCH, _MAX_PITCH = 57, 88
_SEARCH_CENTS = 65
_HISTORY_NOTE_COUNT = 100
_MIN_NOTE_COUNT, _CONVERGED_NOTE_COUNT = 3, 40
_MIN_COHERENCE = 0.5  # length of the mean of the notes' unit vectors
# A piano 50 cents flat sounds like one 50 cents sharp in another key.
_MAX_DEVIATION_CENTS = 51  # the excess over 50 is hysteresis
# Beyond this, a small error in the estimate selects the wrong semitone, so more notes are required.
_AMBIGUOUS_CENTS, _MIN_AMBIGUOUS_NOTE_COUNT = 42, 10
_STEP_CENTS = 5  # the filters move in such steps, so that they rarely move


class TuningEstimator:
    """All values in cents are relative to A4 = 440 Hz."""

    def __init__(self) -> None:
        self._mean = 0j
        self._note_count = 0
        self._automatic_cents = 0

    @property
    def is_converged(self) -> bool:
        return self._note_count >= _CONVERGED_NOTE_COUNT

    def get_filter_cents(self, tuning_hz: float | None) -> int:
        """Return the front end's tuning: `tuning_hz` or, if that is `None`, the estimate."""
        if tuning_hz is None:
            return self._automatic_cents
        return round(compute_cents(tuning_hz))

    def get_tuning_hz(self, filter_cents: int) -> float | None:
        """Return the measured frequency of A4 nearest to `filter_cents`, once notes agree on it."""
        if (cents := self._get_nearest_cents(filter_cents)) is None:
            return None
        return round(transpose_hz(STANDARD_TUNING_HZ, cents / 100), 1)

    def add_frames(self, key_outputs: Floats, spectrum: Spectrum, filter_cents: int) -> None:
        """`key_outputs` is stage 1's, [frames, keys, outputs]. `spectrum` is [frames, FFT bins]."""
        for frame, key in np.argwhere(key_outputs[:, :, _ONSET_LAG] > _MIN_PROBABILITY).tolist():
            pitch = MIN_PITCH + key
            partial_pitch = next((p for p in (pitch, pitch + 12) if p >= _MIN_PITCH), pitch + 24)
            if not _MIN_PITCH <= partial_pitch <= _MAX_PITCH:
                continue
            cents = _measure_peak_cents(spectrum[frame], 100 * (partial_pitch - 69) + filter_cents)
            if cents is not None:
                self._note_count = min(self._note_count + 1, _HISTORY_NOTE_COUNT)
                self._mean += (rect(1, tau * cents / 100) - self._mean) / self._note_count

    def update_filters(self) -> None:
        """Move the automatic tuning to the estimate."""
        if (cents := self._get_nearest_cents(self._automatic_cents)) is None:
            return
        if abs(cents) > _AMBIGUOUS_CENTS and self._note_count < _MIN_AMBIGUOUS_NOTE_COUNT:
            return
        if abs(cents) > _MAX_DEVIATION_CENTS:
            cents -= 100 * round(cents / 100)
        if abs(cents - self._automatic_cents) > _STEP_CENTS:
            self._automatic_cents = _STEP_CENTS * round(cents / _STEP_CENTS)

    def _get_nearest_cents(self, reference_cents: int) -> float | None:
        if self._note_count < _MIN_NOTE_COUNT or abs(self._mean) < _MIN_COHERENCE:
            return None
        cents = 100 * phase(self._mean) / tau
        return cents + 100 * round((reference_cents - cents) / 100)


def _measure_peak_cents(spectrum: Spectrum, centre_cents: int) -> float | None:
    """Return the strongest peak within `_SEARCH_CENTS` of `centre_cents`, if there is one."""
    a4_bin = STANDARD_TUNING_HZ * FINE_WINDOW.fft_size / SAMPLE_RATE_HZ
    first, last = (
        round(transpose_hz(a4_bin, (centre_cents + offset) / 100))
        for offset in (-_SEARCH_CENTS, _SEARCH_CENTS)
    )
    log_magnitude = np.log(np.abs(spectrum[first - 1 : last + 2]) + 1e-20)
    index = int(log_magnitude.argmax())
    if index in (0, len(log_magnitude) - 1):
        return None
    left, top, right = log_magnitude[index - 1 : index + 2].tolist()
    peak_bin = first - 1 + index + (right - left) / (2 * (2 * top - left - right))
    return compute_cents(peak_bin, a4_bin)
