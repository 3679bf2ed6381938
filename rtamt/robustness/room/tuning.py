"""Find the piano's tuning. Playing gives it modulo a semitone, and a named key gives the rest."""

from collections.abc import Sequence

import numpy as np

from rtamt.arrays import Samples
from rtamt.audio.units import compute_cents, transpose_hz
from rtamt.notes.events import NoteOn
from rtamt.options import MAX_TUNING_HZ, MIN_TUNING_HZ
from rtamt.robustness.room.acoustics import compute_spectrogram
from rtamt.robustness.room.result import Tuning

_MAX_KEY_OFFSET = 2  # semitones
_KEY_RANGE_DB = 12.0  # below the loudest note, in which the named key must lie
_FIRST_NOTE_RANGE_DB = 25.0
_CHORD_S = 0.08
_KEY_FRAME_S = 0.25
_PARTIAL_BAND_HZ = (100, np.inf)  # rumble lies below
_PARTIAL_SEMITONES = (0, 12, 19, 24, 28, 31)
_MIN_KEY_POWER_FRACTION = 0.7
_MAX_AUTOMATIC_CENTS = 35  # nearer to 50, the automatic tuning may choose the wrong semitone
_MAX_LIKELY_CENTS = 25  # pianos go flat, so a sharper one is more likely a semitone lower


def fold_tuning_hz(frequency_hz: float) -> float:
    """Return `frequency_hz` transposed by whole semitones to within 50 cents of 440 Hz."""
    return transpose_hz(frequency_hz, -round(compute_cents(frequency_hz) / 100))


def find_first_key(onsets: Sequence[NoteOn], named_pitch: int) -> list[NoteOn]:
    """Return the note of the first chord that is nearest to the named key, if one is near."""
    audible = _select_loudest(onsets, _FIRST_NOTE_RANGE_DB)  # faint notes may be the room's
    start_s = min((onset.time_s for onset in audible), default=0)
    chord = _select_near(
        [note for note in audible if note.time_s < start_s + _CHORD_S], named_pitch
    )
    return sorted(chord, key=lambda onset: abs(onset.pitch - named_pitch))[:1]


def find_key_strokes(onsets: Sequence[NoteOn], named_pitch: int) -> list[NoteOn]:
    """Return the strokes of a key near the named one, if they are most of the loud notes."""
    loud = _select_loudest(onsets, _KEY_RANGE_DB)
    loudest = max(_select_near(loud, named_pitch), key=lambda onset: onset.level_db, default=None)
    strokes = [onset for onset in loud if loudest and onset.pitch == loudest.pitch]
    return strokes if 2 * len(strokes) >= len(loud) else []


def measure_key_offset(
    samples: Samples, sample_rate_hz: int, named_pitch: int, tuning_hz: float
) -> int | None:
    """Return the struck key's distance in semitones from the named one, from the spectrum alone.

    The model can miss a short stroke, such as one with a capture dropout in it. None unless the
    partials of one key near `named_pitch` hold most of the power that is not stationary.
    """
    frequencies_hz, _, power = compute_spectrogram(
        samples, sample_rate_hz, _KEY_FRAME_S, _PARTIAL_BAND_HZ
    )
    transient_power = np.maximum(power - np.median(power, axis=1, keepdims=True), 0).sum(axis=1)
    pitches = np.rint(69 + 12 * np.log2(frequencies_hz / tuning_hz))
    for offset in range(-_MAX_KEY_OFFSET, _MAX_KEY_OFFSET + 1):
        is_partial = np.isin(pitches - named_pitch - offset, _PARTIAL_SEMITONES)
        if transient_power[is_partial].sum() > _MIN_KEY_POWER_FRACTION * transient_power.sum():
            return offset
    return None


def assess_tuning(measured_hz: float, key_offset: int | None, used_hz: float | None) -> Tuning:
    """Resolve the semitone of a measured tuning, and choose the setting for it.

    Args:
        measured_hz: A4 as the engine measured it, nearest to the tuning that it used.
        key_offset: The pitch that the named key is transcribed as at the tuning
            `fold_tuning_hz(measured_hz)`, minus its name. None if it is unknown.
        used_hz: `Options.tuning_hz` during the check.
    """
    if key_offset is not None:
        frequency_hz, alternative_hz = transpose_hz(fold_tuning_hz(measured_hz), key_offset), None
    else:
        is_set_flat = used_hz is not None and compute_cents(used_hz) < -_MAX_AUTOMATIC_CENTS
        other_hz = round(transpose_hz(measured_hz, 1 if is_set_flat else -1), 1)
        frequency_hz, alternative_hz = measured_hz, other_hz
        if used_hz is None and compute_cents(measured_hz) > _MAX_LIKELY_CENTS:
            frequency_hz, alternative_hz = other_hz, measured_hz
    frequency_hz = round(frequency_hz, 1)
    is_supported = MIN_TUNING_HZ <= frequency_hz <= MAX_TUNING_HZ
    needs_setting = is_supported and abs(compute_cents(frequency_hz)) > _MAX_AUTOMATIC_CENTS
    return Tuning(
        frequency_hz,
        setting_hz=frequency_hz if needs_setting else None,
        error_cents=compute_cents(frequency_hz, used_hz or measured_hz),
        is_supported=is_supported,
        alternative_hz=alternative_hz,
    )


def _select_loudest(onsets: Sequence[NoteOn], range_db: float) -> list[NoteOn]:
    floor_db = max((onset.level_db for onset in onsets), default=0) - range_db
    return [onset for onset in onsets if onset.level_db >= floor_db]


def _select_near(onsets: Sequence[NoteOn], pitch: int) -> list[NoteOn]:
    return [onset for onset in onsets if abs(onset.pitch - pitch) <= _MAX_KEY_OFFSET]
